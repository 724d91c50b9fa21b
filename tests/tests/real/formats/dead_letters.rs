//! Framed records that cannot be decoded, and their replay.

use weir_tests::*;

use super::counters::{Format, MESSAGE, framed, varint, zigzag};
use super::peer::{Peer, datum};
use super::{DEAD_LETTERS, rig, subject};
use crate::changes::await_version;
use crate::memory::{MESSAGE_SIZE, under_cap};

fn manifest(version: usize, topics: &str) -> String {
    format!(
        "version: \"{version}\"\ntopics: {{ {topics} }}\n\
         parts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, jq: . }}]"
    )
}

#[test]
fn a_framed_record_on_a_topic_with_no_format_is_decoded_by_a_replay_once_it_has_one() {
    let (rig, registry) = rig(1);
    let schema = Format::Avro.write(&rig, "counter", &["colour"]);
    let values = [json!({"colour": "red", "n": 1}), json!({"colour": "blue", "n": 2})];
    let record = |value: &Value, in_header: bool| {
        let datum = datum(&schema, MESSAGE, value.clone());
        json!({"key": datum, "value": datum, "idInHeader": in_header})
    };
    Peer(&rig, &registry).produce("in", &[record(&values[0], false), record(&values[1], true)]);

    let host = rig.application("app", &manifest(1, "")).run();
    for (letter, input) in rig.records(DEAD_LETTERS, 2).iter().zip(rig.read("in")) {
        assert_eq!((&letter.key, &letter.value), (&input.key, &input.value));
        assert_has(&letter.header("weir.error"), &["format", "avro"]);
    }

    rig.application("app", &manifest(2, "in@: { format: avro, keyFormat: avro }"));
    await_version(&host, "app", 2);
    rig.weir(&["replay", "app"]).succeeded();
    for (output, value) in rig.records("out", 2).iter().zip(values) {
        assert_eq!(output.json(), value);
        assert_eq!(output.key, Some(value.to_string().into_bytes()));
        assert_eq!(output.headers, []);
    }
    rig.records(DEAD_LETTERS, 2);
}

#[test]
fn a_record_whose_id_the_registry_gets_later_is_decoded_by_a_replay() {
    let (rig, registry) = rig(1);
    let register = |strings| registry.register(&subject(&rig, "in"), "AVRO", &Format::Avro.schema(strings), &[]);
    let known_id = register(&[]);
    let early = framed(known_id + 1, &[zigzag(3), b"red".into(), zigzag(1)].concat());
    rig.send("in", [early.clone(), framed(known_id, &zigzag(2))]);

    let host = rig.application("app", &manifest(1, "in@: { format: avro }")).run();
    assert_eq!(rig.values("out", 1), [json!({"n": 2})]);
    let letter = rig.records(DEAD_LETTERS, 1).remove(0);
    assert_eq!(letter.value, early.value);
    assert_has(&letter.header("weir.error"), &["registry", &(known_id + 1).to_string()]);

    assert_eq!(register(&["colour"]), known_id + 1);
    // The host remembers an unknown id for a moment, and until then a replay makes another dead letter.
    let replay = || {
        let letters = rig.read(DEAD_LETTERS).len();
        rig.weir(&["replay", "app"]).succeeded();
        let outcome = || (rig.read("out").len(), rig.read(DEAD_LETTERS).len());
        until(outcome, |&now| now != (1, letters)).0
    };
    until_equal(replay, 2);
    assert_eq!(rig.values("out", 2)[1], json!({"colour": "red", "n": 1}));
    host.stop();
}

#[test]
fn an_avro_record_that_claims_a_huge_size_is_refused_under_a_cap() {
    let fields = json!([
        {"name": "text", "type": "string"},
        {"name": "longs", "type": {"type": "array", "items": "long"}},
        {"name": "nulls", "type": {"type": "array", "items": "null"}},
    ]);
    let schema = json!({"type": "record", "name": "Claims", "fields": fields}).to_string();
    let claims = [400 << 20, 1 << 40, i64::MAX].into_iter().flat_map(|size| {
        // A null takes no bytes, so the last claim is even true.
        [zigzag(size), [vec![0], zigzag(size)].concat(), [vec![0, 0], zigzag(size), vec![0]].concat()]
    });
    refuse_under_cap(Format::Avro, ("AVRO", &schema), claims.collect(), b"\x04ok\x00\x00");
}

#[test]
fn a_protobuf_record_that_claims_a_huge_size_is_refused_under_a_cap() {
    let schema = "syntax = \"proto3\"; message Claims { string text = 1; repeated int64 longs = 2; Claims inner = 3; }";
    // The first byte names the first message, and the second is a field's tag.
    let claims = [400 << 20, 1 << 40, u64::MAX].into_iter().flat_map(|size| {
        let of_fields = [0x0a, 0x12, 0x1a].map(|tag| [vec![0, tag], varint(size)].concat());
        let of_indexes = varint(size & !1);
        of_fields.into_iter().chain([of_indexes])
    });
    refuse_under_cap(Format::Protobuf, ("PROTOBUF", schema), claims.collect(), b"\x00\x0a\x02ok");
}

/// The datum `sound` has the `text` "ok".
fn refuse_under_cap(format: Format, (kind, schema): (&str, &str), claims: Vec<Vec<u8>>, sound: &[u8]) {
    let (rig, registry) = rig(1);
    let id = registry.register(&subject(&rig, "in"), kind, schema, &[]);
    let host = rig.application("app", &manifest(1, &format!("in@: {{ format: {} }}", format.name()))).run();
    rig.send("in", [framed(id, sound)]).records("out", 1);

    let claims: Vec<_> = claims.iter().map(|claim| framed(id, claim)).collect();
    // A buffer that grows to the limit is copied on the way.
    under_cap(&host, 2 * MESSAGE_SIZE, || {
        rig.send("in", claims.iter().flat_map(|claim| [claim.clone(), framed(id, sound)]));
        assert!(rig.values("out", 1 + claims.len()).iter().all(|value| value["text"] == "ok"));
    });
    for (letter, claim) in rig.records(DEAD_LETTERS, claims.len()).iter().zip(&claims) {
        assert_eq!(letter.value, claim.value);
    }
}
