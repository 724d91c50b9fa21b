//! Makes out the layout and the positions of an application that has none stored: one that is new, one from format 1,
//! or one whose positions topic was deleted.
//!
//! It writes nothing. The caller stores the positions and then the layout, so it can be interrupted and done again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use super::backlog::{has_record, places_of};
use crate::kafka::{Failure, Inspect, Result};
use crate::layout::{
    self, Change, CommittedBy, GroupOffset, Layout, Part, PartState, Position, PositionsLog, RetiredState, StateBasis,
    StateDescriptor, TopicPartition, plan_change,
};
use crate::message::Record;
use crate::parts::Topology;
use crate::state;

/// What Kafka has of one topic.
#[derive(Default)]
struct Survey {
    id: u128,
    /// By partition.
    offset_ranges: Vec<Range<i64>>,
    offsets: Vec<Option<GroupOffset>>,
}

impl Survey {
    fn was_written(&self) -> bool {
        self.offset_ranges.iter().any(|extent| extent.end > 0)
    }

    fn is_of_format_1(&self) -> bool {
        self.offsets.iter().flatten().any(|offset| offset.committed_by == CommittedBy::State1)
    }
}

/// The layout that it must have had, and the records of its positions. Nothing while a transaction is undecided.
pub fn adopt(
    topology: &Topology,
    declared: &Layout,
    inspector: &mut dyn Inspect,
) -> Result<Option<(Layout, Vec<Record>)>> {
    let Some(topics) = survey(topology, declared, inspector)? else { return Ok(None) };
    let own = |suffix| {
        let prefix = topology.own("");
        topics.iter().filter_map(move |(name, topic)| Some((name.strip_prefix(&prefix)?.strip_suffix(suffix)?, topic)))
    };

    let mut old = Layout { parts: BTreeMap::new(), ..declared.clone() };
    let mut states = Vec::new();
    for (name, changelog) in own(".changelog").filter(|(_, changelog)| changelog.was_written()) {
        let (part, version) = name.split_once('.').map_or((name, None), |(part, version)| (part, Some(version.into())));
        let keyed_by_text = topics.get(&topology.own(&layout::repartition(part))).is_some_and(Survey::is_of_format_1)
            || read_descriptor(&topology.own(&layout::changelog(name)), changelog, inspector)?
                .is_none_or(|descriptor| descriptor.keyed_by_text);
        states.push((part, PartState { name: name.into(), version, keyed_by_text }));
    }
    add_states(&mut old, declared, states);
    for (name, part) in declared.parts.iter().filter(|(_, part)| part.state.is_none()) {
        old.parts.entry(name.clone()).or_insert_with(|| Part { renamed_from: None, ..part.clone() });
    }
    for (name, _) in own(".repartition") {
        if !declared.parts.get(name).is_some_and(|part| part.is_repartitioned) {
            let part = old.parts.entry(name.into()).or_default();
            (part.kind, part.is_repartitioned) = (None, true);
        }
    }
    for (name, _) in own(".replay").filter(|(name, _)| !declared.parts.contains_key(*name)) {
        old.parts.entry(name.into()).or_default();
    }

    let next = match plan_change(&old, declared) {
        Change::Restart { layout, .. } => layout,
        Change::Swap | Change::Refuse(_) => old.clone(),
    };
    check_offsets_are_known(topology, (&old, &next), &topics, inspector)?;
    let records = topics.iter().flat_map(|(name, topic)| positions(topology, &next, name, topic)).collect();
    Ok(Some((old, records)))
}

/// Its own topics, whatever version made them, and its inputs.
fn survey(
    topology: &Topology,
    declared: &Layout,
    inspector: &mut dyn Inspect,
) -> Result<Option<BTreeMap<String, Survey>>> {
    let is_of_a_part = |name: &String| [".changelog", ".repartition", ".replay"].iter().any(|end| name.ends_with(end));
    let own: Vec<_> = inspector.own_topics()?.into_iter().filter(is_of_a_part).collect();
    let found = inspector.describe(&own.iter().map(String::as_str).chain(declared.inputs()).collect::<Vec<_>>())?;
    let places: Vec<TopicPartition> = found.iter().flat_map(|(name, topic)| places_of(name, topic)).collect();
    // Only an application that has run can have left a transaction open.
    let offsets = match own.is_empty() {
        true => Some(inspector.group_offsets(&topology.group, &places)?),
        false => inspector.stable_group_offsets(&topology.group, &places)?,
    };
    let Some(offsets) = offsets else { return Ok(None) };
    let mut topics = BTreeMap::<String, Survey>::new();
    for (((name, _), extent), offset) in places.iter().zip(inspector.offset_ranges(&places)?).zip(offsets) {
        let topic = topics.entry(name.clone()).or_default();
        topic.id = found[name].id;
        topic.offset_ranges.push(extent);
        topic.offsets.push(offset);
    }
    Ok(Some(topics))
}

