//! Files that are refused before anything runs.

use weir_tests::*;

/// `check` and `run` must both end with status 2 and one error.
#[track_caller]
fn assert_refused(rig: &Rig, pieces: &[&str]) {
    for command in ["check", "run"] {
        let finished = rig.weir(&[command, "apps"]).failed(2, pieces);
        assert_eq!(finished.err.lines().filter(|line| !line.contains(" INFO ")).count(), 1, "{}", finished.err);
    }
}

#[test]
fn a_bad_config_is_named_with_its_line() {
    for (entry, cause) in [
        ("logLevel = LOUD", "found \"LOUD\""),
        ("traceSamplePercentage = 0", "from 1 to 100"),
        ("limits.memory = lots", "a size such as"),
        ("kafka { security.protocol = SSL, ssl.truststore.location = trust.jks }", "trust.jks"),
        ("kafka.sasl.mechanisn = PLAIN", "did you mean `sasl.mechanism`"),
        ("otlp.grpc = \"ftp://somewhere\"", "a URL such as"),
        ("admin.token = short", "at least 16"),
    ] {
        let rig = Rig::embedded();
        assert_refused(rig.stream("").configure(entry), &["conf/application.conf:7", cause]);
    }
}

#[test]
fn a_bad_manifest_is_named_with_its_line() {
    for (field, cause) in [
        ("toTopik: out", "did you mean `toTopic`"),
        ("pipeline: [$lookup: {}]", "`table` part"),
        ("toTopic: traces@", "`tracesTopic`"),
        ("toTopic: weir.other.control", "starts with `weir.`"),
        ("jq: select(", "does not compile"),
        ("component: absent.wasm", "cannot read"),
        ("component: forger.wasm", "imports weir:streams/spans@1.1.0, which only the converter may"),
        ("component: keeper.wasm", "needs `stateful: true`"),
        ("component: adder.wasm", "is not a stream part"),
    ] {
        let rig = Rig::embedded();
        rig.trace().application("app", &format!("parts:\n- type: stream\n  name: p\n  fromTopic: in\n  {field}\n#"));
        assert_refused(&rig, &["apps/app/application.yaml:7", cause]);
    }
}

#[test]
fn a_damaged_component_is_refused_with_the_cause() {
    let whole = std::fs::read(guest("puppet")).unwrap();
    for (bytes, cause) in [
        (&whole[..whole.len() / 2], "damaged or cut short"),
        (b"", "is empty"),
        (b"#!/bin/sh", "is not WebAssembly"),
        (b"\0asm\x01\0\0\0", "core Wasm module"),
    ] {
        let rig = Rig::embedded();
        rig.stream("component: own.wasm").write("apps/app/own.wasm", bytes);
        assert_refused(&rig, &["application.yaml:3", "own.wasm", cause]);
    }
    let rig = Rig::embedded();
    assert_refused(
        rig.stream("component: puppet.wasm").configure("limits.componentSize = 1KiB"),
        &["limits.componentSize"],
    );
}

#[test]
fn a_json_streams_config_loads_with_one_warning() {
    let rig = Rig::embedded();
    rig.stream("").configure("mongodb { uri = \"mongodb://user:hunter22@db\" }\nplugins = p\ncontextPath = \"/api\"\nlog.net.pincette.mongo.streams = FINE");
    let said = rig.weir(&["check", "apps"]).succeeded().err;
    assert_eq!(said.matches("WARNING").count(), 1, "{said}");
    assert_has(&said, &["`contextPath`, `mongodb`, `plugins`", "app 1 is sound"]);
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let manifest = "# A comment\napplication: app\nversion: 1.10\nparts:\n  - type: join # another\n    name: j\n    window: \"5000\"\n    \
                    left:\n      fromTopic: a\n      on: $x\n    right: {fromTopic: b,\ton: $y}\n";
    let config = "// A comment\nnamespace\t= n # another\ntraceSamplePercentage = \"10\"\ndataDirectory = data\n";
    let utf16 = |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
        utf16,
    ];
    for save in forms {
        let rig = Rig::embedded();
        rig.write("apps/application.yaml", save(manifest));
        rig.write("conf/application.conf", save(config));
        let finished = rig.weir(&["check", "--topics", "apps"]).succeeded();
        assert_eq!(finished.err, "app 1.10 is sound: exactly-once, with j\n");
        assert_has(&finished.out, &["weir.n.app.j.changelog", "cleanup.policy=compact", "transactional-id"]);
    }
    let rig = Rig::embedded();
    rig.write("apps/application.yaml", manifest.replace("    name", "\tname"));
    assert_refused(&rig, &["application.yaml:6", "tab"]);
}

#[test]
fn the_component_cache_is_private_and_survives_damage() {
    use std::os::unix::fs::PermissionsExt;
    let rig = Rig::embedded();
    rig.stream("component: bare.wasm")
        .configure("dataDirectory = data")
        .write("data/components/planted", "native code");
    let folder = rig.path("data/components");
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
    rig.weir(&["check", "apps"]).succeeded();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() == 1 && !files[0].ends_with("planted"), "{files:?}");

    let mut damaged = std::fs::read(&files[0]).unwrap();
    damaged[4096..8192].fill(0xcc);
    std::fs::write(&files[0], &damaged).unwrap();
    rig.weir(&["check", "apps"]).succeeded();
    assert!(std::fs::read(&files[0]).unwrap() != damaged, "it was compiled again");
}
