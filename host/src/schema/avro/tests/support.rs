//! Short ways to parse, decode and encode.

use crate::message::Bounds;
use crate::schema::{AvroSchema, Source, UnknownFields};

pub const BOUNDS: Bounds = Bounds { size: 1 << 20, depth: 128 };

pub fn schema(text: &str) -> AvroSchema {
    AvroSchema::parse(&Source::new(text)).unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// The text of a record with these fields, each of which is a name and what follows `"type":`.
pub fn record(name: &str, fields: &[(&str, &str)]) -> String {
    let fields: Vec<_> = fields.iter().map(|(name, rest)| format!(r#"{{"name":"{name}","type":{rest}}}"#)).collect();
    format!(r#"{{"type":"record","name":"{name}","fields":[{}]}}"#, fields.join(","))
}

pub fn logical(base: &str, name: &str) -> String {
    format!(r#"{{"type":"{base}","logicalType":"{name}"}}"#)
}

pub fn decimal(precision: usize, scale: usize) -> String {
    format!(r#"{{"type":"bytes","logicalType":"decimal","precision":{precision},"scale":{scale}}}"#)
}

pub fn long(value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    crate::schema::avro::wire::write_long(value, &mut bytes);
    bytes
}

pub fn decode(schema: &AvroSchema, datum: &[u8]) -> Result<String, String> {
    let datum = schema.decode(datum, false, BOUNDS).map_err(|error| error.to_string())?;
    Ok(String::from_utf8(datum.json).unwrap())
}

pub fn encode(schema: &AvroSchema, json: &str) -> Result<Vec<u8>, String> {
    encode_with(schema, json, UnknownFields::Fail)
}

pub fn encode_with(schema: &AvroSchema, json: &str, unknown: UnknownFields) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    schema.encode(json.as_bytes(), false, unknown, BOUNDS.size, &mut out).map_err(|misfit| misfit.to_string())?;
    Ok(out)
}

/// What a reader sees of JSON that is written with a schema, or why it does not fit.
pub fn read_back(schema_text: &str, json: &str) -> String {
    let schema = schema(schema_text);
    encode(&schema, json).map_or_else(|misfit| misfit, |datum| decode(&schema, &datum).unwrap())
}

/// Each case is JSON, and what `read_back` gives for it.
#[track_caller]
pub fn check(schema_text: &str, cases: &[(&str, &str)]) {
    for (json, expected) in cases {
        assert_eq!(read_back(schema_text, json), *expected, "{json} as {schema_text}");
    }
}
