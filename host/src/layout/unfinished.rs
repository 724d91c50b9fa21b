//! The record by which a command says that it has begun to change what an application stores. Its JSON is a stored format.
//!
//! No worker runs while there is one, so none meets a half-cleared state.

use serde::{Deserialize, Serialize};

/// A command that has begun, and has yet to end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
pub enum Unfinished {
    /// A reset that only moves positions. They commit together, so nothing has changed yet.
    Reset,
    /// A reset that also clears state.
    Clear,
    Purge,
}

impl Unfinished {
    /// Why the application cannot run, and what to do.
    pub fn describe(self, application: &str) -> String {
        let command = match self {
            Self::Reset => format!("weir reset {application}"),
            Self::Clear => format!("weir reset {application} --state clear"),
            Self::Purge => format!("weir delete {application} --purge"),
        };
        format!("`{command}` has begun and not ended; if it was interrupted, run it again")
    }
}
