//! Fuzzes the framing and the codecs of Avro and Protobuf. What is read must be written, and come back equal.
//!
//! An input is a byte with a header's length, that header, and a record's value. `seed.py` makes the first ones.
#![no_main]

// Only these modules are included, so that Wasmtime and librdkafka need not be instrumented.
#[path = "../../../host/src/message/mod.rs"]
#[allow(dead_code, unused_imports)]
mod message;

#[path = "../../../host/src/limit.rs"]
#[allow(dead_code)]
mod limit;

#[path = "../../../host/src/schema/mod.rs"]
#[allow(dead_code, unused_imports)]
mod schema;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use message::Bounds;
use schema::{
    AvroSchema, Datum, DatumType, FrameSchema, Framed, Reference, SchemaId, SchemaType, Source, UnknownFields,
    decode_json,
};
use serde_json::Value;

const VECTORS: &str = include_str!("../../../host/tests/vectors/formats.json");
/// The id 0 has this schema, with what those of the vectors lack.
const RARE_TYPES: &str = include_str!("../rare.avsc");

const BOUNDS: Bounds = Bounds { size: 1 << 16, depth: 64 };
/// JSON can grow on its way through a schema, so it is read back with more room.
const ROOMY_BOUNDS: Bounds = Bounds { size: 1 << 24, depth: 100 };

/// Values that break their logical type are read as they are, but are not written.
const READ_BUT_NOT_WRITTEN: [&str; 2] = ["is a string that is not a UUID", "digits before the point that fit"];

struct Known {
    reader: FrameSchema,
    /// For Protobuf, the frame's indexes choose the type.
    avro_writer: Option<DatumType>,
}

static SCHEMAS: LazyLock<HashMap<SchemaId, Arc<Known>>> = LazyLock::new(load_schemas);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&header_length, rest)) = data.split_first() else { return };
    let Some((header, value)) = rest.split_at_checked(header_length.into()) else { return };
    if let Some(framed) = Framed::read(value, Some(header).filter(|header| !header.is_empty()))
        && let Some(known) = SCHEMAS.get(&framed.id)
    {
        check(known, &framed);
    }
});

fn check(known: &Known, framed: &Framed) {
    let decoded = known.reader.decode(framed, BOUNDS);
    let Some((writer, datum)) = writer_and_datum(known, framed) else {
        return assert!(decoded.is_err(), "a record that is read has a type");
    };
    if let Ok(decoded) = decoded {
        check_round_trip(known, &writer, &decoded.json);
        check_known_members(decoded);
    }

    // The same bytes also serve as a guest's output.
    if let Ok(output) = decode_json(datum, BOUNDS)
        && schema::wrap(&output.json, BOUNDS).is_ok()
        && let Ok(value) = writer.encode(&output.json, &writer.prefix(0), UnknownFields::Drop, ROOMY_BOUNDS.size)
    {
        read_back(known, &value);
    }
}

fn writer_and_datum<'a>(known: &Known, framed: &Framed<'a>) -> Option<(DatumType, &'a [u8])> {
    let FrameSchema::Protobuf(file) = &known.reader else { return Some((known.avro_writer.clone()?, framed.datum())) };
    let (indexes, datum) = framed.indexes_and_datum().ok()?;
    Some((DatumType::Protobuf(file.message_at(&indexes)?), datum))
}

fn check_round_trip(known: &Known, writer: &DatumType, json: &[u8]) {
    assert!(json.len() <= BOUNDS.size);
    let wrapped_bounds = Bounds { depth: BOUNDS.depth + 1, ..ROOMY_BOUNDS };
    schema::wrap(json, wrapped_bounds).expect("what is read is valid JSON, within the depth");

    let text = String::from_utf8_lossy(json);
    match writer.encode(json, &writer.prefix(0), UnknownFields::Fail, ROOMY_BOUNDS.size) {
        Ok(value) => {
            // A name may come twice in a map, so the texts may differ.
            let tree = |json: &[u8]| serde_json::from_slice::<Value>(json).ok();
            assert_eq!(tree(&read_back(known, &value)), tree(json), "{text}");
        }
        Err(misfit) => {
            let misfit = misfit.to_string();
            assert!(READ_BUT_NOT_WRITTEN.iter().any(|end| misfit.ends_with(end)), "{misfit}: {text}");
        }
    }
}

/// A message that is not scanned must be what a scan would have made of it.
fn check_known_members(decoded: Datum) {
    if decoded.known_members.is_some() {
        let scanned = BOUNDS.parse(decoded.json.clone().into()).expect("what is vouched for is a message");
        let trusted = decoded.into_message(BOUNDS).unwrap();
        assert_eq!((trusted.corr(), trusted.username()), (scanned.corr(), scanned.username()));
    }
}

fn read_back(known: &Known, value: &[u8]) -> Vec<u8> {
    let framed = Framed::read(value, None).expect("what is written has a frame");
    known.reader.decode(&framed, ROOMY_BOUNDS).expect("what is written can be read").json
}

fn load_schemas() -> HashMap<SchemaId, Arc<Known>> {
    let mut schemas = HashMap::from([(SchemaId::Number(0), parse(SchemaType::Avro, &Source::new(RARE_TYPES)))]);
    let vectors: Value = serde_json::from_str(VECTORS).unwrap();
    let entries = vectors["schemas"].as_array().unwrap();
    for entry in entries {
        let known = match entry["schemaType"].as_str() {
            Some("AVRO") => parse(SchemaType::Avro, &source(entry, entries)),
            Some("PROTOBUF") => parse(SchemaType::Protobuf, &source(entry, entries)),
            _ => continue,
        };
        schemas.insert(SchemaId::Number(entry["id"].as_u64().unwrap() as u32), known.clone());
        schemas.insert(SchemaId::Guid(entry["guid"].as_str().unwrap().parse().unwrap()), known);
    }
    schemas
}

fn parse(schema_type: SchemaType, source: &Source) -> Arc<Known> {
    let avro = (schema_type == SchemaType::Avro).then(|| AvroSchema::parse(source).unwrap());
    let avro_writer = avro.map(|schema| DatumType::Avro(schema.into()));
    Arc::new(Known { reader: FrameSchema::parse(schema_type, source).unwrap(), avro_writer })
}

fn source(entry: &Value, entries: &[Value]) -> Source {
    let references = entry["references"].as_array().unwrap().iter().map(|reference| {
        let is_meant = |other: &&Value| ["subject", "version"].iter().all(|key| other[key] == reference[key]);
        let source = Arc::new(source(entries.iter().find(is_meant).unwrap(), entries));
        Reference { name: reference["name"].as_str().unwrap().to_owned(), source }
    });
    Source { text: entry["schema"].as_str().unwrap().to_owned(), references: references.collect() }
}
