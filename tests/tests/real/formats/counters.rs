//! Schemas of records with a number `n` and some further strings, in each format.

use std::path::PathBuf;

use weir_tests::*;

pub const MESSAGE: &str = "shop.Counter";

#[derive(Clone, Copy)]
pub enum Format {
    Avro,
    Protobuf,
    JsonSchema,
}

impl Format {
    /// As a manifest has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avro => "avro",
            Self::Protobuf => "protobuf",
            Self::JsonSchema => "json-schema",
        }
    }

    /// The name of a schema's file.
    pub fn file(self, stem: &str) -> String {
        match self {
            Self::Avro => format!("{stem}.avsc"),
            Self::Protobuf => format!("{stem}.proto"),
            Self::JsonSchema => format!("{stem}.json"),
        }
    }

    /// The strings come before `n`, so that an Avro record cannot be read by another version's schema.
    pub fn schema(self, strings: &[&str]) -> String {
        match self {
            Self::Avro => {
                let mut fields: Vec<_> = strings.iter().map(|name| json!({"name": name, "type": "string"})).collect();
                fields.push(json!({"name": "n", "type": "int"}));
                json!({"type": "record", "name": MESSAGE, "fields": fields}).to_string()
            }
            Self::Protobuf => {
                let fields: String = (2..).zip(strings).map(|(tag, name)| format!("string {name} = {tag}; ")).collect();
                format!("syntax = \"proto3\"; package shop; message Counter {{ {fields}optional int32 n = 1; }}")
            }
            Self::JsonSchema => {
                let mut properties: Value = strings.iter().map(|&name| (name, json!({"type": "string"}))).collect();
                properties["n"] = json!({"type": "integer"});
                json!({"title": "Counter", "type": "object", "properties": properties, "additionalProperties": false})
                    .to_string()
            }
        }
    }

    /// Writes such a schema into the rig's folder, and returns its path.
    pub fn write(self, rig: &Rig, stem: &str, strings: &[&str]) -> PathBuf {
        rig.write(&self.file(stem), self.schema(strings));
        rig.path(&self.file(stem))
    }
}

/// A record with the prefix that names a schema's id.
pub fn framed(id: u32, datum: &[u8]) -> Record {
    Record { value: Some([&[0], &id.to_be_bytes()[..], datum].concat()), ..Record::default() }
}

/// A number as Protobuf writes it.
pub fn varint(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(number, &mut bytes);
    bytes
}

/// A number as Avro writes it.
pub fn zigzag(number: i64) -> Vec<u8> {
    varint(((number << 1) ^ (number >> 63)) as u64)
}

/// Fails unless the records that the peer has read are numbered from 0 on, once each.
#[track_caller]
pub fn assert_each_number_once(records: &[Value]) {
    let mut numbers: Vec<_> = records.iter().map(|record| record["value"]["data"]["n"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..records.len() as u64));
}
