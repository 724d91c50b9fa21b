//! What the three kinds of schema share: a datum as JSON, and the error for JSON that does not fit.

use std::fmt;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::message::KnownMembers;

/// How bytes are shown in JSON. A guest may leave the padding out.
pub const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// An error quotes at most so many characters of a field's name, which comes from a guest.
const MAX_QUOTED_NAME_CHARS: usize = 64;

/// A decoded datum.
#[derive(Debug)]
pub struct Datum {
    /// One JSON value, of any type.
    pub json: Vec<u8>,
    /// It is an Avro record, a Protobuf message or a JSON object. Any other datum must be wrapped to be a message.
    pub is_record: bool,
    /// A decoder that gives these vouches that the JSON is a valid object within the bounds.
    pub known_members: Option<KnownMembers>,
}

/// What becomes of a field that the schema lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnknownFields {
    Fail,
    Drop,
}

impl UnknownFields {
    /// A name that starts with `_`, such as `_corr`, is always dropped.
    pub fn drops(self, name: &[u8]) -> bool {
        self == Self::Drop || name.starts_with(b"_")
    }
}

/// Why JSON does not fit a schema. Its text names the field, and never quotes a value.
#[derive(Clone, Debug)]
pub struct Misfit {
    /// From the field up to the top level, since it is gathered on the way back.
    path: Vec<Step>,
    problem: String,
}

#[derive(Clone, Debug)]
enum Step {
    Field(String),
    Index(usize),
}

impl Misfit {
    /// `problem` completes a sentence about the field, such as "is a string, where a long is expected".
    #[cold]
    pub fn new(problem: impl fmt::Display) -> Self {
        Self { path: Vec::new(), problem: problem.to_string() }
    }

    pub fn unknown_field(name: &str) -> Self {
        Self::new("is not in the schema; add it there, or give the topic `unknownFields: drop`").in_field(name)
    }

    pub fn missing_field(name: &str) -> Self {
        Self::new("is missing, and the schema has no default for it").in_field(name)
    }

    /// `expected` is such as "a long". `json` is the value that was found.
    pub fn wrong_type(json: &[u8], expected: impl fmt::Display) -> Self {
        let found = match json.trim_ascii_start().first() {
            Some(b'{') => "an object",
            Some(b'[') => "an array",
            Some(b'"') => "a string",
            Some(b't' | b'f') => "a boolean",
            Some(b'n') | None => "null",
            Some(_) => "a number",
        };
        Self::new(format_args!("is {found}, where {expected} is expected"))
    }

    /// The same error, as the object that has this field sees it.
    pub fn in_field(mut self, name: &str) -> Self {
        self.path.push(Step::Field(name.chars().take(MAX_QUOTED_NAME_CHARS).collect()));
        self
    }

    /// The same error, as the array that has this element sees it.
    pub fn in_element(mut self, index: usize) -> Self {
        self.path.push(Step::Index(index));
        self
    }

    /// The error as a sentence about something other than a message, such as "its key".
    pub fn about(&self, subject: &str) -> String {
        if self.path.is_empty() { format!("{subject} {}", self.problem) } else { format!("in {subject}, {self}") }
    }

    /// How far down the field is.
    pub fn depth(&self) -> usize {
        self.path.len()
    }
}

/// Writes such as "`lines[2].price` is a string, where a long is expected".
impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            return write!(f, "it {}", self.problem);
        }
        f.write_str("`")?;
        for (position, step) in self.path.iter().rev().enumerate() {
            match step {
                Step::Field(name) if position == 0 => write!(f, "{}", name.escape_debug())?,
                Step::Field(name) => write!(f, ".{}", name.escape_debug())?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        write!(f, "` {}", self.problem)
    }
}

/// Which datums a schema has at its top level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TopLevel {
    Records,
    Others,
    Both,
}
