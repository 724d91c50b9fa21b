//! A Kafka record that owns its bytes.

use serde_json::Value;

/// A record to send, or one that was read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    /// Each header's name and value.
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    /// Milliseconds since the epoch. A record that is sent with none gets the current time.
    pub timestamp: Option<i64>,
    /// A record that is sent with none goes to the partition of its key.
    pub partition: Option<i32>,
}

impl Record {
    /// A record with this value, and the key `k`.
    pub fn of(value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some("k".into()), value: Some(value.into()), ..Self::default() }
    }

    /// Parses the value, which must be JSON. A tombstone is null.
    pub fn json(&self) -> Value {
        match &self.value {
            Some(value) => serde_json::from_slice(value).unwrap(),
            None => Value::Null,
        }
    }

    /// The value of the last header with this name, which must be there.
    #[track_caller]
    pub fn header(&self, name: &str) -> String {
        let header = self.headers.iter().rfind(|(header_name, _)| header_name == name.as_bytes());
        let Some((_, Some(value))) = header else { panic!("the record has no value for the header {name}") };
        String::from_utf8(value.clone()).unwrap()
    }
}

/// The record's key is the value's `_id`, if it has one.
impl From<Value> for Record {
    fn from(value: Value) -> Self {
        Self { key: value["_id"].as_str().map(Into::into), ..Self::of(value.to_string()) }
    }
}
