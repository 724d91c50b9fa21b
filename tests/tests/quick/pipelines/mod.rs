//! Applications of JSON Streams. The host's unit tests have the vectors, and the real suite all about delivery.

mod aggregates;
mod manifests;
mod streams;

use weir_tests::*;

/// Plays a script against `app`, which must pass. `expected` is its `expected.yaml`.
///
/// An `@` ends the name of an aggregate's topic, which has the rig's environment there.
#[track_caller]
fn play(rig: &Rig, script: &str, expected: &str) {
    rig.write("apps/app/test/script.yaml", script.replace('@', &format!("-{}", rig.id)));
    rig.write("apps/app/test/expected.yaml", expected);
    rig.weir(&["test", "apps"]).succeeded();
}

/// An application `app` with one stream `p` from `in` to `out`, which no host is to run.
fn offline_stream(fields: &str) -> Rig {
    let rig = Rig::embedded();
    let fields = fields.replace('\n', " ");
    rig.application("app", &format!("parts: [{{ type: stream, name: p, fromTopic: in, toTopic: out, {fields} }}]"));
    rig
}

#[test]
fn the_example_s_case_passes() {
    let rig = Rig::embedded();
    rig.write("plain.conf", "");
    let example = repository().join("examples/loyalty");
    let finished = rig.weir(&["test", example.to_str().unwrap(), "-C", "plain.conf"]).succeeded();
    assert!(finished.out.starts_with("passed"), "{}", finished.out);
}
