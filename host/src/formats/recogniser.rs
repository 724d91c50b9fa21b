//! Decodes the records of a topic whose format nobody has named, for a person to read.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::keys::DecodedKey;
use super::reader::{DecodeError, find_schema};
use crate::message::{Bounds, Codec, Json, Malformed, Record};
use crate::registry::Lookups;
use crate::schema::{Datum, Framed, KEY_SCHEMA_HEADER, SchemaId, VALUE_SCHEMA_HEADER};

/// Tells JSON, and what is framed for a schema registry, by its first bytes and its headers.
pub struct Recogniser {
    pub lookups: Option<Arc<Lookups>>,
    pub bounds: Bounds,
}

impl Recogniser {
    /// `value` is the record's. It waits for the registry until the deadline at most.
    pub fn value(&self, value: &Bytes, record: &Record, deadline: Instant) -> Result<Json, DecodeError> {
        let cause = match Codec::json(self.bounds).decode_object(value) {
            Ok(json) => return Ok(json),
            Err(cause) => cause,
        };
        let framed = frame(value, record, VALUE_SCHEMA_HEADER).ok_or(cause)?;
        Ok(self.decode(&framed, deadline)?.into_message(self.bounds)?)
    }

    /// The text of a framed key, as parts would see it. Gives none for any other key.
    pub fn key(&self, record: &Record, deadline: Instant) -> Result<Option<Bytes>, DecodeError> {
        let Some(framed) = record.key.as_ref().and_then(|key| frame(key, record, KEY_SCHEMA_HEADER)) else {
            return Ok(None);
        };
        Ok(Some(DecodedKey::of(&self.decode(&framed, deadline)?.json, self.bounds)?.text))
    }

    pub fn has_framed_value(record: &Record) -> bool {
        record.value.as_ref().is_some_and(|value| frame(value, record, VALUE_SCHEMA_HEADER).is_some())
    }

    fn decode(&self, framed: &Framed, deadline: Instant) -> Result<Datum, DecodeError> {
        let Some(lookups) = &self.lookups else {
            return Err(
                Malformed::new("framed for a schema registry, and `kafka.schema.registry.url` is not set").into()
            );
        };
        Ok(find_schema(lookups, framed.id, deadline)?.decode(framed, self.bounds)?)
    }
}

fn frame<'a>(bytes: &'a [u8], record: &'a Record, header: &str) -> Option<Framed<'a>> {
    // No schema has the id 0, and a small number in eight bytes starts like that.
    Framed::read(bytes, record.headers.get(header)).filter(|framed| framed.id != SchemaId::Number(0))
}
