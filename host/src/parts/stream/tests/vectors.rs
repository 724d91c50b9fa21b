//! Runs the cases of `tests/vectors/pipelines` from a manifest, with the stock guest in Wasmtime.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::config::Config;
use crate::manifest::Bundle;
use crate::message::object::{as_key, as_text};
use crate::message::{Record, TopicId};
use crate::parts::{CompiledApplication, Role, Sink, StandaloneRunner};
use crate::sandbox::Sandbox;
use crate::state::StateStore;
use crate::tables::StandaloneTables;
use crate::telemetry::Telemetry;

/// Each file with its number of cases. All but the last were recorded from JSON Streams.
const FILES: [(&str, usize); 6] =
    [("expressions", 157), ("queries", 62), ("stages", 76), ("validators", 33), ("jslt", 123), ("differences", 58)];
/// 2026-01-01T00:00:00Z.
const NOW: i64 = 1_767_225_600_000;
const LONGEST_DELAY_MILLIS: i64 = 60_000;
const MAX_RELATIVE_ERROR: f64 = 1e-12;

struct Bench {
    config: Config,
    telemetry: Telemetry,
    sandbox: Sandbox,
    /// It keeps the guest compiled.
    latest: Option<Arc<CompiledApplication>>,
}

/// What an application has written, as `{topic, key, value}`, and why messages have failed.
struct Written<'a> {
    compiled: &'a CompiledApplication,
    records: Vec<Value>,
    failures: Vec<String>,
}

impl Sink for Written<'_> {
    const WANTS_CAUSES: bool = true;

    fn write(&mut self, _: i64, topic: TopicId, record: &Record) -> anyhow::Result<()> {
        let topic = self.compiled.topology.topic(topic);
        if topic.role == Role::Named {
            let value: Value = serde_json::from_slice(record.value.as_ref().unwrap())?;
            let key = record.key.as_deref().map(String::from_utf8_lossy);
            self.records.push(json!({"topic": *topic.name, "key": key, "value": value}));
        }
        Ok(())
    }

    fn fail(&mut self, _: i64, reason: &str) -> anyhow::Result<()> {
        self.failures.push(reason.into());
        Ok(())
    }
}

/// When a case fails, which is `load` or `run`, and why.
type Error = (&'static str, String);

impl Bench {
    fn run(&mut self, case: &Value) -> Result<Vec<Value>, Error> {
        let compiled = self.load(case).map_err(|error| ("load", error.to_string()))?;
        let sink = Written { compiled: &compiled, records: Vec::new(), failures: Vec::new() };
        let runner = StandaloneRunner::start(
            &compiled,
            NOW,
            StandaloneTables::in_memory(&[]),
            || Ok(StateStore::in_memory()),
            sink,
        );
        let mut runner = runner.map_err(|error| ("load", error.to_string()))?;

        let only_input = [case.get("input").cloned().unwrap_or(json!({}))];
        for (number, input) in case["inputs"].as_array().map_or(&only_input[..], Vec::as_slice).iter().enumerate() {
            let key = match input.get("_id").filter(|_| case.get("pipeline").is_some()) {
                Some(id) => as_text(id.to_string().as_bytes()).into_owned(),
                None => number.to_string(),
            };
            let record = Record { key: Some(key.into()), value: Some(input.to_string().into()), ..Record::default() };
            runner.process("in", &record).unwrap();
        }
        runner.advance_to(NOW + LONGEST_DELAY_MILLIS, usize::MAX).unwrap();
        match runner.sink.failures.pop() {
            Some(reason) => Err(("run", reason)),
            None => Ok(runner.sink.records),
        }
    }

    fn load(&mut self, case: &Value) -> crate::document::Result<Arc<CompiledApplication>> {
        let value_of = |expression: Value| json!([{"$replaceWith": {"value": expression}}]);
        let pipeline = match ["expression", "query", "validator", "script"].map(|name| case.get(name)) {
            [Some(expression), ..] => value_of(expression.clone()),
            [_, Some(query), ..] => json!([{"$match": query}]),
            [.., Some(validator), _] => json!([{"$validate": validator}]),
            [.., Some(_)] => value_of(json!({"$jslt": "main.jslt"})),
            _ => case["pipeline"].clone(),
        };
        // A computed topic counts as declared.
        let topics = case["sent"].as_array().into_iter().flatten().map(|sent| sent["topic"].as_str().unwrap());
        let routes = Value::from_iter(topics.map(|topic| (topic, topic)));
        let part = json!({
            "type": "stream", "name": "p", "fromTopic": "in", "toTopic": "out", "routes": routes, "pipeline": pipeline,
        });
        let manifest = json!({"application": "a", "version": "1", "parts": [part]});

        let named = case["files"].as_object().into_iter().flatten().map(|(name, content)| (name.as_str(), content));
        let files = named.chain([("main.jslt", &case["script"]), ("m", &manifest)]);
        let text_of = |content: &Value| content.as_str().map_or_else(|| content.to_string(), String::from);
        let bundle =
            Bundle { manifest: "m".into(), files: files.map(|(name, it)| (name.into(), text_of(it).into())).collect() };

        let manifest = bundle.load("".as_ref(), &self.config)?;
        let compiled = CompiledApplication::load_offline(manifest, &self.config, &self.sandbox, &self.telemetry)?;
        if !compiled.manifest.parts[0].kind.guests().is_empty() {
            self.latest = Some(compiled.clone());
        }
        Ok(compiled)
    }
}

/// What a case has led to, under the names that its file has for that.
fn observed(case: &Value, records: Vec<Value>) -> Value {
    let (outputs, sent): (Vec<_>, Vec<_>) = records.into_iter().partition(|record| record["topic"] == "out");
    let each = |name: &str| Value::from_iter(outputs.iter().map(|record| record[name].clone()));
    let numbers = 0..case["inputs"].as_array().map_or(0, Vec::len);
    json!({
        "output": each("value")[0]["value"],
        "matches": Value::from_iter(numbers.map(|number| outputs.iter().any(|it| it["key"].as_str() == Some(&number.to_string())))),
        "errors": Value::from_iter(outputs.iter().map(|it| it["value"].get("errors").cloned().unwrap_or(json!([])))),
        "outputs": each("value"),
        "keys": each("key"),
        "sent": sent,
    })
}

fn is_same(a: &Value, b: &Value, is_approximate: bool) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if is_approximate => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= MAX_RELATIVE_ERROR * b.abs()
        }
        (Value::Number(a), Value::Number(b)) => as_key(a.to_string().as_bytes()) == as_key(b.to_string().as_bytes()),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b, is_approximate))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| is_same(a, b, is_approximate)))
        }
        _ => a == b,
    }
}

