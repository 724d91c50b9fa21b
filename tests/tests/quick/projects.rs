//! `new`, `build` and `test`, as far as they need no other tool.

use weir_tests::*;

fn project() -> Rig {
    let rig = Rig::embedded();
    rig.topics(&["in", "out"], 1).stream("component: puppet.wasm");
    let message = json!({"_corr": uuid(), "n": 1, "do": [["count", "own", 2], ["trace", "seen", {"a": 1}], ["log-fine", "hello"]]});
    rig.write("apps/app/test/topics/from/in/1.json", format!("\u{feff}{message:#}\r\n"));
    rig.write("apps/app/test/topics/to/out/1.json", message.to_string().replace("\"n\":1", "\"n\":1.0"));
    rig
}

#[test]
fn a_case_can_state_counts_traces_and_logs_and_each_can_fail() {
    let rig = project();
    let expected = "counts: { p.in: 1, p.out: 1, p.own: 2 }\ntraces: [p.in, { name: p.seen, payload: { a: 1 } }, p.out]\nlogs: ['FINE p: hello']";
    rig.write("apps/app/test/expected.yaml", expected);
    assert_eq!(rig.weir(&["test", "apps"]).succeeded().out, "passed apps/app/test\n");
    for (from, to, shown) in [
        ("own: 2", "own: 3", "-   \"p.own\": 3"),
        ("a: 1", "a: 2", "+     \"a\": 1"),
        (", p.out]", "]", "+ \"p.out\""),
        ("FINE", "INFO", "No log line"),
    ] {
        rig.write("apps/app/test/expected.yaml", expected.replace(from, to));
        assert_has(&rig.weir(&["test", "apps"]).failed(1, &["1 of 1 cases failed"]).out, &["FAILED", shown]);
    }
}

