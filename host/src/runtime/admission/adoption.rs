//! Works out the layout and the positions of an application that has none stored: one that is new, one from format 1,
//! or one whose positions topic was deleted.
//!
//! It writes nothing. The caller stores the positions and then the layout, so it can be interrupted and done again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use super::backlog::has_record;
use super::topic_survey::{SurveyedPartition, SurveyedTopic, TopicSurvey};
use crate::kafka::{Failure, Inspect, Result};
use crate::layout::{
    self, CHANGELOG_SUFFIX, Change, CommittedBy, Layout, Part, PartState, Position, PositionsLog, REPARTITION_SUFFIX,
    REPLAY_SUFFIX, RetiredState, StateBasis, StateDescriptor, plan_change,
};
use crate::manifest::is_part_name;
use crate::message::Record;
use crate::parts::Topology;
use crate::state;

/// The layout that an application must have had, and the records that store its positions.
pub struct Adopted {
    pub layout: Layout,
    pub position_records: Vec<Record>,
}

/// A state whose changelog has records.
struct FoundState<'a> {
    /// The name of the part that the changelog is called after.
    part: &'a str,
    state: PartState,
}

/// Returns `None` while a transaction with one of the group's offsets is undecided.
pub fn adopt(topology: &Topology, declared: &Layout, inspector: &mut dyn Inspect) -> Result<Option<Adopted>> {
    let Some(survey) = TopicSurvey::take(topology, declared, inspector)? else { return Ok(None) };

    let mut old = Layout { parts: BTreeMap::new(), ..declared.clone() };
    add_parts_with_state(&mut old, declared, find_states(&survey, topology, declared, inspector)?);
    add_declared_parts_without_state(&mut old, declared);
    add_parts_of_undeclared_topics(&mut old, declared, &survey);

    let next = match plan_change(&old, declared) {
        Change::Restart { layout, .. } => layout,
        Change::Swap | Change::Refuse(_) => old.clone(),
    };
    check_offsets_are_known(&old, &next, &survey, topology, inspector)?;

    Ok(Some(Adopted { layout: old, position_records: position_records(&survey, &next, &topology.group) }))
}

fn find_states<'a>(
    survey: &'a TopicSurvey,
    topology: &Topology,
    declared: &Layout,
    inspector: &mut dyn Inspect,
) -> Result<Vec<FoundState<'a>>> {
    let mut states = Vec::new();
    for (name, changelog) in survey.internal_topics(CHANGELOG_SUFFIX) {
        if !changelog.was_written() {
            continue;
        }
        // A state is named `<part>` or `<part>.<stateVersion>`. A section's own name has a dot too.
        let mut declared_states = declared.parts.values().filter_map(|part| part.state.as_ref());
        let has_version = !is_part_name(name) || declared_states.any(|it| it.name == name && it.version.is_some());
        let (part, version) = match name.rsplit_once('.') {
            Some((part, version)) if has_version => (part, Some(version.to_owned())),
            _ => (name, None),
        };

        let repartition = survey.topics.get(&topology.internal_topic(&layout::repartition(part)));
        let keyed_by_text = if repartition.is_some_and(SurveyedTopic::has_format_1_offset) {
            true
        } else {
            // Only format 1 has no descriptor.
            let descriptor = read_descriptor(&topology.internal_topic(&layout::changelog(name)), changelog, inspector)?;
            descriptor.is_none_or(|descriptor| descriptor.keyed_by_text)
        };
        states.push(FoundState { part, state: PartState { name: name.into(), version, keyed_by_text } });
    }
    Ok(states)
}

