//! Tests that load whole manifests.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::*;

const CONFIG: &str =
    "tracesTopic = events\nenvironment = tst\nshared.token = s3cret-token\napplications.other.key = theirs";

fn load_text(text: &str) -> Result<Manifest, String> {
    let files = [("application.yaml", text), ("f.jq", "\u{feff}.a\r\n"), ("p.wasm", "")];
    let files: BTreeMap<_, _> = files.map(|(name, text)| (name.into(), Bytes::from(text.to_owned()))).into();
    load(&"application.yaml".into(), &files, &crate::config::tests::load(CONFIG, &[]).unwrap())
        .map_err(|error| error.to_string())
}

/// The first part is on line 4.
fn with_parts(parts: &[&str]) -> String {
    format!(
        "application: a\nversion: 1.10\nparts:\n{}",
        parts.iter().map(|part| format!("  - {{{part}}}\n")).collect::<String>()
    )
}

#[test]
fn parts_are_ordered_and_an_aggregates_streams_are_its_topics() {
    let manifest = load_text(&with_parts(&[
        "type: merge, name: all, fromStreams: [first, a-b-event]",
        "type: stream, name: first, fromTopic: t, jq: f.jq",
        "type: aggregate, name: b, aggregateType: a-b",
    ]))
    .unwrap();
    assert_eq!((manifest.version.as_str(), manifest.exactly_once), ("1.10", true));
    assert_eq!(manifest.parts.iter().map(|part| &part.name).collect::<Vec<_>>(), ["first", "all", "b"]);
    assert_eq!(manifest.parts[1].inputs[1].source, Source::Topic("a-b-event-tst".into()));
    let Kind::Stream(Stream { logic: Some(GuestSpec { code: Code::Jq(filter), .. }), .. }) = &manifest.parts[0].kind
    else {
        panic!()
    };
    assert_eq!(filter.text, ".a\n");
}

