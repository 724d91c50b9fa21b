//! What an application keeps in Kafka about itself, and what follows from that. None of it does I/O.
//!
//! A [`Layout`] says which parts it has and what their state was built from. [`plan_change`] judges the way from one
//! to the next. A [`Position`] says how far a task has got, and [`find_start`] where it goes on.

mod graph;
mod plan;
mod position;
mod start;
mod stored;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use plan::{Change, plan_change};
pub use position::{CommittedBy, GroupOffset, Position, is_same_topic};
pub use start::{Start, StartError, StartInputs, StartNotice, find_start};
pub use stored::{PositionsLog, TopicPartition, UnknownFormat};

use crate::manifest::{self, Manifest};

/// The ending of the name of the topic that holds the layout and the positions.
pub const POSITIONS: &str = "positions";

/// The ending of a changelog's name.
pub fn changelog(state: &str) -> String {
    format!("{state}.changelog")
}

/// The ending of a repartition topic's name.
pub fn repartition(part: &str) -> String {
    format!("{part}.repartition")
}

/// The ending of a replay topic's name.
pub fn replay(part: &str) -> String {
    format!("{part}.replay")
}

/// What all hosts that share an application's work must agree on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// It rises by one with each change.
    pub generation: u64,
    /// The one consumer group that may write its changelogs and repartition topics.
    pub group: String,
    pub exactly_once: bool,
    pub parts: BTreeMap<String, Part>,
    /// The states that no part has now.
    pub retired: Vec<Retired>,
    /// The group of the generation before.
    pub former_group: String,
    /// The endings of the topics that the generation before read, and this one does not.
    pub former_topics: Vec<String>,
    /// How far the positions topic had been read when those were seen to be drained.
    pub drained_at: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// The manifest's `type`. It is unknown for a part of format 1 that is gone.
    pub kind: Option<String>,
    /// A stream's `keyBy`, a join's two `on`, or an aggregate's type.
    pub keying: Vec<String>,
    pub inputs: Vec<Input>,
    /// The topics that it writes.
    pub outputs: Vec<String>,
    pub is_repartitioned: bool,
    pub state: Option<State>,
    /// A record that comes again leaves its state as it is, as in the converter.
    pub is_idempotent: bool,
    /// Its dead letters may have any of these.
    pub former_names: BTreeSet<String>,
    /// Only a manifest says this.
    #[serde(skip)]
    pub renamed_from: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    Topic(String),
    Stream(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// What stands for it in its changelog's name.
    pub name: String,
    pub version: Option<String>,
    /// It is from format 1, in which `7` and `7.0` are two `keyBy` values.
    pub keyed_by_text: bool,
}

/// What a state was built from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateBasis {
    pub kind: Option<String>,
    pub keying: Vec<String>,
    /// Each input, with the topics that lead to it.
    pub inputs: Vec<(Input, BTreeSet<String>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retired {
    pub part: String,
    pub state: State,
    pub basis: StateBasis,
    /// Its input has been read on without it.
    pub is_stale: bool,
}

/// What a changelog says of itself, so that it is known even without its layout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateDescriptor {
    pub kind: Option<String>,
    pub keying: Vec<String>,
    pub keyed_by_text: bool,
    pub group: String,
}

impl StateDescriptor {
    /// Its key in each partition of the changelog.
    pub const KEY: &[u8] = b"hdescriptor";
}

impl Layout {
    /// As a manifest declares it, with no history.
    pub fn of(application: &Manifest) -> Self {
        Self {
            group: application.group.clone(),
            exactly_once: application.exactly_once,
            parts: application.parts.iter().map(|part| (part.name.clone(), Part::of(part))).collect(),
            ..Self::default()
        }
    }

    pub fn state_of(&self, part: &str) -> Option<&State> {
        self.parts.get(part)?.state.as_ref()
    }

    pub fn descriptor_of(&self, part: &str) -> Option<StateDescriptor> {
        let Part { kind, keying, state, .. } = self.parts.get(part)?;
        let keyed_by_text = state.as_ref()?.keyed_by_text;
        Some(StateDescriptor { kind: kind.clone(), keying: keying.clone(), keyed_by_text, group: self.group.clone() })
    }

    /// The name that a part has now, if it is still there.
    pub fn current_name(&self, name: &str) -> Option<&str> {
        let renamed = || self.parts.iter().find(|(_, part)| part.former_names.contains(name));
        self.parts.get_key_value(name).or_else(renamed).map(|(name, _)| name.as_str())
    }

    /// Whether hosts with the two can share their work.
    pub fn has_graph_of(&self, other: &Self) -> bool {
        (&self.group, self.exactly_once, &self.parts) == (&other.group, other.exactly_once, &other.parts)
    }

    /// Whether the two can run side by side, since they write nothing that the other reads.
    pub fn is_independent_of(&self, other: &Self) -> bool {
        self.group != other.group && !self.is_repartitioned() && !other.is_repartitioned()
    }

    pub fn is_repartitioned(&self) -> bool {
        self.parts.values().any(|part| part.is_repartitioned)
    }
}

impl Part {
    fn of(part: &manifest::Part) -> Self {
        let (kind, keying, outputs) = match &part.kind {
            manifest::Kind::Stream(stream) => {
                let routes = stream.routes.iter().map(|(_, topic)| topic.clone());
                ("stream", stream.key_by.iter().map(ToString::to_string).collect(), routes.collect())
            }
            manifest::Kind::Merge => ("merge", Vec::new(), Vec::new()),
            manifest::Kind::Join(join) => ("join", join.on.iter().map(ToString::to_string).collect(), Vec::new()),
            manifest::Kind::Aggregate(aggregate) => {
                ("aggregate", vec![aggregate.aggregate_type.clone()], aggregate.topics[1..].to_vec())
            }
        };
        let input = |input: &manifest::Input| match &input.source {
            manifest::Source::Topic(name) => Input::Topic(name.clone()),
            manifest::Source::Stream(name) => Input::Stream(name.clone()),
        };
        let state = || State { name: part.state_name(), version: part.state_version.clone(), keyed_by_text: false };
        Self {
            kind: Some(kind.into()),
            keying,
            inputs: part.inputs.iter().map(input).collect(),
            outputs: part.to_topic.iter().cloned().chain(outputs).collect(),
            is_repartitioned: part.is_repartitioned(),
            state: part.has_state().then(state),
            is_idempotent: matches!(&part.kind, manifest::Kind::Stream(stream) if stream.privileged),
            former_names: BTreeSet::new(),
            renamed_from: part.renamed_from.clone(),
        }
    }
}
