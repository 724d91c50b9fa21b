//! Avro's binary encoding, to and from JSON.

use super::datum::{Datum, Misfit, TopLevel, UnknownFields};
use super::source::{InvalidSchema, Source};
use crate::message::{Bounds, Malformed};

pub struct AvroSchema;

impl AvroSchema {
    pub fn parse(_source: &Source) -> Result<Self, InvalidSchema> {
        Err(InvalidSchema::new("unfinished"))
    }

    /// The full name of a named type at the top level.
    pub fn name(&self) -> Option<&str> {
        None
    }

    pub fn top_level(&self) -> TopLevel {
        TopLevel::Records
    }

    /// With `is_framed`, a top-level `bytes` has no length before it, as Confluent's serializers write it.
    pub fn decode(&self, _datum: &[u8], _is_framed: bool, _bounds: Bounds) -> Result<Datum, Malformed> {
        Err(Malformed::new("unfinished"))
    }

    /// `json` is one validated value. Appends to `out`, in which an error may leave a part of the datum.
    pub fn encode(
        &self,
        _json: &[u8],
        _is_framed: bool,
        _unknown: UnknownFields,
        _max_size: usize,
        _out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        Err(Misfit::new("unfinished"))
    }
}
