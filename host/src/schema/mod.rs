//! Avro, Protobuf and JSON Schema: datums to and from JSON, and the framing that names their schema.
//!
//! The fuzzer includes this folder by its path, so it may use nothing else of the crate but `message` and `limit`.

mod avro;
mod datum;
mod json_schema;
mod protobuf;
mod source;

pub use avro::AvroSchema;
pub use datum::{Datum, Misfit, TopLevel, UnknownFields};
pub use json_schema::JsonSchema;
pub use protobuf::{MessageType, ProtobufSchema};
pub use source::{InvalidSchema, Reference, SchemaType, Source};
