//! Turns the records of a table's topic into puts and deletes.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::entries::{self, Entries, Put};
use super::entry::Stamp;
use crate::config::Level;
use crate::formats::{AwaitedSchema, DecodeError, DecodedRecord, Formats, RecordReader, TopicFormat, advise_if_framed};
use crate::limit::Limit;
use crate::manifest::{FormatSpec, Manifest, OnError, Part, Table};
use crate::message::{Body, Codec, FieldPath, Incoming, Malformed, Message, NO_TIME, Origin, Record, SpanRef, object};
use crate::state::StateError;
use crate::telemetry::{PartTelemetry, PendingCounts, Series, Subpart, instruments};

/// One table of one revision: what it reads, and how.
pub struct TableSource {
    pub topic: Arc<str>,
    pub staleness: Duration,
    /// A digest of all that decides which rows the topic's records give.
    pub definition: String,
    pub telemetry: Arc<PartTelemetry>,
    on: Option<FieldPath>,
    stops_on_error: bool,
    format: Option<Arc<TopicFormat>>,
    /// It decodes a topic that has no format.
    codec: Codec,
    puts: Subpart,
    deletes: Subpart,
    filtered: Series,
    skipped: Series,
}

/// Why a record was neither applied nor skipped.
#[derive(Debug)]
pub enum NotApplied {
    /// It can be applied once the registry has answered.
    AwaitsSchema(AwaitedSchema),
    /// The application must stop, for this reason.
    Stop(String),
}

/// What a record has done to its table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Applied {
    Put,
    Deleted,
    /// It has no `on` value, or is a tombstone without a key.
    Filtered,
    Skipped,
}

impl From<StateError> for NotApplied {
    fn from(error: StateError) -> Self {
        Self::Stop(error.0)
    }
}

impl TableSource {
    pub fn new(
        manifest: &Manifest,
        part: &Part,
        spec: &Table,
        formats: &Formats,
        telemetry: Arc<PartTelemetry>,
    ) -> Self {
        Self {
            topic: spec.topic.as_str().into(),
            staleness: spec.staleness,
            definition: definition(manifest, spec),
            on: spec.on.clone(),
            stops_on_error: part.on_error == OnError::Stop,
            format: formats.of(&spec.topic).cloned(),
            codec: Codec::json(manifest.limits.message()),
            puts: telemetry.subpart("put"),
            deletes: telemetry.subpart("delete"),
            filtered: telemetry.series(&instruments::FILTERED),
            skipped: telemetry.series(&instruments::SKIPPED),
            telemetry,
        }
    }

    /// The name of its part.
    pub fn name(&self) -> &str {
        &self.telemetry.part
    }

    /// Applies one record, and counts it.
    pub fn apply(
        &self,
        entries: &impl Entries,
        reader: &mut RecordReader,
        partition: i32,
        incoming: &Incoming,
        counts: &mut PendingCounts,
    ) -> Result<Applied, NotApplied> {
        let origin = Origin { topic: self.topic.clone(), partition, offset: incoming.offset };
        let applied = match self.decode(reader, &incoming.record) {
            Ok((record, body)) => self.change(entries, &Message::new(record, body, origin, 0))?,
            Err(DecodeError::AwaitsSchema(awaited)) => return Err(NotApplied::AwaitsSchema(awaited)),
            Err(DecodeError::Malformed(cause)) => {
                let expects_json = self.format.as_deref().is_none_or(TopicFormat::has_json_values);
                let cause = if expects_json { advise_if_framed(cause, &incoming.record, &self.topic) } else { cause };
                let message = Message::new(incoming.record.clone(), Body::Tombstone, origin, 0);
                self.fail(&message, format_args!("{} is {cause}", cause.subject()), cause.limit)?
            }
        };
        match applied {
            Applied::Put => self.puts.count(1, counts),
            Applied::Deleted => self.deletes.count(1, counts),
            Applied::Filtered => counts.add(&self.filtered, 1),
            Applied::Skipped => counts.add(&self.skipped, 1),
        }
        Ok(applied)
    }

