//! What the codec reads and writes, checked against values from JSON Streams and against random ones.

use serde_json::Value;

use super::*;
use crate::limit::Limit;
use crate::message::random;

const BOUNDS: Bounds = Bounds { size: 1 << 20, depth: 128 };

fn read(value: impl Into<Bytes>) -> Result<String, String> {
    match Codec::json(BOUNDS).decode(Some(&value.into())) {
        Body::Object(json) => Ok(String::from_utf8(json.bytes().to_vec()).unwrap()),
        Body::Undecodable(cause) => Err(cause.to_string()),
        Body::Tombstone => unreachable!(),
    }
}

fn write_cbor_gzip(text: &str) -> Bytes {
    Codec::new(Format::CborGzip, BOUNDS).encode(&text.to_owned().into()).unwrap()
}

fn vectors(section: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("../../../tests/vectors/wire.json")).unwrap();
    all[section].as_array().unwrap().clone()
}

fn from_hex(text: &Value) -> Vec<u8> {
    hex::decode(text.as_str().unwrap()).unwrap()
}

#[test]
fn reads_what_json_streams_writes() {
    for vector in vectors("written") {
        assert_eq!(read(from_hex(&vector["wire"])).unwrap(), vector["json"]);
    }
}

#[test]
fn reads_and_refuses_what_json_streams_does() {
    // The texts are compared as trees, which keep digits and resolve a repeated name.
    let tree = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    for vector in vectors("read") {
        assert_eq!(
            read(gzip(&from_hex(&vector["cbor"]))).ok().as_deref().map(tree),
            vector["json"].as_str().map(tree),
            "{vector}"
        );
    }
}

#[test]
fn writes_numbers_in_the_forms_that_json_streams_reads() {
    for (number, cbor) in [
        ("-1", "20"),
        ("18446744073709551615", "1bffffffffffffffff"),
        ("-18446744073709551616", "3bffffffffffffffff"),
        ("18446744073709551616", "c24a00010000000000000000"),
        ("-18446744073709551617", "c34a00010000000000000001"),
        ("1.0", "c482200a"),
        ("-1.5", "c482202e"),
        ("1e3", "c4820301"),
    ] {
        let written = cbor_write::from_json(format!("{{\"a\":{number}}}").as_bytes()).unwrap();
        assert_eq!(hex::encode(written), format!("bf6161{cbor}ff"));
    }
}

#[test]
fn any_object_survives_cbor_and_damaged_cbor_never_panics() {
    let random = &mut fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let text = random::object(random, 2).to_string();
        assert_eq!(read(write_cbor_gzip(&text)).unwrap(), text);
        let mut cbor = cbor_write::from_json(text.as_bytes()).unwrap();
        random::damage(random, &mut cbor);
        if let Ok(text) = read(gzip(&cbor)) {
            serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap();
        }
    }
}

#[test]
fn small_fractions_keep_their_digits() {
    for number in ["0.001", "-0.10", "1e-400", "0.0"] {
        let text = format!("{{\"a\":{number}}}");
        assert_eq!(read(write_cbor_gzip(&text)).unwrap(), text);
    }
}

#[test]
fn bombs_are_refused_by_name() {
    assert!(read(gzip(&vec![0; 2 << 20])).unwrap_err().contains("limits.messageSize"));
    assert!(read(gzip(&[0x81; 10_000])).unwrap_err().contains("limits.messageDepth"));
    let mut lying = gzip(&vec![0; 2 << 20]);
    lying.splice(lying.len() - 4.., 10_u32.to_le_bytes());
    assert_eq!(read(lying).unwrap_err(), "damaged gzip");
}

#[test]
fn an_exceeded_limit_is_carried_in_either_form() {
    let codec = Codec::json(Bounds { size: 1000, depth: 8 });
    let limit = |value: Vec<u8>| match codec.decode(Some(&value.into())) {
        Body::Undecodable(cause) => cause.limit,
        _ => unreachable!(),
    };
    // The `false`s of this array are five times as long in JSON.
    let growing = [&[0x9f][..], &[0xf4; 500]].concat();
    let deep = format!("{{\"a\":{}", "[".repeat(20)).into_bytes();
    assert_eq!([vec![b' '; 2000], gzip(&[0; 2000]), gzip(&growing)].map(limit), [Some(Limit::MessageSize); 3]);
    assert_eq!([deep, gzip(&[0x81; 20])].map(limit), [Some(Limit::MessageDepth); 2]);
    assert_eq!([b"{".to_vec(), gzip(&[0x81])].map(limit), [None; 2]);
}

#[test]
fn a_byte_order_mark_is_dropped() {
    assert_eq!(read(&b"\xef\xbb\xbf{}"[..]).unwrap(), "{}");
}