#[test]
fn a_case_runs_under_the_production_limits_and_a_dead_letter_fails_it_unless_it_is_expected() {
    let rig = project();
    let greedy = json!({"do": [["leak", 200 << 20]]}).to_string();
    rig.write("apps/app/test/greedy/topics/from/in/1.json", &greedy);
    rig.write("apps/app/test/greedy/topics/to/out/.keep", "");
    assert_has(
        &rig.weir(&["test", "apps"]).failed(1, &["1 of 2"]).out,
        &["FAILED apps/app/test/greedy", "dead-lettered", "limits.memory"],
    );
    rig.write("apps/app/test/greedy/topics/to/dead-letters/1.json", &greedy);
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn a_case_that_could_not_fail_or_is_not_readable_is_refused() {
    for (file, content, cause) in [
        ("other/topics/from/in/1.json", "{}", "expects nothing"),
        ("topics/to/oot/1.json", "{}", "no such topic"),
        ("topics/from/in/2.json", "{}\n{,}", "2.json:2: this is not JSON"),
        ("expected.yaml", "count: {}", "did you mean `counts`"),
    ] {
        let rig = project();
        rig.write(&format!("apps/app/test/{file}"), content);
        rig.weir(&["test", "apps"]).failed(2, &[cause]);
    }
    Rig::embedded().stream("").weir(&["test", "apps"]).failed(2, &["nothing to test"]);
}

#[test]
fn new_and_build_say_what_to_do_next() {
    let rig = Rig::embedded();
    rig.weir(&["new", "conf", "--lang", "jq"]).failed(2, &["not empty"]);
    rig.weir(&["new", "traces", "--lang", "jq"]).failed(2, &["choose one"]);
    for (language, advice) in [("rust", "rustup.rs"), ("js", "Node.js"), ("python", "pip")] {
        let folder = format!("my {language}");
        assert_has(
            &rig.weir(&["new", &folder, "--lang", language]).succeeded().err,
            &[&format!("cd '{folder}'"), "weir build"],
        );
        rig.weir(&["test", &folder]).failed(2, &["part.wasm", "`weir build`"]);
        Finished::of(rig.command(&["build", &folder]).env("PATH", ""), b"").failed(1, &["on the PATH", advice]);
    }
    rig.stream("component: absent.wasm").weir(&["build", "apps"]).failed(2, &["application.yaml:3", "Cargo.toml"]);
}

#[test]
fn a_new_application_s_case_checks_its_metric() {
    for (kind, from, to) in [("stream", "value: $total", "value: $price"), ("aggregate", "$balance", "$_seq")] {
        let rig = Rig::embedded();
        rig.weir(&["new", "shop", "--lang", "jq", "--kind", kind]).succeeded();
        rig.weir(&["test", "shop"]).succeeded();
        let manifest = std::fs::read_to_string(rig.path("shop/application.yaml")).unwrap();
        rig.write("shop/application.yaml", manifest.replace(from, to));
        rig.weir(&["test", "shop"]).failed(1, &["1 of 1 cases failed"]);
    }
}

#[test]
fn a_case_runs_at_any_depth() {
    let rig = project();
    rig.write("apps/app/test/README.md", "Notes may lie among the cases.");
    rig.write("apps/app/test/a/b/topics/from/in/1.json", r#"{"do": []}"#);
    rig.write("apps/app/test/a/b/topics/to/out/1.json", r#"{"other": 1}"#);
    assert_has(&rig.weir(&["test", "apps"]).failed(1, &["1 of 2"]).out, &["FAILED apps/app/test/a/b"]);
}

#[test]
fn what_looks_like_part_of_a_case_and_is_not_read_is_refused() {
    for (files, named) in [
        (&["test/refund/topic/from/in/1.json"][..], "refund/topic/from"),
        (&["test/refund/topic/to/out/.keep"], "refund/topic/to"),
        (&["test/topics/too/out/1.json"], "topics/too"),
        (&["test/topics/1.json"], "topics/1.json"),
        (&["test/refund/topics"], "refund/topics"),
        (&["test/expect.yaml"], "expect.yaml"),
        (&["test/expected.txt"], "expected.txt"),
        (&["test/refund/expected.yaml"], "refund/expected.yaml"),
        (&["test/expected.json", "test/expected.yaml"], "expected.yaml"),
        (&["test/refund/1.jsonl"], "refund/1.jsonl"),
        (&["tests/refund/topics/from/in/1.json"], "app/tests"),
    ] {
        let rig = project();
        for file in files {
            rig.write(&format!("apps/app/{file}"), "{}");
        }
        rig.weir(&["test", "apps"]).failed(2, &[named, "no case reads this"]);
    }
    let rig = project();
    std::os::unix::fs::symlink(".", rig.path("apps/app/test/again")).unwrap();
    rig.weir(&["test", "apps"]).failed(2, &["test/again", "leads to a folder that it is in"]);
}

#[test]
fn both_folders_of_a_topic_are_expected() {
    let rig = project();
    let message = std::fs::read(rig.path("apps/app/test/topics/to/out/1.json")).unwrap();
    rig.write(&format!("apps/app/test/topics/to/{}/1.json", rig.name("out")), message);
    rig.weir(&["test", "apps"]).failed(1, &["1 of 1"]);
}

#[test]
fn a_component_that_may_be_older_than_its_sources_is_not_tested() {
    for source in ["Cargo.toml", "index.js", "main.py"] {
        let rig = project();
        rig.write(&format!("apps/app/puppet/{source}"), "");
        let tested = Finished::of(rig.command(&["test", "apps"]).env("PATH", ""), b"");
        assert_eq!(tested.failed(1, &["puppet.wasm may be older than its sources", "on the PATH"]).out, "");
    }
}

#[test]
fn a_loop_is_refused_if_nothing_on_it_can_end_it() {
    let rig = Rig::embedded();
    let check = |parts: &str| rig.application("app", &format!("parts: [{parts}]")).weir(&["check", "apps"]);
    let stream = |name: &str, fields: &str| format!("{{ type: stream, name: {name}, {fields} }}");
    let long = |last: &str| {
        let merge = "{ type: merge, name: m, fromTopics: [in, back], toTopic: on }".into();
        [merge, stream("a", "fromTopic: on, keyBy: $k"), stream("b", &format!("fromStream: a, {last}"))].join(", ")
    };
    check(&stream("p", "fromTopic: notes, toTopic: notes"))
        .failed(2, &["application.yaml:3", "for ever: part `p` to topic `notes` to part `p`"]);
    check(&stream("p", "fromTopic: notes, toTopic: notes, jq: '.'")).failed(2, &["for ever"]);
    check(&long("toTopic: back"))
        .failed(2, &["part `m` to topic `on` to part `a` to part `b` to topic `back` to part `m`"]);
    check(&long("toTopic: out")).succeeded();
    check(&long("toTopic: back, jq: 'select(.n < 3) | .n += 1'")).succeeded();
}
