//! Random schemas, and random datums as `apache-avro` holds them, with the JSON that each should have.

use std::collections::HashSet;

use apache_avro::schema::{InnerDecimalSchema, UuidSchema};
use apache_avro::types::Value as Avro;
use apache_avro::{Days, Millis, Months, Schema};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use jiff::SignedDuration;
use num_bigint::BigInt;
use serde_json::{Map, Value, json};

use crate::message::random::text;

const TIMES: [(&str, &str); 9] = [
    ("int", "date"),
    ("int", "time-millis"),
    ("long", "time-micros"),
    ("long", "timestamp-millis"),
    ("long", "timestamp-micros"),
    ("long", "timestamp-nanos"),
    ("long", "local-timestamp-millis"),
    ("long", "local-timestamp-micros"),
    ("long", "local-timestamp-nanos"),
];

pub struct Schemas<'a> {
    pub random: &'a mut Rng,
    /// Whether two branches of a union may show the same JSON.
    pub has_look_alikes: bool,
    pub names: usize,
}

impl Schemas<'_> {
    pub fn any(&mut self, depth: u32) -> Value {
        if self.random.u8(..4) == 0 { self.union(depth) } else { self.branch(depth) }
    }

    fn union(&mut self, depth: u32) -> Value {
        let mut taken = HashSet::new();
        let mut branches = Vec::new();
        for _ in 0..self.random.usize(1..6) {
            let branch = self.branch(depth);
            let base = branch["type"].as_str().unwrap();
            let group = match base {
                _ if self.has_look_alikes => branch["name"].as_str().unwrap_or(base),
                "null" | "boolean" | "array" => base,
                "record" | "map" => "an object",
                _ if branch["logicalType"] == "duration" => "an object",
                _ => "a string or a number",
            };
            if taken.insert(group.to_owned()) {
                branches.push(branch);
            }
        }
        branches.into()
    }

    fn branch(&mut self, depth: u32) -> Value {
        self.names += 1;
        let name = format!("N{}", self.names);
        let precision = self.random.usize(1..60);
        let scale = self.random.usize(..=precision);
        let primitives = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
        // The last kinds are nested.
        match self.random.u8(..if depth == 0 { 13 } else { 22 }) {
            0..4 => json!({"type": self.random.choice(primitives)}),
            4 | 5 => {
                let (base, logical) = self.random.choice(TIMES).unwrap();
                json!({"type": base, "logicalType": logical})
            }
            6 => json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}),
            7 => json!({"type": "fixed", "name": name, "size": precision / 2 + 1, "logicalType": "decimal",
                "precision": precision, "scale": scale}),
            8 => json!({"type": "string", "logicalType": "uuid"}),
            9 => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
            10 => json!({"type": "fixed", "name": name, "size": 12, "logicalType": "duration"}),
            11 => json!({"type": "fixed", "name": name, "size": self.random.usize(..5)}),
            12 => json!({"type": "enum", "name": name, "symbols": ["A", "NaN", "AQID"]}),
            13 | 14 => json!({"type": "array", "items": self.any(depth - 1)}),
            15 | 16 => json!({"type": "map", "values": self.any(depth - 1)}),
            _ => {
                let count = self.random.usize(..5);
                let field = |index| json!({"name": format!("f{index}"), "type": self.any(depth - 1)});
                json!({"type": "record", "name": name, "fields": (0..count).map(field).collect::<Vec<_>>()})
            }
        }
    }
}

