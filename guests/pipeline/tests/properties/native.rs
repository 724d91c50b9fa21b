//! Runs programs natively, with their state in a map and no jq. The fuzzer includes this file by its path.

use std::collections::HashMap;

use weir_pipeline::{Failure, Host, JqOutput, JqUse, Level, Loader, Object, Program, Result, Value};

#[derive(Default)]
pub struct Native {
    state: HashMap<Vec<u8>, Vec<u8>>,
}

impl Host for Native {
    fn now(&self) -> i64 {
        0
    }

    fn key(&self) -> Option<Vec<u8>> {
        None
    }

    fn log(&self, _: Level, _: &Value, _: &Object) {}

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.state.get(key).cloned()
    }

    fn set(&mut self, key: &[u8], value: &[u8]) {
        self.state.insert(key.into(), value.into());
    }

    fn delete(&mut self, key: &[u8]) {
        self.state.remove(key);
    }

    fn set_timer(&mut self, _: &str, _: i64, _: &Value) {}

    fn cancel_timer(&mut self, _: &str) {}

    fn run_jq(&mut self, _: usize, _: &Value, _: Option<&Value>) -> Result<Vec<JqOutput>> {
        Err(Failure::new("there is no jq here"))
    }
}

impl Loader for Native {
    fn compile_jq(&mut self, _: &Value, _: JqUse) -> std::result::Result<usize, String> {
        Err("there is no jq here".into())
    }

    fn warn(&mut self, _: &str) {}
}

/// What a stage gives for some inputs, as JSON text that is checked to be valid. Gives none if it is refused or fails.
pub fn run_stage(stage: Value, inputs: &[Value]) -> Option<Vec<serde_json::Value>> {
    let stages = vec![Value::object([("at", "here".into()), ("state", "".into()), ("stage", stage)])];
    let mut host = Native::default();
    let program =
        Program::compile(&Value::object([("role", "stream".into()), ("stages", stages.into())]), &mut host).ok()?;

    let mut outputs = Vec::new();
    for input in inputs {
        for output in program.process(input.clone(), &mut host).ok()? {
            let text = output.value.to_json();
            serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
            // It can still be too deep for a tree, or have half a surrogate pair.
            outputs.push(serde_json::from_str(&text).ok()?);
        }
    }
    Some(outputs)
}

pub fn evaluate(expression: Value, input: &Value) -> Option<serde_json::Value> {
    let stage = Value::object([("$replaceWith", Value::object([("value", expression)]))]);
    Some(run_stage(stage, std::slice::from_ref(input))?.pop()?["value"].take())
}

pub fn run_jslt(text: &str, input: &Value) -> Option<serde_json::Value> {
    let script = Value::object([("script", Value::object([("text", text.into())]))]);
    evaluate(Value::object([("$jslt", script)]), input)
}
