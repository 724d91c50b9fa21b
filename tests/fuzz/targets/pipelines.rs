//! Fuzzes what reads a pipeline. An input has two lines: a stage or a JSLT script, and then a message.
#![no_main]

#[path = "../../../guests/pipeline/tests/properties/native.rs"]
mod native;

use weir_pipeline::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    assert_eq!(Value::parse(text).is_some(), is_json);

    let (program, message) = text.split_once('\n').unwrap_or((text, "{}"));
    let Some(message) = Value::parse(message).filter(|message| message.as_object().is_some()) else { return };
    // A program may ask for any amount of work by these, which in a guest the host's limits end.
    if ["$range", "$reduce", "$pow", "def", "*"].iter().any(|word| program.contains(word)) {
        _ = weir_pipeline::jslt::Script::compile(weir_pipeline::jslt::Source { file: None, text: program }, &[]);
        if let Some(stage) = Value::parse(program) {
            native::run_stage(stage, &[]);
        }
        return;
    }

    native::run_jslt(program, &message);
    if let Some(stage) = Value::parse(program) {
        native::run_stage(stage, &[message.clone(), message]);
    }
});
