//! The commands for whoever is on call, where no real broker is needed.

use std::thread;

use weir_tests::*;

const SUMS: &str =
    "parts: [{ type: stream, name: sum, fromTopic: in, toTopic: out, stateful: true, component: keeper.wasm }]";

#[test]
fn every_command_says_that_the_broker_is_down() {
    let rig = Rig::on(&format!("127.0.0.1:{}", free_port()));
    rig.application("app", SUMS);
    thread::scope(|scope| {
        for line in [
            "diff apps/app",
            "pause app",
            "resume app",
            "reset app --to earliest --yes",
            "history app",
            "rollback app --to 1",
            "delete app --purge --yes",
            "state app sum",
            "dead-letters app",
            "replay app --dry-run",
        ] {
            let (mut command, address) = (rig.command(&Vec::from_iter(line.split(' '))), &rig.kafka.0);
            scope.spawn(move || Finished::of(&mut command, b"").failed(1, &["does not answer", address, "--broker"]));
        }
    });
}

#[test]
fn beside_weir_dev_an_application_is_paused_reset_looked_into_and_compared() {
    let rig = Rig::embedded();
    let port = free_port().to_string();
    rig.application("app", SUMS);
    let dev = Host::start(&mut rig.command(&["dev", "apps", "--port", &port, "--console-port", "0"]));
    dev.reaches("app", "running");
    let run = |line: &str, input: &str| {
        let line = format!("{line} --broker 127.0.0.1:{port}");
        Finished::of(&mut rig.command(&Vec::from_iter(line.split(' '))), input.as_bytes())
    };
    let sum = || run("state app sum u --json", "").json()["items"][0]["value"].clone();

    let array = "[\n  {\"_id\": \"u\", \"user\": \"u\",\n   \"amount\": 1},\n  {\"_id\": \"u\"}\n]\n";
    let indented = "{\n  \"_id\": \"u\", \"user\": \"u\", \"amount\": 2\n}";
    run("produce in --header origin=a=b", array).succeeded();
    run("produce in", indented).succeeded();
    until_equal(sum, json!(3));
    assert_eq!(run("consume in --envelope", "").succeeded().lines()[0]["headers"], json!([["origin", "a=b"]]));
    assert_eq!(run("dead-letters app --json", "").json()["open"], 1);
    assert_eq!(run("diff apps/app --against apps/app --json", "").json()["same"], 3);

    for (state, expected) in [("keep", 6), ("clear", 3)] {
        run("pause app", "").succeeded();
        run(&format!("reset app --to earliest --state {state} --yes"), "").succeeded();
        run("resume app", "").succeeded();
        until_equal(sum, json!(expected));
    }

    // Its broker cannot search by time.
    run("pause app", "").succeeded();
    let last = run("consume in --envelope", "").succeeded().lines().remove(2);
    let plan = run(&format!("reset app --to {} --state keep --yes --json", last["timestamp"]), "").json();
    assert_eq!(plan["moves"][last["partition"].as_u64().unwrap() as usize]["to"], 2);
    run("history app", "").failed(1, &["for deployed applications"]);
}

#[test]
fn the_console_says_in_words_that_kafka_does_not_answer() {
    let rig = Rig::on(&format!("127.0.0.1:{}", free_port()));
    rig.trace().application("app", SUMS);
    let host = rig.run();
    let (status, text) = get(&host.url("/api/traces"));
    assert_eq!(status, 503);
    assert!(text.starts_with("weir cannot read this from Kafka.") && text.lines().count() > 1, "{text}");
}
