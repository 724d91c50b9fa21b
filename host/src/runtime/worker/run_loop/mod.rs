//! The worker's loop. Each file in this folder is one of its steps.
//!
//! A message goes through four of them:
//!
//! 1. `poll` fetches it from Kafka, in a batch. Before that, `pause` chooses the partitions to read.
//! 2. `process` runs the parts on it. Its outputs, spans, counts and offset go into the pending commit, and its changes
//!    to state wait in its task's store.
//! 3. `send` hands the outputs and the changes to the producer. With exactly-once that is the first half of a commit.
//!    With at-least-once the outputs go right after step 2.
//! 4. `commit` commits the offsets, and the transaction if there is one. Only then do the changes reach the local
//!    tables, and the counts the metrics. `export_totals` does the same for the declared metrics.
//!
//! A message for a part with state goes through them twice, unless `deliver_locally` spares it the repartition topic.
//!
//! If any of that fails, `recover` drops all that is pending and has it read again.
//!
//! For windows and timers, `marks` sends word of how far time has got, and `fire` runs the parts on what is due.
//!
//! The other steps get tasks ready for records:
//! - `rebalance` follows the consumer group, and `create_tasks` makes a task for each partition that it assigns.
//! - `prepare_tasks` restores, bootstraps and migrates their state, and `state_check` refuses a state that is wrong.
//! - `await_registry` finds out whether the schemas that the records need are there.
//! - `await_tables` finds out whether the tables have the rows that the records must see.
//! - `await_turn` rests while the worker's team has had its share of the CPU.
//!
//! Or they watch over the worker:
//! - `housekeeping` does the periodic work, which includes `stall_check`.
//! - `topic_check` notices a topic that was deleted and made again.
//! - `drain` empties the internal topics before the worker leaves.
//! - `health` tells the supervisor how the worker is.

mod await_registry;
mod await_tables;
mod await_turn;
mod commit;
mod create_tasks;
mod deliver_locally;
mod drain;
mod export_totals;
mod fire;
mod health;
mod housekeeping;
mod marks;
mod pause;
mod poll;
mod prepare_tasks;
mod process;
mod rebalance;
mod recover;
mod send;
mod stall_check;
mod state_check;
mod topic_check;

use super::state::Worker;
use crate::kafka::{Broker, Result};

impl<B: Broker> Worker<B> {
    /// Works until the application stops or has drained, or until the clients must be made anew.
    pub fn run(&mut self) -> Result<()> {
        while !self.is_done() {
            self.run_once()?;
            if let Some(duration) = self.failure_backoff.take_sleep() {
                self.context.handle.sleep(duration);
            }
        }
        self.finish()
    }

    /// One iteration of the loop. It fails only with `Broken` or `Fatal`.
    pub fn run_once(&mut self) -> Result<()> {
        let standby_reason = self.context.standby.lock().reason();
        if let Some(reason) = standby_reason {
            return self.reconnect(reason);
        }

        let outcome = self.poll_process_send_commit();
        self.throttle.turn = None;
        if let Err(failure) = outcome {
            self.recover(failure)?;
        }

        if let Some(rebalance) = self.rebalance.take() {
            self.handle_rebalance(rebalance)?;
        }
        self.try_to_accept_assignment()?;

        self.export_totals(Vec::new())?;
        self.report_health();
        Ok(())
    }

    fn poll_process_send_commit(&mut self) -> Result<()> {
        self.begin_drain_if_ordered();
        self.poll_tables()?;

        // Poll.
        let batches = self.poll()?;
        self.swap_revision_if_pending();
        self.poll_registry();
        let polled_at = self.now();
        self.retained.watchdog.note_poll(&batches, polled_at);
        self.check_topics_of_batches(&batches)?;

        // Process.
        self.process(batches)?;
        if self.rebalance.is_some() {
            // The group waits for this worker, so all else is left for a later iteration.
            return Ok(());
        }

        // Do the work that no record asks for.
        if !self.awaits_collector() {
            let processing_time = self.now() - polled_at;
            self.prepare_tasks(processing_time)?;
            self.fire_all_due()?;
            self.keep_time()?;
            self.do_housekeeping()?;
        }

        // Send and commit.
        if self.is_commit_due() {
            self.deliver_locally()?;
            self.emit_updates()?;
            // An update may be for a later stage.
            self.deliver_locally()?;
            self.send_and_commit()?;
        }

        self.continue_drain()
    }

    /// Whether the worker has been told to stop or to pause, or has drained.
    pub fn is_done(&self) -> bool {
        let has_drained = self.drain.as_ref().is_some_and(|drain| drain.is_done);
        self.context.handle.is_stopping() || has_drained || self.context.pause_watch.current() != self.context.pause
    }

    /// Commits what it can. It also leaves the group, unless its host is only being restarted.
    pub fn finish(&mut self) -> Result<()> {
        self.commit_or_rewind()?;
        self.wait_for_last_totals();
        let is_paused = self.context.pause_watch.current().order().is_some();
        if is_paused || self.context.handle.drain_order().is_some_and(|order| order.leaves_group) {
            self.broker.leave();
        }
        Ok(())
    }
}
