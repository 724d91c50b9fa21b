//! The orders of `workloads` in Avro, framed for a registry. `apache-avro` writes the inputs and reads the outputs.

use std::rc::Rc;
use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use weir_tests::*;

use crate::workloads::{self, Workload, number_in};

/// The frames of the first two schemas that a registry gets.
const ORDER_FRAME: [u8; 5] = [0, 0, 0, 0, 1];
const PRICED_FRAME: [u8; 5] = [0, 0, 0, 0, 2];
/// Apart from `_id` and `_corr`, the orders repeat after so many.
const PERIOD: usize = 45_000;
/// 2026-01-01T12:00:00Z.
const PLACED_MILLIS: i64 = 1_767_268_800_000;

static PRICED_SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::parse_str(&priced_schema().to_string()).unwrap());

fn order_schema() -> Value {
    let strings = json!({"type": "array", "items": "string"});
    json!({"type": "record", "name": "Order", "fields": [
        {"name": "_id", "type": "string"},
        {"name": "_corr", "type": "string"},
        {"name": "_jwt", "type": {"type": "record", "name": "Jwt", "fields": [
            {"name": "sub", "type": "string"},
            {"name": "roles", "type": strings},
        ]}},
        {"name": "status", "type": {"type": "enum", "name": "Status", "symbols": ["placed", "cancelled"]}},
        {"name": "price", "type": "double"},
        {"name": "quantity", "type": "int"},
        {"name": "currency", "type": "string"},
        {"name": "customer", "type": {"type": "record", "name": "Customer", "fields": [
            {"name": "id", "type": "string"},
            {"name": "tier", "type": "string"},
            {"name": "address", "type": {"type": "record", "name": "Address", "fields": [
                {"name": "street", "type": "string"},
                {"name": "city", "type": "string"},
                {"name": "country", "type": "string"},
            ]}},
        ]}},
        {"name": "tags", "type": strings},
        {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "note", "type": ["null", "string"], "default": null},
    ]})
}

fn priced_schema() -> Value {
    let mut schema = order_schema();
    schema["name"] = "Priced".into();
    let added = [json!({"name": "total", "type": "double"}), json!({"name": "band", "type": "string"})];
    schema["fields"].as_array_mut().unwrap().extend(added);
    schema
}

/// Registers the schemas of the topics `in` and `out`.
pub fn register(rig: &Rig, registry: &Registry) {
    for (topic, schema, frame) in [("in", order_schema(), ORDER_FRAME), ("out", priced_schema(), PRICED_FRAME)] {
        let id = registry.register(&format!("{}-value", rig.name(topic)), "AVRO", &schema.to_string(), &[]);
        assert_eq!(id.to_be_bytes(), frame[1..]);
    }
}

/// Returns a function that makes the record of an order from its number.
fn order_writer() -> impl Fn(usize) -> Record {
    let schema = Schema::parse_str(&order_schema().to_string()).unwrap();
    let writer = GenericDatumWriter::builder(&schema).build().unwrap();
    // To write each order in full would take longer than to run the benchmark.
    let rest_of = |n| writer.write_value_to_vec(order(n)).unwrap().strip_prefix(&*ids(n)).unwrap().to_vec();
    let rests: Vec<_> = (0..PERIOD).map(rest_of).collect();
    move |n| {
        let value = [&ORDER_FRAME[..], &ids(n), &rests[n % PERIOD]].concat();
        Record { key: Some(format!("order-{n}").into()), ..Record::of(value) }
    }
}

/// The first two fields of an order, in Avro. A short string comes after one byte with twice its length.
fn ids(n: usize) -> Vec<u8> {
    let [id, corr] = [format!("order-{n}"), corr(n)];
    [&[2 * id.len() as u8], id.as_bytes(), &[2 * corr.len() as u8], corr.as_bytes()].concat()
}

fn corr(n: usize) -> String {
    uuid::Uuid::from_u128(fastrand::Rng::with_seed(n as u64).u128(..)).to_string()
}

/// It has the values of [`workloads::order`].
fn order(n: usize) -> Avro {
    let record = |fields: Vec<(&str, Avro)>| {
        Avro::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    };
    let status = if n % 10 == 9 { Avro::Enum(1, "cancelled".into()) } else { Avro::Enum(0, "placed".into()) };
    let user = n % 5000;
    let jwt = vec![("sub", format!("user-{user}").into()), ("roles", Avro::Array(vec!["buyer".into()]))];
    let address = vec![("street", "Station Road 12".into()), ("city", "Ghent".into()), ("country", "BE".into())];
    let customer =
        vec![("id", format!("customer-{user}").into()), ("tier", "gold".into()), ("address", record(address))];
    record(vec![
        ("_id", format!("order-{n}").into()),
        ("_corr", corr(n).into()),
        ("_jwt", record(jwt)),
        ("status", status),
        ("price", Avro::Double((n % 90) as f64 + 1.5)),
        ("quantity", Avro::Int((n % 5) as i32 + 1)),
        ("currency", "EUR".into()),
        ("customer", record(customer)),
        ("tags", Avro::Array(vec!["web".into(), "promotion".into()])),
        ("placed", Avro::TimestampMillis(PLACED_MILLIS)),
        ("note", Avro::Union(1, Box::new("Leave it with a neighbour".into()))),
    ])
}

pub fn enriching(usual_count: usize) -> Workload {
    let in_json = workloads::enriching(usual_count);
    Workload { parse: parse_priced, is_correct: Rc::new(is_correct), ..in_json }.repeating(order_writer())
}

fn parse_priced(value: &[u8]) -> Value {
    let mut datum = value.strip_prefix(&PRICED_FRAME).unwrap();
    let priced = GenericDatumReader::builder(&PRICED_SCHEMA).build().unwrap().read_value(&mut datum).unwrap();
    assert!(datum.is_empty());
    priced.try_into().unwrap()
}

/// An output must have every field of its input, and the two that are added.
fn is_correct(priced: &Value) -> bool {
    let mut expected: Value = order(number_in(&priced["_id"])).try_into().unwrap();
    let total = expected["price"].as_f64().unwrap() * expected["quantity"].as_f64().unwrap();
    expected["total"] = total.into();
    expected["band"] = if total > 100.0 { "large" } else { "small" }.into();
    *priced == expected && expected["status"] == "placed"
}
