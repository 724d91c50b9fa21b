//! What a stream with state or `keyBy` partitions its messages by, and keeps their timers under.

use bytes::Bytes;

use super::timers::TimerKey;
use crate::manifest::{self, KeySource};
use crate::message::{Message, json, object};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::failure::Failure;

#[derive(Default)]
pub struct Keying {
    /// Without it that is the record's key.
    pub by: Option<KeySource>,
    /// It is the part that turns event traces into spans.
    is_converter: bool,
    /// Its state is that of a pipeline's stages.
    has_stages_with_state: bool,
}

impl Keying {
    pub fn new(spec: &manifest::Stream) -> Self {
        let has_stages_with_state = spec.stateful && spec.section.is_some();
        Self { by: spec.key_by.clone(), is_converter: spec.privileged, has_stages_with_state }
    }

    /// What to partition a message by.
    pub fn partition_key(&self, message: &Message, is_keyed_by_text: bool) -> Result<Option<Bytes>, Failure> {
        if let Some(failure) = Failure::if_undecodable(message) {
            return Err(failure);
        }
        if message.json().is_none() {
            self.check_tombstone()?;
        }
        // A timer that is replayed has the value of `keyBy` as its key.
        let Some(by) = self.by.as_ref().filter(|_| !message.is_due) else {
            // A stage's timer has an empty key where its message had none.
            return Ok(message.record.key.clone().filter(|key| !(self.has_stages_with_state && key.is_empty())));
        };
        let Some(value) = self.value_of(message) else {
            return Err(Failure::new(format!("it has no {by} to be keyed by")));
        };

        let text = if is_keyed_by_text { object::as_text(value) } else { object::as_key(value) };
        // The converter is keyed by `traceId`, whose letter case must not split a trace.
        let key = if self.is_converter { text.to_ascii_lowercase() } else { text.into_owned() };
        Ok(Some(key.into()))
    }

    /// Timers are under the key by which their input was partitioned.
    pub fn timer_key(&self, input: &Message, is_keyed_by_text: bool) -> Result<TimerKey, Failure> {
        let key = self.partition_key(input, is_keyed_by_text)?.or(self.has_stages_with_state.then(Bytes::new));
        let Some(bytes) = key else {
            return Err(Failure::new("it has no key for its timers to be under; give the part a `keyBy`"));
        };
        let is_string = match &self.by {
            Some(_) if !input.is_due => {
                self.value_of(input).and_then(json::string).is_some_and(|text| json::is_value(&text))
            }
            _ => input.has_string_key,
        };
        Ok(TimerKey { bytes, is_string, has_numbered_timers: self.has_stages_with_state })
    }

    /// Fails if a tombstone could overtake its key's values here.
    pub fn check_tombstone(&self) -> Result<(), Failure> {
        match &self.by {
            _ if self.has_stages_with_state => Err(Failure::new(
                "it is a tombstone, which cannot follow its key's values through a stage with state; \
                 write `tombstones: drop`",
            )),
            Some(by) => Err(Failure::new(format!(
                "it is a tombstone, which has no {by} to be keyed by, and could overtake its key's values"
            ))),
            None => Ok(()),
        }
    }

    fn value_of<'m>(&self, message: &'m Message) -> Option<&'m [u8]> {
        match self.by.as_ref()? {
            KeySource::Field(path) => path.find(message.json()?.bytes()),
            KeySource::Computed { .. } => message.computed_key.as_deref(),
        }
    }
}

/// Whether the part's state is from when `7` and `7.0` were two keys.
pub fn is_keyed_by_text(part: &PartContext, batch: &BatchContext) -> bool {
    part.node.changelog.is_some_and(|changelog| batch.info.topic_info[changelog.0].keyed_by_text)
}
