//! Guests that misbehave.

use std::os::unix::fs::PermissionsExt;

use weir_tests::*;

/// Sends each bad message between good ones. Checks that only the bad ones fail, each with its cause.
/// Returns the host's log.
fn assert_blamed(fields: &str, limits: &str, cases: &[(Value, &str)]) -> String {
    let rig = Rig::embedded();
    rig.trace().configure(limits).stream(fields);
    let mut records = vec![Record::of("{}")];
    for (bad, _) in cases {
        records.push(Record::of(bad.to_string()));
        records.push(Record::of("{}"));
    }
    let host = rig.send("in", records).run();
    host.counted("app", &[("p.in", 2 * cases.len() + 1), ("p.out", cases.len() + 1)]);

    let letters = rig.records("weir.app.dead-letters", cases.len());
    for (index, (bad, cause)) in cases.iter().enumerate() {
        let letter = &letters[index];
        assert_eq!(letter.json(), *bad);
        assert_has(
            &format!("{} {}", letter.header("weir.error"), letter.header("weir.component")),
            &[cause, " sha256:"],
        );
        host.says(&["WARNING app [p]", &format!("partition 0, offset {} ", 2 * index + 1), cause]);
        if let Some(limit) = cause.strip_prefix("limits.") {
            assert!(host.metric("weir_limits_passed_total", &[&format!("limit=\"{limit}\""), "part=\"p\""]) > 0);
        }
    }
    host.stop()
}

#[test]
fn a_guest_that_passes_a_limit_or_traps_fails_only_that_record() {
    let step = |step: Value| json!({"_corr": uuid(), "do": [["count", "dropped", 1], step]});
    let log = assert_blamed(
        "component: puppet.wasm",
        "limits { cpuTime = 400ms, memory = 32MiB, batchOutput = 1MiB }",
        &[
            (step(json!(["spin"])), "limits.cpuTime"),
            (step(json!(["sleep", 3_600_000])), "limits.cpuTime"),
            (step(json!(["recurse", 100_000_000])), "nested too deep"),
            (step(json!(["leak", 64 << 20])), "limits.memory"),
            (step(json!(["panic", "out of cheese"])), "out of cheese"),
            (step(json!(["emit-padding", 2 << 20])), "limits.batchOutput"),
            (step(json!(["flood", "outputs", 20_000])), "limits.batchOutput"),
            (step(json!(["flood", "traces", 20_000])), "limits.batchOutput"),
            (step(json!(["flood", "counts", 20_000])), "limits.batchOutput"),
            (step(json!(["route", "nowhere", {}])), "not among the part's `routes`"),
            (step(json!(["emit", [1]])), "not a JSON object"),
            (step(json!(["restamp", u64::MAX])), "-1, which is before 1970"),
        ],
    );
    assert_has(&log, &["    | at test_puppet::recurse", "puppet/src/lib.rs:"]);
}

#[test]
fn a_guest_that_breaks_the_contract_fails_only_that_record() {
    let cases = [
        ("invalid-json", "invalid JSON"),
        ("invalid-utf8", "invalid UTF-8"),
        ("wrong-input", "named input 4294967295"),
        ("wrong-end", "outside its text"),
        ("wrong-count", "named input 4294967295"),
        ("wrong-output", "named output 4294967295"),
        ("exit", "the guest exited"),
    ];
    assert_blamed("component: bare.wasm", "", &cases.map(|(word, cause)| (json!({"say": format!("!{word}!")}), cause)));
}

#[test]
fn native_code_that_others_could_have_written_is_removed_with_a_warning() {
    let rig = Rig::embedded();
    rig.configure(&format!("dataDirectory = {:?}", rig.path("data"))).stream("").write("data/components/old", "");
    std::fs::set_permissions(rig.path("data/components"), PermissionsExt::from_mode(0o770)).unwrap();
    rig.run().says(&["WARNING", "components (dataDirectory) was emptied"]);
    assert!(!rig.path("data/components/old").exists());
}

