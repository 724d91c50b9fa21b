//! Schemas that change while records flow, and deploys that bring new ones.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use weir_tests::load::Load;
use weir_tests::*;

use super::counters::{Format, MESSAGE, assert_each_number_once};
use super::peer::{Peer, datum};
use super::{DEAD_LETTERS, rig, subject};
use crate::changes::await_version;

const BATCH: usize = 20;

#[test]
fn avro_schemas_change_under_load() {
    change_under_load(Format::Avro);
}

#[test]
fn protobuf_schemas_change_under_load() {
    change_under_load(Format::Protobuf);
}

#[test]
fn json_schemas_change_under_load() {
    change_under_load(Format::JsonSchema);
}

/// The producer adds the field `colour`, which weir copies to `note`. Then a swap adds `mark` to weir's own schema.
fn change_under_load(format: Format) {
    let (rig, registry) = rig(2);
    let peer = Peer(&rig, &registry);
    let release = |version: usize, strings: &[&str], mark: &str| {
        let (name, file) = (format.name(), format.file(&format!("v{version}")));
        format.write(&rig, &format!("apps/app/v{version}"), strings);
        let filter = format!(r#"{{n, note: (.colour // "none"), {mark}}}"#);
        let manifest = format!(
            "version: \"{version}\"
             guarantee: exactly-once
             topics: {{ in@: {{ format: {name} }}, out@: {{ format: {name}, schema: {file} }} }}
             parts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, jq: '{filter}' }}]"
        );
        rig.application("app", &manifest);
    };
    release(1, &["note"], "");
    let host = rig.run();

    let producer = Arc::new(peer.producer("in"));
    let has_colour = Arc::new(AtomicBool::new(false));
    let (plain, coloured) = (format.write(&rig, "plain", &[]), format.write(&rig, "coloured", &["colour"]));
    let send_batch = {
        let (producer, has_colour) = (producer.clone(), has_colour.clone());
        move |first| {
            for n in first..first + BATCH {
                // Producers are replaced one by one, so both schemas are in use.
                let value = if has_colour.load(SeqCst) && n % 2 == 1 {
                    datum(&coloured, MESSAGE, json!({"n": n, "colour": format!("colour-{n}")}))
                } else {
                    datum(&plain, MESSAGE, json!({"n": n}))
                };
                producer.send(&json!({"value": value}));
            }
            first + BATCH
        }
    };
    let load = Load::of(0, send_batch.clone());

    await_output(&rig, "none");
    has_colour.store(true, SeqCst);
    await_output(&rig, "colour-");
    let first_id = registry.latest(&subject(&rig, "out"))["id"].to_string();
    release(2, &["mark", "note"], "mark: \"second\"");
    await_output(&rig, "second");
    let second_id = registry.latest(&subject(&rig, "out"))["id"].to_string();
    // So the second version is sure to get a whole batch.
    let sent = send_batch(load.end());
    drop(send_batch);
    Arc::into_inner(producer).unwrap().end();

    let outputs = peer.consume("out", sent);
    assert_each_number_once(&outputs);
    let mut kinds = BTreeSet::new();
    for output in &outputs {
        let data = &output["value"]["data"];
        let is_coloured = data["note"] != "none";
        assert!(!is_coloured || data["note"] == format!("colour-{}", data["n"]), "{data}");
        kinds.insert((output["value"]["id"].to_string(), data["mark"] == "second", is_coloured));
    }
    let kinds_of = |id: &String, is_marked| [false, true].map(|is_coloured| (id.clone(), is_marked, is_coloured));
    assert_eq!(kinds, [kinds_of(&first_id, false), kinds_of(&second_id, true)].into_iter().flatten().collect());
    assert_eq!(rig.read(DEAD_LETTERS), []);
    assert_eq!(host.metric("json_streams_starts_total", &[]), 1);
}

/// All three formats have a string's bytes as they are.
#[track_caller]
fn await_output(rig: &Rig, text: &str) {
    let has_text = |record: &Record| String::from_utf8_lossy(record.value.as_ref().unwrap()).contains(text);
    until(|| (text, rig.read("out").iter().any(has_text)), |(_, is_there)| *is_there);
}

#[test]
fn a_deploy_brings_its_schema_files_and_a_refused_schema_leaves_the_old_version_running() {
    let (rig, registry) = rig(1);
    let peer = Peer(&rig, &registry);
    let host = Host::start(&mut rig.command(&["run"]));
    until_equal(|| get(&host.url("/readyz")).0, 200);

    let deploy = |version: usize, strings: &[&str]| {
        let import = Format::Protobuf.schema(strings);
        let envelope = "syntax = \"proto3\"; package shop; import \"parts/counter.proto\";
            message Envelope { Counter counter = 1; }";
        let manifest = format!(
            "version: \"{version}\"
             topics: {{ out@: {{ format: protobuf, schema: envelope.proto, unknownFields: drop }} }}
             parts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, jq: '{{counter: .}}' }}]"
        );
        rig.write("apps/app/parts/counter.proto", import);
        rig.write("apps/app/envelope.proto", envelope);
        let finished = rig.application("app", &manifest).weir(&["deploy", "apps"]);
        // The host can have the files only from the cluster.
        std::fs::remove_dir_all(rig.path("apps/app")).unwrap();
        finished
    };
    let pass = |n: usize| {
        rig.send("in", [json!({"n": n, "colour": "red", "size": "large"})]);
        peer.consume("out", n).pop().unwrap()["value"]["data"]["counter"].clone()
    };

    deploy(1, &[]).succeeded();
    assert_eq!(pass(1), json!({"n": 1}));
    deploy(2, &["colour"]).succeeded();
    await_version(&host, "app", 2);
    assert_eq!(pass(2), json!({"n": 2, "colour": "red"}));

    let out = subject(&rig, "out");
    registry.refuse(&out);
    deploy(3, &["colour", "size"]).failed(1, &["refuses", &out, "incompatible"]);
    await_version(&host, "app", 2);
    assert_eq!(pass(3), json!({"n": 3, "colour": "red"}));
    assert_eq!(registry.latest(&out)["version"], 2);

    // A host that starts now runs the old version too.
    host.stop();
    let host = Host::start(&mut rig.command(&["run"]));
    await_version(&host, "app", 2);
    assert_eq!(pass(4), json!({"n": 4, "colour": "red"}));
}
