//! Answers a worker's request to join its group.

use super::group::check_group_owner;
use super::layout_change::{ChangeOutcome, try_to_change_layout};
use super::partitions::find_input_partitions;
use super::reasons::describe_undecided_positions;
use super::request::{Admission, AdmissionRequest};
use super::start_offsets::offer_start_offsets;
use crate::kafka::{Inspect, Result};
use crate::layout::{Change, PositionsLog, plan_change};

/// Admits a worker if the stored layout has its graph. Otherwise it first tries to store a layout that has.
///
/// It brings `positions_log` up to date on the way.
pub fn admit(
    request: &AdmissionRequest,
    inspector: &mut dyn Inspect,
    positions_log: &mut PositionsLog,
) -> Result<Admission> {
    let topology = request.topology;
    let inputs = find_input_partitions(topology, inspector)?;
    let group_offsets = inspector.group_offsets(&topology.group, &inputs)?;
    check_group_owner(topology, &inputs, &group_offsets)?;

    loop {
        let has_caught_up = inspector.catch_up(positions_log)?;
        if !has_caught_up {
            return Ok(Admission::Wait(describe_undecided_positions(topology)));
        }

        if let Some(command) = positions_log.unfinished {
            return Ok(Admission::Wait(command.describe(&topology.application)));
        }
        if let Some(layout) = &positions_log.layout
            && plan_change(layout, request.declared) == Change::Swap
        {
            offer_start_offsets(&inputs, &group_offsets, topology, layout, inspector, positions_log)?;
            return Ok(Admission::Granted(layout.clone()));
        }

        match try_to_change_layout(request, inspector, positions_log)? {
            ChangeOutcome::ReadAgain => {}
            ChangeOutcome::Blocked(admission) => return Ok(admission),
        }
    }
}
