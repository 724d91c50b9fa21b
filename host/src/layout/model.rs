//! The layout and the types that it is made of. Their JSON is a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// What all hosts that share an application's work must agree on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// The generation rises by one with each change of layout.
    pub generation: u64,
    /// The one consumer group that may write the application's changelogs and repartition topics.
    pub group: String,
    pub exactly_once: bool,
    /// The parts, by name.
    pub parts: BTreeMap<String, Part>,
    /// The states that no part has now.
    pub retired: Vec<RetiredState>,
    /// The group of the previous generation. It is empty if there was none.
    pub former_group: String,
    /// The relative names of the topics that the previous generation read, and this one does not.
    pub former_topics: Vec<String>,
    /// How far the positions topic had been read when the former topics were seen to be drained.
    pub drained_at: i64,
}

/// What a layout records of one part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// The manifest's `type`. It is unknown for a part of format 1 that is gone.
    pub kind: Option<String>,
    /// A stream's `keyBy`, a join's two `on`, a window's `by`, or an aggregate's type.
    pub keying: Vec<String>,
    /// The other fields that say what its state holds: a window's lengths and `compute`, a join's `kind`, or a stage's
    /// accumulators.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shape: BTreeMap<String, String>,
    pub inputs: Vec<Input>,
    /// The topics that the part writes.
    pub outputs: Vec<String>,
    /// For a state that goes by the records' keys: the `keyFormat` of each topic that leads to it and has one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub key_formats: BTreeMap<String, String>,
    pub is_repartitioned: bool,
    pub state: Option<PartState>,
    /// Whether a record that comes again leaves the state as it is, as in the converter.
    pub is_idempotent: bool,
    /// The names that the part had before. Its dead letters may carry any of them.
    pub former_names: BTreeSet<String>,
    /// The manifest's `renamedFrom`. It guides one change of layout, and is not stored.
    #[serde(skip)]
    pub renamed_from: Option<String>,
}

/// The values of [`Part::kind`]. The field is text, so that a layout with a later release's kinds can still be read.
pub const STREAM_KIND: &str = "stream";
pub(super) const MERGE_KIND: &str = "merge";
pub const JOIN_KIND: &str = "join";
pub(super) const TABLE_KIND: &str = "table";
pub const WINDOW_KIND: &str = "window";
pub const AGGREGATE_KIND: &str = "aggregate";
pub(super) const METRICS_KIND: &str = "metrics";
/// These are kinds of sections. One that starts with a stage with state has that stage's name, such as `$group`.
pub(super) const PREPROCESSOR_KIND: &str = "preprocessor";
pub(super) const UNIQUE_KIND: &str = "uniqueExpression";

/// Whether a kind is that of a section whose state is a stream's.
pub fn is_section_kind(kind: &str) -> bool {
    kind.starts_with('$') || [PREPROCESSOR_KIND, UNIQUE_KIND].contains(&kind)
}

/// What a part reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    /// The topic with this name.
    Topic(String),
    /// The output of the part with this name.
    Stream(String),
}

/// Identifies the state of a part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartState {
    /// The name that the state's changelog is called after. It stays when the part is renamed.
    pub name: String,
    /// The manifest's `stateVersion`.
    pub version: Option<String>,
    /// Whether the state is from format 1, in which `7` and `7.0` are two `keyBy` values.
    pub keyed_by_text: bool,
}

/// What a state was built from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StateBasis {
    pub kind: Option<String>,
    pub keying: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shape: BTreeMap<String, String>,
    pub inputs: Vec<InputSources>,
    #[serde(default, rename = "keyFormats", skip_serializing_if = "BTreeMap::is_empty")]
    pub key_formats: BTreeMap<String, String>,
}

/// One input of a part, with the topics that lead to it. It is stored as an array of those two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Input, BTreeSet<String>)", into = "(Input, BTreeSet<String>)")]
pub struct InputSources {
    pub input: Input,
    pub topics: BTreeSet<String>,
}