#[test]
fn tables_and_memories_count_together() {
    let rig = Rig::embedded();
    rig.configure("limits.memory = 72MiB").stream("component: own.wasm");
    for (pages, elements, is_refused) in [(1000, 1_000_000, false), (1000, 10_000_000, true), (1200, 0, true)] {
        rig.write(
            "apps/app/own.wasm",
            wat::parse_str(format!(include_str!("hoarder.wat"), pages = pages - 500, elements = elements)).unwrap(),
        );
        let finished = rig.weir(&["check", "apps"]);
        assert_eq!(finished.err.contains("limits.memory"), is_refused, "{}", finished.err);
        assert_eq!(finished.status, if is_refused { 2 } else { 0 }, "{}", finished.err);
    }
}

#[test]
fn no_record_is_blamed_for_a_leak_or_for_its_batch_s_time() {
    for (step, count) in [(json!(["leak", 1 << 20]), 200), (json!(["sleep", 20]), 100)] {
        let rig = Rig::embedded();
        rig.configure("limits { memory = 16MiB, cpuTime = 200ms }").stream("component: puppet.wasm");
        let host = rig.send("in", (0..count).map(|n| Record::of(json!({"n": n, "do": [step]}).to_string()))).run();
        host.counted("app", &[("p.in", count), ("p.out", count)]);
        assert_eq!(field(&rig.values("out", count), "n"), (0..count).collect::<Value>());
        assert!(host.metric("weir_guest_traps_total", &[]) > 0);
    }
}

#[test]
fn a_guest_has_no_files_sockets_variables_or_arguments() {
    let rig = Rig::embedded();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let _host = rig
        .stream("component: puppet.wasm")
        .send("in", [json!({"do": [["reach", listener.local_addr().unwrap()]]})])
        .run();
    assert_eq!(rig.values("out", 1)[0]["reached"], json!([false, false, 0, 0]));
}

#[test]
fn an_application_whose_records_all_fail_backs_off_until_they_pass() {
    let rig = Rig::embedded();
    rig.stream("component: puppet.wasm").topics(&["other"], 1);
    rig.application("neighbour", "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: other@ }]");
    let host = rig.send("in", vec![json!({"do": [["panic", "always"]]}); 50]).run();
    host.reaches("app", "failing").says(&["app is failing", "backs off"]);
    assert_eq!(host.application("app")["healthy"], false);
    assert_eq!(host.reaches("neighbour", "running").application("neighbour")["healthy"], true);
    until_equal(|| host.metric("weir_application_healthy", &[]), 1);
    rig.send("in", vec![json!({}); 50]);
    host.reaches("app", "running").counted("app", &[("p.in", 100), ("p.out", 50)]);
}

#[test]
fn sigterm_ends_the_process_while_a_guest_spins() {
    let rig = Rig::embedded();
    rig.configure("limits.cpuTime = 1h\nshutdownGrace = 2s").stream("component: puppet.wasm");
    let host = rig.send("in", [json!({"do": [["print", "spinning"], ["spin"]]})]).run();
    host.says(&["spinning"]);
    let (status, log) = host.terminate();
    assert_eq!(status, Some(1));
    assert_has(&log, &["app could not commit within shutdownGrace"]);
}

#[test]
fn a_timer_that_is_always_due_lets_records_through_and_a_guest_without_a_handler_is_rolled_back() {
    let rig = Rig::embedded();
    let write = |guest: &str| rig.stream(&format!("component: {guest}.wasm, stateful: true"));
    let send = |step: Value| rig.send("in", [Record::of(json!({"do": [step]}).to_string())]);
    write("alarm");
    let host = send(json!(["at", "endless", 0, {"again": 1}])).run();
    let count = |subpart: &str| host.counts("app").get(subpart).copied().unwrap_or(0);
    until(|| count("p.timer"), |&fired| fired > 0);

    send(json!(["count", "seen"]));
    until_equal(|| count("p.seen"), 1);

    write("keeper");
    host.says(&["swaps version 1"]);
    send(json!(["count", "seen"]));
    host.says(&["rolls back", "the part has timers set, and its guest has no handler"]);
    until_equal(|| count("p.seen"), 2);
}
