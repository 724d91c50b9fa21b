//! What a case expects, against what was seen.

use serde_json::{Value, json};

use super::case::{Case, DEAD_LETTERS};
use super::world::Seen;
use crate::admin::traces::Event;
use crate::config::Limits;
use crate::message::{Body, Codec, Format, Record};
use crate::parts::{Role, Topology};

pub fn problems(case: &Case, seen: &Seen, topology: &Topology) -> Vec<String> {
    let mut problems: Vec<_> = seen.stop.iter().map(|reason| format!("The application stopped: {reason}\n")).collect();
    for id in topology.ids() {
        let (topic, written) = (topology.topic(id), seen.written.get(&id).map_or(&[][..], Vec::as_slice));
        match (case.outputs.get(&id), &topic.role) {
            (Some(expected), role) => {
                let name = if *role == Role::DeadLetters { DEAD_LETTERS } else { &topic.name };
                problems.extend(
                    unmatched(expected, written)
                        .and_then(|(missing, extra)| difference(&format!("The topic {name}"), &missing, &extra)),
                );
            }
            (None, Role::DeadLetters) if !written.is_empty() => {
                problems.push(format!(
                    "{} records were dead-lettered. If that is meant, put them in topics/to/{DEAD_LETTERS}.\n",
                    written.len()
                ));
            }
            (None, Role::Traces) => {
                problems.extend(case.traces.as_ref().and_then(|expected| traces(expected, written)))
            }
            _ => {}
        }
    }
    if topology.topics.iter().all(|topic| topic.role != Role::Traces) {
        problems.extend(case.traces.as_ref().and_then(|expected| traces(expected, &[])));
    }
    if let Some(expected) = &case.counts {
        let nonzero: Value =
            expected.iter().filter(|(_, count)| **count > 0).map(|(part, count)| (part.clone(), *count)).collect();
        problems.extend(difference("The counts", &[nonzero], &[json!(seen.counts)]));
    }
    let mut lines = seen.logs.iter();
    let absent = case.logs.iter().find(|expected| !lines.any(|line| line.contains(*expected)));
    problems.extend(absent.map(|expected| format!("No log line, after those expected before it, has {expected:?}.\n")));
    problems
}

/// The messages on each side that have no equal on the other. Kafka keeps no order between keys, so none is asked.
fn unmatched(expected: &[Value], written: &[Record]) -> Option<(Vec<Value>, Vec<Value>)> {
    let value =
        |record: &Record| match Codec::new(Format::Json, Limits::default().message()).decode(record.value.as_ref()) {
            Body::Object(json) => serde_json::from_slice(json.bytes()).ok(),
            _ => record.value.as_ref().map_or(Some(Value::Null), |bytes| serde_json::from_slice(bytes).ok()),
        };
    let mut extra: Vec<_> =
        written.iter().map(|record| normal(&value(record).unwrap_or_else(|| "unreadable".into()))).collect();
    let mut is_missing =
        |wanted: &Value| extra.iter().position(|own| own == wanted).map(|place| extra.remove(place)).is_none();
    let missing: Vec<_> = expected.iter().map(normal).filter(|wanted| is_missing(wanted)).collect();
    (!missing.is_empty() || !extra.is_empty()).then_some((missing, extra))
}

/// A payload counts only where the case states one.
fn traces(expected: &[Value], written: &[Record]) -> Option<String> {
    let shown = |(index, event): (usize, Event)| match expected.get(index).and_then(|wanted| wanted.get("payload")) {
        Some(_) => {
            json!({"name": event.name, "payload": event.payload.and_then(|text| serde_json::from_str::<Value>(&text).ok())})
        }
        None => json!({"name": event.name}),
    };
    let brief = |trace: &Value| if trace.get("payload").is_some() { trace.clone() } else { trace["name"].clone() };
    let seen: Vec<_> =
        written.iter().filter_map(Event::read).enumerate().map(shown).map(|trace| brief(&trace)).collect();
    difference("The event traces", &expected.iter().map(brief).collect::<Vec<_>>(), &seen)
}

fn difference(subject: &str, expected: &[Value], seen: &[Value]) -> Option<String> {
    let [expected, seen] =
        [expected, seen].map(|values| values.iter().map(|value| format!("{:#}\n", normal(value))).collect::<String>());
    let mark = |change: similar::Change<&str>| format!("  {} {}", change.tag(), change.value());
    (expected != seen).then(|| {
        format!(
            "{subject} (- expected, + seen):\n{}",
            similar::TextDiff::from_lines(&expected, &seen).iter_all_changes().map(mark).collect::<String>()
        )
    })
}

/// Members in order, `1.50` as `1.5`, and no `_timestamp`, which differs from run to run.
fn normal(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(normal).collect(),
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter(|(name, _)| *name != "_timestamp")
                .map(|(name, field)| (name.clone(), normal(field)));
            kept.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
        }
        Value::Number(number) if number.as_str().contains('.') && !number.as_str().contains(['e', 'E']) => {
            number.as_str().trim_end_matches('0').trim_end_matches('.').parse().unwrap_or_default()
        }
        other => other.clone(),
    }
}
