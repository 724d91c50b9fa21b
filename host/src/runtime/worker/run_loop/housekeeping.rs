//! What a worker does besides records: it stores new positions, sweeps state, trims its topics and makes its checks.

use std::time::Instant;

use crate::kafka::{Broker, GroupOffsets, Inspect, Result};
use crate::layout::TopicPartition;
use crate::parts::Topology;
use crate::runtime::admission;
use crate::runtime::worker::housekeeping::{
    CHECK_INTERVAL, CHECK_INTERVAL_AFTER_FAILURE, CheckOutcome, IDLE_CHECK_INTERVAL, LONG_IDLE_TIME, SWEEP_INTERVAL,
};
use crate::runtime::worker::state::Worker;

/// The partitions of the input topics, and the group's offset in each.
struct InputOffsets {
    partitions: Vec<TopicPartition>,
    offsets: GroupOffsets,
}

impl<B: Broker> Worker<B> {
    pub(super) fn do_housekeeping(&mut self) -> Result<()> {
        self.store_new_positions()?;
        self.sweep_expired_state()?;
        self.housekeeping.trimmer.run(&mut self.broker, &self.context);

        let now = self.now();
        if now >= self.housekeeping.check_due && self.is_running() {
            let outcome = self.run_checks()?;
            self.schedule_next_checks(outcome);
        }
        if self.has_nothing_to_commit(now) {
            self.retained.budget.forget_failures();
        }
        Ok(())
    }

    /// Has each new task commit where it starts, so that this holds even if it gets no record before its group is lost.
    fn store_new_positions(&mut self) -> Result<()> {
        let mut needs_commit = false;
        for (partition, task) in &self.tasks {
            if task.is_position_stored || task.is_preparing() {
                continue;
            }
            if !self.pending.offset_ranges().contains_key(partition) {
                self.pending.add_unmoved_offset(*partition, task.next_offset, self.broker.now().instant);
                needs_commit = true;
            }
        }
        if needs_commit {
            self.send_and_commit()?;
        }
        Ok(())
    }

    fn sweep_expired_state(&mut self) -> Result<()> {
        let now = self.broker.now();
        if now.instant < self.housekeeping.sweep_due {
            return Ok(());
        }
        self.housekeeping.sweep_due = now.instant + SWEEP_INTERVAL;

        for (partition, task) in self.tasks.iter_mut().filter(|(_, task)| task.is_running()) {
            let Some(store) = &mut task.store else { continue };
            store.sweep(now.millis)?;
            // Offsets go with every transaction, since they are what fences it.
            if store.has_changes() {
                self.pending.add_unmoved_offset(*partition, task.next_offset, now.instant);
            }
        }
        Ok(())
    }

    /// Makes the periodic checks, up to the first that gets no answer. It fails on what one of them finds wrong.
    fn run_checks(&mut self) -> Result<CheckOutcome> {
        if let CheckOutcome::Unanswered(failure) = self.check_all_topics()? {
            return Ok(CheckOutcome::Unanswered(failure));
        }
        if let CheckOutcome::Unanswered(failure) = self.check_group_owner()? {
            return Ok(CheckOutcome::Unanswered(failure));
        }
        self.check_for_stall()
    }

    fn schedule_next_checks(&mut self, outcome: CheckOutcome) {
        let now = self.now();
        match outcome {
            CheckOutcome::Passed => {
                let watchdog = &self.retained.watchdog;
                let is_at_rest = watchdog.idle_time(now) > LONG_IDLE_TIME && !watchdog.has_stall();
                self.housekeeping.check_due = now + if is_at_rest { IDLE_CHECK_INTERVAL } else { CHECK_INTERVAL };
                self.housekeeping.check_failures.note_success();
            }
            CheckOutcome::Unanswered(failure) => {
                self.housekeeping.check_due = now + CHECK_INTERVAL_AFTER_FAILURE;
                self.housekeeping.check_failures.note_failure(failure.to_string(), &self.context);
            }
        }
    }

    /// Fails if any topic was deleted. This also covers the topics that give no records or are only written.
    fn check_all_topics(&mut self) -> Result<CheckOutcome> {
        let topics = Vec::from_iter(self.context.topology.ids());
        match self.slow_request(|broker| broker.find_replaced(&topics)) {
            Ok(Some(topic)) => self.reconnect(self.describe_deletion(topic)),
            Ok(None) => Ok(CheckOutcome::Passed),
            Err(failure) => Ok(CheckOutcome::Unanswered(failure)),
        }
    }

    /// Once after each assignment, fails if another application has committed offsets in the group.
    fn check_group_owner(&mut self) -> Result<CheckOutcome> {
        if !self.housekeeping.must_check_group_owner {
            return Ok(CheckOutcome::Passed);
        }

        let topology = self.context.topology.clone();
        let inputs = match self.slow_request(|broker| read_input_offsets(&topology, broker.inspector())) {
            Ok(inputs) => inputs,
            Err(failure) => return Ok(CheckOutcome::Unanswered(failure)),
        };
        admission::check_group_owner(&topology, &inputs.partitions, &inputs.offsets)?;
        self.housekeeping.must_check_group_owner = false;
        Ok(CheckOutcome::Passed)
    }

    /// Whether the worker is idle with all its work committed. No commit would then show that commits work again.
    fn has_nothing_to_commit(&self, now: Instant) -> bool {
        self.pending.input_count() == 0
            && self.retained.watchdog.is_idle(now)
            && self.tasks.values().all(|task| task.is_position_stored)
    }
}

fn read_input_offsets(topology: &Topology, inspector: &mut dyn Inspect) -> Result<InputOffsets> {
    let partitions = admission::find_input_partitions(topology, inspector)?;
    let offsets = inspector.group_offsets(&topology.group, &partitions);
    inspector.disconnect();
    Ok(InputOffsets { partitions, offsets: offsets? })
}
