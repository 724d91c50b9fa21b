//! A Python guest does what CPython does, or fails with a sentence.
//!
//! One component runs the snippets that messages bring. They are in `python/same.txt` and `python/refused.txt`.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use weir_tests::*;

const PART: &str = "apps/app/part";

fn suite_path(name: &str) -> PathBuf {
    repository().join("tests/tests/toolchains/python").join(name)
}

/// The lines of a file that are neither blank nor comments.
fn snippets(file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(suite_path(file)).unwrap();
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect()
}

fn send<'a>(rig: &Rig, snippets: impl IntoIterator<Item = &'a str>) {
    rig.send("in", snippets.into_iter().map(|code| json!({"code": code})));
}

/// Writes the part with a package of its own, and with files that must stay out of the component.
fn write_part(rig: &Rig) {
    rig.stream("component: part.wasm, stateful: true");
    Finished::of(Command::new("cp").arg("-r").arg(suite_path("part")).arg(rig.path(PART)), b"").succeeded();
    for stray in [".env", "venv/pyvenv.cfg", "venv/lib/stray.txt"] {
        rig.write(&format!("{PART}/{stray}"), "stray");
    }
    rig.write(&format!("{PART}/target/kept.txt"), "kept");

    let wheel = rig.path("drawing-1-py3-none-any.whl");
    let mut zip = Command::new("python3");
    zip.args(["-m", "zipfile", "--create"]).arg(&wheel).args(["drawing.py", "drawing-1.dist-info"]);
    Finished::of(zip.current_dir(suite_path("wheel")), b"").succeeded();
    let requirements = std::fs::read_to_string(suite_path("part/requirements.txt")).unwrap();
    rig.write(&format!("{PART}/requirements.txt"), format!("{requirements}{}\n", wheel.display()));
}

/// What this machine's CPython makes of the snippets, with the same packages and zones.
fn results_on_cpython(rig: &Rig, snippets: &[String]) -> Vec<Value> {
    let packages = ["python-packages/part", "python-tools"].map(|name| rig.path("apps/app/.weir").join(name));
    let mut python = Command::new("python3");
    python.args(["-B", "-S", "-X", "utf8", "snippets.py"]).current_dir(rig.path(PART));
    python.env("PYTHONPATH", std::env::join_paths(packages).unwrap());
    python.env("PYTHONTZPATH", "").env("TZ", "UTC");
    Finished::of(&mut python, snippets.join("\n").as_bytes()).succeeded().lines()
}

/// Runs a host until the topic `out` has `count` messages in all, and returns them.
fn run_until_outputs(rig: &Rig, count: usize) -> Vec<Value> {
    let host = rig.run();
    until(|| (rig.read("out").len(), dead_letter_errors(rig)), |(outputs, errors)| outputs + errors.len() >= count);
    host.stop();
    assert_eq!(dead_letter_errors(rig), [""; 0]);
    rig.values("out", count)
}

fn dead_letter_errors(rig: &Rig) -> Vec<String> {
    rig.read("weir.app.dead-letters").iter().map(|record| record.header("weir.error")).collect()
}

/// Returns the number of outputs.
fn assert_same_as_cpython(rig: &Rig) -> usize {
    let same = snippets("same.txt");
    let expected = results_on_cpython(rig, &same);
    assert_eq!(expected.len(), same.len());
    send(rig, same.iter().map(String::as_str));
    for (output, expected) in run_until_outputs(rig, same.len()).iter().zip(expected) {
        assert_eq!(output["result"], expected["result"], "{}", expected["code"]);
    }
    same.len()
}

fn assert_late_imports_are_quick_and_random(rig: &Rig, earlier_outputs: usize) {
    let snippets = ["import_slow_module()", "drawing.SALT", "importlib.import_module('tables.salted').SALT"];
    let [first, second] = [1, 2].map(|starts| {
        send(rig, snippets);
        let count = earlier_outputs + starts * snippets.len();
        field(&run_until_outputs(rig, count)[count - snippets.len()..], "result")
    });
    assert_eq!(first[0], "'tables.slow'");
    assert_ne!(first[1], second[1]);
    assert_ne!(first[2], second[2]);
}

fn assert_refusals(rig: &Rig) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port().to_string();
    let lines: Vec<_> = snippets("refused.txt").iter().map(|line| line.replace("PORT", &port)).collect();
    let cases: Vec<_> = lines.iter().map(|line| line.split_once(" → ").unwrap()).collect();

    send(rig, cases.iter().map(|(code, _)| *code));
    let host = rig.run();
    let dead_letters = rig.records("weir.app.dead-letters", cases.len());
    host.stop();
    for (record, (code, sentence)) in dead_letters.iter().zip(cases) {
        assert_eq!(record.json()["code"], code);
        assert_has(&record.header("weir.error"), &[sentence]);
    }
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

/// Without tools, a build succeeds only if the component is up to date.
fn assert_only_packed_files_make_it_stale(rig: &Rig) {
    let build_without_tools = || Finished::of(rig.command(&["build", "apps"]).env("PATH", ""), b"");
    rig.write(&format!("{PART}/venv/lib/stray.txt"), "changed");
    build_without_tools().succeeded();
    rig.write(&format!("{PART}/target/kept.txt"), "changed");
    build_without_tools().failed(1, &["there is no `python3`"]);
}

#[test]
fn a_python_guest_does_what_cpython_does_or_says_why_not() {
    let rig = Rig::embedded();
    write_part(&rig);
    let built = Finished::of(rig.command(&["build", "apps"]).env("SECRET_OF_THE_BUILD", "1"), b"").succeeded();

    let outputs = assert_same_as_cpython(&rig);
    assert_late_imports_are_quick_and_random(&rig, outputs);
    assert_refusals(&rig);
    assert_has(&built.err, &["these data files: tables/vat.csv, target/kept.txt\n", "the top level has run\n"]);
    assert_only_packed_files_make_it_stale(&rig);
}

#[test]
fn a_python_build_refuses_native_code_and_a_late_import_that_draws() {
    let rig = Rig::embedded();
    let source = "from weir_guest import stream\n@stream\ndef part(_, cx):\n    import salt\n";
    rig.stream("component: part.wasm").write(&format!("{PART}/main.py"), source);
    rig.write(&format!("{PART}/requirements.txt"), "pydantic==2.13.4\n");
    rig.weir(&["build", "apps"]).failed(1, &["the package pydantic_core needs native code", "use `pydantic<2`"]);

    // The package goes with its line, or the build would fail as before.
    rig.write(&format!("{PART}/requirements.txt"), "");
    rig.write(&format!("{PART}/salt.py"), "import random\nSALT = random.random()\n");
    rig.weir(&["build", "apps"]).failed(1, &["salt.py:2 draws a random number"]);
}
