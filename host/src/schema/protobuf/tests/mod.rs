//! What the tests of Protobuf share.

mod guards;
mod mapping;
mod round_trip;
mod schemas;
mod vectors;

use std::sync::Arc;

use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::{MessageType, ProtobufSchema, files};
use crate::message::Bounds;
use crate::schema::{Reference, Source, UnknownFields};

const BOUNDS: Bounds = Bounds { size: 1 << 20, depth: 128 };

const MODERN: &str = r#"
    syntax = "proto3";
    import "google/protobuf/any.proto";
    import "google/protobuf/duration.proto";
    import "google/protobuf/empty.proto";
    import "google/protobuf/field_mask.proto";
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";

    enum Level { option allow_alias = true; NONE = 0; LOW = 1; SMALL = 1; BELOW = -1; }
    message Line { string sku_code = 1; int32 count = 2; }
    message Scalars {
      int32 a = 1; int64 b = 2; uint32 c = 3; uint64 d = 4; sint32 e = 5; sint64 f = 6; fixed32 g = 7; fixed64 h = 8;
      sfixed32 i = 9; sfixed64 j = 10; float k = 11; double l = 12; bool m = 13; string n = 14; bytes o = 15;
      Level p = 16;
    }
    message Order {
      optional Scalars scalars = 1;
      repeated Line lines = 2;
      optional int64 big = 3;
      optional uint32 small = 4;
      optional float ratio = 5;
      optional bytes raw = 6;
      optional Level level = 7;
      optional string _id = 8;
      oneof method { string iban = 9; Line voucher = 10; int32 points = 11; }
      google.protobuf.Timestamp at = 12;
      google.protobuf.Duration took = 13;
      google.protobuf.FieldMask mask = 14;
      google.protobuf.Any any = 15;
      google.protobuf.Struct extra = 16;
      google.protobuf.Value free = 17;
      google.protobuf.DoubleValue wrapped = 18;
      google.protobuf.Empty nothing = 19;
      Lists lists = 20;
      Order next = 536870911;
    }
    message Lists {
      repeated sint64 packed = 1;
      repeated fixed32 loose = 2 [packed = false];
      repeated Level levels = 3;
      repeated string names = 4;
      map<string, Line> lines = 5;
      map<sint64, double> numbers = 6;
      map<bool, Level> flags = 7;
    }"#;

const OLD: &str = r#"
    syntax = "proto2";
    message Old {
      required int32 id = 1;
      optional string name = 2 [default = "nobody"];
      repeated int32 loose = 3;
      repeated double tight = 4 [packed = true];
      repeated group Part = 5 { optional int32 size = 6; optional Old inner = 7; }
      map<uint64, string> labels = 8;
      extensions 100 to 199;
    }
    extend Old { optional bool flag = 100; }"#;

fn message(text: &str, name: &str) -> MessageType {
    ProtobufSchema::parse(&Source::new(text)).unwrap().message_named(Some(name)).unwrap()
}

fn with_references(text: &str, references: &[(&str, &str)]) -> Source {
    let reference = |&(name, text): &(&str, &str)| Reference { name: name.into(), source: Arc::new(Source::new(text)) };
    Source { text: text.into(), references: references.iter().map(reference).collect() }
}

fn decode(message: &MessageType, datum: &[u8]) -> String {
    String::from_utf8(message.decode(datum, BOUNDS).unwrap().json).unwrap()
}

fn encode(message: &MessageType, json: &str) -> Result<Vec<u8>, String> {
    let mut datum = Vec::new();
    message.encode(json.as_bytes(), UnknownFields::Fail, &mut datum).map_err(|misfit| misfit.to_string())?;
    Ok(datum)
}

/// The same type, as prost-reflect has it.
fn oracle(source: &Source, name: &str) -> MessageDescriptor {
    files::compile(source).unwrap().parent_pool().get_message_by_name(name).unwrap()
}

fn read(oracle: &MessageDescriptor, datum: &[u8]) -> DynamicMessage {
    DynamicMessage::decode(oracle.clone(), datum).unwrap()
}
