//! A JavaScript guest gives what Node.js gives, or fails with a sentence that names the cause.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Command;

use weir_tests::*;

const SOURCES: [&str; 8] = [
    "oracle.mjs",
    "part/package.json",
    "part/package-lock.json",
    "part/index.js",
    "part/questions.js",
    "part/examples.js",
    "part/generators.js",
    "part/mistakes.js",
];

const ASYNC: &[&str] = &["`async`", "use plain functions"];

/// The names in `mistakes.js`, and pieces of the error that each must give.
const MISTAKES: &[(&str, &[&str])] = &[
    ("fetch", &["`fetch`", "a topic and a join", "mistakes.js:"]),
    ("caught fetch", &["`fetch`"]),
    ("setTimeout", &["`setTimeout`", "before the function returns"]),
    ("setInterval", &["`setInterval`"]),
    ("AbortSignal.timeout", &["`AbortSignal.timeout`"]),
    ("queueMicrotask", &["`queueMicrotask`"]),
    ("new promise", ASYNC),
    ("old promise", ASYNC),
    ("settled promise", ASYNC),
    ("rejected promise", ASYNC),
    ("async part", ASYNC),
    ("async helper", &["`async`", "at emitLater (mistakes.js:"]),
    ("async callback", ASYNC),
    ("async generator", ASYNC),
    ("digest", ASYNC),
    ("stream", &["`WritableStream` is async"]),
    ("generator", &["cannot be a generator", "`cx.emit`"]),
    ("bundled import", &["`import()`"]),
    ("computed import", &["`import()`"]),
    ("keep cx", &["kept"]),
    ("use kept cx", &["`cx` belongs to an earlier message"]),
    ("process", &["process is not defined", "`cx.settings`"]),
    ("Buffer", &["Buffer is not defined", "`Uint8Array`"]),
    ("missing locale", &[r#""weir": { "locales": ["nl-BE"] }"#, "package.json"]),
    ("missing region", &[r#"the locale "de-AT" is not built in"#]),
    ("missing first locale", &[r#"the locale "da" is not built in"#]),
    ("caught locale", &[r#"the locale "pl" is not built in"#]),
    ("extension", &["en-u-hc-h23", "`hourCycle`"]),
    ("calendar", &["buddhist"]),
    ("dayPeriod", &["`dayPeriod"]),
    ("formatRange", &["`formatRange`"]),
    ("unknown order", &[r#"cannot sort as the locale "ja""#]),
    ("unknown character", &["U+20000"]),
    ("Greek capitals", &[r#"locale "el""#]),
    ("Kelvin sign", &["cannot ignore the case"]),
    ("long s", &["cannot ignore the case"]),
    ("dictionary", &["`Intl.Segmenter` has no dictionary"]),
    ("DurationFormat", &["`Intl.DurationFormat`"]),
];

/// One test has all the steps, since they share the tools and a component that are slow to get.
#[test]
fn a_guest_gives_what_node_gives_or_says_why_not() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let rig = Rig::embedded();
    rig.stream(&format!("component: part.wasm, settings: {{ url: 'http://{}/' }}", server.local_addr().unwrap()));
    for file in SOURCES {
        let source = repository().join("tests/tests/toolchains/javascript").join(file);
        rig.write(&format!("apps/app/{file}"), fs::read(source).unwrap());
    }
    rig.weir(&["build", "apps"]).succeeded();

    let host = rig.run();
    each_mistake_fails_its_own_message(&rig);
    answers_are_those_of_node(&rig);
    host.stop();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "`fetch` reached the server");

    the_build_names_what_it_refuses(&rig);
    a_lock_file_counts_as_it_is_after_the_build(&rig);
}

/// A harmless message follows each mistake, so that whatever a mistake leaves behind has a message to fall on.
fn each_mistake_fails_its_own_message(rig: &Rig) {
    let harmless = json!({"example": "the top level"});
    rig.send("in", MISTAKES.iter().flat_map(|(name, _)| [json!({"mistake": name}), harmless.clone()]));

    let dead_letters = rig.records("weir.app.dead-letters", MISTAKES.len());
    for ((name, pieces), dead_letter) in MISTAKES.iter().zip(dead_letters) {
        assert_eq!(dead_letter.json()["mistake"], *name);
        assert_has(&dead_letter.header("weir.error"), pieces);
    }
    for output in rig.values("out", MISTAKES.len()) {
        assert_eq!(output["example"], harmless["example"], "{output}");
    }
}

/// The questions, each with Node.js's answer.
fn ask_node(rig: &Rig) -> Vec<Value> {
    let mut node = Command::new("node");
    node.arg(rig.path("apps/app/oracle.mjs")).env("TZ", "UTC").env("LC_ALL", "en_US");
    let questions = Finished::of(&mut node, b"").succeeded().lines();
    assert!(!questions.is_empty());
    questions
}

fn answers_are_those_of_node(rig: &Rig) {
    let questions = ask_node(rig);
    let mut unanswered = questions.clone();
    for question in &mut unanswered {
        question["answer"] = Value::Null;
    }
    let outputs = rig.send("in", unanswered).values("out", MISTAKES.len() + questions.len());

    let mut differences = Vec::new();
    for (question, output) in questions.iter().zip(&outputs[MISTAKES.len()..]) {
        for (index, expected) in question["answer"].as_array().unwrap().iter().enumerate() {
            let seen = &output["answer"][index];
            if seen != expected {
                let name = ["example", "generator", "timeZone"].iter().find_map(|key| question.get(key)).unwrap();
                differences.push(format!("{name}\n  Node.js: {expected}\n  weir:    {seen}"));
            }
        }
    }
    assert!(differences.is_empty(), "{} answers differ:\n{:.6000}", differences.len(), differences.join("\n"));
}

fn the_build_names_what_it_refuses(rig: &Rig) {
    let refuses = |package: &str, source: &str, pieces: &[&str]| {
        rig.write("apps/app/part/package.json", package);
        rig.write("apps/app/part/index.js", source);
        rig.weir(&["build", "apps"]).failed(1, pieces);
    };
    refuses(r#"{"weir": {"locales": ["xx"]}}"#, "export default 1;", &[r#"there is no locale "xx""#]);
    refuses(r#"{"weir": {"locale": "de"}}"#, "export default 1;", &[r#""weir" must be like"#]);
    let imports = "import 'node:fs';\nimport 'crypto';\nexport default 1;";
    refuses("{}", imports, &[r#""node:fs" is a module of Node.js"#, "index.js:1", "@noble/hashes"]);
}

fn a_lock_file_counts_as_it_is_after_the_build(rig: &Rig) {
    let source = "import { stream } from 'weir-guest';\nexport default stream((message, cx) => cx.emit(message));\n";
    rig.write("apps/app/part/index.js", source);
    // Some editors save a byte-order mark, which npm accepts.
    rig.write("apps/app/part/package.json", concat!("\u{feff}", r#"{"dependencies": {"buffer": "6.0.3"}}"#));
    rig.write("apps/app/test/topics/from/in/1.json", "{}");
    rig.write("apps/app/test/topics/to/out/1.json", "{}");
    let lock_file = rig.path("apps/app/part/package-lock.json");
    fs::remove_file(&lock_file).unwrap();
    rig.weir(&["build", "apps"]).succeeded();

    // Without the tools, a test passes only if the component is known to be up to date.
    let test_without_tools = || Finished::of(rig.command(&["test", "apps"]).env("PATH", ""), b"");
    test_without_tools().succeeded();

    let pulled_lock = fs::read_to_string(&lock_file).unwrap().replace("6.0.3", "6.0.2");
    fs::write(&lock_file, pulled_lock).unwrap();
    test_without_tools().failed(1, &["part.wasm may be older than its sources"]);
}
