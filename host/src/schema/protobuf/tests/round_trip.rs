//! Random messages, which prost-reflect writes and compares.

use fastrand::Rng;
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};

use super::{BOUNDS, MODERN, OLD, decode, encode, message, oracle, read};
use crate::message::random;
use crate::schema::Source;

/// Small numbers and the ends of each range are likelier than they would be by chance.
fn bits(random: &mut Rng) -> u64 {
    let bits = random.u64(..) >> random.u32(..64);
    [0, bits, !bits, 1 << random.u32(..64), (1 << random.u32(..64)) - 1][random.usize(..5)]
}

fn value(random: &mut Rng, kind: &Kind, depth: u32) -> Value {
    let bits = bits(random);
    match kind {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(bits as i64),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(bits),
        // NaN is equal to nothing, so it becomes a number.
        Kind::Float => Value::F32(f32::from_bits(bits as u32).max(f32::MIN)),
        Kind::Double => Value::F64(f64::from_bits(bits).max(f64::MIN)),
        Kind::Bool => Value::Bool(random.bool()),
        Kind::String => Value::String(random::text(random)),
        Kind::Bytes => Value::Bytes(random::text(random).into()),
        Kind::Enum(declared) if declared.name() == "NullValue" => Value::EnumNumber(0),
        Kind::Enum(_) => Value::EnumNumber(random.i32(-2..4)),
        Kind::Message(inner) => Value::Message(any_message(random, inner, depth.saturating_sub(1))),
    }
}

fn field_value(random: &mut Rng, field: &FieldDescriptor, depth: u32) -> Value {
    let count = 0..random.usize(..4);
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let (keys, values) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
            let entry = |_| (value(random, &keys, 0).into_map_key().unwrap(), value(random, &values, depth));
            Value::Map(count.map(entry).collect())
        }
        kind if field.is_list() => Value::List(count.map(|_| value(random, &kind, depth)).collect()),
        kind => value(random, &kind, depth),
    }
}

fn any_message(random: &mut Rng, descriptor: &MessageDescriptor, depth: u32) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    // A `Value` must have one of its fields.
    let chosen = (descriptor.name() == "Value").then(|| random.u32(1..=6));
    for field in descriptor.fields() {
        if chosen.map_or(field.is_required() || (depth > 0 && random.bool()), |number| number == field.number()) {
            message.set_field(&field, field_value(random, &field, depth));
        }
    }
    for extension in descriptor.extensions() {
        message.set_extension(&extension, value(random, &extension.kind(), depth));
    }
    if descriptor.name() == "Any" && random.bool() {
        let line = descriptor.parent_pool().get_message_by_name("Line").unwrap();
        message.set_field_by_number(1, Value::String("type.googleapis.com/Line".into()));
        message.set_field_by_number(2, Value::Bytes(any_message(random, &line, 1).encode_to_vec().into()));
    }
    message
}

#[test]
fn a_random_message_comes_back_equal_and_always_as_the_same_bytes() {
    let random = &mut Rng::with_seed(1);
    for (text, name) in [(MODERN, "Order"), (OLD, "Old")] {
        let (message, oracle) = (message(text, name), oracle(&Source::new(text), name));
        for _ in 0..1_000 {
            let datum = any_message(random, &oracle, 4).encode_to_vec();
            let json = decode(&message, &datum);
            let encoded = encode(&message, &json).unwrap();
            assert_eq!(read(&oracle, &encoded), read(&oracle, &datum), "{json}");

            // prost-reflect writes a map in another order each time.
            let shuffled = read(&oracle, &datum).encode_to_vec();
            assert_eq!(encode(&message, &decode(&message, &shuffled)).unwrap(), encoded, "{json}");
        }
    }
}

#[test]
fn two_messages_in_one_datum_are_merged() {
    let random = &mut Rng::with_seed(2);
    let (message, oracle) = (message(MODERN, "Order"), oracle(&Source::new(MODERN), "Order"));
    for _ in 0..500 {
        let mut part = || {
            let mut part = any_message(random, &oracle, 3);
            // The bytes of one `Any` would not fit the type of the other.
            part.clear_field_by_name("any");
            part.clear_field_by_name("next");
            part.encode_to_vec()
        };
        let datum = [part(), part(), part()].concat();
        assert_eq!(decode(&message, &datum), decode(&message, &read(&oracle, &datum).encode_to_vec()));
    }
}

#[test]
fn a_damaged_datum_is_refused_or_gives_valid_json() {
    let random = &mut Rng::with_seed(3);
    let (mut refused, mut decoded) = (0, 0);
    for (text, name) in [(MODERN, "Order"), (OLD, "Old")] {
        let (message, oracle) = (message(text, name), oracle(&Source::new(text), name));
        for _ in 0..2_000 {
            let mut datum = any_message(random, &oracle, 3).encode_to_vec();
            datum.extend([0x98, 0x7f, 1]);
            random::damage(random, &mut datum);
            match message.decode(&datum, BOUNDS) {
                Ok(datum) => decoded += usize::from(datum.into_message(BOUNDS).map(|_| true).unwrap()),
                Err(malformed) => {
                    assert!(malformed.to_string().starts_with("Protobuf that "), "{malformed}");
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 1_000 && decoded > 200, "{refused} refused and {decoded} decoded");
}

#[test]
fn random_json_is_a_misfit_or_gives_a_valid_datum() {
    let random = &mut Rng::with_seed(4);
    let (message, oracle) = (message(MODERN, "Order"), oracle(&Source::new(MODERN), "Order"));
    let mut written = 0;
    for _ in 0..300 {
        for value in random::object(random, 2).as_object().unwrap().values() {
            for field in oracle.fields() {
                let json = format!(r#"{{"{}": {value}}}"#, field.name());
                match encode(&message, &json) {
                    Ok(datum) => written += read(&oracle, &datum).fields().count(),
                    Err(misfit) => assert!(misfit.starts_with(&format!("`{}", field.name())), "{misfit}"),
                }
            }
        }
    }
    assert!(written > 500, "{written}");
}
