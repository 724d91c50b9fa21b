//! Parsing: imports, options, indexes, names and faults.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;

use super::{BOUNDS, MODERN, OLD, decode, encode, message, with_references};
use crate::message::random;
use crate::schema::{InvalidSchema, ProtobufSchema, Source};

fn parse(text: &str) -> Result<ProtobufSchema, InvalidSchema> {
    ProtobufSchema::parse(&Source::new(text))
}

fn refusal(source: &Source) -> (String, Option<usize>) {
    let error = ProtobufSchema::parse(source).err().unwrap();
    (error.reason, error.line)
}

#[test]
fn indexes_count_as_the_text_reads_and_else_with_the_entries_of_maps() {
    let schema = parse("message A { map<int32, int32> m = 1; message B {} message C {} } message D {}").unwrap();
    let name = |indexes: &[usize]| schema.message_at(indexes).map(|message| message.name().to_owned());
    for (indexes, expected) in [(&[][..], "A"), (&[1], "D"), (&[0, 0], "A.B"), (&[0, 1], "A.C"), (&[0, 2], "A.C")] {
        assert_eq!(name(indexes).unwrap(), expected);
    }
    assert_eq!([name(&[2]), name(&[0, 3]), name(&[1, 0])], [None, None, None]);
    assert_eq!(schema.message_at(&[0, 2]).unwrap().indexes(), [0, 1]);
}

#[test]
fn a_message_is_named_unless_it_is_the_only_one() {
    let only = parse("package shop; message A { message B {} }").unwrap();
    assert_eq!(only.message_named(None).unwrap().name(), "shop.A");
    assert_eq!(only.message_named(Some("shop.A.B")).unwrap().indexes(), [0, 0]);

    let error = |text, name| parse(text).unwrap().message_named(name).err().unwrap().reason;
    assert_eq!(error("package shop; message A {}", Some("A")), "it has no message `A`, only `shop.A`");
    assert_eq!(error("message A {} message B {}", None), "it has several messages, so name one of `A`, `B`");
    assert_eq!(error("", None), "it declares no message");
}

#[test]
fn every_built_in_file_compiles_and_is_no_import_to_look_for() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text \
        money month phone_number postal_address quaternion timeofday";
    let paths = google.split(' ').map(|name| format!("google/type/{name}"));
    let paths = paths.chain(["confluent/meta", "confluent/type/decimal", "google/protobuf/api"].map(String::from));
    let imports: String = paths.map(|path| format!("import '{path}.proto';")).collect();
    let text = format!("{imports} message A {{ optional google.type.Money price = 1; }}");
    assert_eq!(
        decode(&message(&text, "A"), b"\x0a\x02\x10\x05"),
        r#"{"price":{"currency_code":"","units":5,"nanos":0}}"#
    );
    assert_eq!(ProtobufSchema::imports(&format!("import 'own.proto'; {text}")).unwrap(), ["own.proto"]);
}

