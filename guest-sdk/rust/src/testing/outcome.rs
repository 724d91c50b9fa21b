//! What a test gives a part besides a message's value, and what it gets back.

use std::collections::BTreeMap;

use crate::{Header, Level, Value};

/// What the next message has besides its value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Envelope {
    /// The message's key.
    pub key: Option<Vec<u8>>,
    /// The message's headers, in order.
    pub headers: Vec<Header>,
    /// The message's time, in milliseconds since the epoch.
    pub timestamp: Option<i64>,
    /// The topic of the record that led to the message.
    pub topic: String,
    /// That record's partition.
    pub partition: i32,
    /// That record's offset.
    pub offset: i64,
}

/// A message that the part emitted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The JSON that was emitted.
    pub value: Value,
    /// Whether it is a tombstone, whose `value` is `null`.
    pub is_tombstone: bool,
    /// The route that it was sent to, or `None` for the part's own stream.
    pub route: Option<String>,
    /// The input's key, unless the part set another.
    pub key: Option<Vec<u8>>,
    /// The input's headers, unless the part set others.
    pub headers: Vec<Header>,
    /// The input's time, unless the part set another.
    pub timestamp: Option<i64>,
}

/// A call of [`record`](crate::Context::record). There is no manifest here, so nothing is left out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Measurement {
    /// The metric's name.
    pub name: String,
    /// What was added or observed.
    pub value: f64,
    /// The text of each label that was given.
    pub labels: BTreeMap<String, String>,
}

/// What one message led to. A message that failed has only its logs and its error.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The outputs, in order. A reducer has one: the new state, or `{"_error": true, "errors": ...}`.
    pub outputs: Vec<Output>,
    /// What the part counted, by subpart.
    pub counts: BTreeMap<String, u64>,
    /// What the part recorded in its declared metrics, in order.
    pub records: Vec<Measurement>,
    /// The subpart and the payload of each event trace.
    pub traces: Vec<(String, Option<Value>)>,
    /// The level and the text of each log record. All levels are on.
    pub logs: Vec<(Level, String)>,
    /// Why the message failed, if it did.
    pub error: Option<String>,
}

impl Outcome {
    /// The outputs' values.
    pub fn values(&self) -> Vec<Value> {
        self.outputs.iter().map(|output| output.value.clone()).collect()
    }
}
