//! One interface to the three kinds of schema.

use std::sync::Arc;

use super::avro::AvroSchema;
use super::datum::{Datum, Misfit, TopLevel, UnknownFields};
use super::framing::{self, Framed};
use super::json_schema::JsonSchema;
use super::protobuf::{MessageType, ProtobufSchema};
use super::source::{InvalidSchema, SchemaType, Source};
use crate::message::{Bounds, Malformed};

/// The schema that a frame names. It can only decode.
pub enum FrameSchema {
    Avro(AvroSchema),
    Protobuf(ProtobufSchema),
    /// JSON is read without its schema.
    Json,
}

impl FrameSchema {
    pub fn parse(schema_type: SchemaType, source: &Source) -> Result<Self, InvalidSchema> {
        Ok(match schema_type {
            SchemaType::Avro => Self::Avro(AvroSchema::parse(source)?),
            SchemaType::Protobuf => Self::Protobuf(ProtobufSchema::parse(source)?),
            SchemaType::Json => Self::Json,
        })
    }

    pub fn schema_type(&self) -> SchemaType {
        match self {
            Self::Avro(_) => SchemaType::Avro,
            Self::Protobuf(_) => SchemaType::Protobuf,
            Self::Json => SchemaType::Json,
        }
    }

    /// The memory that it takes for what is not in proportion to its text.
    pub fn expanded_bytes(&self) -> usize {
        match self {
            Self::Avro(schema) => schema.default_bytes(),
            Self::Protobuf(schema) => schema.name_bytes(),
            Self::Json => 0,
        }
    }

    pub fn decode(&self, framed: &Framed, bounds: Bounds) -> Result<Datum, Malformed> {
        match self {
            Self::Avro(schema) => schema.decode(framed.datum(), true, bounds),
            Self::Json => decode_json(framed.datum(), bounds),
            Self::Protobuf(schema) => {
                let (indexes, datum) = framed.indexes_and_datum()?;
                let Some(message_type) = schema.message_at(&indexes) else {
                    let id = framed.id;
                    return Err(Malformed::new(format_args!(
                        "of the message {indexes:?}, which the schema {id} lacks"
                    )));
                };
                message_type.decode(datum, bounds)
            }
        }
    }
}

/// The type of one datum: a schema, or for Protobuf one of its messages. It is cheap to clone.
#[derive(Clone)]
pub enum DatumType {
    Avro(Arc<AvroSchema>),
    Protobuf(MessageType),
    Json(Arc<JsonSchema>),
}

impl DatumType {
    /// `message` chooses among the messages of a `.proto` file.
    pub fn parse(schema_type: SchemaType, source: &Source, message: Option<&str>) -> Result<Self, InvalidSchema> {
        Ok(match schema_type {
            SchemaType::Avro => Self::Avro(Arc::new(AvroSchema::parse(source)?)),
            SchemaType::Protobuf => Self::Protobuf(ProtobufSchema::parse(source)?.message_named(message)?),
            SchemaType::Json => Self::Json(Arc::new(JsonSchema::parse(source)?)),
        })
    }

    /// The record's name, as it stands in a subject.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Avro(schema) => schema.name(),
            Self::Protobuf(message_type) => Some(message_type.name()),
            Self::Json(schema) => schema.name(),
        }
    }

    pub fn top_level(&self) -> TopLevel {
        match self {
            Self::Avro(schema) => schema.top_level(),
            Self::Protobuf(message_type) => message_type.top_level(),
            Self::Json(schema) => schema.top_level(),
        }
    }

    /// The frame of its datums, if the registry has its schema under this id.
    pub fn prefix(&self, id: u32) -> Vec<u8> {
        match self {
            Self::Protobuf(message_type) => framing::prefix(id, Some(&message_type.indexes())),
            Self::Avro(_) | Self::Json(_) => framing::prefix(id, None),
        }
    }

    /// Decodes a datum that has no frame.
    pub fn decode(&self, datum: &[u8], bounds: Bounds) -> Result<Datum, Malformed> {
        match self {
            Self::Avro(schema) => schema.decode(datum, false, bounds),
            Self::Protobuf(message_type) => message_type.decode(datum, bounds),
            Self::Json(_) => decode_json(datum, bounds),
        }
    }

    /// Encodes one validated JSON value after `prefix`, which is empty for a datum with no frame.
    pub fn encode(
        &self,
        json: &[u8],
        prefix: &[u8],
        unknown: UnknownFields,
        max_size: usize,
    ) -> Result<Vec<u8>, Misfit> {
        // A datum is seldom larger than its JSON.
        let mut out = Vec::with_capacity(prefix.len() + json.len());
        out.extend_from_slice(prefix);
        match self {
            Self::Avro(schema) => schema.encode(json, !prefix.is_empty(), unknown, max_size, &mut out)?,
            Self::Protobuf(message_type) => message_type.encode(json, unknown, &mut out)?,
            Self::Json(schema) => schema.encode(json, unknown, &mut out)?,
        }
        Ok(out)
    }
}

impl std::fmt::Debug for DatumType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DatumType").field(&self.name()).finish()
    }
}

/// The names of the other files that a schema's file needs.
pub fn imports(schema_type: SchemaType, text: &str) -> Result<Vec<String>, InvalidSchema> {
    match schema_type {
        SchemaType::Avro => Ok(Vec::new()),
        SchemaType::Protobuf => ProtobufSchema::imports(text),
        SchemaType::Json => JsonSchema::imports(text),
    }
}

/// Takes the text of one JSON value of any type.
pub fn decode_json(text: &[u8], bounds: Bounds) -> Result<Datum, Malformed> {
    if text.len() > bounds.size {
        return Err(Malformed::too_large(text.len(), bounds.size));
    }
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let value: &serde_json::value::RawValue =
        serde_json::from_slice(text).map_err(|error| Malformed::new(format_args!("invalid JSON: {error}")))?;
    Ok(Datum { json: value.get().into(), is_record: value.get().starts_with('{'), known_members: None })
}
