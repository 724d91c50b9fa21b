//! Whole cases, on parts that need no guest.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::manifest::{self, Disk};

/// 2026-01-01T00:00:00Z, at which the clock starts unless a case says otherwise.
const START: i64 = 1_767_225_600_000;
const MINUTE: i64 = 60_000;
const PASS_ON: &str = "{ type: stream, name: p, fromTopic: in, toTopic: out }";

/// An application's folder, with one case.
struct Project {
    folder: TempDir,
    config: Config,
    sandbox: Sandbox,
}

impl Project {
    fn new(parts: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("application.yaml"), format!("application: a\nversion: '1'\nparts: [{parts}]"))
            .unwrap();
        let config = configure(Config::load_with(None, &Default::default()).unwrap());
        let sandbox = Sandbox::new(&folder.path().join("data"), Telemetry::silent(&config).runtime_logger()).unwrap();
        Self { folder, config, sandbox }
    }

    /// It counts the messages of `in` for each key and five minutes.
    fn counting(more_fields: &str) -> Self {
        Self::new(&window("w", &format!("fromTopic: in, size: 5m, toTopic: out, {more_fields}")))
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        crate::project::write::write_if_changed(&self.folder.path().join("test").join(file), text.as_bytes()).unwrap();
        self
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.folder.path().join("test").join(file)).ok()
    }

    fn call<T>(&self, command: fn(&Path, Manifest, &Config, &Sandbox) -> Result<T>) -> Result<T> {
        let manifest_path = self.folder.path().join("application.yaml").into();
        let manifest = manifest::load(&manifest_path, &Disk, &self.config).unwrap();
        command(
            &cases(&super::folder_of_cases(&manifest_path, &[], &self.config)?)?[0],
            manifest,
            &self.config,
            &self.sandbox,
        )
    }

    /// The case's report or its error, and nothing if it passes.
    fn report(&self) -> String {
        let report = self.call(run).unwrap_or_else(|error| Some(format!("{error:#}")));
        report.unwrap_or_default().replace(&format!("{}/", self.folder.path().display()), "")
    }

    fn play(&self, script: &str) -> String {
        self.write("script.yaml", script).report()
    }

    #[track_caller]
    fn passes(&self, script: &str) {
        assert_eq!(self.play(script), "");
    }
}

fn window(name: &str, fields: &str) -> String {
    format!("{{ type: window, name: {name}, compute: {{ n: count }}, {fields} }}")
}

#[track_caller]
fn assert_has(text: &str, piece: &str) {
    assert!(text.contains(piece), "{piece:?} is not in:\n{text}");
}