    /// The body is never `Undecodable`.
    fn decode(&self, reader: &mut RecordReader, record: &Record) -> Result<(Record, Body), DecodeError> {
        if let Some(format) = &self.format {
            let DecodedRecord { record, body, .. } = reader.decode(format, record)?;
            return Ok((record, body));
        }
        let json: Result<_, Malformed> = record.value.as_ref().map(|it| self.codec.decode_object(it)).transpose();
        Ok((record.clone(), json?.map_or(Body::Tombstone, Body::Object)))
    }

    fn change(&self, entries: &impl Entries, message: &Message) -> Result<Applied, NotApplied> {
        let record_key = message.record.key.as_deref();
        let timestamp = message.record.timestamp.unwrap_or(NO_TIME);
        let stamp = Stamp { partition: message.origin.partition, timestamp };
        let Some(json) = message.json() else {
            let Some(record_key) = record_key else { return Ok(Applied::Filtered) };
            match self.on {
                Some(_) => entries::delete_by_field(entries, record_key, stamp)?,
                None => entries::delete_by_key(entries, record_key, stamp)?,
            }
            return Ok(Applied::Deleted);
        };
        let put = Put { stamp, json: json.bytes(), span: self.span_of(message) };

        let Some(on) = &self.on else {
            let Some(key) = record_key else {
                return self.fail(message, "it has no key; give the table `on: $field`, to key it by a field", None);
            };
            entries::put_by_key(entries, key, &put)?;
            return Ok(Applied::Put);
        };

        let Some(on_json) = on.find(put.json) else {
            // It still replaces what its record key wrote before.
            if let Some(record_key) = record_key {
                entries::delete_by_field(entries, record_key, stamp)?;
            }
            return Ok(Applied::Filtered);
        };
        entries::put_by_field(entries, object::as_key(on_json).as_bytes(), record_key, &put)?;
        Ok(Applied::Put)
    }

    /// The span that the record came with. A table makes none, since every host would make it again.
    fn span_of(&self, message: &Message) -> Option<SpanRef> {
        let tracer = self.telemetry.tracer.as_ref()?;
        // No trace has the id 0, so none is begun.
        let trace = self.telemetry.propagator.enter(message, || 0, || {})?;
        tracer.link_to(&Message { trace: Some(trace), ..message.clone() })
    }

    /// There is no dead letter, since every host would write one at every load.
    fn fail(&self, message: &Message, reason: impl Display, limit: Option<Limit>) -> Result<Applied, NotApplied> {
        let logger = &self.telemetry.logger;
        let origin = &message.origin;
        if self.stops_on_error {
            let reason = format!("part `{}` failed at {origin} (onError: stop): {reason}", self.name());
            return Err(NotApplied::Stop(logger.mask(&reason).into_owned()));
        }
        if let Some(limit) = limit {
            logger.limit_exceeded(limit);
        }
        self.telemetry.log_about(message, Level::Warning, format_args!("the record at {origin} is skipped: {reason}"));
        Ok(Applied::Skipped)
    }
}

fn definition(manifest: &Manifest, spec: &Table) -> String {
    let topic = manifest.topics.iter().find(|topic| topic.name == spec.topic);
    let is_framed = topic.is_none_or(|topic| topic.is_framed);
    let describe = |format: Option<&FormatSpec>| format.map(|format| describe_format(format, is_framed));
    let bounds = manifest.limits.message();
    let definition = json!([
        spec.topic,
        spec.on.as_ref().map(ToString::to_string),
        describe(topic.and_then(|topic| topic.key.as_ref())),
        describe(topic.and_then(|topic| topic.value.as_ref())),
        bounds.size,
        bounds.depth,
    ]);
    hex::encode(object::short_hash(definition.to_string().as_bytes()))
}

/// A framed record names its own schema, so then the manifest's has no say.
fn describe_format(spec: &FormatSpec, is_framed: bool) -> Value {
    let Some(file) = spec.file.as_ref().filter(|_| !is_framed) else { return json!([spec.format.name()]) };
    let references: Vec<_> = file.source.all_references().into_iter().map(|it| &it.source.text).collect();
    json!([spec.format.name(), spec.message, file.source.text, references])
}
