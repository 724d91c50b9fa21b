//! The real services of `make services`.

use std::path::PathBuf;
use std::process::Command;

use crate::{Value, http, repository};

/// Has metrics, logs and spans sent to the Collector.
pub const OTLP: &str = "otlp { grpc = \"http://127.0.0.1:4317\", http = \"http://127.0.0.1:4318\" }";

fn script(action: &str) -> std::process::Output {
    Command::new(repository().join("tests/services/services.sh")).arg(action).output().unwrap()
}

/// Whatever else listens on their ports is not the tests' to write to.
pub fn require() {
    assert!(script("check").status.success(), "the services are not running; start them with `make services`");
}

/// Where the services and their files are kept.
pub fn folder() -> PathBuf {
    String::from_utf8(script("folder").stdout).unwrap().trim_end().into()
}

fn json(url: &str, query: &[(&str, &str)]) -> Value {
    serde_json::from_str(&http().get(url).query(query).send().unwrap().text().unwrap()).unwrap()
}

/// Each series' labels and value.
#[track_caller]
pub fn prometheus(query: &str) -> Vec<(Value, f64)> {
    let answer = json("http://127.0.0.1:9090/api/v1/query", &[("query", query)]);
    let series = answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {answer}"));
    series.iter().map(|one| (one["metric"].clone(), one["value"][1].as_str().unwrap().parse().unwrap())).collect()
}

/// A trace's distinct spans in the order of their times, each with its `service`.
pub fn jaeger(corr: &str) -> Vec<Value> {
    let trace = json(&format!("http://127.0.0.1:16686/api/traces/{}", corr.replace('-', "")), &[])["data"][0].clone();
    let mut spans = trace["spans"].as_array().cloned().unwrap_or_default();
    spans.iter_mut().for_each(|span| span["service"] = trace["processes"][span["processID"].as_str().unwrap()].clone());
    spans.sort_by_key(|span| span["startTime"].as_u64());
    spans
}

/// The log records that the Collector has had from a namespace.
pub fn collected_logs(namespace: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(folder().join("run/logs.jsonl")).unwrap_or_default();
    let requests =
        text.lines().filter(|line| line.contains(namespace)).filter_map(|line| serde_json::from_str(line).ok());
    requests
        .flat_map(|request| crate::collector::flatten(&request))
        .filter(|log| log["resource"]["service.namespace"] == namespace)
        .collect()
}
