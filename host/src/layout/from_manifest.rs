//! Makes the layout that a manifest declares.

use std::collections::BTreeSet;

use super::model::{AGGREGATE_KIND, Input, JOIN_KIND, Layout, MERGE_KIND, METRICS_KIND, Part, PartState, STREAM_KIND};
use crate::manifest::{self, Kind, Manifest, Source};

impl Layout {
    /// The layout as a manifest declares it, with no history.
    pub fn of(manifest: &Manifest) -> Self {
        Self {
            group: manifest.group.clone(),
            exactly_once: manifest.exactly_once,
            parts: manifest.parts.iter().map(|part| (part.name.clone(), declared_part(part))).collect(),
            ..Self::default()
        }
    }
}

fn declared_part(part: &manifest::Part) -> Part {
    Part {
        kind: Some(kind_name(&part.kind).into()),
        keying: keying(&part.kind),
        inputs: part.inputs.iter().map(declared_input).collect(),
        outputs: output_topics(part),
        is_repartitioned: part.is_repartitioned(),
        state: declared_state(part),
        is_idempotent: matches!(&part.kind, Kind::Stream(stream) if stream.privileged),
        former_names: BTreeSet::new(),
        renamed_from: part.renamed_from.clone(),
    }
}

fn kind_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Stream(_) => STREAM_KIND,
        Kind::Merge => MERGE_KIND,
        Kind::Join(_) => JOIN_KIND,
        Kind::Aggregate(_) => AGGREGATE_KIND,
        Kind::Metrics => METRICS_KIND,
    }
}

fn keying(kind: &Kind) -> Vec<String> {
    match kind {
        Kind::Stream(stream) => stream.key_by.iter().map(ToString::to_string).collect(),
        Kind::Merge | Kind::Metrics => Vec::new(),
        Kind::Join(join) => join.on.iter().map(ToString::to_string).collect(),
        Kind::Aggregate(aggregate) => vec![aggregate.aggregate_type.clone()],
    }
}

fn declared_input(input: &manifest::Input) -> Input {
    match &input.source {
        Source::Topic(name) => Input::Topic(name.clone()),
        Source::Stream(name) => Input::Stream(name.clone()),
    }
}

fn output_topics(part: &manifest::Part) -> Vec<String> {
    let mut topics = Vec::from_iter(part.to_topic.clone());
    match &part.kind {
        Kind::Stream(stream) => topics.extend(stream.routes.iter().map(|(_, topic)| topic.clone())),
        // An aggregate reads its first topic, which has the commands, and writes the others.
        Kind::Aggregate(aggregate) => topics.extend_from_slice(&aggregate.topics[1..]),
        Kind::Merge | Kind::Join(_) | Kind::Metrics => {}
    }
    topics
}

fn declared_state(part: &manifest::Part) -> Option<PartState> {
    if !part.has_state() {
        return None;
    }
    Some(PartState { name: part.state_name(), version: part.state_version.clone(), keyed_by_text: false })
}
