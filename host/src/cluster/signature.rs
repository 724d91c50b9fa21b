//! Who made a change and when. Its JSON is a stored format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::telemetry::clock;

/// What the writer of a record says of itself. Kafka does not vouch for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signature {
    /// In milliseconds since the epoch.
    pub time: i64,
    /// The account in the operating system. A host's own rollback has none.
    pub user: Option<String>,
    pub machine: Option<String>,
}

impl Signature {
    pub fn of_this_user() -> Self {
        Self { time: clock::millis(), user: whoami::username().ok(), machine: whoami::hostname().ok() }
    }

    pub fn of_instance(id: &str) -> Self {
        Self { time: clock::millis(), user: None, machine: Some(id.into()) }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.user.iter().try_for_each(|user| write!(f, "by {user} "))?;
        self.machine.iter().try_for_each(|machine| write!(f, "on {machine} "))?;
        write!(f, "at {}", clock::text_of_millis(self.time))
    }
}
