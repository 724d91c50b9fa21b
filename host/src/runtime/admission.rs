//! Decides whether a worker may join its group, and stores the layout that it will run.

use std::collections::BTreeSet;

use super::adoption::adopt;
use super::backlog::{self, places_of};
use crate::kafka::{Failure, GroupMember, GroupOffsets, Inspect, Result, name_missing};
use crate::layout::{
    Change, CommittedBy, GroupOffset, Layout, PositionsLog, StartInputs, TopicPartition, find_start, plan_change,
};
use crate::parts::{Role, Topology};

pub enum Admission {
    /// With the layout that is in force.
    Granted(Layout),
    /// Another host or a transaction is in the way, which may pass by itself.
    Wait(String),
    /// The version with the stored layout must first process what is in these topics.
    Drain { topics: Vec<String>, reason: String },
    /// Nothing is in the way of the change, but it was not to be made.
    Withheld,
}

/// One application's wish to run.
pub struct Applicant<'a> {
    pub topology: &'a Topology,
    pub declared: &'a Layout,
    /// It may store another layout than the one in force.
    pub may_change: bool,
}

pub fn admit(applicant: &Applicant, inspector: &mut dyn Inspect, stored: &mut PositionsLog) -> Result<Admission> {
    let topology = applicant.topology;
    let inputs = find_inputs(topology, inspector)?;
    let offsets = inspector.group_offsets(&topology.group, &inputs)?;
    check_owner(topology, &inputs, &offsets)?;
    loop {
        if !inspector.catch_up(stored)? {
            return Ok(Admission::Wait(undecided_positions(topology)));
        }
        let in_force = stored.layout.as_ref().filter(|layout| plan_change(layout, applicant.declared) == Change::Swap);
        if let Some(layout) = in_force.cloned() {
            let unmarked = inputs.iter().zip(&offsets).filter(|(_, offset)| offset.is_none());
            let unmarked: Vec<_> = unmarked.map(|(place, _)| place.clone()).collect();
            mark_starts(&unmarked, unmarked.len() == inputs.len(), (topology, &layout), inspector, stored)?;
            return Ok(Admission::Granted(layout));
        }
        if let Some(obstacle) = change(applicant, inspector, stored)? {
            return Ok(obstacle);
        }
    }
}

pub fn undecided_positions(topology: &Topology) -> String {
    format!("a transaction in {} is undecided; {FIND_HANGING}", topology.topic(topology.positions).name)
}

pub const FIND_HANGING: &str = "if it lasts, look for it with `kafka-transactions.sh find-hanging`";

/// The partitions of the topics that the manifest reads. It fails while one that it names is missing.
pub fn find_inputs(topology: &Topology, inspector: &mut dyn Inspect) -> Result<Vec<TopicPartition>> {
    let named = topology.named_topics();
    let found = inspector.describe(&named)?;
    if let Some(reason) = name_missing(&named, &found) {
        return Err(Failure::Broken(reason));
    }
    let inputs = topology.topics.iter().filter(|topic| topic.role == Role::NamedComponent && topic.is_read);
    Ok(inputs.flat_map(|topic| places_of(&topic.name, &found[&*topic.name])).collect())
}

/// Refuses a group in which another application, or this one in another environment, reads the same topics.
pub fn check_owner(topology: &Topology, places: &[TopicPartition], offsets: &GroupOffsets) -> Result<()> {
    let mut owners =
        places.iter().zip(offsets).filter_map(|((topic, _), offset)| Some((topic, offset.as_ref()?.owner()?)));
    match owners.find(|(_, owner)| *owner != topology.prefix) {
        Some((topic, owner)) => Err(Failure::Fatal(format!(
            "the group {} belongs to {owner}, and the two would take each other's records from {topic}; \
             set another `groupIdSuffix` here, or if that one is gone for good, set the group's offsets anew",
            topology.group
        ))),
        None => Ok(()),
    }
}

