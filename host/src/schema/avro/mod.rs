//! Avro's binary encoding, to and from JSON. Both ways go straight from one to the other, with no tree between.
//!
//! - `parse` turns a schema's text into `types`, and `defaults` encodes each field's default once.
//! - `decode` and `encode` walk those types.
//! - `wire`, `decimal` and `time` have the forms of single values.

mod decimal;
mod decode;
mod defaults;
mod encode;
mod parse;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod wire;

use super::datum::{Datum, Misfit, TopLevel, UnknownFields};
use super::source::{InvalidSchema, Source};
use crate::message::{Bounds, Malformed};
use types::{Type, TypeId, Types};

pub struct AvroSchema {
    types: Types,
    root: TypeId,
}

impl AvroSchema {
    pub fn parse(source: &Source) -> Result<Self, InvalidSchema> {
        let (types, root) = parse::parse(source)?;
        Ok(Self { types, root })
    }

    /// The full name of a named type at the top level.
    pub fn name(&self) -> Option<&str> {
        self.types[self.root].is_named().then(|| self.types.name(self.root))
    }

    /// The memory that its fields' defaults take, each of which may be made of others.
    pub fn default_bytes(&self) -> usize {
        self.types.default_bytes()
    }

    pub fn top_level(&self) -> TopLevel {
        let is_record = |id: &TypeId| matches!(self.types[*id], Type::Record(_));
        match &self.types[self.root] {
            Type::Record(_) => TopLevel::Records,
            Type::Union(branches) if !branches.iter().any(is_record) => TopLevel::Others,
            Type::Union(branches) if branches.iter().all(is_record) => TopLevel::Records,
            Type::Union(_) => TopLevel::Both,
            _ => TopLevel::Others,
        }
    }

    /// With `is_framed`, a top-level `bytes` has no length before it, as Confluent's serializers write it.
    pub fn decode(&self, datum: &[u8], is_framed: bool, bounds: Bounds) -> Result<Datum, Malformed> {
        if self.omits_length(is_framed) {
            let mut with_length = Vec::new();
            wire::write_bytes(datum, &mut with_length);
            return decode::decode(&self.types, self.root, &with_length, bounds);
        }
        decode::decode(&self.types, self.root, datum, bounds)
    }

    /// `json` is one validated value. Appends to `out`, in which an error may leave a part of the datum.
    pub fn encode(
        &self,
        json: &[u8],
        is_framed: bool,
        unknown: UnknownFields,
        max_size: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let start = out.len();
        encode::encode(&self.types, self.root, json, unknown, max_size, out)?;
        if self.omits_length(is_framed) {
            wire::remove_long(start, out);
        }
        Ok(())
    }

    fn omits_length(&self, is_framed: bool) -> bool {
        is_framed && self.types[self.root].is_bytes()
    }
}
