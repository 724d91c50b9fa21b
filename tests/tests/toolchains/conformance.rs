//! The same application in three languages gives the same outputs, counts, metrics, event traces and logs.

use std::collections::BTreeSet;

use weir_tests::*;

const CORR: &str = "93024f6a-2124-4819-953a-997cf941256f";
/// A line of the log begins with a time of this length, and a space.
const LOG_TIME_LENGTH: usize = 24;

/// What one language's guests did.
struct Observed {
    /// An object with all that must be the same in every language.
    behaviour: Value,
    /// The error of the one record that fails, which each language words in its own way.
    error: String,
}

fn read_suite_file(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/conformance").join(name)).unwrap()
}

/// `weir test` checks the metrics that the guests record.
fn build_and_test(rig: &Rig, language: &str) {
    rig.write("apps/application.yaml", read_suite_file("application.yaml"));
    for guest in ["steps", "account"] {
        let sources = repository().join("tests/conformance").join(language).join(guest);
        std::os::unix::fs::symlink(sources, rig.path(&format!("apps/{guest}"))).unwrap();
    }
    for file in ["test/expected.yaml", "test/topics/from/in/1.json", "test/topics/from/t-command/2.json"] {
        rig.write(&format!("apps/{file}"), read_suite_file(file));
    }
    for name in ["build", "test"] {
        let mut command = rig.command(&[name, "apps"]);
        command.env("CARGO_TARGET_DIR", target().join("projects"));
        Finished::of(&mut command, b"").succeeded();
    }
}

/// A record for each line of a file, with `_corr` and `fields` in front of the line's own fields.
///
/// The line `null` is a tombstone.
fn input_records(file: &str, fields: &str) -> Vec<Record> {
    // The fields are added as text, so that every digit is sent as the file has it.
    let opening = format!("{{\"_corr\":\"{CORR}\",{fields}");
    let record = |line: &str| Record {
        headers: vec![("a".into(), Some("1".into())), ("b".into(), None)],
        timestamp: Some(1000),
        value: (line != "null").then(|| line.replacen('{', &opening, 1).into()),
        ..Record::of("")
    };
    read_suite_file(file).lines().map(record).collect()
}

