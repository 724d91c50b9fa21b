//! The same application in three languages gives the same outputs, counts, event traces and logs.

use std::process::Command;

use weir_tests::*;

const CORR: &str = "93024f6a-2124-4819-953a-997cf941256f";

/// Builds and runs one language's guests. Gives all that they did, and the error of the record that fails.
fn behaviour(language: &str) -> (Value, String) {
    let (rig, suite) = (Rig::embedded(), repository().join("tests/conformance"));
    let read = |name| std::fs::read_to_string(suite.join(name)).unwrap();
    rig.write("apps/application.yaml", read("application.yaml"));
    for guest in ["steps", "account"] {
        std::os::unix::fs::symlink(suite.join(language).join(guest), rig.path(&format!("apps/{guest}"))).unwrap();
    }
    let mut build = rig.command(&["build", "apps"]);
    Finished::of(Command::env(&mut build, "CARGO_TARGET_DIR", target().join("projects")), b"").succeeded();

    // Added as text, so that every digit is sent as the file has it.
    let record = |fields: &str, line: &str| Record {
        headers: vec![("a".into(), Some("1".into())), ("b".into(), None)],
        timestamp: Some(1000),
        ..Record::of(line.replacen('{', &format!("{{\"_corr\":\"{CORR}\",{fields}"), 1))
    };
    rig.trace().configure("log.app = FINEST").topics(&["in", "out", "aside"], 1).aggregate_topics("t", 1);
    let host = rig.send("in", read("steps.jsonl").lines().map(|line| record("", line))).run();
    let out = rig.records("out", 19);
    let command = r#""_id":"a","_type":"t","_command":"book","_jwt":{"sub":"system"},"#;
    let mut replies =
        rig.send("t-command", read("commands.jsonl").lines().map(|line| record(command, line))).values("t-reply", 4);
    for reply in replies.iter_mut().filter_map(Value::as_object_mut) {
        reply.remove("_timestamp");
        reply.entry("exception").and_modify(|text| *text = text.as_str().unwrap().contains("told to fail").into());
    }
    let counts = until(|| host.counts("app"), |counts| counts.get("a.command.book") == Some(&5));
    let shown = |record: &Record| json!([record.json(), record.key, record.headers, record.timestamp]);
    let trace = |trace: Value| {
        format!(
            "{} {} {}",
            trace["attributes"]["part"],
            trace["name"],
            if trace["name"] == "dead-letter" { &Value::Null } else { &trace["payload"] }
        )
    };
    // Batches end where they happen to, so only one message's events have an order.
    let mut traces: Vec<_> = rig.read("traces").iter().map(Record::json).map(trace).collect();
    traces.sort();
    let log = host.stop();
    let said = log.lines().filter(|line| {
        line.contains(" app [s]: ")
            && !line.contains("told to fail")
            && !line.contains("trapped")
            && !line.contains("dead letters")
    });
    // Rust's panic is a trap, after which the batch runs again. And standard output has no trace id there.
    let logs: std::collections::BTreeSet<_> =
        said.map(|line| line[25..].replace(&format!("printed traceId={CORR}"), "printed")).collect();
    let all = json!({
        "out": out.iter().chain(&rig.records("aside", 1)).map(shown).collect::<Value>(),
        "replies": replies, "counts": counts, "traces": traces, "logs": logs,
    });
    (all, rig.records("weir.app.dead-letters", 1)[0].header("weir.error"))
}

#[test]
fn the_three_sdks_behave_alike() {
    let [(rust, rust_error), (js, js_error), (python, python_error)] = std::thread::scope(|scope| {
        ["rust", "js", "python"]
            .map(|language| scope.spawn(move || behaviour(language)))
            .map(|thread| thread.join().unwrap())
    });
    for (language, other) in [("js", &js), ("python", &python)] {
        for (aspect, expected) in rust.as_object().unwrap() {
            assert!(other[aspect] == *expected, "{language}'s {aspect}:\n{}\nRust's:\n{expected}", other[aspect]);
        }
    }
    assert_has(
        &rust["out"].to_string(),
        &[
            r#""big":123456789012345678901234567890,"near":[{"id":9007199254740993},{"id":9007199254740992}],"d":1.10"#,
            r#""tiny":0.00000001,"touched":true"#,
            r#""settings":{"rate":1.50,"name":"é"}"#,
            r#""recalled":{"n":1.10}"#,
            r#""recalled":null"#,
            r#"{"orderId":1790000000000000123,"ids":[1790000000000000123],"lines":[{"id":1790000000000000124},"#,
            r#"{"id":1790000000000000125}],"share":0.12345678901234567890123}"#,
            r#""about":[[107],[[[97],[49]],[[98],null]],1000,true,0,8]"#,
        ],
    );
    assert_eq!(
        rust["counts"],
        json!({"s.in": 17, "s.out": 20, "s.own": 3, "a.command.book": 5, "a.event.book": 2, "a.invalid-command.book": 2, "a.reduced": 4})
    );
    assert_has(&rust["replies"][3].to_string(), &[r#""balance":15"#, "123456789012345678901234567890"]);
    assert_has(
        &rust["logs"].to_string(),
        &[
            "INFO    app [s]: printed",
            "FINE    app [s]: debugging traceId",
            "SEVERE  app [s]: erred",
            "i=1 r=0.5 b=true",
        ],
    );
    assert_has(&rust_error, &["told to fail", "src/lib.rs:"]);
    assert_has(&js_error, &["Error: told to fail\nat giveUp (", "index.ts:4)"]);
    assert_has(&python_error, &["ValueError: told to fail\nat give_up (main.py:8)\nat steps (main.py:"]);
}
