//! Datums that are damaged, or too large or too deep as JSON.

use super::super::wire::make_field;
use super::{BOUNDS, MODERN, OLD, encode, message};
use crate::limit::Limit;
use crate::message::Bounds;

/// The most that `limits.messageDepth` can be.
const DEEPEST: Bounds = Bounds { size: 1 << 20, depth: 512 };

#[test]
fn damage_is_named_with_its_place() {
    let order = message(MODERN, "Order");
    for (datum, expected) in [
        ("12ffffffffffffffff7f", "Protobuf that ends too soon"),
        ("12021080", "Protobuf that ends too soon, in `lines`"),
        ("12030a01ff", "Protobuf that has a string that is not UTF-8, in `lines.sku_code`"),
        ("18ffffffffffffffffffff01", "Protobuf that has a number of more than 64 bits"),
        ("1001", "Protobuf that has a field of another type than its schema gives"),
        ("00", "Protobuf that has an invalid field key"),
        ("fc01", "Protobuf that ends a group that has not started"),
        ("a201051203010000", "Protobuf that ends too soon, in `lists.loose`"),
    ] {
        assert_eq!(order.decode(&hex::decode(datum).unwrap(), BOUNDS).unwrap_err().to_string(), expected);
    }
}

#[test]
fn the_bounds_are_exact() {
    let order = message(MODERN, "Order");
    let json = r#"{"lines":[{"sku_code":"a","count":0}]}"#;
    let datum = encode(&order, json).unwrap();
    let limit = |size, depth| order.decode(&datum, Bounds { size, depth }).err().map(|error| error.limit.unwrap());
    assert_eq!(limit(json.len(), 3), None);
    assert_eq!(limit(json.len() - 1, 3), Some(Limit::MessageSize));
    assert_eq!(limit(json.len(), 2), Some(Limit::MessageDepth));
}

#[test]
fn empty_messages_with_many_defaults_stop_at_the_size_limit() {
    let fields: String = (1..=2_000).map(|number| format!("string field_{number} = {number};")).collect();
    let text = format!("syntax = 'proto3'; message Wide {{ {fields} }} message Many {{ repeated Wide all = 1; }}");
    // As JSON this would be 16 GB.
    let error = message(&text, "Many").decode(&b"\x0a\x00".repeat(500_000), BOUNDS).unwrap_err();
    assert_eq!(error.to_string(), "over 1048576 bytes as JSON (limits.messageSize)");
}

#[test]
fn a_datum_with_more_values_than_the_size_limit_could_hold_is_refused() {
    let error = message(MODERN, "Line").decode(&b"\x10\x01".repeat(1_000), Bounds { size: 100, depth: 9 }).unwrap_err();
    assert_eq!(error.limit, Some(Limit::MessageSize));
}

/// A test's thread has the smallest stack that any of the host's has.
#[test]
fn the_deepest_message_that_is_allowed_fits_the_stack_and_a_deeper_one_is_refused() {
    let order = message(MODERN, "Order");
    let any = r#"{"@type":"t/google.protobuf.Any","value":"#;
    for (field, open, close) in
        [("next", r#"{"next":"#, "}"), ("free", r#"{"a":"#, "}"), ("free", "[", "]"), ("any", any, "}")]
    {
        // An innermost `Order` would have its empty list as one more level.
        let levels = if field == "next" { 509 } else { 510 };
        let json = format!(r#"{{"{field}":{}{{}}{}}}"#, open.repeat(levels), close.repeat(levels));
        let datum = encode(&order, &json).unwrap();
        let decoded = order.decode(&datum, DEEPEST).unwrap();
        assert_eq!(encode(&order, str::from_utf8(&decoded.json).unwrap()).unwrap(), datum);

        let mut deeper = datum;
        make_field(&mut deeper, 0, 536_870_911);
        assert_eq!(order.decode(&deeper, DEEPEST).unwrap_err().limit, Some(Limit::MessageDepth));
    }
}

#[test]
fn unknown_groups_are_skipped_however_deep_they_are() {
    let datum = [b"\x7b".repeat(200_000), b"\x7c".repeat(200_000), b"\x08\x07".to_vec()].concat();
    assert!(message(OLD, "Old").decode(&datum, BOUNDS).unwrap().json.starts_with(br#"{"id":7,"#));
}
