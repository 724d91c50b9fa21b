//! One stage's share of the state and the timers. docs/formats.md describes what is stored.
//!
//! A stream's stage has a store to itself. A preprocessor's stages share one, so each has a prefix, and after that
//! comes the command's `_id`.

use sha2::{Digest, Sha256};

use super::interface::{Run, Stage};
use crate::failure::{Failure, Result};
use crate::value::Value;

/// A longer key is replaced by its hash.
const MAX_KEY_BYTES: usize = 1024;
/// No text starts with this.
const HASH_MARK: u8 = 0xff;
/// The number of timers that the partition has had.
const TIMER_COUNT_KEY: &[u8] = b"timers";
/// No timer waits for longer than a century.
const MAX_WAIT_MILLIS: i64 = 100 * 365 * 24 * 3_600_000;

pub struct Store {
    prefix: String,
}

impl Store {
    pub fn new(prefix: String) -> Self {
        Self { prefix }
    }

    /// The value by which a stage's state is keyed. It is the host's if that has one, since a second evaluation might
    /// give another, which belongs to another partition.
    pub fn key_of(&self, stage: &dyn Stage, message: &Value, run: &mut Run) -> Result<Value> {
        match &run.partition_key {
            Some(key) if self.prefix.is_empty() => Ok(key.clone()),
            _ => stage.state_key(message, run.host),
        }
    }

    /// The name of a value's entry. A string stands bare, unless it reads as JSON.
    pub fn name_for(value: &Value) -> String {
        value.as_str().filter(|text| Value::parse(text).is_none()).map_or_else(|| value.to_canonical(), String::from)
    }

    fn key(&self, name: &str, run: &Run) -> Vec<u8> {
        let key = match &run.partition_key {
            Some(id) if !self.prefix.is_empty() => format!("{}/{}/{name}", self.prefix, id.to_canonical()),
            _ => name.to_owned(),
        };
        if key.len() > MAX_KEY_BYTES { [&[HASH_MARK], &Sha256::digest(key)[..]].concat() } else { key.into() }
    }

    pub fn get(&self, name: &str, run: &Run) -> Result<Option<Value>> {
        run.host.get(&self.key(name, run)).map(|stored| read(&stored)).transpose()
    }

    pub fn set(&self, name: &str, value: &Value, run: &mut Run) {
        run.host.set(&self.key(name, run), value.to_json().as_bytes());
    }

    pub fn delete(&self, name: &str, run: &mut Run) {
        run.host.delete(&self.key(name, run));
    }

    /// Gives the timer's name. Those of one time fire in the order in which they were set.
    pub fn set_timer(&self, wait_millis: i64, run: &mut Run) -> Result<String> {
        let stored = run.host.get(TIMER_COUNT_KEY).map(|stored| read(&stored)).transpose()?;
        let count = stored.and_then(|count| count.as_integer()).unwrap_or(0) + 1;
        run.host.set(TIMER_COUNT_KEY, count.to_string().as_bytes());

        let name = format!("{count:016x}");
        let payload =
            Value::object([("state", self.prefix.as_str().into()), ("key", run.partition_key.clone().into())]);
        run.host.set_timer(&name, run.host.now() + wait_millis.clamp(0, MAX_WAIT_MILLIS), &payload);
        Ok(name)
    }
}

fn read(stored: &[u8]) -> Result<Value> {
    str::from_utf8(stored).ok().and_then(Value::parse).ok_or_else(damaged)
}

pub fn damaged() -> Failure {
    Failure::new("its state is in a format that this release of weir does not know")
}