/// A state that no part has now. Its changelog may still exist, so a later revision could meet it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetiredState {
    /// The part that last had the state.
    pub part: String,
    pub state: PartState,
    pub basis: StateBasis,
    /// Whether the state has missed records, because its input was read on without it.
    pub is_stale: bool,
}

/// What a changelog says of itself, so that its meaning is known even without the layout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateDescriptor {
    pub kind: Option<String>,
    pub keying: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shape: BTreeMap<String, String>,
    pub keyed_by_text: bool,
    pub group: String,
}

impl StateBasis {
    /// Whether a topic leads to the state.
    pub fn reads(&self, topic: &str) -> bool {
        self.inputs.iter().any(|input| input.topics.contains(topic))
    }
}

impl StateDescriptor {
    /// The descriptor's key in each partition of the changelog.
    pub const KEY: &[u8] = b"hdescriptor";

    /// Whether a part that wrote the one can read the state of the other.
    pub fn has_meaning_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.keying == other.keying && self.shape == other.shape
    }
}

impl fmt::Display for StateDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a {} keyed by [{}]", self.kind.as_deref().unwrap_or_default(), self.keying.join(", "))?;
        self.shape.iter().try_for_each(|(field, value)| write!(f, ", with `{field}` {value}"))
    }
}

impl Layout {
    pub fn state_of(&self, part: &str) -> Option<&PartState> {
        self.parts.get(part)?.state.as_ref()
    }

    /// The descriptor that belongs in a part's changelog, if the part has state.
    pub fn descriptor_of(&self, part: &str) -> Option<StateDescriptor> {
        let part = self.parts.get(part)?;
        let state = part.state.as_ref()?;
        // Their states keep their meaning through the changes of shape that a plan allows.
        let may_change_shape = matches!(part.kind.as_deref(), Some(PREPROCESSOR_KIND | "$delay" | "$per"));
        Some(StateDescriptor {
            kind: part.kind.clone(),
            keying: part.keying.clone(),
            shape: if may_change_shape { BTreeMap::new() } else { part.shape.clone() },
            keyed_by_text: state.keyed_by_text,
            group: self.group.clone(),
        })
    }

    /// The present name of the part that has or once had this name, if that part still exists.
    pub fn current_name(&self, name: &str) -> Option<&str> {
        if let Some((current_name, _)) = self.parts.get_key_value(name) {
            return Some(current_name);
        }
        let (current_name, _) = self.parts.iter().find(|(_, part)| part.former_names.contains(name))?;
        Some(current_name)
    }

    /// Whether hosts with the two layouts can share their work.
    pub fn has_graph_of(&self, other: &Self) -> bool {
        self.group == other.group && self.exactly_once == other.exactly_once && self.parts == other.parts
    }

    /// Whether the two layouts can run side by side, since neither writes anything that the other reads.
    pub fn is_independent_of(&self, other: &Self) -> bool {
        self.group != other.group && !self.is_repartitioned() && !other.is_repartitioned()
    }

    /// Whether any part has a repartition topic.
    pub fn is_repartitioned(&self) -> bool {
        self.parts.values().any(|part| part.is_repartitioned)
    }
}

impl From<(Input, BTreeSet<String>)> for InputSources {
    fn from((input, topics): (Input, BTreeSet<String>)) -> Self {
        Self { input, topics }
    }
}

impl From<InputSources> for (Input, BTreeSet<String>) {
    fn from(sources: InputSources) -> Self {
        (sources.input, sources.topics)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_input_is_stored_with_its_topics_as_an_array() {
        let sources = InputSources { input: Input::Stream("sort".into()), topics: ["parcels".to_owned()].into() };
        let stored = json!([{"stream": "sort"}, ["parcels"]]);
        assert_eq!(serde_json::to_value(&sources).unwrap(), stored);
        assert_eq!(serde_json::from_value::<InputSources>(stored).unwrap(), sources);
    }
}
