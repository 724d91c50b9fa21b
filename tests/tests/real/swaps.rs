//! Swaps under load.

use std::collections::HashMap;

use weir_tests::load::Load;
use weir_tests::*;

fn manifest(fields: &str) -> String {
    format!("parts:\n- {{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm, {fields} }}\n#")
}

/// A leak raises the least of a series, while passing work does not.
fn least_of_each(footprints: &[Footprint]) -> Footprint {
    Footprint {
        resident_bytes: footprints.iter().map(|footprint| footprint.resident_bytes).min().unwrap(),
        threads: footprints.iter().map(|footprint| footprint.threads).min().unwrap(),
        descriptors: footprints.iter().map(|footprint| footprint.descriptors).min().unwrap(),
    }
}

#[test]
fn many_swaps_under_load_lose_nothing_repeat_nothing_and_leak_nothing() {
    let rig = Rig::real();
    let swaps = size(20, 200);
    rig.configure("dataDirectory = data\nkafka.num.stream.threads = 2")
        .topics(&["in", "out"], 4)
        .application("app", &manifest("settings: { mark: 1 }"));
    let host = rig.run();
    // With both workers in the group, no rebalance is left to come.
    rig.send("in", [json!({"do": [["drop"]]})]);
    host.reaches("app", "running").counted("app", &[("p.in", 1)]);
    let load = Load::start(&rig, "in", 500);
    let mut counts = Vec::new();
    let mut footprints = Vec::new();
    for revision in 2..swaps + 2 {
        rig.write("apps/app/puppet.wasm", distinct_guest("puppet", revision));
        rig.application("app", &manifest(&format!("settings: {{ mark: {revision} }}")));
        until(|| host.application("app"), |app| app["revision"] == revision);
        counts.push(host.counts("app")["p.in"]);
        footprints.push(host.footprint());
    }
    let sent = load.end();
    host.counted("app", &[("p.in", sent + 1), ("p.out", sent)]);

    // The topics have as many partitions, so an output lies in the partition of its input.
    let mut last_of_key = HashMap::new();
    let mut last_of_partition = HashMap::new();
    for record in rig.records("out", sent) {
        let [n, mark] = ["n", "mark"].map(|name| record.json()[name].as_u64().unwrap());
        assert_eq!(last_of_key.insert(record.key, n), n.checked_sub(50));
        assert!(last_of_partition.insert(record.partition, mark) <= Some(mark));
    }
    assert!(counts.is_sorted() && host.metric("json_streams_starts_total", &[]) == 1);

    let early = least_of_each(&footprints[swaps / 4..swaps / 2]);
    let late = least_of_each(&footprints[swaps * 3 / 4..]);
    println!("{early:?} early, {late:?} late, over {swaps} swaps and {sent} messages");
    assert!(late.resident_bytes < early.resident_bytes + (24 << 20));
    assert!(late.threads <= early.threads);
    assert!(late.descriptors <= early.descriptors + 2);
}

#[test]
fn bad_versions_under_load_lose_nothing_and_state_carries_on() {
    let rig = Rig::real();
    let stateful = "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@, stateful: true, component: own.wasm, settings: { panic: always } }]";
    rig.topics(&["in", "out"], 2)
        .application("app", stateful)
        .write("apps/app/own.wasm", std::fs::read(guest("keeper")).unwrap());
    let host = rig.run();
    let mut sent = 0;
    let mut send = || {
        sent += 500;
        rig.send("in", vec![json!({"_id": "u", "user": "u", "amount": 1}); 500]);
        sent
    };
    rig.records("out", send());
    let puppet = std::fs::read(guest("puppet")).unwrap();
    for (bytes, reaction) in [
        (&puppet[..1000], "cut short"),
        (b"text", "not WebAssembly"),
        (&std::fs::read(guest("adder")).unwrap(), "not a stream part"),
        (&puppet, "app swaps"),
    ] {
        rig.write("apps/app/own.wasm", bytes);
        send();
        host.says(&[reaction]);
    }
    let sent = send();
    host.says(&["rolls back", "always"]);
    rig.write("apps/app/application.yaml", "parts: [");
    host.says(&["is refused", "application.yaml"]);
    assert_eq!(field(&rig.values("out", sent), "sum"), (1..=sent).collect::<Value>());
    assert!(rig.read("weir.app.dead-letters").is_empty());
}
