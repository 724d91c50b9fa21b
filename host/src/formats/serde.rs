//! One format, ready to turn the keys or the values of a topic into JSON and back.

use std::sync::Arc;

use base64::Engine;

use crate::message::object::{as_key, quote};
use crate::message::{Bounds, Codec, Malformed, json};
use crate::registry::{Lookups, RegisteredSchema, WriterSchema};
use crate::schema::{BASE64, Datum, DatumType, Misfit, SchemaType, UnknownFields, decode_json, scaled};

/// How a key or a value is turned into JSON and back.
pub enum Serde {
    /// A JSON object. It is read from text or from CBOR in gzip, and written as the codec says.
    Object(Codec),
    /// Any JSON value, with no frame.
    Plain(PlainSerde),
    /// A datum whose frame names its schema in the registry.
    Framed(FramedSerde),
}

/// A format that needs no registry.
pub enum PlainSerde {
    JsonValue,
    Text,
    Bytes,
    /// Eight bytes, as Java's `LongSerializer` writes them.
    Long,
    /// Four bytes, as Java's `IntegerSerializer` writes them.
    Int,
    Schema(DatumType),
}

/// A format whose schemas are in the registry.
pub struct FramedSerde {
    pub schema_type: SchemaType,
    pub lookups: Arc<Lookups>,
    /// A topic that is only read has none.
    pub writer: Option<Arc<WriterSchema>>,
}

/// What applies to all that is written to a topic.
#[derive(Clone, Copy)]
pub struct WriteRules {
    pub unknown_fields: UnknownFields,
    pub bounds: Bounds,
}

impl PlainSerde {
    pub fn decode(&self, bytes: &[u8], bounds: Bounds) -> Result<Datum, Malformed> {
        if bytes.len() > bounds.size {
            return Err(Malformed::too_large(bytes.len(), bounds.size));
        }
        let json = match self {
            Self::Schema(datum_type) => return datum_type.decode(bytes, bounds),
            Self::JsonValue => decode_json(bytes, bounds)?.json,
            Self::Text => quote(str::from_utf8(bytes).map_err(not_text)?),
            Self::Bytes => quote(&BASE64.encode(bytes)),
            Self::Long => i64::from_be_bytes(exact_bytes(bytes, "a long")?).to_string().into(),
            Self::Int => i32::from_be_bytes(exact_bytes(bytes, "an int")?).to_string().into(),
        };
        Ok(Datum { json, is_record: false, known_members: None })
    }

    /// `datum` is one validated JSON value.
    pub fn encode(&self, datum: &[u8], rules: WriteRules) -> Result<Vec<u8>, Misfit> {
        let text = || json::string(datum).ok_or_else(|| Misfit::wrong_type(datum, "a string of whole characters"));
        match self {
            Self::Schema(datum_type) => datum_type.encode(datum, &[], rules.unknown_fields, rules.bounds.size),
            Self::JsonValue => Ok(datum.into()),
            Self::Text => Ok(text()?.into_owned().into()),
            Self::Bytes => BASE64.decode(&*text()?).map_err(|_| Misfit::new("is not base64")),
            Self::Long => Ok(whole_number::<i64>(datum, "a long")?.to_be_bytes().into()),
            Self::Int => Ok(whole_number::<i32>(datum, "an int")?.to_be_bytes().into()),
        }
    }
}

impl FramedSerde {
    /// Calls `write` with the schema that is in force.
    #[inline]
    pub fn with_schema<T>(&self, write: impl FnOnce(&RegisteredSchema) -> Result<T, Misfit>) -> Result<T, Misfit> {
        let written = self.writer.as_ref().and_then(|writer| writer.with_current(write));
        // A worker waits for its revision's schemas, so only an earlier revision that is tried again can lack one.
        written.unwrap_or_else(|| Err(Misfit::new("has no schema to be written with")))
    }
}

impl WriteRules {
    /// Encodes one validated JSON value, after its frame.
    #[inline]
    pub fn encode_framed(self, schema: &RegisteredSchema, datum: &[u8]) -> Result<Vec<u8>, Misfit> {
        schema.datum_type.encode(datum, &schema.prefix, self.unknown_fields, self.bounds.size)
    }
}

fn not_text(error: std::str::Utf8Error) -> Malformed {
    Malformed::new(format_args!("invalid UTF-8 at byte {}; the format `bytes` takes anything", error.valid_up_to()))
}

fn exact_bytes<const COUNT: usize>(bytes: &[u8], kind: &str) -> Result<[u8; COUNT], Malformed> {
    bytes.try_into().map_err(|_| Malformed::new(format_args!("not {kind}, which has {COUNT} bytes")))
}

/// Takes `7`, `7.0` and `"7"`.
fn whole_number<T: TryFrom<i128>>(datum: &[u8], kind: &str) -> Result<T, Misfit> {
    let number = scaled(as_key(datum).as_bytes(), 0).ok().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| Misfit::new(format_args!("is not a whole number in the range of {kind}")))
}
