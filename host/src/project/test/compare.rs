//! Compares what a case expects with what the application did, and describes the differences.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::case::{Expected, ExpectedOutputs};
use super::metrics;
use super::observed::Observed;
use super::records::value_of;
use super::topics::DEAD_LETTERS;
use crate::admin::traces::Event;
use crate::message::Record;
use crate::parts::{Role, Topology};

/// Returns a text for each thing that is wrong. Each text ends with a line break.
pub fn problems(expected: &Expected, observed: &Observed, topology: &Topology) -> Vec<String> {
    let mut problems = Vec::new();
    for id in topology.ids() {
        let topic = topology.topic(id);
        let written = observed.written_to(id);
        let problem = match (expected.outputs.get(&id), &topic.role) {
            (Some(outputs), Role::DeadLetters) => check_outputs(DEAD_LETTERS, outputs, written),
            (Some(outputs), _) => check_outputs(&topic.name, outputs, written),
            (None, Role::DeadLetters) => check_no_dead_letters(observed.waiting_in(id).count()),
            (None, _) => None,
        };
        problems.extend(problem);
    }

    problems.extend(check_event_traces(expected, observed));
    problems.extend(check_counts(expected, observed));
    problems.extend(check_metrics(expected, observed));
    problems.extend(check_logs(expected, observed));
    problems
}

/// How the messages of a topic differ from those that a case expects.
pub struct OutputDifference {
    /// For each expected message, whether it came.
    pub has_come: Vec<bool>,
    /// The messages that came besides those, in order.
    pub unexpected: Vec<Value>,
}

impl OutputDifference {
    /// The order of the messages does not matter, since Kafka keeps none between keys.
    pub fn of(expected: &ExpectedOutputs, written: &[Record]) -> Self {
        let mut unmatched: Vec<_> = written.iter().map(value_of).map(|value| (normalize(&value), value)).collect();
        let mut take_equal = |wanted: Value| {
            let index = unmatched.iter().position(|(normalized, _)| *normalized == wanted);
            index.map(|index| unmatched.remove(index)).is_some()
        };
        let has_come = expected.values().map(|wanted| take_equal(normalize(wanted))).collect();
        Self { has_come, unexpected: unmatched.into_iter().map(|(_, value)| value).collect() }
    }
}

/// Reports the messages on each side that have no equal on the other.
fn check_outputs(topic_name: &str, expected: &ExpectedOutputs, written: &[Record]) -> Option<String> {
    let OutputDifference { has_come, unexpected } = OutputDifference::of(expected, written);
    let missing = expected.values().zip(has_come).filter(|(_, has_come)| !has_come).map(|(value, _)| value.clone());
    diff(&format!("The topic {topic_name}"), &Vec::from_iter(missing), &unexpected)
}

/// `count` is that of the dead letters which no `expect` has taken.
fn check_no_dead_letters(count: usize) -> Option<String> {
    if count == 0 {
        return None;
    }
    Some(format!("Records that were dead-lettered: {count}. If that is meant, put them in topics/to/{DEAD_LETTERS}.\n"))
}

/// A payload counts only where the case states one. Elsewhere an event trace is compared and shown as its name.
pub fn check_event_traces(expected: &Expected, observed: &Observed) -> Option<String> {
    let expected_traces = expected.traces.as_ref()?;
    let has_payload = |trace: &Value| trace.get("payload").is_some();

    let mut wanted = Vec::new();
    for trace in expected_traces {
        wanted.push(if has_payload(trace) { trace.clone() } else { trace["name"].clone() });
    }

    let mut seen = Vec::new();
    for (index, event) in observed.events().enumerate() {
        if expected_traces.get(index).is_some_and(has_payload) {
            seen.push(with_payload(&event));
        } else {
            seen.push(json!(event.name));
        }
    }
    diff("The event traces", &wanted, &seen)
}

/// An event trace as a case writes one whose payload it checks.
pub fn with_payload(event: &Event) -> Value {
    let payload = event.payload.as_ref().and_then(|text| serde_json::from_str::<Value>(text).ok());
    json!({"name": event.name, "payload": payload})
}

/// Expecting a count of 0 is the same as leaving it out.
pub fn check_counts(expected: &Expected, observed: &Observed) -> Option<String> {
    let mut wanted = expected.counts.clone()?;
    wanted.retain(|_, count| *count > 0);
    diff("The counts", &[json!(wanted)], &[json!(observed.counts)])
}

pub fn check_metrics(expected: &Expected, observed: &Observed) -> Option<String> {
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
pub fn normalize(value: &Value) -> Value {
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
