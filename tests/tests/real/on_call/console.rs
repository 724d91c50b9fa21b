//! The console of a cluster, in headless Chromium.

use std::process::Command;

use weir_tests::*;

use super::{SUMS, amount, await_state, rig, start_host, weir};

const TOKEN: &str = "the-operators-token";
const MARKUP: &str = "<b>ann</b>";

#[test]
fn a_browser_signs_in_and_shows_the_worst_state_the_history_stored_state_and_open_letters() {
    let rig = rig();
    rig.configure(&format!("admin.token = {TOKEN}, shared.mode = good, shared.mode = ${{?MODE}}"));
    rig.topics(&["amounts", "sums", "users", "in", "traces"], 2).trace();
    let first = start_host(&rig);
    let second = Host::start(rig.command(&["run"]).env("MODE", "bad").env("INSTANCE", "second"));
    for version in 1..=2 {
        let manifest = format!(
            r#"
            version: '{version}'
            parameters: {{ MODE: 'config:mode' }}
            parts:
              - {SUMS}
              - {{ type: table, name: users, fromTopic: users@ }}
              - {{ type: stream, name: p, fromTopic: in@, tables: [users], onError: stop, jq: 'if "${{MODE}}" | length == 3 then error("bad here") end' }}
            "#
        );
        rig.application("app", &manifest);
        weir(&rig, "deploy apps/app").succeeded();
    }

    let traced = json!({"_id": "bob", "_corr": uuid(), "user": "bob", "amount": 1});
    let failing = [json!({"_id": "a"}), json!({"_id": "b"}), json!({"_id": "c", "user": "c"})];
    rig.send("users", [json!({"_id": MARKUP, "tier": "gold"})]);
    rig.send("amounts", [amount(MARKUP, (1 << 53) + 1), traced]).send("amounts", failing).records("sums", 2);
    rig.records("weir.app.dead-letters", 3);
    assert_eq!(weir(&rig, "dead-letters app --drop --error amount --yes --json").json()["dropped"], 1);

    let load = load::Load::start(&rig, "in", 40);
    await_state(&rig, "stopped");
    load.end();
    first.reaches("app", "running");

    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/cluster.mjs")).args([&first.url("/"), TOKEN, MARKUP]);
    Finished::of(&mut node, b"").succeeded();
    second.stop();
}
