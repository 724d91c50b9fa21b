//! Stores the next layout, once no host runs the old one and its topics are drained.

use std::collections::BTreeSet;

use super::adoption::{Adopted, adopt};
use super::backlog::find_backlog;
use super::group::find_other_hosts;
use super::reasons::HANGING_TRANSACTION_ADVICE;
use super::request::{Admission, AdmissionRequest};
use crate::kafka::{Failure, Inspect, Result};
use crate::layout::{Change, Layout, PositionsLog, plan_change};
use crate::message::Record;

/// What came of a try to change the layout.
pub enum ChangeOutcome {
    /// This host or another may have stored a layout, so the positions topic must be read again.
    ReadAgain,
    /// Something is in the way, and this is the answer to give.
    Blocked(Admission),
}

/// The layout to store, and what must happen before that.
struct NextLayout {
    layout: Layout,
    /// The relative names of the topics that must be drained first.
    topics_to_drain: Vec<String>,
}

/// It fails if the change is refused for good.
pub fn try_to_change_layout(
    request: &AdmissionRequest,
    inspector: &mut dyn Inspect,
    positions_log: &mut PositionsLog,
) -> Result<ChangeOutcome> {
    let &AdmissionRequest { topology, declared, may_change_layout } = request;

    // A change that is refused need not wait for anything.
    if let Some(stored) = &positions_log.layout
        && let Change::Refuse(reason) = plan_change(stored, declared)
    {
        return Err(Failure::Fatal(reason));
    }

    // Hosts with the old layout must have left, unless the two layouts can run side by side.
    let is_independent = positions_log.layout.as_ref().is_some_and(|stored| stored.is_independent_of(declared));
    if !is_independent {
        if let Some(reason) = find_hosts_in_either_group(request, inspector, positions_log)? {
            return Ok(ChangeOutcome::Blocked(Admission::Wait(reason)));
        }
        // Those that have just left may have committed more.
        let generation_before = stored_generation(positions_log);
        let has_caught_up = inspector.catch_up(positions_log)?;
        if !has_caught_up || stored_generation(positions_log) != generation_before {
            return Ok(ChangeOutcome::ReadAgain);
        }
    }

    let Some(Adopted { layout: old, position_records }) = find_old_layout(request, inspector, positions_log)? else {
        let reason = format!("Kafka holds back its group's offsets; {HANGING_TRANSACTION_ADVICE}");
        return Ok(ChangeOutcome::Blocked(Admission::Wait(reason)));
    };
    let next = plan_next_layout(&old, declared)?;

    let topics: Vec<_> = next.topics_to_drain.iter().map(|name| topology.internal_topic(name)).collect();
    if let Some(reason) = find_backlog(&topics, &old.group, inspector, positions_log)? {
        return Ok(ChangeOutcome::Blocked(Admission::Drain { topics, reason }));
    }
    if !may_change_layout && !is_independent {
        return Ok(ChangeOutcome::Blocked(Admission::ChangeNotAllowed));
    }

    let layout = Layout { drained_at: positions_log.next, ..next.layout };
    store_layout(&layout, position_records, inspector, positions_log)?;
    Ok(ChangeOutcome::ReadAgain)
}

/// Returns a reason to wait, if hosts of this application are in the stored layout's group or in the declared one's.
fn find_hosts_in_either_group(
    request: &AdmissionRequest,
    inspector: &mut dyn Inspect,
    positions_log: &PositionsLog,
) -> Result<Option<String>> {
    let mut groups = BTreeSet::from([&request.declared.group]);
    if let Some(stored) = &positions_log.layout {
        groups.insert(&stored.group);
    }
    for group in groups {
        if let Some(reason) = find_other_hosts(request.topology, group, inspector)? {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}

fn stored_generation(positions_log: &PositionsLog) -> Option<u64> {
    positions_log.layout.as_ref().map(|layout| layout.generation)
}

/// The stored layout, or else an adopted one. Returns `None` while an undecided transaction holds up the adoption.
fn find_old_layout(
    request: &AdmissionRequest,
    inspector: &mut dyn Inspect,
    positions_log: &PositionsLog,
) -> Result<Option<Adopted>> {
    match &positions_log.layout {
        Some(stored) => Ok(Some(Adopted { layout: stored.clone(), position_records: Vec::new() })),
        None => adopt(request.topology, request.declared, inspector),
    }
}

fn plan_next_layout(old: &Layout, declared: &Layout) -> Result<NextLayout> {
    match plan_change(old, declared) {
        Change::Refuse(reason) => Err(Failure::Fatal(reason)),
        Change::Restart { drain, layout } => Ok(NextLayout { layout, topics_to_drain: drain }),
        // An adopted layout may have the declared graph already, and must still be stored.
        Change::Swap => {
            let layout = Layout { generation: old.generation + 1, ..old.clone() };
            Ok(NextLayout { layout, topics_to_drain: Vec::new() })
        }
    }
}

/// Writes any adopted positions and then the layout, so that no layout is stored without its positions.
fn store_layout(
    layout: &Layout,
    position_records: Vec<Record>,
    inspector: &mut dyn Inspect,
    positions_log: &mut PositionsLog,
) -> Result<()> {
    let mut records = position_records;
    records.extend(PositionsLog::layout_records(layout));
    inspector.store(records)?;

    // Of two hosts' layouts, readers keep the first and compaction keeps the last. So the winner is written again.
    let has_caught_up = inspector.catch_up(positions_log)?;
    if has_caught_up
        && let Some(winner) = &positions_log.layout
        && winner != layout
    {
        inspector.store(PositionsLog::layout_records(winner))?;
    }
    Ok(())
}
