//! Writes an Avro datum as it reads validated JSON text.
//!
//! `encoder` walks the value. It leaves each `scalar`, `record` and `union` to the file of that name, and `text` finds
//! them in the JSON.

mod encoder;
mod record;
mod scalar;
mod text;
mod union;

pub use encoder::encode;
