//! Rests until the worker's team may use the CPU for one more batch.

use std::time::Duration;

use crate::kafka::{Broker, Result};
use crate::limit::Limit;
use crate::runtime::worker::state::Worker;

/// How often a worker that rests looks whether it has something else to do.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A shorter wait is only that for a teammate's batch.
const MIN_REST: Duration = Duration::from_millis(20);
/// After so long it gives up its place and polls, so that it stays in its group.
const MAX_REST: Duration = Duration::from_secs(60);

impl<B: Broker> Worker<B> {
    /// Says whether the worker has a turn. If not, it must leave its work for a later iteration.
    pub(super) fn await_turn(&mut self) -> Result<bool> {
        if self.throttle.turn.is_some() {
            return Ok(true);
        }
        let mut turn = self.context.cpu.queue();
        if !turn.wait(Duration::ZERO) {
            let began = self.now();
            loop {
                let has_begun = turn.wait(CHECK_INTERVAL);
                let waited = self.now() - began;
                if waited >= MIN_REST {
                    self.note_rest();
                }
                if has_begun {
                    self.throttle.rested += waited;
                    break;
                }

                // What is done already must not wait for the turn.
                if self.is_commit_due() {
                    self.send_and_commit()?;
                }
                self.report_health();
                if self.must_stop_processing() || self.rebalance.is_some() || waited > MAX_REST {
                    return Ok(false);
                }
            }
        }
        self.throttle.turn = Some(turn);
        Ok(true)
    }

    /// For work that takes no turn, since it mostly waits for Kafka. Says whether the worker has rested instead.
    pub(super) fn rest_if_overdrawn(&mut self) -> bool {
        self.context.cpu.note_work();
        let is_overdrawn = self.context.cpu.is_overdrawn();
        if is_overdrawn {
            self.context.handle.sleep(CHECK_INTERVAL);
            self.note_rest();
        }
        is_overdrawn
    }

    fn note_rest(&mut self) {
        let Some(reason) = self.context.cpu.reason() else { return };
        if self.throttle.note_rest(reason, self.broker.now().instant) {
            self.context.metrics.limit_exceeded(self.application(), None, Limit::Cpu).add(1);
        }
    }
}
