//! A schema as text, with the schemas that it refers to.

use std::fmt;
use std::sync::Arc;

/// A schema may refer to so many others, directly or not.
pub const MAX_REFERENCES: usize = 100;
/// The most text that a schema and its references may have together.
pub const MAX_SCHEMA_BYTES: usize = 2 << 20;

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
