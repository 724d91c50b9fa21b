//! What the JavaScript and Python SDKs guard against: natively, and once in a component of each.

use std::process::Command;

use weir_tests::*;

/// Runs a program in the repository's root.
fn run(program: &str, arguments: &[&str]) -> Finished {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(repository()).env("PYTHONPATH", "guest-sdk/python");
    Finished::of(&mut command, b"")
}

#[test]
fn the_javascript_sdk_passes_its_own_tests() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().to_str().unwrap();
    std::fs::write(folder.path().join("package.json"), r#"{"type": "module"}"#).unwrap();
    run("npx", &["tsc", "--project", "guest-sdk/js/test", "--outDir", out]).succeeded();
    // Node.js 20 has `JSON.rawJSON` only with this option.
    let option = match run("node", &["--print", "typeof JSON.rawJSON"]).succeeded().out.trim() {
        "function" => "--no-warnings",
        _ => "--harmony-json-parse-with-source",
    };
    for file in ["run", "imports"] {
        let tested = run("node", &[option, "--test-reporter=tap", &format!("{out}/test/{file}.test.js")]);
        assert_has(&tested.out, &["\nok 1 ", "# fail 0\n"]);
        tested.succeeded();
    }
}

#[test]
fn the_python_sdk_passes_its_own_tests() {
    let tested = run("python3", &["-B", "-m", "unittest", "discover", "guest-sdk/python/tests"]).succeeded();
    assert!(!tested.err.contains("Ran 0 tests"), "{}", tested.err);
}

/// Builds the part, and returns its output for one message after each of two starts.
fn outputs_of_two_starts(rig: &Rig) -> Vec<Value> {
    rig.weir(&["build", "apps"]).succeeded();
    for count in 1..=2 {
        let host = rig.send("in", [json!({})]).run();
        rig.records("out", count);
        host.stop();
    }
    rig.values("out", 2)
}

/// The part draws random numbers and reads the clock, and its topic has two messages.
fn assert_does_not_differ_from_itself(rig: &Rig) {
    let report = rig.weir(&["diff", "apps/app", "--against", "apps/app", "--json"]).json();
    assert_eq!((&report["same"], &report["failingInBoth"]), (&json!(2), &json!(0)), "{report}");
}

/// The part must have been built.
fn assert_profile_is_of_interpreter(rig: &Rig, language: &str) {
    let host = rig.run();
    let _load = load::Load::start(rig, "in", 2000);
    let profile = until(|| rig.weir(&["profile", "app", "--for", "2s"]).out, |printed| !printed.is_empty());
    assert_has(&profile, &[&format!("the functions of the {language} interpreter")]);
    host.stop();
}

#[test]
fn nothing_random_is_built_into_a_python_component() {
    let rig = Rig::embedded();
    let source = "import random, time, uuid\nfrom weir_guest import stream\nrng, fixed = random.Random(), random.Random(1)\n\
        @stream\ndef draw(_, cx):\n    cx.emit({'own': rng.random(), 'shared': random.random(), 'fixed': fixed.random(), \
        'now': time.time_ns(), 'id': uuid.uuid4().hex})\n";
    rig.stream("component: part.wasm").write("apps/app/part/main.py", source);
    let outputs = outputs_of_two_starts(&rig);
    assert_ne!(outputs[0]["own"], outputs[1]["own"]);
    assert_ne!(outputs[0]["shared"], outputs[1]["shared"]);
    assert_eq!(outputs[0]["fixed"], outputs[1]["fixed"]);
    assert_does_not_differ_from_itself(&rig);
    assert_profile_is_of_interpreter(&rig, "Python");

    rig.write("apps/app/part/main.py", format!("{source}INSTANCE = uuid.uuid4()\n"));
    rig.weir(&["build", "apps"]).failed(1, &["main.py:7 draws a random number"]);
}

#[test]
fn nothing_random_or_stale_is_built_into_a_javascript_component() {
    let rig = Rig::embedded();
    let source = "import { stream } from 'weir-guest';\nimport { draw } from '../draw.js';\n\
        export default stream((message, cx) => (message.back ? message : cx.emit({ own: draw() })));\n";
    rig.stream("component: part.wasm").write("apps/app/part/index.js", source);
    rig.write("apps/app/draw.js", "export const draw = () => [Math.random(), Date.now(), crypto.randomUUID()];\n");
    let outputs = outputs_of_two_starts(&rig);
    assert_ne!(outputs[0]["own"][0], outputs[1]["own"][0]);
    assert_does_not_differ_from_itself(&rig);
    assert_profile_is_of_interpreter(&rig, "JavaScript");

    // The component is up to date, so the test needs no tools. A message that is returned becomes a dead letter.
    rig.write("apps/app/test/topics/from/in/1.json", r#"{"back": true}"#);
    rig.write("apps/app/test/topics/to/dead-letters/1.json", r#"{"back": true}"#);
    Finished::of(rig.command(&["test", "apps"]).env("PATH", ""), b"").succeeded();

    // A source outside the part's folder counts too.
    rig.write("apps/app/draw.js", "export const renamed = 1;\n");
    rig.weir(&["test", "apps"]).failed(1, &["part.wasm may be older than its sources", "draw.js"]);
}
