//! Decodes records by their topic's format, and finds the schemas that they name.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::keys::DecodedKey;
use super::serde::{FramedSerde, Serde};
use super::topic::TopicFormat;
use crate::message::{Body, Bounds, Codec, Json, Malformed, Record};
use crate::registry::{Lookups, RegistryError};
use crate::schema::{Datum, FrameSchema, Framed, KEY_SCHEMA_HEADER, SchemaId, VALUE_SCHEMA_HEADER};

/// Decodes one batch of records.
pub struct RecordReader {
    /// Until when it may wait for the registry, for all its records together.
    deadline: Instant,
    /// The next record nearly always has the schemas of the one before.
    last_key_schema: LastSchema,
    last_value_schema: LastSchema,
}

type LastSchema = Option<(SchemaId, Arc<FrameSchema>)>;

/// A record as parts see it.
pub struct DecodedRecord {
    /// Its key is decoded and its value is JSON, so nothing that keeps it needs the format again.
    pub record: Record,
    /// It is never `Undecodable`.
    pub body: Body,
    /// It is as in a `Message`.
    pub has_string_key: bool,
}

/// Why a record was not decoded.
#[derive(Debug)]
pub enum DecodeError {
    /// The record is at fault.
    Malformed(Malformed),
    /// The record must wait.
    AwaitsSchema(AwaitedSchema),
}

/// A schema of which the registry has yet to say whether it has it.
#[derive(Debug)]
pub struct AwaitedSchema {
    pub id: SchemaId,
    pub reason: Arc<str>,
}

impl From<Malformed> for DecodeError {
    fn from(cause: Malformed) -> Self {
        Self::Malformed(cause)
    }
}

impl RecordReader {
    pub fn new(deadline: Instant) -> Self {
        Self { deadline, last_key_schema: None, last_value_schema: None }
    }

    pub fn decode(&mut self, format: &TopicFormat, record: &Record) -> Result<DecodedRecord, DecodeError> {
        let json = record.value.as_ref().map(|value| self.decode_value(format, value, record)).transpose()?;
        let mut decoded = record.with_value(json.as_ref().map(|json| json.bytes().clone()));

        let mut has_string_key = false;
        if let Some(serde) = &format.key
            && let Some(key) = &record.key
        {
            let key = self.decode_key(serde, key, record, format.rules.bounds).map_err(|error| match error {
                DecodeError::Malformed(cause) => cause.in_key().into(),
                other => other,
            })?;
            decoded.key = Some(key.text);
            has_string_key = key.is_string;
        }

        format.remove_schema_headers(&mut decoded);
        Ok(DecodedRecord { record: decoded, body: json.map_or(Body::Tombstone, Body::Object), has_string_key })
    }

    /// `value` is the record's.
    #[inline]
    pub fn decode_value(&mut self, format: &TopicFormat, value: &Bytes, record: &Record) -> Result<Json, DecodeError> {
        let bounds = format.rules.bounds;
        let datum = match &format.value {
            None | Some(Serde::Object(_)) => return Ok(Codec::json(bounds).decode_object(value)?),
            Some(Serde::Plain(plain)) => plain.decode(value, bounds)?,
            Some(Serde::Framed(serde)) => {
                let framed = Framed::read(value, record.headers.get(VALUE_SCHEMA_HEADER));
                decode_framed(serde, framed, &mut self.last_value_schema, self.deadline, bounds)?
            }
        };
        Ok(datum.into_message(bounds)?)
    }

    fn decode_key(
        &mut self,
        serde: &Serde,
        key: &Bytes,
        record: &Record,
        bounds: Bounds,
    ) -> Result<DecodedKey, DecodeError> {
        let datum = match serde {
            Serde::Object(codec) => return Ok(DecodedKey::of(codec.decode_object(key)?.bytes(), bounds)?),
            Serde::Plain(plain) => plain.decode(key, bounds)?,
            Serde::Framed(serde) => {
                let framed = Framed::read(key, record.headers.get(KEY_SCHEMA_HEADER));
                decode_framed(serde, framed, &mut self.last_key_schema, self.deadline, bounds)?
            }
        };
        Ok(DecodedKey::of(&datum.json, bounds)?)
    }
}

#[inline]
fn decode_framed(
    serde: &FramedSerde,
    framed: Option<Framed>,
    last: &mut LastSchema,
    deadline: Instant,
    bounds: Bounds,
) -> Result<Datum, DecodeError> {
    let Some(framed) = framed else {
        let advice = "if it is plain, give its topic `framing: none` and a schema file";
        return Err(Malformed::new(format_args!("not framed for a schema registry; {advice}")).into());
    };
    let id = framed.id;
    let (_, schema) = match last {
        Some(known) if known.0 == id => known,
        _ => last.insert((id, find_schema(&serde.lookups, id, deadline)?)),
    };

    let (found, expected) = (schema.schema_type(), serde.schema_type);
    if found != expected {
        let problem = format_args!("{found}, by its schema {id}, and its topic's format is {expected}");
        return Err(Malformed::new(problem).into());
    }
    Ok(schema.decode(&framed, bounds)?)
}

/// Says what to write in the manifest, if the value that was taken for JSON is one of a schema registry's.
#[cold]
pub fn advise_if_framed(cause: Malformed, record: &Record, topic: &str) -> Malformed {
    let header = record.headers.get(VALUE_SCHEMA_HEADER);
    match record.value.as_ref().and_then(|value| Framed::read(value, header)) {
        Some(framed) if !cause.is_about_key => Malformed::new(format_args!(
            "framed for a schema registry, with the schema {}; write `topics: {{ {topic}: {{ format: avro }} }}` \
             in the manifest, or protobuf or json-schema in place of avro",
            framed.id
        )),
        _ => cause,
    }
}

pub(super) fn find_schema(
    lookups: &Arc<Lookups>,
    id: SchemaId,
    deadline: Instant,
) -> Result<Arc<FrameSchema>, DecodeError> {
    lookups.find(id, deadline).map_err(|error| match error {
        RegistryError::Refused(reason) => Malformed::new(format_args!("not readable: {reason}")).into(),
        RegistryError::Unavailable(reason) => DecodeError::AwaitsSchema(AwaitedSchema { id, reason }),
    })
}
