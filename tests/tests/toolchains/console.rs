//! The console in headless Chromium.

use std::process::Command;

use weir_tests::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[test]
fn a_browser_follows_a_command_from_the_graph_to_its_payload_and_markup_stays_text() {
    let rig = Rig::embedded();
    let corr = uuid();
    let port = free_port().to_string();
    rig.application(
        "front",
        "parts: [{ type: stream, name: p, fromTopic: in, toTopic: t-command@, component: puppet.wasm }]",
    );
    rig.application(
        "back",
        "parts: [{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: { add: {} } }]",
    );
    let dev = Host::start(&mut rig.command(&["dev", "apps", "--port", &port, "--console-port", "0"]));
    dev.reaches("back", "running");

    // The markup goes wherever a message or a guest can put text. The command is rejected, and the other message fails.
    let steps = json!([["count", MARKUP, 1], ["trace", MARKUP], ["log", MARKUP]]);
    let command = json!({"_id": "x", "_type": "t", "_command": "add", "_corr": corr, "_jwt": {"sub": MARKUP}, "then": "reject", "note": MARKUP, "do": steps});
    let failing_message = json!({"do": [["fail", MARKUP]]});
    let broker = kafka::Kafka(format!("127.0.0.1:{port}"));
    broker.producer(&[]).send("in", [command, failing_message]);
    until(|| dev.counts("back"), |counts| counts.contains_key("a.invalid-command.add"));
    until_equal(|| dev.metric("weir_records_dead_lettered_total", &[]), 1);

    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/console.mjs")).args([&dev.url("/"), &corr, MARKUP]);
    Finished::of(&mut node, b"").succeeded();
}