/// Builds and runs one language's guests.
fn observe(language: &str) -> Observed {
    let rig = Rig::embedded();
    build_and_test(&rig, language);
    rig.trace().configure("log.app = FINEST");
    rig.topics(&["in", "out", "aside", "rows"], 1).aggregate_topics("t", 1);
    rig.send("rows", [Record { key: Some("7".into()), ..Record::of(r#"{"rate":2.50}"#) }]);

    let host = rig.send("in", input_records("steps.jsonl", "")).run();
    let mut outputs = rig.records("out", 26);

    let command_fields = r#""_id":"a","_type":"t","_command":"book","_jwt":{"sub":"system"},"#;
    rig.send("t-command", input_records("commands.jsonl", command_fields));
    let replies: Vec<_> = rig.values("t-reply", 4).into_iter().map(comparable_reply).collect();

    let counts = until(|| host.counts("app"), |counts| counts.get("a.command.book") == Some(&5));
    // Batches end where they happen to, so only one message's events have an order.
    let mut traces: Vec<_> = rig.read("traces").iter().map(comparable_event_trace).collect();
    traces.sort();
    let logs = comparable_log_lines(&host.stop());

    outputs.extend(rig.records("aside", 1));
    let outputs: Vec<_> =
        outputs.iter().map(|record| json!([record.json(), record.key, record.headers, record.timestamp])).collect();
    Observed {
        behaviour: json!({"out": outputs, "replies": replies, "counts": counts, "traces": traces, "logs": logs}),
        error: rig.records("weir.app.dead-letters", 1)[0].header("weir.error"),
    }
}

/// Drops the time, and keeps of an exception only whether it has the expected text.
fn comparable_reply(mut reply: Value) -> Value {
    let fields = reply.as_object_mut().unwrap();
    fields.remove("_timestamp");
    if let Some(exception) = fields.get_mut("exception") {
        *exception = exception.as_str().unwrap().contains("told to fail").into();
    }
    reply
}

fn comparable_event_trace(record: &Record) -> String {
    let trace = record.json();
    // A dead letter's payload has the error.
    let payload = if trace["name"] == "dead-letter" { &Value::Null } else { &trace["payload"] };
    format!("{} {} {payload}", trace["attributes"]["part"], trace["name"])
}

/// The stream's lines in the log, without their times and without those about the record that fails.
///
/// They are a set because Rust's panic is a trap, after which the batch runs again.
fn comparable_log_lines(log: &str) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for line in log.lines().filter(|line| line.contains(" app [s]: ")) {
        let is_about_failure = ["told to fail", "trapped", "dead letters"].iter().any(|piece| line.contains(piece));
        if is_about_failure {
            continue;
        }
        let without_time = &line[LOG_TIME_LENGTH + 1..];
        // In Rust, standard output has no trace id.
        lines.insert(without_time.replace(&format!("printed traceId={CORR}"), "printed"));
    }
    lines
}

#[test]
fn the_three_sdks_behave_alike() {
    let [rust, js, python] = std::thread::scope(|scope| {
        let threads = ["rust", "js", "python"].map(|language| scope.spawn(move || observe(language)));
        threads.map(|thread| thread.join().unwrap())
    });
    for (language, other) in [("js", &js), ("python", &python)] {
        for (aspect, expected) in rust.behaviour.as_object().unwrap() {
            let seen = &other.behaviour[aspect];
            assert!(seen == expected, "{language}'s {aspect}:\n{seen}\nRust's:\n{expected}");
        }
    }

    assert_has(
        &rust.behaviour["out"].to_string(),
        &[
            r#""big":123456789012345678901234567890,"near":[{"id":9007199254740993},{"id":9007199254740992}],"d":1.10"#,
            r#""tiny":0.00000001,"touched":true"#,
            r#""settings":{"rate":1.50,"name":"é"}"#,
            r#""recalled":{"n":1.10}"#,
            r#""recalled":null"#,
            r#"{"orderId":1790000000000000123,"ids":[1790000000000000123],"lines":[{"id":1790000000000000124},"#,
            r#"{"id":1790000000000000125}],"share":0.12345678901234567890123}"#,
            r#""about":[[107],[[[97],[49]],[[98],null]],1000,true,0,8]"#,
            r#""id":7,"row":{"rate":2.50}}"#,
            r#""id":8,"row":null}"#,
            r#""scanned":[["n010",10],["n070",70],["n130",130]]"#,
            "[null,[103,111,110,101],",
            r#""isLater":true"#,
            r#"{"timer":["first",5,true],"payload":{"_corr":"#,
            r#""n":1.10}},[107],"#,
            r#"{"timer":["second",6,false],"payload":null},[107],[[[97],[49]],[[98],null]],6]"#,
        ],
    );
    assert_eq!(
        rust.behaviour["counts"],
        json!({"s.in": 22, "s.timer": 2, "s.out": 27, "t.put": 1, "s.own": 3, "a.command.book": 5, "a.event.book": 2, "a.invalid-command.book": 2, "a.reduced": 4})
    );
    assert_has(&rust.behaviour["replies"][3].to_string(), &[r#""balance":15"#, "123456789012345678901234567890"]);
    assert_has(
        &rust.behaviour["logs"].to_string(),
        &[
            "INFO    app [s]: printed",
            "FINE    app [s]: debugging traceId",
            "SEVERE  app [s]: erred",
            "i=1 r=0.5 b=true",
        ],
    );
    assert_has(&rust.error, &["told to fail", "src/lib.rs:"]);
    assert_has(&js.error, &["Error: told to fail\nat giveUp (", "index.ts:4)"]);
    assert_has(&python.error, &["ValueError: told to fail\nat give_up (main.py:8)\nat steps (main.py:"]);
}
