//! Changes to the files of a running host.

use std::fs;
use std::io::Write;

use weir_tests::*;

fn manifest(version: usize, fields: &str) -> String {
    format!("version: \"{version}\"\nparts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, {fields} }}]")
}

/// A manifest whose guest puts the version in the field `mark` of each output.
fn marking(version: usize) -> String {
    manifest(version, &format!("component: puppet.wasm, settings: {{ mark: {version} }}"))
}

/// Sends a message, and gives what comes out.
fn probe(rig: &Rig) -> Value {
    let count = rig.read("out").len();
    rig.send("in", [json!({"_corr": uuid()})]).values("out", count + 1).remove(count)
}

fn started() -> (Rig, Host) {
    let rig = Rig::embedded();
    let host = rig.trace().topics(&["in", "out"], 1).application("app", &marking(1)).run();
    assert_eq!(probe(&rig)["mark"], 1);
    (rig, host)
}

#[test]
fn settings_components_and_filters_swap_with_no_restart_however_the_file_arrives() {
    let (rig, host) = started();
    rig.application("app", &marking(2));
    host.says(&["swaps version 1 (revision 1) for version 2 (revision 2)"]);
    assert_eq!(probe(&rig)["mark"], 2);

    fs::copy(guest("bare"), rig.path("new.wasm")).unwrap();
    fs::rename(rig.path("new.wasm"), rig.path("apps/app/puppet.wasm")).unwrap();
    host.says(&["for version 2 (revision 3)"]);
    assert_eq!(probe(&rig)["mark"], Value::Null);

    let mut file = fs::File::create(rig.path("apps/app/puppet.wasm")).unwrap();
    for piece in fs::read(guest("puppet")).unwrap().chunks(64 << 10) {
        file.write_all(piece).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(250));
    }
    drop(file);
    host.says(&["for version 2 (revision 4)"]);

    rig.write("apps/app/mark.jq", ".mark = 5");
    rig.application("app", &manifest(3, "jq: mark.jq"));
    host.says(&["(revision 5)"]);
    rig.write("apps/app/mark.jq", ".mark = 6");
    host.says(&["(revision 6)"]);
    assert_eq!(probe(&rig)["mark"], 6);

    host.counted("app", &[("p.in", 4), ("p.out", 4)]);
    assert_eq!([host.metric("weir_swaps_total", &[]), host.metric("json_streams_starts_total", &[])], [5, 1]);
    let mut traces = rig.values("traces", 8);
    traces.sort_by_key(|trace| trace["timestampNanos"].as_u64());
    assert_eq!(field(&traces, "serviceVersion"), json!(["1", "1", "2", "2", "2", "2", "3", "3"]));
}

#[test]
fn a_flipped_link_swaps_as_in_kubernetes() {
    let rig = Rig::embedded();
    let link = |target: &str, name: &str| std::os::unix::fs::symlink(target, rig.path(name)).unwrap();
    for version in [1, 2] {
        rig.application("app", &marking(version));
        fs::rename(rig.path("apps/app"), rig.path(&format!("apps/..{version}"))).unwrap();
    }
    link("..1", "apps/..data");
    for name in ["application.yaml", "puppet.wasm"] {
        link(&format!("..data/{name}"), &format!("apps/{name}"));
    }
    let host = rig.topics(&["in", "out"], 1).run();
    assert_eq!(probe(&rig)["mark"], 1);
    link("..2", "apps/..next");
    fs::rename(rig.path("apps/..next"), rig.path("apps/..data")).unwrap();
    fs::remove_dir_all(rig.path("apps/..1")).unwrap();
    host.says(&["for version 2"]);
    assert_eq!(probe(&rig)["mark"], 2);
}

#[test]
fn applications_come_and_go_and_a_new_graph_restarts_only_its_own() {
    let (rig, host) = started();
    rig.application("extra", "parts: [{ type: stream, name: old, fromTopic: in@ }]");
    host.counted("extra", &[("old.in", 1), ("old.out", 1)]);
    rig.application("extra", "parts: [{ type: stream, name: new, fromTopic: in@ }]");
    host.says(&["extra restarts", "graph"]);
    probe(&rig);
    host.counted("extra", &[("new.in", 1), ("new.out", 1)]);
    fs::remove_dir_all(rig.path("apps/extra")).unwrap();
    host.says(&["extra stops, since it was removed"]);
    host.counted("extra", &[]);
    for (application, starts, stops) in [("extra", 2, 2), ("app", 1, 0)] {
        let label = format!("application=\"{application}\"");
        assert_eq!(host.metric("json_streams_starts_total", &[&label]), starts, "{application}");
        assert_eq!(host.metric("json_streams_stops_total", &[&label]), stops, "{application}");
    }
}

