//! The real services of `make services`: Kafka, the OpenTelemetry Collector, Prometheus and Jaeger.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::collector::flatten;
use crate::files::repository;
use crate::net::http;

/// A config that has metrics, logs and spans sent to the Collector.
pub const OTLP: &str = "otlp { grpc = \"http://127.0.0.1:4317\", http = \"http://127.0.0.1:4318\" }";

fn run_script(action: &str) -> std::process::Output {
    Command::new(repository().join("tests/services/services.sh")).arg(action).output().unwrap()
}

/// Fails the test unless the services run. Tests must not write to anything else that listens on their ports.
pub fn require() {
    assert!(run_script("check").status.success(), "the services are not running; start them with `make services`");
}

/// Where the services and their files are kept.
pub fn folder() -> PathBuf {
    String::from_utf8(run_script("folder").stdout).unwrap().trim_end().into()
}

/// The path of Helm, which the first call may fetch.
pub fn helm() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let output = run_script("helm");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    });
    &PATH
}

fn get_json(url: &str, query: &[(&str, &str)]) -> Value {
    let response = http().get(url).query(query).send().unwrap();
    serde_json::from_str(&response.text().unwrap()).unwrap()
}

/// Runs a PromQL query, and returns each series' labels and value.
#[track_caller]
pub fn prometheus(query: &str) -> Vec<(Value, f64)> {
    let answer = get_json("http://127.0.0.1:9090/api/v1/query", &[("query", query)]);
    let Some(results) = answer["data"]["result"].as_array() else { panic!("{query}: {answer}") };
    let mut series = Vec::new();
    for result in results {
        // A sample is its time, and then its value as text.
        let value = result["value"][1].as_str().unwrap().parse().unwrap();
        series.push((result["metric"].clone(), value));
    }
    series
}

/// The exemplars that Prometheus has for the series in a query. Each has `labels`, and its series' as `series`.
#[track_caller]
pub fn exemplars(query: &str) -> Vec<Value> {
    let answer = get_json("http://127.0.0.1:9090/api/v1/query_exemplars", &[("query", query)]);
    assert_eq!(answer["status"], "success", "{query}: {answer}");
    let mut exemplars = Vec::new();
    for result in answer["data"].as_array().into_iter().flatten() {
        for mut exemplar in result["exemplars"].as_array().unwrap().clone() {
            exemplar["series"] = result["seriesLabels"].clone();
            exemplars.push(exemplar);
        }
    }
    exemplars
}

/// The distinct spans that Jaeger has for a trace id, in the order of their times. Each gets a member `service`.
pub fn jaeger(trace_id: &str) -> Vec<Value> {
    let answer = get_json(&format!("http://127.0.0.1:16686/api/traces/{}", trace_id.replace('-', "")), &[]);
    let trace = &answer["data"][0];
    let mut spans = trace["spans"].as_array().cloned().unwrap_or_default();
    for span in &mut spans {
        let process_id = span["processID"].as_str().unwrap();
        span["service"] = trace["processes"][process_id].clone();
    }
    spans.sort_by_key(|span| span["startTime"].as_u64());
    spans
}

/// The log records that the Collector has had from a namespace.
pub fn collected_logs(namespace: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(folder().join("run/logs.jsonl")).unwrap_or_default();
    text.lines()
        .filter(|line| line.contains(namespace))
        .filter_map(|line| serde_json::from_str(line).ok())
        .flat_map(|request| flatten(&request))
        .filter(|record| record["resource"]["service.namespace"] == namespace)
        .collect()
}
