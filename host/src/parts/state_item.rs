//! One thing in a part's state, for people. Every field's name is a public promise, as part of `weir state --json`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::state::Expiry;
use crate::telemetry::clock;

/// An instance, a row, a window, a join's message, a guest's value or a timer.
#[derive(Debug, Serialize)]
pub struct StateItem {
    pub kind: &'static str,
    pub key: String,
    /// What only its kind has.
    #[serde(flatten)]
    pub details: Map<String, Value>,
    pub value: Value,
}

impl StateItem {
    /// A value that is not JSON becomes a string, in Base64 if it is not text either.
    pub fn new(kind: &'static str, key: &[u8], value: &[u8]) -> Self {
        let mut item = Self { kind, key: String::from_utf8_lossy(key).into(), details: Map::new(), value: Value::Null };
        item.value = match (serde_json::from_slice(value), str::from_utf8(value)) {
            (Ok(json), _) => json,
            (_, Ok(text)) if !text.contains(|it: char| it.is_control() && !it.is_whitespace()) => text.into(),
            _ => {
                item = item.with("encoding", "base64");
                STANDARD.encode(value).into()
            }
        };
        item
    }

    pub fn with(mut self, name: &str, detail: impl Into<Value>) -> Self {
        self.details.insert(name.into(), detail.into());
        self
    }

    pub fn with_time(self, name: &str, millis: i64) -> Self {
        self.with(name, clock::text_of_millis(millis))
    }

    pub fn with_expiry(self, expiry: Expiry) -> Self {
        if expiry.clock == Expiry::NEVER.clock { self } else { self.with_time("expires", expiry.clock) }
    }
}