#[test]
fn a_version_that_does_not_load_leaves_the_old_one_running() {
    let (rig, host) = started();
    let whole = fs::read(guest("puppet")).unwrap();
    for (file, content, cause) in [
        ("puppet.wasm", &whole[..whole.len() / 2], "cut short"),
        ("puppet.wasm", &vec![0; 65 << 20], "limits.componentSize"),
        ("puppet.wasm", b"<html>", "not WebAssembly"),
        ("puppet.wasm", &fs::read(guest("adder")).unwrap(), "not a stream part"),
        ("application.yaml", b"application: app\nparts: [", "application.yaml:"),
    ] {
        let before = host.metric("weir_swaps_refused_total", &[]);
        rig.write(&format!("apps/app/{file}"), content);
        until_equal(|| host.metric("weir_swaps_refused_total", &[]), before + 1);
        host.says(&["SEVERE", "app keeps version 1", cause]);
        assert_eq!(probe(&rig)["mark"], 1);
    }
    host.counted("app", &[("p.in", 6), ("p.out", 6)]);
    assert_eq!(host.metric("weir_limits_passed_total", &["limit=\"componentSize\""]), 1);
}

#[test]
fn a_version_that_traps_is_rolled_back_once_and_nothing_is_dead_lettered() {
    let (rig, host) = started();
    let trapping = manifest(2, "component: puppet.wasm, settings: { panic: broken }");
    rig.application("app", &trapping);
    host.says(&["for version 2"]);
    assert_eq!(field(&rig.send("in", vec![json!({}); 20]).values("out", 21), "mark"), json!(vec![1; 21]));
    host.says(&["rolls back from version 2 (revision 2)", "broken"]);
    until(|| host.application("app"), |app| app["version"] == "1" && app["revision"] == 3);

    // Saved again unchanged, it is not tried again, as the next revision's number shows.
    rig.application("app", &trapping).application("later", "parts: [{ type: stream, name: p, fromTopic: out@ }]");
    host.says(&["later starts"]);
    rig.application("app", &marking(3));
    host.says(&["version 1 (revision 3) for version 3 (revision 4)"]);
    assert!(rig.read("weir.app.dead-letters").is_empty() && host.metric("weir_rollbacks_total", &[]) == 1);
}

#[test]
fn neither_one_rejection_nor_a_record_that_traps_both_versions_is_cause_for_a_rollback() {
    let (rig, host) = started();
    rig.application("app", &marking(2));
    host.says(&["for version 2"]);
    rig.send("in", [json!({}), json!({"do": [["panic", "in both"]]})]).records("weir.app.dead-letters", 1);
    assert_eq!(probe(&rig)["mark"], 2);
    rig.application("app", &manifest(3, "component: puppet.wasm, settings: { reject: stricter }"));
    host.says(&["for version 3"]);
    rig.send("in", [json!({})]).records("weir.app.dead-letters", 2);
    assert_eq!((&host.application("app")["version"], host.metric("weir_rollbacks_total", &[])), (&json!("3"), 0));
}

#[test]
fn a_version_is_rolled_back_only_if_it_rejects_nearly_all_that_the_old_one_accepts() {
    let (rig, host) = started();
    let swap = |version, filter: &str| {
        rig.application("app", &manifest(version, &format!("jq: '{filter}'")));
        host.says(&[&format!("for version {version}")]);
    };
    let send = || rig.send("in", (0..100).map(|n| json!({"n": n})));
    let picky = "if .n % 2 == 0 or .both then error(1) else . end";
    swap(2, picky);
    send().records("weir.app.dead-letters", 50);
    swap(3, &format!("{picky} | .mark = 3"));
    rig.send("in", vec![json!({"n": 1, "both": true}); 100]).records("weir.app.dead-letters", 150);
    assert_eq!((&host.application("app")["version"], host.metric("weir_rollbacks_total", &[])), (&json!("3"), 0));

    swap(4, "error(1)");
    rig.send("in", vec![json!({"n": 1}); 100]);
    host.says(&["rolls back from version 4", "nearly every record"]);
    until(|| host.application("app"), |app| app["version"] == "3");
}

#[test]
fn the_converter_swaps_the_same_way() {
    let rig = Rig::embedded();
    let collector = collector::Collector::start();
    rig.write("converter.wasm", fs::read(guest("puppet")).unwrap());
    let host = rig
        .trace()
        .configure(&format!("otlp.http = \"{}\"\nconverter.component = converter.wasm", collector.url))
        .stream("")
        .run();
    probe(&rig);
    host.counted("traces", &[("spans.in", 2)]);
    rig.write("converter.wasm", fs::read(guest("forger")).unwrap());
    host.says(&["traces swaps"]);
    probe(&rig);
    host.counted("traces", &[("spans.in", 4), ("spans.out", 2)]);
    assert_eq!(field(&collector.received().spans, "name"), json!(["forged", "forged"]));
}