/// Stores the next layout, or says what is in the way.
fn change(applicant: &Applicant, inspector: &mut dyn Inspect, stored: &mut PositionsLog) -> Result<Option<Admission>> {
    let &Applicant { topology, declared, .. } = applicant;
    let is_independent = stored.layout.as_ref().is_some_and(|old| old.is_independent_of(declared));
    if let Some(Change::Refuse(reason)) = stored.layout.as_ref().map(|old| plan_change(old, declared)) {
        return Err(Failure::Fatal(reason));
    }
    if !is_independent {
        let groups = stored.layout.iter().map(|old| &old.group).chain([&declared.group]);
        for group in BTreeSet::from_iter(groups) {
            if let Some(reason) = other_hosts(topology, group, inspector)? {
                return Ok(Some(Admission::Wait(reason)));
            }
        }
        // Those that have just left may have committed more.
        let generation = stored.layout.as_ref().map(|old| old.generation);
        if !inspector.catch_up(stored)? || generation != stored.layout.as_ref().map(|old| old.generation) {
            return Ok(None);
        }
    }

    let (old, mut records) = match &stored.layout {
        Some(old) => (old.clone(), Vec::new()),
        None => match adopt(topology, declared, inspector)? {
            Some(adopted) => adopted,
            None => return Ok(Some(Admission::Wait(format!("Kafka holds back its group's offsets; {FIND_HANGING}")))),
        },
    };
    let (drain, next) = match plan_change(&old, declared) {
        Change::Refuse(reason) => return Err(Failure::Fatal(reason)),
        Change::Restart { drain, layout } => (drain, layout),
        Change::Swap => (Vec::new(), Layout { generation: old.generation + 1, ..old.clone() }),
    };
    let topics: Vec<_> = drain.iter().map(|ending| topology.own(ending)).collect();
    if let Some(reason) = backlog::find(&topics, &old.group, inspector, stored)? {
        return Ok(Some(Admission::Drain { topics, reason }));
    }
    if !applicant.may_change && !is_independent {
        return Ok(Some(Admission::Withheld));
    }

    let next = Layout { drained_at: stored.next, ..next };
    records.extend(PositionsLog::layout_records(&next));
    inspector.store(records)?;
    // Compaction keeps the last of two hosts' records, and readers must keep the first.
    if inspector.catch_up(stored)?
        && let Some(winner) = stored.layout.as_ref().filter(|winner| **winner != next)
    {
        inspector.store(PositionsLog::layout_records(winner))?;
    }
    Ok(None)
}

/// Says why not, unless no member of a group works for this application.
pub fn other_hosts(topology: &Topology, group: &str, inspector: &mut dyn Inspect) -> Result<Option<String>> {
    let (members, own) = (inspector.members(group)?, topology.own(""));
    let is_own = |member: &GroupMember| member.topics.iter().any(|topic| topic.starts_with(&own));
    // While a group rebalances, Kafka does not say what its members read.
    let is_unknown = !members.is_empty() && members.iter().all(|member| member.topics.is_empty());
    Ok((is_unknown || members.iter().any(is_own)).then(|| match group == topology.group {
        true => format!("hosts in the group {group} still run another graph; give them this version too, or stop them"),
        false => format!(
            "its own topics belong to the group {group}, which is live; stop that, or go back to its `groupIdSuffix`"
        ),
    }))
}

/// Gives the group an offset where it has none. That marks it as this application's, and fixes a first start.
fn mark_starts(
    places: &[TopicPartition],
    is_group_new: bool,
    (topology, layout): (&Topology, &Layout),
    inspector: &mut dyn Inspect,
    stored: &PositionsLog,
) -> Result<()> {
    if places.is_empty() {
        return Ok(());
    }
    let topics = BTreeSet::from_iter(places.iter().map(|(topic, _)| topic.as_str()));
    let (found, offset_ranges) = (inspector.describe(&Vec::from_iter(topics))?, inspector.offset_ranges(places)?);
    let starts_at_end = topology.start_at_latest && is_group_new && !stored.has_positions_of(&topology.group);
    let start = |(place, extent): (&TopicPartition, _)| {
        let (topic_id, states) = (found.get(&place.0)?.id, layout.states_fed_by(&place.0));
        let evidence = StartInputs {
            position: stored.input_position(place, &topology.group, &states),
            group_offset: None,
            topic_id,
            extent,
            states: &states,
            is_in_transit: false,
            exactly_once: topology.exactly_once,
            starts_at_end: starts_at_end && !stored.has_fed(&place.0, &states),
            skips_gaps: false,
        };
        let offset = find_start(&evidence).ok()?.offset;
        Some((
            place.clone(),
            GroupOffset { offset, committed_by: CommittedBy::Start { owner: topology.prefix.clone(), topic_id } },
        ))
    };
    let starts: Vec<_> = places.iter().zip(offset_ranges).filter_map(start).collect();
    if !starts.is_empty() {
        inspector.offer_offsets(&topology.group, &starts);
    }
    Ok(())
}
