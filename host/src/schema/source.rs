//! A schema as text, with the schemas that it refers to.

use std::fmt;
use std::sync::Arc;

/// A schema may refer to so many others, directly or not.
pub const MAX_REFERENCES: usize = 100;
/// The most text that a schema and its references may have together.
pub const MAX_SCHEMA_BYTES: usize = 2 << 20;
/// The most that the full names, or the paths, of all that a schema declares may come to. Parsers keep each one whole.
pub const MAX_NAME_BYTES: usize = 16 << 20;

/// The language in which a schema is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaType {
    Avro,
    Protobuf,
    Json,
}

impl fmt::Display for SchemaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Avro => "Avro",
            Self::Protobuf => "Protobuf",
            Self::Json => "JSON Schema",
        })
    }
}

/// The text of a schema, from a file or from the registry.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub text: String,
    pub references: Vec<Reference>,
}

/// A schema that another one uses.
#[derive(Clone, Debug)]
pub struct Reference {
    /// An Avro type's full name, a Protobuf import's path, or a `$ref` without its fragment.
    pub name: String,
    pub source: Arc<Source>,
}

impl Source {
    /// A schema that refers to no other.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), references: Vec::new() }
    }

    /// The direct and the indirect references. Each name is there once, after those that it uses.
    pub fn all_references(&self) -> Vec<&Reference> {
        let mut found = Vec::new();
        self.add_references(&mut found);
        found
    }

    /// Whether both have the same text, and the same references under the same names.
    pub fn is_same_as(&self, other: &Self) -> bool {
        fn texts(source: &Source) -> impl Iterator<Item = (&str, &str)> {
            source.all_references().into_iter().map(|it| (it.name.as_str(), it.source.text.as_str()))
        }
        self.text == other.text && texts(self).eq(texts(other))
    }

    fn add_references<'a>(&'a self, found: &mut Vec<&'a Reference>) {
        for reference in &self.references {
            if found.iter().all(|other| other.name != reference.name) {
                reference.source.add_references(found);
                found.push(reference);
            }
        }
    }
}

/// Why a text is no schema that weir can use.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct InvalidSchema {
    pub reason: String,
    /// The line of the schema's own text, if the parser tells it.
    pub line: Option<usize>,
}

impl InvalidSchema {
    pub fn new(reason: impl fmt::Display) -> Self {
        Self { reason: reason.to_string(), line: None }
    }
}

/// Reads a schema that is written in JSON. serde_json limits how deeply it is nested.
pub fn parse_json(text: &str) -> Result<serde_json::Value, InvalidSchema> {
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| InvalidSchema { reason: format!("invalid JSON: {error}"), line: Some(error.line()) })
}