pub fn datum(random: &mut Rng, schema: &Schema) -> (Avro, Value) {
    // The shift makes numbers of every length.
    let long = random.i64(..) >> random.u32(..64);
    let int = random.i32(..) >> random.u32(..32);
    let bytes = |random: &mut Rng, size| (0..size).map(|_| random.u8(..)).collect::<Vec<_>>();
    let pair = |avro: fn(i64) -> Avro, digits, suffix| (avro(long), timestamp(long, digits, suffix));
    match schema {
        Schema::Null => (Avro::Null, Value::Null),
        Schema::Boolean => (Avro::Boolean(int < 0), json!(int < 0)),
        Schema::Int => (Avro::Int(int), json!(int)),
        Schema::Long => (Avro::Long(long), json!(long)),
        Schema::Float => {
            let value = Some(f32::from_bits(random.u32(..))).filter(|value| value.is_finite()).unwrap_or(0.1);
            (Avro::Float(value), json!(value))
        }
        Schema::Double => {
            let value =
                if random.bool() { f64::from(int) / 100.0 } else { f64::from_bits(random.u64(..) & !(1 << 52)) };
            (Avro::Double(value), json!(value))
        }
        Schema::String => {
            let value = if random.bool() { text(random) } else { "7".repeat(random.usize(..40)) };
            (Avro::String(value.clone()), json!(value))
        }
        Schema::Bytes => {
            let value = bytes(random, int.unsigned_abs() as usize % 70);
            (Avro::Bytes(value.clone()), json!(BASE64_STANDARD.encode(value)))
        }
        Schema::Fixed(fixed) => {
            let value = bytes(random, fixed.size);
            (Avro::Fixed(fixed.size, value.clone()), json!(BASE64_STANDARD.encode(value)))
        }
        Schema::Decimal(decimal) => {
            let digits: String = (0..random.usize(1..=decimal.precision.get())).map(|_| random.digit(10)).collect();
            let unscaled: BigInt = digits.parse::<BigInt>().unwrap() * if int < 0 { -1 } else { 1 };
            let mut value = unscaled.to_signed_bytes_be();
            if let InnerDecimalSchema::Fixed(fixed) = &decimal.inner {
                let extension = if unscaled < BigInt::ZERO { 0xff } else { 0 };
                value.splice(..0, vec![extension; fixed.size - value.len()]);
            }
            (Avro::Decimal(apache_avro::Decimal::new(value).unwrap()), scaled(&unscaled, decimal.scale))
        }
        Schema::Uuid(UuidSchema::String | UuidSchema::Fixed(_)) => {
            let value = uuid::Uuid::from_u128(random.u128(..));
            (Avro::Uuid(value), json!(value.to_string()))
        }
        Schema::Duration(_) => {
            let [months, days, millis] = [(); 3].map(|()| random.u32(..));
            let value = apache_avro::Duration::new(Months::new(months), Days::new(days), Millis::new(millis));
            (Avro::Duration(value), json!({"months": months, "days": days, "milliseconds": millis}))
        }
        Schema::Date => (Avro::Date(int), iso(i128::from(int) * 86_400, 0, "%Y-%m-%d").unwrap_or(json!(int))),
        Schema::TimeMillis => (Avro::TimeMillis(int), time_of_day(int.into(), 3)),
        Schema::TimeMicros => (Avro::TimeMicros(long), time_of_day(long, 6)),
        Schema::TimestampMillis => pair(Avro::TimestampMillis, 3, "Z"),
        Schema::TimestampMicros => pair(Avro::TimestampMicros, 6, "Z"),
        Schema::TimestampNanos => pair(Avro::TimestampNanos, 9, "Z"),
        Schema::LocalTimestampMillis => pair(Avro::LocalTimestampMillis, 3, ""),
        Schema::LocalTimestampMicros => pair(Avro::LocalTimestampMicros, 6, ""),
        Schema::LocalTimestampNanos => pair(Avro::LocalTimestampNanos, 9, ""),
        Schema::Enum(schema) => {
            let index = random.usize(..schema.symbols.len());
            (Avro::Enum(index as u32, schema.symbols[index].clone()), json!(schema.symbols[index]))
        }
        Schema::Array(array) => {
            let (avro, json): (_, Vec<_>) = (0..random.usize(..4)).map(|_| datum(random, &array.items)).unzip();
            (Avro::Array(avro), json.into())
        }
        Schema::Map(map) => {
            let names: Vec<_> = (0..random.usize(1..4)).map(|_| text(random)).collect();
            let (avro, json) = members(random, names.into_iter().map(|name| (name, &*map.types)));
            (Avro::Map(avro.into_iter().collect()), json)
        }
        Schema::Record(record) => {
            let (avro, json) = members(random, record.fields.iter().map(|field| (field.name.clone(), &field.schema)));
            (Avro::Record(avro), json)
        }
        Schema::Union(union) => {
            let index = random.usize(..union.variants().len());
            let (avro, json) = match datum(random, &union.variants()[index]) {
                (Avro::Float(value), _) if union.variants().contains(&Schema::Double) => {
                    (Avro::Float(value), json!(f64::from(value)))
                }
                other => other,
            };
            (Avro::Union(index as u32, avro.into()), json)
        }
        other => unreachable!("{other} is not made here"),
    }
}

fn members<'a>(random: &mut Rng, schemas: impl Iterator<Item = (String, &'a Schema)>) -> (Vec<(String, Avro)>, Value) {
    let (mut avro, mut json) = (Vec::new(), Map::new());
    for (name, schema) in schemas {
        let member = datum(random, schema);
        avro.push((name.clone(), member.0));
        json.insert(name, member.1);
    }
    (avro, json.into())
}

fn scaled(unscaled: &BigInt, scale: usize) -> Value {
    let mut text = format!("{:0>width$}", unscaled.magnitude().to_string(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    let sign = if *unscaled < BigInt::ZERO { "-" } else { "" };
    serde_json::from_str(&format!("{sign}{text}")).unwrap()
}

fn timestamp(count: i64, digits: u32, suffix: &str) -> Value {
    iso(count.into(), digits, &format!("%Y-%m-%dT%H:%M:%S%.{digits}f{suffix}")).unwrap_or(json!(count))
}

fn time_of_day(count: i64, digits: u32) -> Value {
    let is_within_a_day = (0..86_400 * 10_i64.pow(digits)).contains(&count);
    iso(count.into(), digits, &format!("%H:%M:%S%.{digits}f")).filter(|_| is_within_a_day).unwrap_or(json!(count))
}

/// `count` is in seconds with so many decimal places.
fn iso(count: i128, digits: u32, format: &str) -> Option<Value> {
    let since_epoch = SignedDuration::from_nanos_i128(count * 10_i128.pow(9 - digits));
    let time = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since_epoch).ok()?;
    (time.year() >= 0).then(|| json!(time.strftime(format).to_string()))
}
