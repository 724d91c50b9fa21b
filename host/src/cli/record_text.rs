//! The keys and the values that `weir consume` prints: in the format that its flags name, or else as recognised.

use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::json;

use super::topic_flags::{self, FormatFlags, REGISTRY_ADVICE, REGISTRY_PATIENCE, WriteFlags};
use crate::config::Config;
use crate::formats::{Access, DecodeError, Recogniser, RecordReader, TopicFormat};
use crate::manifest::TopicSpec;
use crate::message::{Malformed, Record, json};
use crate::schema::KEY_SCHEMA_HEADER;

/// A key or a value as it is printed.
pub struct Shown {
    /// What is absent is `null`, and what cannot be decoded is a string.
    pub json: String,
    /// Why it cannot be decoded.
    pub error: Option<String>,
}

/// Its methods fail only if the registry does not answer.
pub struct RecordText {
    spec: TopicSpec,
    format: TopicFormat,
    recogniser: Recogniser,
    /// The registry has not answered about a key that may be a number, so no more such keys wait for it.
    has_waited_in_vain: bool,
}

impl RecordText {
    pub fn new(flags: FormatFlags, topic: &str, config: &Config) -> Result<Self> {
        let spec = flags.spec(WriteFlags::default(), topic, config)?;
        let lookups = topic_flags::lookups(config);
        let format = topic_flags::topic_format(&spec, config, lookups.as_ref().map(Access::Read))?;
        let recogniser = Recogniser { lookups, bounds: config.limits.message() };
        Ok(Self { spec, format, recogniser, has_waited_in_vain: false })
    }

    pub fn value(&self, record: &Record) -> Result<Shown> {
        let Some(value) = &record.value else { return Ok(Shown::text(None)) };
        let deadline = Instant::now() + REGISTRY_PATIENCE;
        let decoded = match self.spec.value {
            Some(_) => RecordReader::new(deadline).decode_value(&self.format, value, record),
            None => self.recogniser.value(value, record, deadline),
        };
        match decoded {
            Ok(message) => Ok(Shown { json: json::compact(message.bytes()), error: None }),
            Err(error) => Ok(Shown::undecoded(value, &fault_of_record(error, "--format")?)),
        }
    }

    pub fn key(&mut self, record: &Record) -> Result<Shown> {
        let Some(key) = &record.key else { return Ok(Shown::text(None)) };
        let deadline = Instant::now() + REGISTRY_PATIENCE;
        // Most of Java's longs start with a zero byte, as a frame does.
        let may_be_long = key.len() == size_of::<i64>() && record.headers.get(KEY_SCHEMA_HEADER).is_none();

        let decoded = if self.spec.key.is_some() {
            RecordReader::new(deadline).decode(&self.format, &record.with_value(None)).map(|it| it.record.key)
        } else if !may_be_long {
            self.recogniser.key(record, deadline)
        } else {
            let decoded = if self.has_waited_in_vain { Ok(None) } else { self.recogniser.key(record, deadline) };
            self.has_waited_in_vain |= matches!(decoded, Err(DecodeError::AwaitsSchema(_)));
            Ok(decoded.unwrap_or_default())
        };
        match decoded {
            Ok(text) => Ok(Shown::text(Some(text.as_ref().unwrap_or(key)))),
            Err(error) => Ok(Shown::undecoded(key, &fault_of_record(error, "--key-format")?)),
        }
    }
}

/// `flag` is the one with which no registry would be asked.
fn fault_of_record(error: DecodeError, flag: &str) -> Result<Malformed> {
    match error {
        DecodeError::Malformed(cause) => Ok(cause),
        DecodeError::AwaitsSchema(awaited) => bail!(
            "a record needs the schema {}, and {}\n{REGISTRY_ADVICE} To print its bytes, give {flag} bytes.",
            awaited.id,
            awaited.reason
        ),
    }
}

impl Shown {
    fn text(bytes: Option<&[u8]>) -> Self {
        Self { json: json!(bytes.map(String::from_utf8_lossy)).to_string(), error: None }
    }

    fn undecoded(bytes: &[u8], cause: &Malformed) -> Self {
        Self { error: Some(cause.to_string()), ..Self::text(Some(bytes)) }
    }
}
