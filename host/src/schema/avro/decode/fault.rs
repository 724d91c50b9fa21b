//! Why bytes are no datum of their schema, and in which field.

use std::fmt::Display;

use crate::message::Malformed;

/// An error names at most so many of the fields around its cause.
const MAX_NAMED_FIELDS: usize = 8;

/// It is boxed, so that a result fits in registers.
pub type Result<T> = std::result::Result<T, Box<Fault>>;

pub struct Fault {
    cause: Malformed,
    /// The fields around the cause, from the inside out.
    fields: Vec<String>,
}

impl Fault {
    /// `problem` completes "Avro that ...".
    #[cold]
    pub fn new(problem: impl Display) -> Box<Self> {
        Self::of(Malformed::new(format_args!("Avro that {problem}")))
    }

    #[cold]
    pub fn of(cause: Malformed) -> Box<Self> {
        Box::new(Self { cause, fields: Vec::new() })
    }

    #[cold]
    pub fn unfinished() -> Box<Self> {
        Self::new("ends too soon")
    }

    #[cold]
    pub fn in_field(mut self: Box<Self>, name: &str) -> Box<Self> {
        if self.fields.len() < MAX_NAMED_FIELDS {
            self.fields.push(name.escape_debug().to_string());
        }
        self
    }

    pub fn into_malformed(mut self) -> Malformed {
        if self.fields.is_empty() || self.cause.limit.is_some() {
            return self.cause;
        }
        self.fields.reverse();
        Malformed::new(format_args!("{}, in `{}`", self.cause, self.fields.join(".")))
    }
}