#[test]
fn parameters_keep_their_type_and_those_from_the_config_are_masked() {
    let part = "type: stream, name: p, fromTopic: '${IN}', jq: ., settings: {n: '${N}', t: 'x ${TOKEN}', raw: '$${N}'}";
    let manifest =
        load_text(&(with_parts(&[part]) + "parameters: {N: 1.50, IN: 'in-${ENV}', TOKEN: 'config:token'}")).unwrap();
    let Kind::Stream(Stream { logic: Some(logic), .. }) = &manifest.parts[0].kind else { panic!() };
    assert_eq!(logic.settings.to_string(), r#"{"n":1.50,"t":"x s3cret-token","raw":"${N}"}"#);
    assert_eq!(manifest.parts[0].inputs[0].source, Source::Topic("in-tst".into()));
    assert_eq!(manifest.shown["parts"][0]["settings"]["t"], "x ***");
    assert_eq!(manifest.secrets.mask("a s3cret-token"), "a ***");
}

#[test]
fn a_faulty_part_is_refused_with_its_line() {
    let good = "type: stream, name: good, fromTopic: t";
    for (part, cause) in [
        ("type: stream, name: p, fromTopik: t", "unknown field `fromTopik`; did you mean `fromTopic`?"),
        ("type: stream, name: p, fromStream: god", "no part makes the stream `god`; did you mean `good`?"),
        ("type: stream, name: p, fromStream: p", "the parts form a cycle: p reads p"),
        ("type: stream, name: p", "give exactly one of `fromTopic` and `fromStream`"),
        (good, "two parts or streams are named `good`"),
        ("type: stream, name: a.b, fromTopic: t", "`name`: expected a name of"),
        ("type: stream, name: p, fromTopic: t, pipeline: [], jq: .", "a part has only one of"),
        ("type: stream, name: p, fromCollection: c", "`fromCollection` is a JSON Streams field"),
        ("type: stream, name: p, fromTopic: t, toTopic: events", "the topic `events` is the host's `tracesTopic`"),
        (
            "type: stream, name: p, fromTopic: t, component: p.wasm, routes: {r: events}",
            "the topic `events` is the host's",
        ),
        ("type: merge, name: p, fromTopics: [weir.x.control]", "the topic `weir.x.control` starts with `weir.`"),
        ("type: stream, name: p, fromTopic: '^.*'", "`fromTopic`: expected a topic name"),
        ("type: stream, name: p, fromTopic: t, component: gone.wasm", "cannot read gone.wasm"),
        ("type: stream, name: p, fromTopic: t, jq: ., stateful: true", "`stateful` needs a `component`"),
        ("type: stream, name: p, fromTopic: '${X}'", "`${X}` has no value"),
        ("type: aggregate, name: p, aggregateType: weir.x", "the topic `weir.x-command-tst` starts with"),
        ("type: aggregate, name: p, aggregateType: x, commands: {c: {}}", "the command `c` needs a `reducer`"),
        ("type: aggregate, name: p, aggregateType: x, commands: {put: {validator: v}}", "cannot read v"),
    ] {
        let error = load_text(&with_parts(&[good, part])).unwrap_err();
        assert!(error.starts_with(&format!("application.yaml:5: {cause}")), "{error}");
    }
}

#[test]
fn a_faulty_table_window_or_outer_join_is_refused_with_its_line_and_what_to_write() {
    let window = |fields| format!("type: window, name: p, fromTopic: t, {fields}");
    let counter = |fields| format!("type: window, name: p, fromTopic: t, compute: {{n: count}}, {fields}");
    let join = |fields| format!("type: join, name: p, left: {{fromTopic: a, on: $k}}, {fields}");
    let stream = |fields| format!("type: stream, name: p, {fields}");
    for (part, advice) in [
        (counter("by: $k"), "needs `size`, such as `size: 5m`, or `gap`"),
        (counter("size: 1m, gap: 1m"), "not both; remove one"),
        (counter("size: 0"), "`size`: expected"),
        (counter("size: 1m, every: 2m"), "in no window; shorten it"),
        (counter("size: 1h, every: 1s"), "write an `every` of at least 3600ms"),
        (counter("gap: 1m, every: 1s"), "`every` needs `size` in place of `gap`"),
        (counter("size: 1m, emit: all"), "expected one of final, updates"),
        (counter("size: 1m, idle: no"), "a duration such as 5s, or never"),
        (counter("size: 1m, reducer: ."), "only one of `compute`, `reducer` and `component`"),
        (counter("size: 1m, tables: [rows]"), "`tables` needs a guest"),
        (window("size: 1m"), "such as `compute: { n: count }`"),
        (window("size: 1m, compute: {n: sum}"), "write one like `{ sum: $amount }`"),
        (window("size: 1m, compute: {n: {mean: $x}}"), "one of count, sum, min, max, avg, first, last"),
        (join("kind: left, right: {fromTopic: b, on: $k}"), "`kind` needs a `window`, such as `window: 5m`"),
        (join("lateTopic: l, right: {fromTopic: b, on: $k}"), "`lateTopic` needs `kind: left` or `kind: outer`"),
        (join("kind: outer, right: {table: rows}"), "`inner` or `left` here"),
        (join("window: 1m, right: {table: rows}"), "looked up at once; remove it"),
        (join("right: {table: rows, on: $k}"), "a side with `table` has no `on`"),
        (join("right: {table: row}"), "did you mean `rows`?"),
        (stream("fromTopic: t, jq: ., tables: [cards]"), "add a part such as `{ type: table, name: cards,"),
        (stream("fromStream: rows"), "`rows` is a table"),
        (stream("fromStream: s, time: $t"), "write it beside that `fromTopic`"),
        (stream("fromTopic: t, tombstones: deliver"), "needs a `component` or `jq`"),
    ] {
        let error = load_text(&with_parts(&["type: table, name: rows, fromTopic: rows", &part])).unwrap_err();
        assert!(error.starts_with("application.yaml:5: ") && error.contains(advice), "{error}");
    }
}

#[test]
fn a_faulty_application_is_refused_with_its_line() {
    let manifest = with_parts(&["type: aggregate, name: p, aggregateType: x"]);
    for (manifest, cause) in [
        (manifest.replace("application: a", "application: traces"), "1: the name `traces` belongs to the converter"),
        (manifest.replace("application: a", "application: net"), "1: the name `net` belongs to"),
        (
            manifest.clone() + "limits: {memory: 1GiB}",
            "5: `memory` asks for 1073741824 bytes, but a manifest may only lower",
        ),
        (manifest.clone() + "guarantee: at-least-once", "5: part `p` has state"),
        (
            manifest.clone() + "parameters: {K: 'config:key'}",
            "5: the host's config has neither applications.a.key nor shared.key",
        ),
        (
            manifest.clone() + "parameters: {K: 'config:token'}\nonError: ${K}",
            "6: `onError`: expected one of dead-letter, skip, stop, found \"***\"",
        ),
    ] {
        let error = load_text(&manifest).unwrap_err();
        assert!(error.starts_with(&format!("application.yaml:{cause}")), "{error}");
    }
}

#[test]
fn two_applications_cannot_share_a_name_or_an_aggregate_type() {
    let manifest = with_parts(&["type: aggregate, name: p, aggregateType: x"]);
    let first = load_text(&manifest).unwrap();
    let second = load_text(&manifest.replace("application: a", "application: b")).unwrap();
    assert!(check_against(&first, [&first]).unwrap_err().message.contains("also defined at"));
    assert!(check_against(&second, [&first]).unwrap_err().message.contains("belongs to the application `a`"));
}

fn load_named(application: &str, parts: &[&str]) -> Result<Manifest, String> {
    load_text(&with_parts(parts).replace("application: a", &format!("application: {application}")))
}

#[test]
fn names_that_kafka_takes_for_the_same_are_refused() {
    let shop = load_named("shop", &["type: stream, name: eu_orders, fromTopic: t"]).unwrap();
    let beside = |application, part| {
        let other = load_named(application, &[&format!("type: stream, name: {part}, fromTopic: t")]).unwrap();
        check_against(&other, [&shop]).map_err(|error| error.message)
    };
    assert!(beside("shop_eu", "orders").unwrap_err().contains("`eu_orders` in the application `shop`"));
    assert_eq!(beside("shop-eu", "orders"), Ok(()));
    let counter = |fields| format!("type: stream, fromTopic: t, component: p.wasm, stateful: true, {fields}");
    let error = load_named("a", &[&counter("name: c, stateVersion: 2"), &counter("name: c_2")]).unwrap_err();
    assert!(error.contains("`c_2` would collide with those of `c`"), "{error}");
}

#[test]
fn two_applications_cannot_make_an_endless_loop() {
    let there = load_named("a", &["type: stream, name: p, fromTopic: x, toTopic: y"]).unwrap();
    let back = load_named("b", &["type: stream, name: p, fromTopic: y, toTopic: x"]).unwrap();
    assert!(check_against(&back, [&there]).unwrap_err().message.contains("for ever"));
}

#[test]
fn fields_about_change_that_cannot_be_meant_are_refused() {
    let stream = |fields: &str| format!("type: stream, fromTopic: t, {fields}");
    for (parts, cause) in [
        (vec![stream("name: p, stateVersion: 2")], "`stateVersion` needs a part with state"),
        (vec![stream("name: p, renamedFrom: q"), stream("name: q")], "`q`, which is still a part"),
        (vec![stream("name: p, renamedFrom: r"), stream("name: q, renamedFrom: r")], "also renamed from `r`"),
        (vec![stream("name: p, renamedFrom: a.b")], "a name of 1 to 64"),
        ((0..1001).map(|number| stream(&format!("name: p{number}"))).collect(), "at most 1000 parts"),
    ] {
        let error = load_named("a", &parts.iter().map(String::as_str).collect::<Vec<_>>()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn only_a_component_that_is_missing_on_disk_gets_the_advice_to_build_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("application.yaml");
    std::fs::create_dir(folder.path().join("No such file")).unwrap();
    let config = crate::config::tests::load("", &[]).unwrap();
    for (component, gets_advice) in [("gone.wasm", true), ("No such file", false)] {
        let part = format!("type: stream, name: p, fromTopic: t, component: {component}");
        std::fs::write(&path, with_parts(&[&part])).unwrap();
        let error = load(&path.clone().into(), &Disk, &config).unwrap_err();
        assert_eq!(error.message.contains("`weir build`"), gets_advice, "{error}");
    }
}
