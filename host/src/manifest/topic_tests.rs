//! Tests that load a manifest's `topics`, with their schema files.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::*;

const FILES: [(&str, &str); 14] = [
    ("app/order.avsc", "\u{feff}{\"type\": \"record\", \"name\": \"shop.Order\",\r\n\"fields\": []}\r\n"),
    ("app/broken.avsc", "{\"type\": \"recrod\"}"),
    (
        "app/proto/shop/order.proto",
        "syntax = 'proto3'; import 'shop/line.proto'; import 'shop/money.proto';\nmessage Order { Line a = 1; Money b = 2; }",
    ),
    ("app/proto/shop/line.proto", "syntax = 'proto3'; import 'shop/money.proto'; message Line { Money a = 1; }"),
    ("app/proto/shop/money.proto", "syntax = 'proto3'; import 'google/type/date.proto'; message Money {}"),
    ("app/two.proto", "syntax = 'proto3'; package p; message A {} message B {}"),
    ("app/loop.proto", "syntax = 'proto3'; import 'loop.proto'; message A {}"),
    ("app/escape.proto", "syntax = 'proto3'; import 'secret.proto'; message A {}"),
    ("app/json/pickup.json", r#"{"properties": {"place": {"$ref": "../place.json#"}}}"#),
    ("app/place.json", r#"{"type": "object"}"#),
    ("app/escape.json", r#"{"$ref": "../secret.json"}"#),
    ("app/remote.json", r#"{"$ref": "http://127.0.0.1:9/secret.json"}"#),
    ("secret.json", "{}"),
    ("secret.proto", "syntax = 'proto3';"),
];

/// The entry is on line 5.
fn load_entry(entry: &str) -> Result<Manifest, String> {
    let parts = "[{type: stream, name: p, fromTopic: 'in-${ENV}', toTopic: out, routes: {r: other}, jq: .}, \
        {type: stream, name: q, fromTopic: out, toTopic: plain, toString: true}, \
        {type: aggregate, name: b, aggregateType: a-b}]";
    let text = format!("application: a\nversion: 1\nparts: {parts}\ntopics:\n  {entry}\n");
    let mut files: BTreeMap<_, _> = FILES.map(|(name, text)| (name.into(), Bytes::from(text))).into();
    files.insert("app/application.yaml".into(), text.into());
    let config = crate::config::tests::load("environment = tst", &[]).unwrap();
    load(&"app/application.yaml".into(), &files, &config).map_err(|error| error.to_string())
}

fn reference_names(entry: &str) -> Vec<String> {
    let manifest = load_entry(entry).unwrap();
    let file = manifest.topics[0].value.as_ref().unwrap().file.as_ref().unwrap();
    file.source.all_references().iter().map(|reference| reference.name.clone()).collect()
}

#[test]
fn a_topics_name_takes_parameters_and_its_schema_may_be_saved_on_windows() {
    let manifest = load_entry("in-${ENV}: {format: avro, schema: order.avsc, keyFormat: long}").unwrap();
    let topic = &manifest.topics[0];
    assert_eq!((topic.name.as_str(), topic.value.as_ref().unwrap().record_name()), ("in-tst", Some("shop.Order")));

    // A registry would refuse the text with its byte-order mark.
    let file = topic.value.as_ref().unwrap().file.as_ref().unwrap();
    assert!(file.source.text.starts_with('{'), "{:?}", file.source.text);
}

#[test]
fn imports_are_found_from_their_root_and_references_from_their_file() {
    let imports = reference_names("out: {format: protobuf, schema: proto/shop/order.proto}");
    assert_eq!(imports, ["shop/money.proto", "shop/line.proto"]);
    assert_eq!(reference_names("out: {format: json-schema, schema: json/pickup.json}"), ["../place.json"]);
}

#[test]
fn a_faulty_entry_is_refused_with_its_place_and_what_to_write() {
    let manifest = "app/application.yaml:5: ";
    for (entry, place, advice) in [
        ("otu: {format: avro}", manifest, "did you mean `out`?"),
        (
            "out: {format: long}",
            manifest,
            "one of json, cbor-gzip, avro, protobuf, json-schema, json-value, text, bytes",
        ),
        ("out: {fromat: avro}", manifest, "did you mean `format`?"),
        ("out: {schema: order.avsc}", manifest, "`schema` needs `format` to be avro"),
        ("out: {format: avro, keySubject: s}", manifest, "`keySubject` needs `keyFormat` to be avro"),
        ("out: {format: avro, message: M}", manifest, "`message` needs `format: protobuf`"),
        ("out: {format: avro, framing: none}", manifest, "needs a file in `schema`"),
        ("out: {format: text, framing: none}", manifest, "`framing` needs a `format`"),
        ("out: {format: avro, subject: '..'}", manifest, "expected a subject"),
        ("out: {format: avro, schema: gone.avsc}", manifest, "cannot read gone.avsc"),
        ("a-b-event-tst: {format: avro}", manifest, "add a stream that copies"),
        ("in-tst: {}\n  in-${ENV}: {}", "app/application.yaml:6: ", "described twice"),
        ("plain: {format: avro}", "app/application.yaml:3: ", "`toString` writes JSON"),
        ("out: {format: avro, schema: broken.avsc}", "app/broken.avsc", "recrod"),
        ("out: {format: protobuf, schema: two.proto}", "app/two.proto", "p.B"),
        ("out: {format: protobuf, schema: loop.proto}", "app/loop.proto", "no loop of references"),
        ("out: {format: protobuf, schema: escape.proto}", "app/escape.proto", "no file in the application's folder"),
        ("out: {format: json-schema, schema: escape.json}", "app/escape.json", "no file in the application's folder"),
        ("out: {format: json-schema, schema: remote.json}", "app/remote.json", "no file in the application's folder"),
    ] {
        let error = load_entry(entry).err().unwrap_or_default();
        assert!(error.starts_with(place) && error.contains(advice), "{entry}: {error}");
    }
}
