//! `weir history` and `weir rollback --to`.

use weir_tests::*;

use super::{rig, start_host, weir};

fn write_version(rig: &Rig, version: usize, settings: &str) {
    let part =
        format!("type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm, settings: {settings}");
    rig.application("app", &format!("version: '{version}'\nparts: [{{ {part} }}]"));
}

#[test]
fn any_of_the_last_twenty_revisions_comes_back_even_after_a_deletion() {
    let rig = rig();
    // The leader removes files that nothing refers to after 120 of these.
    rig.configure("backgroundInterval = 100ms").topics(&["in", "out"], 1);
    let host = start_host(&rig);
    for version in 1..=21 {
        write_version(&rig, version, &format!("{{ mark: {version} }}"));
        weir(&rig, "deploy apps/app").succeeded();
    }
    weir(&rig, "delete app").succeeded();

    let history = weir(&rig, "history app --json").json();
    let history = history.as_array().unwrap();
    assert_eq!(field(history, "revision"), json!(Vec::from_iter((3..=22).rev())));
    assert_eq!((&history[0]["action"], &history[1]["version"]), (&json!("delete"), &json!("21")));
    assert!(history.iter().all(|it| it["user"].is_string() && it["machine"].is_string() && it["time"].is_string()));
    assert_eq!(history[1]["files"]["puppet.wasm"], history[19]["files"]["puppet.wasm"]);
    assert_ne!(history[1]["digest"], history[19]["digest"]);
    weir(&rig, "rollback app --to 2").failed(1, &["no revision 2", "21, 20"]);

    let is_tombstone_of_chunk = |it: &Record| it.value.is_none() && it.key.as_ref().unwrap().starts_with(b"chunk/");
    until(|| rig.read("weir.control").iter().filter(|it| is_tombstone_of_chunk(it)).count(), |&count| count >= 2);
    let outcome = weir(&rig, "rollback app --to 3 --json").json();
    assert_eq!(outcome, json!({"application": "app", "revision": 23, "version": "3", "instances": 1}));
    assert_eq!(rig.send("in", [json!({})]).values("out", 1)[0]["mark"], 3);

    write_version(&rig, 30, "{ panic: broken }");
    weir(&rig, "deploy apps/app").succeeded();
    rig.send("in", [json!({})]).records("out", 2);
    let history = until(|| weir(&rig, "history app --json").json(), |history| history[0]["revision"] == 25);
    assert_eq!(
        (&history[0]["action"], &history[0]["version"], &history[1]["version"]),
        (&json!("rollback"), &json!("3"), &json!("30"))
    );
    assert_has(
        &weir(&rig, "history app").succeeded().out,
        &["REVISION", "version 30 (revision 24) was rolled back", "trapped"],
    );
    host.stop();
}