#[test]
fn custom_options_are_ignored_however_deep_they_are() {
    let deep = format!("{}{}", "a {".repeat(100_000), "}".repeat(100_000));
    let text = format!(
        r#"syntax = "proto3";
        import "confluent/meta.proto";
        import "google/protobuf/descriptor.proto";
        option (confluent.file_meta) = {{ doc: "a" }};
        message Deep {{ Deep a = 1; }}
        extend google.protobuf.FieldOptions {{ Deep deep = 5000; }}
        message A {{
          option (confluent.message_meta).doc = "b";
          int32 a = 1 [(confluent.field_meta) = {{ params: [{{ key: "connect.type", value: "int8" }}], tags: "PII" }}];
          int32 b = 2 [(deep) = {{ {deep} }}, json_name = "other"];
        }}"#
    );
    assert_eq!(encode(&message(&text, "A"), r#"{"a":1,"other":2}"#).unwrap(), [8, 1, 16, 2]);
}

#[test]
fn a_file_may_have_a_byte_order_mark_and_windows_line_ends() {
    let text = "\u{feff}syntax = \"proto3\";\r\n// A comment.\r\nmessage A { int32 a = 1; }\r\n";
    assert_eq!(decode(&message(text, "A"), b""), r#"{"a":0}"#);
}

#[test]
fn a_fault_is_told_with_its_line_and_its_file() {
    assert_eq!(refusal(&Source::new("message A {\n\n  optional int32 = 1; }")).1, Some(3));
    let unknown_type = "message A {\n  optional B b = 1; }";
    assert_eq!(refusal(&Source::new(unknown_type)), ("name 'B' is not defined".into(), Some(2)));
    assert_eq!(
        refusal(&with_references("import 'a.proto';", &[("a.proto", unknown_type)])),
        ("in `a.proto`, line 2: name 'B' is not defined".into(), None)
    );
}

#[test]
fn the_faults_of_a_huge_file_are_not_looked_up_one_by_one() {
    let fields: String = (0..6000).map(|n| format!("optional B f{n} = 1;")).collect();
    let (reason, line) = refusal(&Source::new(format!("message A {{ {fields} }}")));
    assert_eq!((reason.as_str(), line), ("name 'B' is not defined", None));
}

#[test]
fn what_cannot_be_compiled_is_refused_with_its_cause() {
    let with_syntax = |syntax: &str| {
        let file = FileDescriptorProto { syntax: Some(syntax.into()), ..Default::default() };
        Source::new(STANDARD.encode(file.encode_to_vec()))
    };
    for (source, cause) in [
        (Source::new("// New.\nedition = \"2023\";\nmessage A {}"), "it uses Protobuf editions"),
        (with_syntax("editions"), "it uses Protobuf editions"),
        (with_syntax("proto4"), "its syntax is neither"),
        (Source::new("syntax = 'proto4';"), "proto4"),
        (Source::new("////"), "neither `.proto` text nor"),
        (Source::new("import 'Cargo.toml';"), "the import `Cargo.toml` is neither built in nor among its references"),
        (with_references("import 'a';", &[("a", "import 'b';"), ("b", "import 'a';")]), "`a` imports itself"),
        (Source::new("message A {".repeat(100_000)), "nest"),
    ] {
        let (reason, _) = refusal(&source);
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn a_long_name_cannot_be_multiplied_by_all_that_is_declared_inside_it() {
    let long = "a".repeat(100_000);
    let each = |declare: fn(usize) -> String| (20_000..20_200).map(declare).collect::<String>();
    let messages = each(|n| format!("message M{n} {{}}"));
    let half = format!("package {}; {messages}", &long[..50_000]);
    assert!(parse(&half).is_ok());

    for source in [
        Source::new(format!("package {long}; {messages}")),
        Source::new(format!("message {long} {{ message Inner {{ {messages} }} }}")),
        Source::new(format!("message {long} {{ {} }}", each(|n| format!("optional int32 f{n} = {n};")))),
        Source::new(format!("package {long}; enum E {{ {} }}", each(|n| format!("V{n} = {n};")))),
        with_references(&format!("import 'a'; {}", half.replace('M', "N")), &[("a", &half)]),
    ] {
        assert!(refusal(&source).0.contains("full names come to more than 16777216 bytes"));
    }
}

#[test]
fn a_damaged_schema_is_refused_or_can_be_used() {
    let random = &mut fastrand::Rng::with_seed(5);
    let (mut refused, mut used) = (0, 0);
    for text in [MODERN, OLD] {
        let descriptor = parse(text).unwrap().serialized();
        for round in 0..600 {
            let is_text = round % 4 == 0;
            let mut bytes = if is_text { text.into() } else { descriptor.clone() };
            random::damage(random, &mut bytes);
            let damaged = if is_text { String::from_utf8_lossy(&bytes).into() } else { STANDARD.encode(bytes) };
            let Ok(schema) = parse(&damaged) else {
                refused += 1;
                continue;
            };
            for message in (0..4).filter_map(|index| schema.message_at(&[index])) {
                let json = String::from_utf8(message.decode(b"", BOUNDS).unwrap().json).unwrap();
                used += usize::from(encode(&message, &json) == Ok(Vec::new()));
            }
        }
    }
    assert!(refused > 300 && used > 100, "{refused} refused and {used} used");
}
