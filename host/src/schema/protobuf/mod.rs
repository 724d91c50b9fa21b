//! Protobuf's binary encoding, to and from JSON.

use super::datum::{Datum, Misfit, TopLevel, UnknownFields};
use super::source::{InvalidSchema, Source};
use crate::message::{Bounds, Malformed};

/// One `.proto` file, with its imports.
pub struct ProtobufSchema;

/// A message type of a [`ProtobufSchema`]. It is cheap to clone.
#[derive(Clone)]
pub struct MessageType;

impl ProtobufSchema {
    pub fn parse(_source: &Source) -> Result<Self, InvalidSchema> {
        Err(InvalidSchema::new("unfinished"))
    }

    /// The paths that a file imports, apart from those that are built in.
    pub fn imports(_text: &str) -> Result<Vec<String>, InvalidSchema> {
        Ok(Vec::new())
    }

    /// The type that a framed record's indexes name.
    pub fn message_at(&self, _indexes: &[usize]) -> Option<MessageType> {
        None
    }

    /// The type with this full name, or with none the file's only top-level one. The error lists the names to choose from.
    pub fn message_named(&self, _name: Option<&str>) -> Result<MessageType, InvalidSchema> {
        Err(InvalidSchema::new("unfinished"))
    }
}

impl MessageType {
    pub fn name(&self) -> &str {
        ""
    }

    /// What a framed record has for this type.
    pub fn indexes(&self) -> Vec<usize> {
        Vec::new()
    }

    pub fn top_level(&self) -> TopLevel {
        TopLevel::Records
    }

    pub fn decode(&self, _datum: &[u8], _bounds: Bounds) -> Result<Datum, Malformed> {
        Err(Malformed::new("unfinished"))
    }

    /// `json` is one validated value. Appends to `out`, in which an error may leave a part of the datum.
    pub fn encode(&self, _json: &[u8], _unknown: UnknownFields, _out: &mut Vec<u8>) -> Result<(), Misfit> {
        Err(Misfit::new("unfinished"))
    }
}
