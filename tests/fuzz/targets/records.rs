//! Any bytes as a record's value, bare and inside gzip. The scanner must agree with serde_json.
#![no_main]

// The module alone, so that Wasmtime and librdkafka need not be instrumented.
#[path = "../../../host/src/message/mod.rs"]
#[allow(dead_code, unused_imports)]
mod message;

#[path = "../../../host/src/limit.rs"]
#[allow(dead_code)]
mod limit;

use bytes::Bytes;
use message::wire::{self, Bounds, Format};
use message::{Body, Corr, Headers, json, object};
use serde_json::Value;

const BOUNDS: Bounds = Bounds { size: 1 << 16, depth: 64 };

fn check(message: &message::Json) {
    let text = message.bytes();
    let compact = json::compact(text);
    assert_eq!(object::content_hash(text), object::content_hash(compact.as_bytes()));
    BOUNDS.parse(object::Object::parse(text).write()).expect("an object that is written again is valid");
    // serde_json refuses half a surrogate pair, which JSON's grammar allows.
    if let Ok(Value::Object(tree)) = serde_json::from_slice(text) {
        assert_eq!(message.corr(), tree.get("_corr").and_then(|corr| Corr::parse(corr.as_str()?.as_bytes())));
        assert_eq!(
            message.username().and_then(json::string).as_deref(),
            tree.get("_jwt").and_then(|jwt| jwt["sub"].as_str())
        );
    }
    if let Ok(packed) = wire::encode(text, Format::CborGzip) {
        let roomy = Bounds { size: 1 << 24, ..BOUNDS };
        assert!(matches!(wire::decode(Some(&packed), roomy), Body::Object(_)), "what was written can be read");
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let bytes = Bytes::copy_from_slice(data);
    Headers::from_packed(bytes.clone()).iter().for_each(drop);
    let is_json =
        str::from_utf8(data).is_ok_and(|text| serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok());
    let is_object = is_json && data.trim_ascii_start().starts_with(b"{");
    assert_eq!(message::Json::parse(bytes.clone(), usize::MAX).is_ok(), is_object);
    for value in [bytes, wire::gzip(data).into()] {
        if let Body::Object(message) = wire::decode(Some(&value), BOUNDS) {
            check(&message);
        }
    }
});
