//! Random schemas and datums, with `apache-avro` as the other party.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use fastrand::Rng;
use serde_json::Value;

use super::random::{Schemas, datum};
use super::support::{decode, encode, schema};
use crate::message::random::damage;
use crate::schema::{AvroSchema, Source};

struct Case<'a> {
    text: &'a str,
    ours: &'a AvroSchema,
    theirs: &'a Schema,
    avro: Avro,
    bytes: Vec<u8>,
    json: Value,
}

impl Case<'_> {
    fn read_by_them(&self, mut bytes: &[u8]) -> Avro {
        let avro = GenericDatumReader::builder(self.theirs).build().unwrap().read_value(&mut bytes).unwrap();
        assert!(bytes.is_empty(), "{}", self.text);
        avro
    }

    fn read_by_us(&self, bytes: &[u8]) -> Value {
        serde_json::from_str(&decode(self.ours, bytes).unwrap()).unwrap()
    }

    fn write(&self, json: &str) -> Vec<u8> {
        encode(self.ours, json).unwrap_or_else(|misfit| panic!("{misfit}: {json} as {}", self.text))
    }
}

fn for_each_case(seed: u64, has_look_alikes: bool, mut check: impl FnMut(&mut Rng, Case)) {
    let random = &mut Rng::with_seed(seed);
    for _ in 0..600 {
        let text = &Schemas { random, has_look_alikes, names: 0 }.any(3).to_string();
        let (ours, theirs) = (&schema(text), &Schema::parse_str(text).unwrap());
        let writer = GenericDatumWriter::builder(theirs).build().unwrap();
        for _ in 0..5 {
            let (avro, json) = datum(random, theirs);
            let bytes = writer.write_value_to_vec(avro.clone()).unwrap();
            check(random, Case { text, ours, theirs, avro, bytes, json });
        }
    }
}

fn shuffle_members(random: &mut Rng, json: &mut Value) {
    match json {
        Value::Array(elements) => elements.iter_mut().for_each(|element| shuffle_members(random, element)),
        Value::Object(object) => {
            let mut members: Vec<_> = std::mem::take(object).into_iter().collect();
            members.iter_mut().for_each(|(_, value)| shuffle_members(random, value));
            random.shuffle(&mut members);
            object.extend(members);
        }
        _ => {}
    }
}

#[test]
fn a_datum_has_the_expected_json_and_comes_back_equal_in_any_order_of_members() {
    for_each_case(1, false, |random, mut case| {
        assert_eq!(case.read_by_us(&case.bytes), case.json, "{}", case.text);
        assert_eq!(case.read_by_them(&case.write(&case.json.to_string())), case.avro, "{}", case.text);
        shuffle_members(random, &mut case.json);
        assert_eq!(case.read_by_them(&case.write(&format!("{:#}", case.json))), case.avro, "{}", case.text);
    });
}

#[test]
fn where_branches_look_alike_the_json_comes_back_equal() {
    for_each_case(2, true, |_, case| {
        assert_eq!(case.read_by_us(&case.bytes), case.json, "{}", case.text);
        let written = case.write(&case.json.to_string());
        case.read_by_them(&written);
        assert_eq!(case.read_by_us(&written), case.json, "{}", case.text);
    });
}

#[test]
fn damaged_bytes_are_refused_or_give_valid_json() {
    let mut refused = 0;
    for_each_case(3, true, |random, case| {
        // Our bytes are damaged, since theirs have the members of maps in an order that no seed fixes.
        let mut bytes = case.write(&case.json.to_string());
        if !bytes.is_empty() {
            damage(random, &mut bytes);
            match decode(case.ours, &bytes) {
                Ok(json) => assert!(serde_json::from_str::<Value>(&json).is_ok(), "{json}"),
                Err(_) => refused += 1,
            }
        }
    });
    assert!(refused > 1000, "{refused}");
}

#[test]
fn damaged_json_is_refused_or_gives_a_datum_that_they_read() {
    let mut taken = 0;
    for_each_case(4, true, |random, case| {
        let mut json = case.json.to_string().into_bytes();
        damage(random, &mut json);
        let valid = str::from_utf8(&json).ok().filter(|json| serde_json::from_str::<Value>(json).is_ok());
        if let Some(Ok(bytes)) = valid.map(|json| encode(case.ours, json)) {
            case.read_by_them(&bytes);
            taken += 1;
        }
    });
    assert!(taken > 100, "{taken}");
}

#[test]
fn a_damaged_schema_is_refused_or_can_be_used() {
    let mut taken = 0;
    for_each_case(5, true, |random, case| {
        let mut text = case.text.as_bytes().to_vec();
        damage(random, &mut text);
        if let Ok(damaged) = AvroSchema::parse(&Source::new(String::from_utf8_lossy(&text)))
            && let Ok(bytes) = encode(&damaged, &case.json.to_string())
        {
            assert!(decode(&damaged, &bytes).is_ok());
            taken += 1;
        }
    });
    assert!(taken > 100, "{taken}");
}
