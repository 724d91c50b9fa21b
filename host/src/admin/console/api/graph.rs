//! An application as nodes and edges, each edge with the number of messages that it has carried here.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::manifest::{Code, Kind, Part, Source};
use crate::runtime::Status;
use crate::telemetry::{Instrument, Point, instruments};

/// `points` are the application's.
pub fn application(Status { revision, health, last_error }: &Status, points: &[&Point]) -> Value {
    let by = |instrument: &Instrument, label| -> BTreeMap<&str, u64> {
        points
            .iter()
            .filter(|point| point.instrument.name == instrument.name)
            .filter_map(|point| Some((point.label(label)?, point.value)))
            .collect()
    };
    let (counts, read, written) =
        (by(&instruments::MESSAGES, "part"), by(&instruments::READ, "topic"), by(&instruments::WRITTEN, "topic"));
    let count = |part: &str, subparts: &[&str]| {
        subparts.iter().filter_map(|subpart| counts.get(&*format!("{part}.{subpart}"))).sum::<u64>()
    };
    let made = |part: &str| count(part, &["out", "merged", "left.out", "right.out"]);
    let fates = [&instruments::FILTERED, &instruments::SKIPPED, &instruments::DEAD_LETTERED]
        .map(|instrument| by(instrument, "part"));

    let application = &revision.compiled.manifest;
    let (mut edges, mut parts) = (Vec::new(), Vec::new());
    for part in &application.parts {
        let (name, id) = (part.name.as_str(), format!("part:{}", part.name));
        for (side, input) in part.inputs.iter().enumerate() {
            let (from, otherwise) = match &input.source {
                Source::Topic(topic) => (format!("topic:{topic}"), read.get(&**topic).copied().unwrap_or(0)),
                Source::Stream(other) => (format!("part:{other}"), made(other)),
            };
            let total = match part.kind {
                Kind::Stream(_) => count(name, &["in"]),
                Kind::Join(_) => count(name, &[["left.in", "right.in"][side]]),
                Kind::Merge | Kind::Aggregate(_) => otherwise,
            };
            edges.push(json!({"from": from, "to": id, "total": total}));
        }
        let others: Vec<_> = match &part.kind {
            Kind::Stream(stream) => stream.routes.iter().map(|(_, topic)| topic).collect(),
            Kind::Aggregate(aggregate) => aggregate.topics[1..].iter().collect(),
            Kind::Merge | Kind::Join(_) => Vec::new(),
        };
        for topic in part.to_topic.iter().chain(others.iter().copied()) {
            let total = if others.is_empty() { made(name) } else { written.get(&**topic).copied().unwrap_or(0) };
            edges.push(json!({"from": id, "to": format!("topic:{topic}"), "total": total}));
        }
        let own =
            counts.iter().filter_map(|(label, count)| Some((label.strip_prefix(name)?.strip_prefix('.')?, count)));
        let [filtered, skipped, dead_lettered] = fates.each_ref().map(|fate| fate.get(name).copied().unwrap_or(0));
        let counts: BTreeMap<_, _> = own.collect();
        parts.push(json!({"name": name, "kind": kind(part), "counts": counts, "filtered": filtered, "skipped": skipped, "deadLettered": dead_lettered}));
    }
    let entered = edges.iter().filter(|edge| edge["from"].as_str().is_some_and(|from| from.starts_with("topic:")));
    json!({
        "name": application.name,
        "version": application.version,
        "revision": revision.number,
        "guarantee": if application.exactly_once { "exactly-once" } else { "at-least-once" },
        "state": health.state,
        "problem": health.detail.as_ref().or(last_error.as_ref()),
        "total": entered.filter_map(|edge| edge["total"].as_u64()).sum::<u64>(),
        "parts": parts,
        "edges": edges,
    })
}

fn kind(part: &Part) -> &'static str {
    match &part.kind {
        Kind::Stream(stream) if stream.privileged => "converter",
        Kind::Stream(stream) if stream.stateful => "stateful stream",
        Kind::Stream(stream) if stream.logic.as_ref().is_some_and(|logic| matches!(logic.code, Code::Jq(_))) => {
            "jq stream"
        }
        Kind::Stream(_) => "stream",
        Kind::Merge => "merge",
        Kind::Join(_) => "join",
        Kind::Aggregate(_) => "aggregate",
    }
}
