//! Fuzzes the codec with any bytes as a record's value, bare and inside gzip. The scanner must agree with serde_json.
#![no_main]

// Only these modules are included, so that Wasmtime and librdkafka need not be instrumented.
#[path = "../../../host/src/message/mod.rs"]
#[allow(dead_code, unused_imports)]
mod message;

#[path = "../../../host/src/limit.rs"]
#[allow(dead_code)]
mod limit;

use bytes::Bytes;
use message::{Body, Bounds, Codec, Corr, Format, Headers, Json, gzip, json, object};
use serde_json::Value;
use serde_json::value::RawValue;

const BOUNDS: Bounds = Bounds { size: 1 << 16, depth: 64 };
/// A message can grow on its way through CBOR, so it is read back with more room.
const ROOMY_BOUNDS: Bounds = Bounds { size: 1 << 24, ..BOUNDS };

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let bytes = Bytes::copy_from_slice(data);
    // Reading damaged headers must not panic.
    Headers::from_packed(bytes.clone()).iter().for_each(drop);
    check_validation(&bytes);

    for value in [bytes, gzip(data).into()] {
        if let Body::Object(message) = Codec::json(BOUNDS).decode(Some(&value)) {
            check_rewriting(&message);
            check_corr_and_username(&message);
            check_cbor_round_trip(&message);
        }
    }
});

/// The scanner takes exactly the objects that serde_json takes.
fn check_validation(bytes: &Bytes) {
    let is_json = str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<&RawValue>(text).is_ok());
    let is_object = is_json && bytes.trim_ascii_start().starts_with(b"{");
    assert_eq!(Json::parse(bytes.clone(), usize::MAX).is_ok(), is_object);
}

fn check_rewriting(message: &Json) {
    let text = message.bytes();
    let compact = json::compact(text);
    assert_eq!(object::content_hash(text), object::content_hash(compact.as_bytes()));
    BOUNDS.parse(object::Object::parse(text).write()).expect("an object that is written again is valid");
}

fn check_corr_and_username(message: &Json) {
    // serde_json refuses half a surrogate pair, which JSON's grammar allows.
    let Ok(Value::Object(tree)) = serde_json::from_slice(message.bytes()) else { return };

    let expected_corr = tree.get("_corr").and_then(|corr| Corr::parse(corr.as_str()?.as_bytes()));
    assert_eq!(message.corr(), expected_corr);

    let expected_username = tree.get("_jwt").and_then(|jwt| jwt["sub"].as_str());
    assert_eq!(message.username().and_then(json::string).as_deref(), expected_username);
}

fn check_cbor_round_trip(message: &Json) {
    let codec = Codec::new(Format::CborGzip, ROOMY_BOUNDS);
    let Ok(encoded) = codec.encode(message.bytes()) else { return };
    assert!(matches!(codec.decode(Some(&encoded)), Body::Object(_)), "what was written can be read");
}
