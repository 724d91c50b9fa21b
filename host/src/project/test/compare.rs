//! Compares what a case expects with what the application did, and describes the differences.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::case::{DEAD_LETTERS, Expected};
use super::metrics;
use super::runner::Observed;
use crate::admin::traces::Event;
use crate::config::Limits;
use crate::message::{Body, Codec, Record};
use crate::parts::{Role, Topology};

/// Returns a text for each thing that is wrong. Each text ends with a line break.
pub fn problems(expected: &Expected, observed: &Observed, topology: &Topology) -> Vec<String> {
    let mut problems = Vec::new();
    if let Some(reason) = &observed.stop_reason {
        problems.push(format!("The application stopped: {reason}\n"));
    }

    for id in topology.ids() {
        let topic = topology.topic(id);
        let written = observed.written_to(id);
        let problem = match (expected.outputs.get(&id), &topic.role) {
            (Some(outputs), Role::DeadLetters) => check_outputs(DEAD_LETTERS, outputs, written),
            (Some(outputs), _) => check_outputs(&topic.name, outputs, written),
            (None, Role::DeadLetters) => check_no_dead_letters(written),
            (None, Role::Traces) => check_event_traces(expected, written),
            (None, _) => None,
        };
        problems.extend(problem);
    }

    let has_traces_topic = topology.topics.iter().any(|topic| topic.role == Role::Traces);
    if !has_traces_topic {
        problems.extend(check_event_traces(expected, &[]));
    }
    problems.extend(check_counts(expected, observed));
    problems.extend(check_metrics(expected, observed));
    problems.extend(check_logs(expected, observed));
    problems
}

/// Reports the messages on each side that have no equal on the other.
///
/// Their order does not matter, since Kafka keeps none between keys.
fn check_outputs(topic_name: &str, expected: &[Value], written: &[Record]) -> Option<String> {
    let mut unexpected: Vec<Value> = written.iter().map(|record| normalize(&record_value(record))).collect();
    let mut missing = Vec::new();
    for wanted in expected.iter().map(normalize) {
        if let Some(index) = unexpected.iter().position(|value| *value == wanted) {
            unexpected.remove(index);
        } else {
            missing.push(wanted);
        }
    }
    diff(&format!("The topic {topic_name}"), &missing, &unexpected)
}

/// A record's value as a case would write it. A tombstone is `null`.
fn record_value(record: &Record) -> Value {
    let codec = Codec::json(Limits::default().message());
    let parsed = match (codec.decode(record.value.as_ref()), &record.value) {
        (Body::Object(json), _) => serde_json::from_slice(json.bytes()),
        (_, Some(bytes)) => serde_json::from_slice(bytes),
        (_, None) => Ok(Value::Null),
    };
    parsed.unwrap_or_else(|_| "unreadable".into())
}

fn check_no_dead_letters(written: &[Record]) -> Option<String> {
    if written.is_empty() {
        return None;
    }
    let count = written.len();
    Some(format!("Records that were dead-lettered: {count}. If that is meant, put them in topics/to/{DEAD_LETTERS}.\n"))
}

/// A payload counts only where the case states one. Elsewhere an event trace is compared and shown as its name.
fn check_event_traces(expected: &Expected, written: &[Record]) -> Option<String> {
    let expected_traces = expected.traces.as_ref()?;
    let has_payload = |trace: &Value| trace.get("payload").is_some();

    let mut wanted = Vec::new();
    for trace in expected_traces {
        wanted.push(if has_payload(trace) { trace.clone() } else { trace["name"].clone() });
    }

    let mut seen = Vec::new();
    for (index, event) in written.iter().filter_map(Event::read).enumerate() {
        if expected_traces.get(index).is_some_and(has_payload) {
            let payload = event.payload.and_then(|text| serde_json::from_str::<Value>(&text).ok());
            seen.push(json!({"name": event.name, "payload": payload}));
        } else {
            seen.push(json!(event.name));
        }
    }
    diff("The event traces", &wanted, &seen)
}

/// Expecting a count of 0 is the same as leaving it out.
fn check_counts(expected: &Expected, observed: &Observed) -> Option<String> {
    let mut wanted = expected.counts.clone()?;
    wanted.retain(|_, count| *count > 0);
    diff("The counts", &[json!(wanted)], &[json!(observed.counts)])
}

fn check_metrics(expected: &Expected, observed: &Observed) -> Option<String> {
    let (wanted, seen) = metrics::side_by_side(&expected.metrics, &observed.totals);
    diff("The metrics", &wanted, &seen)
}

fn check_logs(expected: &Expected, observed: &Observed) -> Option<String> {
    // Each search goes on from the line after the last match.
    let mut remaining_lines = observed.logs.iter();
    for text in &expected.logs {
        let is_found = remaining_lines.any(|line| line.contains(text));
        if !is_found {
            return Some(format!("No log line, after those expected before it, has {text:?}.\n"));
        }
    }
    None
}

/// A diff by lines of two lists of values, or `None` if they are equal.
fn diff(subject: &str, expected: &[Value], seen: &[Value]) -> Option<String> {
    let expected = pretty_print(expected);
    let seen = pretty_print(seen);
    if expected == seen {
        return None;
    }
    let changes: String = similar::TextDiff::from_lines(&expected, &seen)
        .iter_all_changes()
        .map(|change| format!("  {} {}", change.tag(), change.value()))
        .collect();
    Some(format!("{subject} (- expected, + seen):\n{changes}"))
}

fn pretty_print(values: &[Value]) -> String {
    values.iter().map(|value| format!("{:#}\n", normalize(value))).collect()
}

/// Sorts members by name, writes `1.50` as `1.5`, and drops `_timestamp`, which differs from run to run.
fn normalize(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(normalize).collect(),
        Value::Object(members) => {
            let sorted: BTreeMap<String, Value> = members
                .iter()
                .filter(|(name, _)| *name != "_timestamp")
                .map(|(name, member)| (name.clone(), normalize(member)))
                .collect();
            sorted.into_iter().collect()
        }
        Value::Number(number) if is_plain_decimal(number.as_str()) => {
            let digits = number.as_str().trim_end_matches('0').trim_end_matches('.');
            digits.parse().unwrap_or_default()
        }
        other => other.clone(),
    }
}

/// Whether a number has a fraction and no exponent, so that zeros at its end mean nothing.
fn is_plain_decimal(number: &str) -> bool {
    number.contains('.') && !number.contains(['e', 'E'])
}
