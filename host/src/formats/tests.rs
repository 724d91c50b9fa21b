//! Tests of the formats that need no registry. Those with one are in the suites that run the binary.

use std::time::Instant;

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::config::Config;
use crate::manifest::Bundle;
use crate::message::{Bounds, Codec, Record};

const BOUNDS: Bounds = Bounds { size: 1 << 10, depth: 8 };
const FILES: [(&str, &str); 5] = [
    ("key.avsc", r#"{"type":"record","name":"K","fields":[{"name":"z","type":"int"},{"name":"a","type":"string"}]}"#),
    ("string.avsc", r#""string""#),
    ("long.avsc", r#""long""#),
    ("map.avsc", r#"{"type":"map","values":"int"}"#),
    (
        "either.avsc",
        r#"["string","long",{"type":"record","name":"R","fields":[{"name":"n","type":"int","default":0}]}]"#,
    ),
];

fn format(entry: Value) -> std::sync::Arc<TopicFormat> {
    let manifest = json!({
        "application": "a",
        "version": "1",
        "limits": {"messageSize": BOUNDS.size, "messageDepth": BOUNDS.depth},
        "topics": {"t": entry},
        "parts": [{"type": "stream", "name": "p", "fromTopic": "t"}],
    });
    let mut files: std::collections::BTreeMap<_, _> = FILES.map(|(name, text)| (name.into(), text.into())).into();
    files.insert("m".into(), manifest.to_string().into());
    let config = Config::load_with(None, &Default::default()).unwrap();
    let manifest = Bundle { manifest: "m".into(), files }.load("".as_ref(), &config).unwrap();
    Formats::offline(&manifest).unwrap().of("t").unwrap().clone()
}

fn decode(format: &TopicFormat, record: &Record) -> Result<DecodedRecord, String> {
    RecordReader::new(Instant::now()).decode(format, record).map_err(|error| match error {
        DecodeError::Malformed(cause) => format!("{} is {cause}", cause.subject()),
        DecodeError::AwaitsSchema(awaited) => panic!("{awaited:?}"),
    })
}

fn encode(format: &TopicFormat, record: Record, has_string_key: bool) -> Result<Record, String> {
    format.encode(record, has_string_key, &Codec::json(BOUNDS))
}

fn with_value(value: &[u8]) -> Record {
    Record { value: Some(Bytes::copy_from_slice(value)), ..Record::default() }
}

fn with_key(key: &[u8]) -> Record {
    Record { key: Some(Bytes::copy_from_slice(key)), ..Record::default() }
}

fn avro(schema: &str) -> Value {
    json!({"format": "avro", "framing": "none", "schema": schema})
}

fn avro_key(schema: &str) -> Value {
    json!({"keyFormat": "avro", "framing": "none", "keySchema": schema})
}

#[test]
fn a_value_that_is_no_record_is_wrapped_and_comes_back_as_it_was() {
    let cases: [(Value, &[u8], &str); 9] = [
        (json!({"format": "text"}), "é \"x\"\n".as_bytes(), r#"{"value":"é \"x\"\n"}"#),
        (json!({"format": "text"}), b"", r#"{"value":""}"#),
        (json!({"format": "bytes"}), b"\xfb\xff", r#"{"value":"+/8="}"#),
        (json!({"format": "json-value"}), b"[1.10]", r#"{"value":[1.10]}"#),
        (json!({"format": "json-value"}), b"null", r#"{"value":null}"#),
        (json!({"format": "json-value"}), br#"{"a":1}"#, r#"{"value":{"a":1}}"#),
        (avro("map.avsc"), b"\x02\x02a\x02\x00", r#"{"value":{"a":1}}"#),
        (avro("either.avsc"), b"\x02\x0e", r#"{"value":7}"#),
        (avro("either.avsc"), b"\x04\x0e", r#"{"n":7}"#),
    ];
    for (entry, bytes, message) in cases {
        let format = format(entry);
        let decoded = decode(&format, &with_value(bytes)).unwrap().record;
        assert_eq!(decoded.value.as_deref(), Some(message.as_bytes()), "{message}");
        assert_eq!(encode(&format, decoded, false), Ok(with_value(bytes)), "{message}");
    }
}

#[test]
fn any_bytes_pass_through_and_any_text() {
    let random = &mut fastrand::Rng::with_seed(15);
    let formats = ["bytes", "text"].map(|name| format(json!({"format": name, "keyFormat": name})));
    for _ in 0..2000 {
        let bytes: Vec<u8> = (0..random.usize(..9)).map(|_| random.u8(..)).collect();
        let text: String = (0..random.usize(..6))
            .map(|_| random.choice("\"\\\0 1e.[]é🚚".chars().collect::<Vec<_>>()).unwrap())
            .collect();
        for (format, data) in formats.iter().zip([Bytes::from(bytes), text.into()]) {
            let record = Record { key: Some(data.clone()), value: Some(data), ..Record::default() };
            let DecodedRecord { record: decoded, has_string_key, .. } = decode(format, &record).unwrap();
            assert_eq!(encode(format, decoded.clone(), has_string_key).as_ref(), Ok(&record));
            // A guest may set the same key, and nothing then says that it is a string.
            assert_eq!(encode(format, decoded, false), Ok(record));
        }
    }
}

#[test]
fn a_key_is_a_bare_string_or_canonical_json_and_keeps_its_type() {
    let named = |name: &str| json!({"keyFormat": name});
    let cases: [(Value, &[u8], &str); 12] = [
        (named("long"), b"\xff\xff\xff\xff\xff\xff\xfe\xd4", "-300"),
        (named("int"), b"\x00\x00\x01\x00", "256"),
        (named("json-value"), br#""a b""#, "a b"),
        (named("json-value"), br#""7""#, "7"),
        (named("json-value"), b"7", "7"),
        (named("json-value"), br#""\"a\"""#, r#""a""#),
        (named("json"), br#"{"a":1}"#, r#"{"a":1}"#),
        (avro_key("key.avsc"), b"\x18\x02L", r#"{"a":"L","z":12}"#),
        (avro_key("string.avsc"), b"\x04{}", "{}"),
        (avro_key("long.avsc"), b"\xd7\x04", "-300"),
        (avro_key("either.avsc"), b"\x00\x027", "7"),
        (avro_key("either.avsc"), b"\x02\x0e", "7"),
    ];
    for (entry, bytes, text) in cases {
        let format = format(entry);
        let DecodedRecord { record, has_string_key, .. } = decode(&format, &with_key(bytes)).unwrap();
        assert_eq!(record, with_key(text.as_bytes()));
        assert_eq!(encode(&format, record, has_string_key), Ok(with_key(bytes)), "{text}");
    }
    // A key that a guest has set is written as what its topic takes.
    assert_eq!(encode(&format(avro_key("string.avsc")), with_key(b"7"), false), Ok(with_key(b"\x027")));
    assert_eq!(encode(&format(avro_key("string.avsc")), with_key(b"\"a\""), false), Ok(with_key(b"\x06\"a\"")));
    assert_eq!(encode(&format(named("int")), with_key(b"7"), true), Ok(with_key(b"\0\0\0\x07")));
}

#[test]
fn what_cannot_be_decoded_says_why() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    for (entry, record, error) in [
        (json!({"format": "text"}), with_value(b"a\xff"), "the value is invalid UTF-8 at byte 1"),
        (json!({"format": "json-value"}), with_value(br#"1,"_corr":2"#), "the value is invalid JSON"),
        (json!({"format": "json-value"}), with_value(deep.as_bytes()), "(limits.messageDepth)"),
        (json!({"format": "bytes"}), with_value(&[0; 800]), "(limits.messageSize)"),
        (json!({"keyFormat": "json-value"}), with_key(deep.as_bytes()), "the key is nested more than 8 deep"),
        (json!({"keyFormat": "long"}), with_key(b"abcd"), "the key is not a long, which has 8 bytes"),
    ] {
        let given = decode(&format(entry), &record).err().unwrap();
        assert!(given.contains(error), "{given}");
    }
}

#[test]
fn what_does_not_fit_names_the_field_and_only_marked_fields_are_dropped() {
    let text = || json!({"format": "text"});
    for (entry, record, error) in [
        (text(), with_value(br#"{"value":1}"#), "`value` is a number, where a string"),
        (text(), with_value(br#"{"line":"a"}"#), "`value` is missing"),
        (text(), with_value(br#"{"value":"a","n":1}"#), "`n` would be lost"),
        (json!({"format": "bytes"}), with_value(br#"{"value":"a b"}"#), "`value` is not base64"),
        (json!({"keyFormat": "int"}), with_key(b"2147483648"), "its key is not a whole number in the range of an int"),
        (json!({"keyFormat": "int"}), with_key(b"007"), "its key is not a whole number"),
        (json!({"keyFormat": "long"}), with_key(b"+32"), "its key is not a whole number"),
        (json!({"keyFormat": "text"}), with_key(b"\xff"), "its key is not text"),
        (avro_key("key.avsc"), with_key(br#"{"z":1}"#), "in its key, `a` is missing"),
    ] {
        let given = encode(&format(entry), record, false).unwrap_err();
        assert!(given.starts_with(error), "{given}");
    }

    let marked = with_value(br#"{"_corr":1,"value":"a"}"#);
    assert_eq!(encode(&format(text()), marked, false), Ok(with_value(b"a")));
    let either = format(json!({"format": "avro", "framing": "none", "schema": "either.avsc", "unknownFields": "drop"}));
    assert_eq!(encode(&either, with_value(br#"{"value":7}"#), false), Ok(with_value(b"\x02\x0e")));
    assert_eq!(encode(&either, with_value(br#"{"n":7,"m":1}"#), false), Ok(with_value(b"\x04\x0e")));
    let dropping = format(json!({"format": "text", "unknownFields": "drop"}));
    assert_eq!(encode(&dropping, with_value(br#"{"value":"a","n":1}"#), false), Ok(with_value(b"a")));
}
