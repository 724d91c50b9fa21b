//! `weir produce`: writes the JSON objects of standard input to a topic.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;

use super::arguments::ProduceOptions;
use super::json_input::{JsonInput, Line};
use super::setup;
use super::topic_flags::{self, REGISTRY_ADVICE, REGISTRY_PATIENCE};
use crate::config::Config;
use crate::formats::{Access, TopicFormat};
use crate::message::{Bounds, Codec, FieldPath, Headers, Outgoing, Record, TopicId, json, object};
use crate::operations::RECORD_OVERHEAD;
use crate::registry::RegistryError;
use crate::schema::{KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER};

/// The producer's only topic.
const TOPIC: TopicId = TopicId(0);

/// Sends each line as it comes, and stops at the first that is not a message or does not fit.
pub fn run(config: &Config, options: ProduceOptions) -> Result<()> {
    let ProduceOptions { topic, key, envelope, headers, format, writing } = options;
    let bounds = config.limits.message();
    let spec = format.spec(writing, &topic, config)?;
    let encoder = LineEncoder {
        format: topic_flags::topic_format(&spec, config, topic_flags::lookups(config).as_ref().map(Access::Write))?,
        default_codec: Codec::new(config.serialisation, bounds),
        key_field: (!envelope).then_some(key),
        headers: headers.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes()))).collect(),
        bounds,
    };

    let kafka = setup::connect(config)?;
    // This refuses a topic that does not exist, before a schema is registered for it.
    setup::partition_count(&kafka, &topic)?;
    await_schemas(&encoder.format)?;
    let mut producer = kafka.producer(&[&topic], bounds.size + encoder.headers.packed().len() + RECORD_OVERHEAD)?;

    let envelope_bounds = Bounds { size: bounds.size + RECORD_OVERHEAD, depth: bounds.depth + 1 };
    let mut lines = JsonInput::new(std::io::stdin().lock(), if envelope { envelope_bounds } else { bounds });
    let mut sent = 0;
    while let Some(line) = lines.next_line()? {
        let number = line.number;
        let record = match encoder.encode(line) {
            Ok(record) => record,
            Err(problem) => {
                producer.flush()?;
                bail!("line {number} {problem}\nRecords written before it: {sent}. None after it is written.");
            }
        };
        let outgoing = Outgoing { topic: TOPIC, partition: None, record };
        producer.send(&outgoing).with_context(|| format!("line {number} or one before it is not written"))?;
        sent += 1;
    }
    producer.flush().context("not every record is written")?;
    Ok(())
}

fn await_schemas(format: &TopicFormat) -> Result<()> {
    for writer in format.writer_schemas() {
        writer.poll(Instant::now() + REGISTRY_PATIENCE).map_err(|error| match error {
            RegistryError::Unavailable(reason) => anyhow!("{reason}\n{REGISTRY_ADVICE}"),
            RegistryError::Refused(reason) => anyhow!("{reason}"),
        })?;
    }
    Ok(())
}

/// Makes records of lines. Each of its errors completes "line 3 ...".
struct LineEncoder {
    format: TopicFormat,
    default_codec: Codec,
    /// With none, each line is an envelope.
    key_field: Option<FieldPath>,
    /// Those for every record.
    headers: Headers,
    bounds: Bounds,
}

impl LineEncoder {
    fn encode(&self, line: Line) -> Result<Record> {
        let message = line.message.map_err(|cause| {
            anyhow!("is {cause}; give JSON objects that each start on a new line, or an array of them")
        })?;
        let text = message.bytes();
        let (record, has_string_key) = match &self.key_field {
            Some(field) => {
                let key = field.find(text);
                let headers = self.headers.clone();
                let record = Record { key: key.map(key_text), value: Some(text.clone()), headers, ..Record::default() };
                (record, key.is_some_and(|key| key.starts_with(b"\"")))
            }
            // `weir consume` prints every key as a string, so that says nothing of its type.
            None => (self.open_envelope(text)?, false),
        };
        let encoded = self.format.encode(record, has_string_key, &self.default_codec);
        encoded.map_err(|misfit| anyhow!("does not fit: {misfit}"))
    }

    /// Takes what `weir consume --envelope` prints. The partition and the offset are left to Kafka.
    fn open_envelope(&self, envelope: &Bytes) -> Result<Record> {
        let given = |name| json::member(envelope, name).filter(|&value| value != b"null");
        if json::member(envelope, "value").is_none() {
            bail!(r#"has no `value`; with --envelope, write {{"key": ..., "value": ...}}, and null for a tombstone"#);
        }
        let value = given("value").map(|value| self.bounds.parse(envelope.slice_ref(value))).transpose();
        let value = value.map_err(|cause| anyhow!("has a `value` that is {cause}"))?;

        let timestamp = given("timestamp").map(serde_json::from_slice).transpose();
        let timestamp = timestamp.map_err(|_| anyhow!("has a `timestamp` that is no whole number of milliseconds"))?;

        let own: Vec<(String, Option<String>)> = serde_json::from_slice(given("headers").unwrap_or(b"[]"))
            .map_err(|_| anyhow!(r#"has `headers` that are not like [["name", "value"]]"#))?;
        // These named the schema of bytes that have since been decoded.
        let own = own.iter().filter(|(name, _)| name != KEY_SCHEMA_HEADER && name != VALUE_SCHEMA_HEADER);
        let own = own.map(|(name, value)| (name.as_bytes(), value.as_deref().map(str::as_bytes)));

        Ok(Record {
            key: given("key").map(key_text),
            value: value.map(|json| json.bytes().clone()),
            headers: own.chain(self.headers.iter()).collect(),
            timestamp,
        })
    }
}

fn key_text(json: &[u8]) -> Bytes {
    object::as_text(json).into_owned().into()
}
