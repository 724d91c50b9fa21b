//! A safe interface to jq's C library: `sys` declares it, and [`Value`] and [`Interpreter`] own what it allocates.

#![allow(unsafe_code)]

mod interpreter;
mod sys;
mod value;

pub use interpreter::{Call, Interpreter, Step, is_redacting, with_redacted_errors};
pub use value::{Kind, Value};
