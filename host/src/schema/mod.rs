//! Avro, Protobuf and JSON Schema: datums to and from JSON, and the framing that names their schema.
//!
//! - `source` is a schema as text. `avro`, `protobuf` and `json_schema` each parse one kind, and `any` covers all three.
//! - They turn bytes into a `datum`, which the `wrapper` makes a message of, and back. Each `number` is exact.
//! - `framing` finds the id of a datum's schema.
//!
//! The fuzzer includes this folder by its path, so it may use nothing else of the crate but `message` and `limit`.

mod any;
mod avro;
mod datum;
mod framing;
mod json_schema;
mod number;
mod protobuf;
mod source;
mod wrapper;

pub use any::{DatumType, FrameSchema, decode_json, imports};
pub use avro::AvroSchema;
pub use datum::{BASE64, Datum, Misfit, TopLevel, UnknownFields};
pub use framing::{Framed, KEY_SCHEMA_HEADER, SchemaId, VALUE_SCHEMA_HEADER};
pub use json_schema::JsonSchema;
pub use number::scaled;
pub use protobuf::{MessageType, ProtobufSchema};
pub use source::{InvalidSchema, MAX_REFERENCES, MAX_SCHEMA_BYTES, Reference, SchemaType, Source};
pub use wrapper::{encode_message, wrap};
