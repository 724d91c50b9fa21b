//! What an event's attributes say about its message.

use serde::Serialize;

use crate::telemetry::{attributes, cut};

/// Any program may write to the topic, so each detail is cut.
const MAX_BYTES: usize = 500;

/// The attributes that are shown with an event. Most need `traceDetail = full`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Details {
    /// Why the message was filtered, or the command invalid.
    pub reason: Option<String>,
    /// The topic, partition and offset of the source record.
    pub source: Option<String>,
    pub key: Option<String>,
    /// The value from which the trace id was hashed.
    pub correlation: Option<String>,
    /// The digest of the guest.
    pub component: Option<String>,
}

impl Details {
    /// `attribute` gives the value of the attribute with a name, as text.
    pub fn read(attribute: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name| attribute(name).map(|value| cut(&value, MAX_BYTES).into_owned());
        let source =
            text(attributes::TOPIC).map(|topic| match (text(attributes::PARTITION), text(attributes::OFFSET)) {
                (Some(partition), Some(offset)) => format!("{topic}, partition {partition}, offset {offset}"),
                _ => topic,
            });
        Self {
            reason: text(attributes::REASON),
            source,
            key: text(attributes::KEY),
            correlation: text(attributes::CORRELATION),
            component: text(attributes::COMPONENT),
        }
    }

    /// Leaves out what the event before has said already. A reason is always about its own event.
    pub(super) fn without(&self, earlier: &Self) -> Self {
        let if_new = |own: &Option<String>, earlier: &Option<String>| own.clone().filter(|_| own != earlier);
        let is_same_record = self.source == earlier.source && self.key == earlier.key;
        Self {
            reason: self.reason.clone(),
            source: self.source.clone().filter(|_| !is_same_record),
            key: self.key.clone().filter(|_| !is_same_record),
            correlation: if_new(&self.correlation, &earlier.correlation),
            component: if_new(&self.component, &earlier.component),
        }
    }
}