fn read_descriptor(name: &str, changelog: &Survey, inspector: &mut dyn Inspect) -> Result<Option<StateDescriptor>> {
    let mut descriptor = None;
    inspector.scan(name, &[(0, changelog.offset_ranges[0].clone())], &mut |incoming| {
        let value = incoming.record.value.filter(|_| incoming.record.key.as_deref() == Some(StateDescriptor::KEY));
        descriptor = value.and_then(|value| serde_json::from_slice(&state::decode_entry(&value).ok()?.0).ok());
        if descriptor.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(descriptor)
}

/// A state that the manifest declares is taken to be as declared. Of any other, only its name is known.
fn add_states(old: &mut Layout, declared: &Layout, mut states: Vec<(&str, PartState)>) {
    let is_declared = |part: &str, state: &PartState| declared.state_of(part).is_some_and(|own| own.name == state.name);
    states.sort_by_key(|(part, state)| !is_declared(part, state));
    for (name, state) in states {
        if old.parts.contains_key(name) {
            let basis = StateBasis { kind: None, keying: Vec::new(), inputs: Vec::new() };
            old.retired.push(RetiredState { part: name.into(), state, basis, is_stale: true });
            continue;
        }
        let known = declared.parts.get(name).filter(|_| is_declared(name, &state)).cloned().unwrap_or_default();
        old.parts.insert(name.into(), Part { state: Some(state), is_repartitioned: true, renamed_from: None, ..known });
    }
}

/// Refuses to go on with a state if nothing says which records it has had.
fn check_offsets_are_known(
    topology: &Topology,
    (old, next): (&Layout, &Layout),
    topics: &BTreeMap<String, Survey>,
    inspector: &mut dyn Inspect,
) -> Result<()> {
    let written = next.inputs().into_iter().filter(|input| topics.get(*input).is_some_and(Survey::was_written));
    let fed: BTreeSet<_> = written.flat_map(|input| next.states_fed_by(input)).collect();
    let states = old.parts.iter().filter_map(|(name, part)| Some((name, part.state.as_ref()?)));
    for (name, state) in states.filter(|(_, state)| fed.contains(&state.name)) {
        let repartition = topology.own(&layout::repartition(name));
        let changelog = topology.own(&layout::changelog(&state.name));
        let Some((transit, kept)) = topics.get(&repartition).zip(topics.get(&changelog)) else { continue };
        // A partition of a state is begun together with an offset in the same partition of its repartition topic.
        let partitions = (0..).zip(kept.offset_ranges.clone()).zip(transit.offset_ranges.iter().zip(&transit.offsets));
        let doubted = partitions.filter(|(_, (sent, offset))| sent.end > 0 && offset.is_none());
        if has_record(&changelog, &Vec::from_iter(doubted.map(|(partition, _)| partition)), inspector)? {
            return Err(Failure::Fatal(format!(
                "`{name}` has state, but the group {} has no offsets, so its input would be applied twice; \
                 start with the `groupIdSuffix` that it last had, or set the group's offsets in its inputs and in \
                 {repartition}, or write a new `stateVersion` to start empty",
                topology.group
            )));
        }
    }
    Ok(())
}

/// The group's offsets in one topic, as positions.
fn positions(topology: &Topology, next: &Layout, name: &str, topic: &Survey) -> Vec<Record> {
    let fed = next.states_fed_by(name);
    let part = name.strip_prefix(&topology.own("")).and_then(|ending| ending.strip_suffix(".repartition"));
    let position = |(number, found): (i32, &Option<GroupOffset>)| {
        let GroupOffset { offset, committed_by } = found.as_ref()?;
        let (topic_id, states) = match committed_by {
            CommittedBy::State1 => (topic.id, BTreeSet::from_iter(part.map(str::to_owned))),
            CommittedBy::None => (topic.id, fed.clone()),
            CommittedBy::Start { topic_id, .. } | CommittedBy::Copy { topic_id, .. } => (*topic_id, fed.clone()),
        };
        let position = Position { offset: *offset, topic_id, states, rekeying: BTreeSet::new() };
        Some(PositionsLog::adopted_record(&topology.group, &(name.into(), number), &position))
    };
    (0..).zip(&topic.offsets).filter_map(position).collect()
}