#[test]
fn keys_headers_timestamps_and_tombstones_are_sent_and_each_can_fail_an_expect() {
    let project = Project::new(PASS_ON);
    let script = "
        - send: { topic: in, value: { _id: a, n: 1.50 }, headers: { h: 1 }, timestamp: 2027-01-01T01:00:00+01:00 }
        - advance: 1s
        - send: { topic: in, key: 7, value: null }
        - send: { topic: in, key: null, value: { _id: b } }
        - expect: { topic: out, key: '7', value: null, timestamp: 2027-01-01T00:00:01Z }
        - expect: { topic: out, key: a, value: { n: 1.5 }, headers: { h: '1', other: null }, timestamp: 1798761600000 }
        - expect: { topic: out, key: b, nothing: true }
        - expect: { topic: out, key: null }
        - expect: { topic: out, nothing: true }";
    project.passes(script);
    for (from, to, line, remark) in [
        ("key: '7'", "key: '8'", 6, r#"key is "7", not "8""#),
        ("value: null, time", "value: {}, time", 6, "value is null, not {}"),
        ("00:01Z", "00:02Z", 6, "timestamp is 1798761601000, not 1798761602000"),
        ("n: 1.5 }", "n: 2 }", 7, "value.n is 1.50, not 2"),
        ("h: '1'", "h: null", 7, r#"the header h is "1", not null"#),
        ("key: b, nothing", "nothing", 8, r#"came:     {"key":null,"value":{"_id":"b"}}"#),
        ("out, nothing: true", "out", 10, "came:     nothing"),
    ] {
        let report = project.play(&script.replace(from, to));
        assert_has(
            &report,
            &format!("test/script.yaml:{line}: the topic out is not as expected at 2027-01-01T00:00:01Z"),
        );
        assert_has(&report, remark);
    }
}

#[test]
fn the_messages_of_one_key_must_be_expected_in_their_order() {
    let project = Project::new(PASS_ON);
    project.write("topics/from/in/1.json", r#"{"_id": "a", "n": 1} {"_id": "a", "n": 2} {"_id": "b", "n": 3}"#);
    let expect = |order: [u8; 3]| order.map(|n| format!("- expect: {{ topic: out, value: {{ n: {n} }} }}\n")).concat();
    project.passes(&expect([3, 1, 2]));
    assert_has(&project.play(&expect([2, 1, 3])), "an earlier message with its key must be expected first");
    assert_has(&project.play(&expect([1, 1, 2])), "script.yaml:2:");
}

#[test]
fn a_dead_letter_fails_a_script_unless_it_is_expected() {
    let project = Project::new(PASS_ON);
    let script = "- send: { topic: in, value: [1] }\n- expect: { topic: out, nothing: true }\n";
    assert_has(&project.play(script), "dead-lettered: 1");
    project.passes(&format!("{script}- expect: {{ topic: dead-letters, value: [1], headers: {{ weir.part: p }} }}"));
}

#[test]
fn a_wrong_script_is_refused_with_its_line_and_what_to_write() {
    let project = Project::new(PASS_ON);
    for (step, advice) in [
        ("- sned: {}", "unknown step `sned`; did you mean `send`?"),
        ("- wait: 5s", "write `send`, `advance` or `expect`"),
        ("- advance 5s", "with a space after the colon"),
        ("- advance: soon", "a duration such as 500ms"),
        ("- advance: -5s", "a duration such as 500ms"),
        ("- { advance: 5s, expect: { topic: out } }", "`expect` is a step of its own; put a dash before it"),
        ("- { send: { topic: in }, value: {} }", "`value` stands beside `send`; indent it"),
        ("- send: in", "write it like `- send: { topic: orders"),
        ("- send: { value: {} }", "`topic` is missing"),
        ("- send: { topic: in }", "`value: null` for a tombstone"),
        ("- send: { topic: out, value: {} }", "reads no topic `out`; write one of in"),
        ("- send: { topic: in, value: {}, timestamp: 2026-01-01 }", "a time with its zone"),
        ("- send: { topic: in, value: {}, headers: { a: [] } }", "`headers`: expected text"),
        ("- expect: { topic: ou }", "writes no topic `ou`; did you mean `out`?"),
        ("- expect: { topic: out, vaule: {} }", "did you mean `value`?"),
        ("- expect: { topic: out, nothing: false }", "`nothing` can only be true"),
        ("- expect: { topic: out, nothing }", "`nothing` has no value"),
    ] {
        let report = project.play(&format!("- send: {{ topic: in, value: {{}} }}\n{step}"));
        assert!(report.starts_with("test/script.yaml:2: "), "{report}");
        assert_has(&report, advice);
    }
    assert_has(&project.play("send: { topic: in, value: {} }"), "start each with a dash");
    assert_has(&project.play("- send: { topic: in, value: {} }"), "expects nothing");
    assert_has(&project.play("- expect: { topic: out, nothing: true }"), "has no input");
}

#[test]
fn a_script_that_would_not_be_read_is_refused() {
    for name in ["scripts.yaml", "Script.yaml", "script.yaml.txt", "script.yml"] {
        let project = Project::new(PASS_ON);
        assert_has(&project.write(name, "").play(""), &format!("{name}: no case reads this"));
    }
    let project = Project::new(PASS_ON);
    project.write("script.sh", "").passes("[send: { topic: in, value: {} }, expect: { topic: out }]");
}

#[test]
fn a_window_closes_at_the_very_moment_when_idle_and_grace_have_passed() {
    for (fields, wait) in [("grace: 10s", 5 * MINUTE + 15_000), ("grace: 0s, idle: 1h", 65 * MINUTE)] {
        Project::counting(fields).passes(&format!(
            "
            - send: {{ topic: in, key: a, value: {{}} }}
            - advance: {}
            - expect: {{ topic: out, nothing: true }}
            - advance: 1ms
            - expect: {{ topic: out, value: {{ start: {START}, value: {{ n: 1 }} }} }}",
            wait - 1
        ));
    }
}

#[test]
fn with_idle_never_only_a_later_message_closes_a_window() {
    Project::counting("idle: never").passes(
        "
        - send: { topic: in, key: a, value: {} }
        - advance: 36500d
        - expect: { topic: out, nothing: true }
        - send: { topic: in, key: b, value: {} }
        - expect: { topic: out, key: a }
        - expect: { topic: out, nothing: true }",
    );
}

#[test]
fn a_timestamp_does_not_move_the_clock_and_a_failure_says_so() {
    let project = Project::counting("lateTopic: late");
    let script = "
        - send: { topic: in, key: a, value: {}, timestamp: 2026-01-01T00:00:00Z }
        - advance: 0s
        - send: { topic: in, key: a, value: {}, timestamp: 2026-01-01T00:06:00Z }
        - send: { topic: in, key: a, value: {}, timestamp: 2026-01-01T00:01:00Z }
        - expect: { topic: late, key: a }
        - expect: { topic: out, value: { value: { n: 1 } } }";
    assert_has(&project.play(script), "Line 4 sends a message that is 6m ahead of the clock");
    project.passes(&script.replace("0s", "6m"));
}

#[test]
fn a_window_gives_an_update_for_each_message_and_then_a_final_one() {
    Project::counting("emit: updates").passes(
        "
        - send: { topic: in, key: a, value: {} }
        - send: { topic: in, key: a, value: {} }
        - expect: { topic: out, value: { value: { n: 1 } } }
        - expect: { topic: out, value: { value: { n: 2 } } }
        - expect: { topic: out, nothing: true }
        - advance: 365d
        - expect: { topic: out, value: { value: { n: 2 }, final: true } }
        - expect: { topic: out, nothing: true }",
    );
}

/// The jumps of the clock must not show: a host's clock goes in small steps.
#[test]
fn chained_windows_give_the_same_whether_the_clock_jumps_or_goes_in_steps() {
    let minutes = window("minutes", "fromTopic: in, size: 4s, grace: 1s, idle: 2s, toTopic: between");
    for (seed, input) in (0..).zip(["fromStream: minutes", "fromTopic: between"].repeat(4)) {
        let last = window("last", &format!("{input}, size: 12s, grace: 1s, idle: 3s, toTopic: out, lateTopic: late"));
        let project = Project::new(&format!("{minutes}, {last}"));
        let random = &mut fastrand::Rng::with_seed(seed);
        let pauses: Vec<_> = (0..6).map(|_| random.usize(0..40)).collect();
        let script = |advance: fn(usize) -> String| -> String {
            let send = "- send: { topic: in, key: a, value: {} }\n";
            pauses.iter().chain([&100]).map(|&halves| format!("{send}{}", advance(halves))).collect()
        };

        project.write("script.yaml", &script(|halves| "- advance: 500ms\n".repeat(halves))).call(update).unwrap();
        assert!(project.read("topics/to/out/1.json").is_some(), "seed {seed}");
        assert_eq!(project.play(&script(|halves| format!("- advance: {}ms\n", 500 * halves))), "", "seed {seed}");
    }
}

#[test]
fn a_case_without_a_script_closes_all_its_windows() {
    let first = window("first", "fromTopic: in, time: $at, size: 1m");
    let project = Project::new(&format!("{first}, {}", window("last", "fromStream: first, size: 1d, toTopic: out")));
    let day = START + 1000 * 1440 * MINUTE;
    let inputs = [0, 1, 90 * MINUTE].map(|after| format!(r#"{{"_id": "a", "at": {}}}"#, day + after));
    project.write("topics/from/in/1.json", &inputs.concat());
    let result = format!(r#"{{"_id": "a", "start": {day}, "end": {}, "value": {{"n": 2}}}}"#, day + 1440 * MINUTE);
    assert_eq!(project.write("topics/to/out/1.json", &result).report(), "");
}

#[test]
fn an_unmatched_message_goes_out_once_both_sides_are_idle() {
    let sides = "left: { fromTopic: in, on: $k }, right: { fromTopic: other, on: $k }";
    Project::new(&format!("{{ type: join, name: j, kind: left, window: 1m, {sides}, toTopic: out }}")).passes(
        "
        - send: { topic: in, value: { _id: a, k: 1 } }
        - advance: 75s
        - expect: { topic: out, nothing: true }
        - advance: 1ms
        - expect: { topic: out, value: { left: { _id: a }, right: null } }",
    );
}

#[test]
fn tables_load_first_and_a_send_changes_them() {
    let project = Project::new(
        "{ type: table, name: t, fromTopic: rows },
         { type: join, name: j, kind: left, left: { fromTopic: in, on: $k }, right: { table: t }, toTopic: out }",
    );
    project.write("topics/from/in/1.json", r#"{"k": "a"}"#).write("topics/from/rows/2.json", r#"{"_id": "a", "n": 1}"#);
    project.write("expected.yaml", "counts: {}");
    let script = "
        - expect: { topic: out, value: { right: { n: 1 } } }
        - send: { topic: rows, key: a, value: { n: 2 } }
        - send: { topic: in, value: { k: a } }
        - expect: { topic: out, value: { right: { n: 2 } } }
        - send: { topic: rows, key: a, value: null }
        - send: { topic: in, value: { k: a } }
        - expect: { topic: out, value: { right: null } }";
    project.write("script.yaml", script).call(update).unwrap();
    assert_eq!(project.report(), "");
    assert_has(&project.read("expected.yaml").unwrap(), "  t.delete: 1\n  t.put: 2\n");
}

#[test]
fn an_update_keeps_what_still_matches() {
    let project = Project::new(PASS_ON);
    project.write("topics/from/in/1.json", r#"{"n": 1} {"n": 2} {"n": 3} {"n": 4} [5]"#);
    let kept = "\u{feff}{ \"n\" : 1.0 }\r\n";
    project.write("topics/to/out/1.json", kept).write("topics/to/out/named.json", r#"{"n":2} {"n":9}"#);
    project.write("expected.yaml", "# Why\ncounts:\n  p.in: 1 # stale\n\n# What\nlogs: [dead letters] # kept\n");

    assert_eq!(project.call(update).unwrap().len(), 4);
    assert_eq!(project.report(), "");
    assert_eq!(project.read("topics/to/out/1.json").unwrap(), kept);
    assert_eq!(project.read("topics/to/out/named.json").unwrap(), "{\"n\":2}\n{\n  \"n\": 3\n}\n");
    assert_eq!(project.read("topics/to/out/2.json").unwrap(), "{\n  \"n\": 4\n}\n");
    assert_eq!(project.read("topics/to/dead-letters/1.json").unwrap(), "[\n  5\n]\n");
    let expected = project.read("expected.yaml").unwrap();
    assert!(expected.starts_with("# Why\ncounts:\n  p.in: "), "{expected}");
    assert!(expected.ends_with("  p.out: 4\n\n# What\nlogs: [dead letters] # kept\n"), "{expected}");
    assert_eq!(project.call(update).unwrap(), [""; 0]);

    project.write("topics/from/in/1.json", "[5]").call(update).unwrap();
    assert_eq!(project.report(), "");
    assert_eq!((project.read("topics/to/out/1.json"), project.read("topics/to/out/.keep")), (None, Some("".into())));
}

#[test]
fn an_update_keeps_json_as_json_and_a_payload_where_there_was_one() {
    let project = Project::new(PASS_ON);
    project.write("topics/from/in/1.json", r#"{"_corr": "93024f6a-2124-4819-953a-997cf941256f"}"#);
    project.write("expected.json", r#"{"traces": [{"name": "p.out", "payload": 1}]}"#).call(update).unwrap();
    assert_eq!(project.report(), "");
    let expected: serde_json::Value = project.read("expected.json").unwrap().parse().unwrap();
    assert_eq!((&expected["traces"][0], &expected["traces"][1]["name"]), (&"p.in".into(), &"p.out".into()));
}

#[test]
fn an_update_writes_nothing_if_an_expect_fails() {
    let project = Project::new(PASS_ON);
    project.write("script.yaml", "[send: { topic: in, value: {} }, expect: { topic: out, nothing: true }]");
    assert_has(&project.write("expected.yaml", "counts: {}").call(update).unwrap()[0], "nothing is written");
    assert_eq!(project.read("expected.yaml").unwrap(), "counts: {}");
}