/// Reads the first partition of a changelog up to its first descriptor.
fn read_descriptor(
    name: &str,
    changelog: &SurveyedTopic,
    inspector: &mut dyn Inspect,
) -> Result<Option<StateDescriptor>> {
    let first = &changelog.partitions[0];
    let mut descriptor = None;
    inspector.scan(name, &[(first.number, first.offset_range.clone())], &mut |incoming| {
        descriptor = decode_descriptor(&incoming.record);
        if descriptor.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(descriptor)
}

fn decode_descriptor(record: &Record) -> Option<StateDescriptor> {
    if record.key.as_deref() != Some(StateDescriptor::KEY) {
        return None;
    }
    let (json, _expiry) = state::decode_entry(record.value.as_ref()?).ok()?;
    serde_json::from_slice(&json).ok()
}

/// A state that the manifest declares is taken to be as declared. Of any other, only its name is known.
fn add_parts_with_state(old: &mut Layout, declared: &Layout, states: Vec<FoundState>) {
    // The declared states go first, since a part keeps the first of its states and the others retire.
    let (declared_states, other_states): (Vec<_>, Vec<_>) =
        states.into_iter().partition(|found| found.is_declared_in(declared));

    for found in declared_states {
        let part = declared.parts[found.part].clone();
        add_part_with_state(old, found, part);
    }
    for found in other_states {
        add_part_with_state(old, found, Part::default());
    }
}

fn add_part_with_state(old: &mut Layout, found: FoundState, part: Part) {
    let name = found.part.to_owned();
    if old.parts.contains_key(found.part) {
        let unknown_basis = StateBasis::default();
        old.retired.push(RetiredState { part: name, state: found.state, basis: unknown_basis, is_stale: true });
        return;
    }
    old.parts.insert(name, Part { state: Some(found.state), is_repartitioned: true, renamed_from: None, ..part });
}

fn add_declared_parts_without_state(old: &mut Layout, declared: &Layout) {
    for (name, part) in &declared.parts {
        if part.state.is_none() && !old.parts.contains_key(name) {
            old.parts.insert(name.clone(), Part { renamed_from: None, ..part.clone() });
        }
    }
}

/// A repartition or replay topic that the manifest does not account for tells of a part of unknown kind. Such a part
/// differs from any that is declared, so its topics are drained.
fn add_parts_of_undeclared_topics(old: &mut Layout, declared: &Layout, survey: &TopicSurvey) {
    for (name, _) in survey.internal_topics(REPARTITION_SUFFIX) {
        let is_declared = declared.parts.get(name).is_some_and(|part| part.is_repartitioned);
        if !is_declared {
            let part = old.parts.entry(name.into()).or_default();
            part.kind = None;
            part.is_repartitioned = true;
        }
    }
    for (name, _) in survey.internal_topics(REPLAY_SUFFIX) {
        if !declared.parts.contains_key(name) {
            old.parts.entry(name.into()).or_default();
        }
    }
}

/// Refuses to go on with a state if nothing says which records it has had.
fn check_offsets_are_known(
    old: &Layout,
    next: &Layout,
    survey: &TopicSurvey,
    topology: &Topology,
    inspector: &mut dyn Inspect,
) -> Result<()> {
    let fed_states = states_fed_by(next, survey, SurveyedPartition::was_written);
    let states_with_unknown_input = states_fed_by(next, survey, SurveyedPartition::has_no_offset_for_its_records);
    for (name, part) in &old.parts {
        let Some(state) = &part.state else { continue };
        if !fed_states.contains(&state.name) {
            continue;
        }

        let repartition_name = topology.internal_topic(&layout::repartition(name));
        let changelog_name = topology.internal_topic(&layout::changelog(&state.name));
        let Some(repartition) = survey.topics.get(&repartition_name) else { continue };
        let Some(changelog) = survey.topics.get(&changelog_name) else { continue };
        // Format 1, which has no descriptor, sent every record through the repartition topic.
        let may_have_skipped = states_with_unknown_input.contains(&state.name)
            && read_descriptor(&changelog_name, changelog, inspector)?.is_some();
        let ranges = changelog_ranges_without_offset(changelog, repartition, may_have_skipped);
        if has_record(&changelog_name, &ranges, inspector)? {
            return Err(Failure::Fatal(format!(
                "`{name}` has state, but the group {} has no offsets, so its input would be applied twice; \
                 start with the `groupIdSuffix` that it last had, or set the group's offsets in its inputs and in \
                 {repartition_name}, or write a new `stateVersion` to start empty",
                topology.group
            )));
        }
    }
    Ok(())
}

/// The states that get records from an input which has such a partition.
fn states_fed_by(layout: &Layout, survey: &TopicSurvey, is_such: fn(&SurveyedPartition) -> bool) -> BTreeSet<String> {
    let mut inputs = layout.inputs();
    inputs.retain(|input| survey.topics.get(*input).is_some_and(|topic| topic.partitions.iter().any(is_such)));
    inputs.into_iter().flat_map(|input| layout.states_fed_by(input)).collect()
}

/// The changelog's partitions that may have had input, and for which the group has no offset in the repartition topic.
///
/// A partition of a state is begun together with an offset in the same partition of its repartition topic. So if one
/// of these has a record, that offset is lost. Input that `may_have_skipped` that topic has left no trace there.
fn changelog_ranges_without_offset(
    changelog: &SurveyedTopic,
    repartition: &SurveyedTopic,
    may_have_skipped: bool,
) -> Vec<(i32, Range<i64>)> {
    let mut ranges = Vec::new();
    for (of_changelog, of_repartition) in changelog.partitions.iter().zip(&repartition.partitions) {
        if (of_repartition.was_written() || may_have_skipped) && of_repartition.group_offset.is_none() {
            ranges.push((of_changelog.number, of_changelog.offset_range.clone()));
        }
    }
    ranges
}

/// The group's offsets, as records of the positions topic.
fn position_records(survey: &TopicSurvey, next: &Layout, group: &str) -> Vec<Record> {
    let mut records = Vec::new();
    for (name, topic) in &survey.topics {
        let fed_states = next.states_fed_by(name);
        // In format 1, the state that goes with a repartition topic has its part's name.
        let format_1_states = BTreeSet::from_iter(survey.stem_of(name, REPARTITION_SUFFIX).map(str::to_owned));

        for partition in &topic.partitions {
            let Some(group_offset) = &partition.group_offset else { continue };
            let topic_id = match group_offset.committed_by {
                CommittedBy::Start { topic_id, .. } | CommittedBy::Copy { topic_id, .. } => topic_id,
                CommittedBy::None | CommittedBy::Format1WithState => topic.id,
            };
            let states = match group_offset.committed_by {
                CommittedBy::Format1WithState => format_1_states.clone(),
                _ => fed_states.clone(),
            };
            let position = Position { offset: group_offset.offset, topic_id, states, ..Position::default() };
            records.push(PositionsLog::adopted_record(group, &(name.clone(), partition.number), &position));
        }
    }
    records
}

impl FoundState<'_> {
    fn is_declared_in(&self, declared: &Layout) -> bool {
        declared.state_of(self.part).is_some_and(|state| state.name == self.state.name)
    }
}