/// Says what is wrong, if anything.
fn judge(case: &Value, outcome: Result<Vec<Value>, Error>) -> Option<String> {
    let observed = match (outcome, case["error"].as_str()) {
        (Ok(records), None) => observed(case, records),
        (Ok(records), Some(_)) => return Some(format!("it gives {records:?}")),
        (Err((when, reason)), expected) => {
            let is_in_time = expected == Some(when) || expected == Some("run");
            let has_cause = reason.contains(case["reason"].as_str().unwrap_or_default()) && !reason.contains("panick");
            return (!is_in_time || !has_cause).then(|| format!("it fails at {when}: {reason}"));
        }
    };

    let recorded = Vec::from_iter(observed.as_object().unwrap().iter().filter(|(name, _)| case.get(name).is_some()));
    assert!(!recorded.is_empty(), "{case} expects nothing");
    if case.get("sent").is_none() && observed["sent"] != json!([]) {
        return Some(format!("it sends {}", observed["sent"]));
    }
    recorded.into_iter().find_map(|(name, seen)| {
        let [mut seen, mut wanted] = [seen.clone(), case[name].clone()];
        if case["unordered"] == true {
            [&mut seen, &mut wanted]
                .into_iter()
                .for_each(|list| list.as_array_mut().unwrap().sort_by_key(Value::to_string));
        }
        (!is_same(&seen, &wanted, case["approximate"] == true)).then(|| format!("its {name} is {seen}, not {wanted}"))
    })
}

#[test]
fn every_vector_passes() {
    let config = Config::load_with(None, &Default::default()).unwrap();
    let telemetry = Telemetry::silent(&config);
    let cache_folder = tempfile::tempdir().unwrap();
    let sandbox = Sandbox::new(cache_folder.path(), telemetry.runtime_logger()).unwrap();
    let mut bench = Bench { config, telemetry, sandbox, latest: None };

    let mut problems = Vec::new();
    for (file, count) in FILES {
        // Cargo runs a test in the folder of its package.
        let path = format!("../tests/vectors/pipelines/{file}.json");
        let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert!(cases.len() >= count, "{file} has lost cases");
        for case in &cases {
            problems.extend(judge(case, bench.run(case)).map(|problem| format!("{file}, {}: {problem}", case["name"])));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
