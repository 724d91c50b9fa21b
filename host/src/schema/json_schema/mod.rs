//! Checks JSON against a JSON Schema before it is written.

use super::datum::{Misfit, TopLevel, UnknownFields};
use super::source::{InvalidSchema, Source};

pub struct JsonSchema;

impl JsonSchema {
    pub fn parse(_source: &Source) -> Result<Self, InvalidSchema> {
        Err(InvalidSchema::new("unfinished"))
    }

    /// The other documents that a schema's `$ref`s name, as they are written but without their fragments.
    pub fn imports(_text: &str) -> Result<Vec<String>, InvalidSchema> {
        Ok(Vec::new())
    }

    /// Its `title`, which stands for the record's name in a subject.
    pub fn name(&self) -> Option<&str> {
        None
    }

    pub fn top_level(&self) -> TopLevel {
        TopLevel::Both
    }

    /// `json` is one validated value. Appends it to `out`, without the fields that are dropped.
    pub fn encode(&self, _json: &[u8], _unknown: UnknownFields, _out: &mut Vec<u8>) -> Result<(), Misfit> {
        Err(Misfit::new("unfinished"))
    }
}
