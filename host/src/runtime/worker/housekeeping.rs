//! What a worker does by the clock: it stores new positions, sweeps state, trims its topics and checks on them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::task::TaskState;
use super::{Surroundings, Worker, WorkerState};
use crate::kafka::{Broker, Failure, Result};
use crate::message::Partition;
use crate::runtime::admission;
use crate::runtime::desk::Connection;
use crate::telemetry::{Series, instruments};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const TRIM_INTERVAL: Duration = Duration::from_secs(30);
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// A question that gets no answer holds up the worker, so it is not soon asked again.
pub const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);
const CHECKING: &str = "check on its topics";

pub struct Housekeeping {
    sweep_due: Instant,
    trim_due: Instant,
    check_due: Instant,
    /// In the repartition and replay topics, the offsets that are committed and not yet asked to be trimmed.
    processed: BTreeMap<Partition, i64>,
    /// Those that the broker has yet to answer for.
    trimming: BTreeMap<Partition, i64>,
    /// Another application may have joined the group in the same rebalance.
    doubts_owner: bool,
    trims: Chore,
    checks: Chore,
}

/// Counts each failure of one task, and logs each new cause.
struct Chore {
    failures: Series,
    cause: Option<String>,
}

impl Housekeeping {
    pub fn new(around: &Surroundings, now: Instant) -> Self {
        let chore = |task| {
            let labels = [("application", &*around.topology.application), ("task", task)];
            Chore { failures: around.metrics.series(&instruments::HOUSEKEEPING_FAILURES, &labels), cause: None }
        };
        Self {
            sweep_due: now + SWEEP_INTERVAL,
            trim_due: now + TRIM_INTERVAL,
            check_due: now + CHECK_INTERVAL,
            processed: BTreeMap::new(),
            trimming: BTreeMap::new(),
            doubts_owner: false,
            trims: chore("trim"),
            checks: chore("check"),
        }
    }

    pub fn note_processed(&mut self, partition: Partition, offset: i64) {
        self.processed.extend((offset > 0).then_some((partition, offset)));
    }

    pub fn note_failed_check(&mut self, failure: &Failure, around: &Surroundings) {
        self.checks.note(Some(failure.to_string()), CHECKING, around);
    }

    pub fn note_assignment(&mut self) {
        self.doubts_owner = true;
    }
}

impl Chore {
    fn note(&mut self, failure: Option<String>, what: &str, around: &Surroundings) {
        if let Some(cause) = &failure {
            self.failures.add(1);
            if self.cause.as_ref() != Some(cause) {
                around
                    .logger
                    .warning(format_args!("{} cannot {what}, and tries again: {cause}", around.topology.application));
            }
        }
        self.cause = failure;
    }
}

impl<B: Broker> Worker<B> {
    pub(super) fn tidy(&mut self) -> Result<()> {
        self.store_new_positions()?;
        self.sweep()?;
        self.trim();
        let now = self.broker.now().instant;
        if now >= self.housekeeping.check_due && matches!(self.state, WorkerState::Running) {
            let failure = self.check()?.map(|failure| failure.to_string());
            let pause = if failure.is_some() { PAUSE_AFTER_FAILURE } else { CHECK_INTERVAL };
            self.housekeeping.check_due = self.broker.now().instant + pause;
            self.housekeeping.checks.note(failure, CHECKING, &self.around);
        }
        if self.epoch.inputs == 0
            && self.carried.watchdog.is_idle(now)
            && self.tasks.values().all(|task| task.is_stored)
        {
            self.carried.budget.forget_trouble();
        }
        Ok(())
    }

    /// Asks Kafka something that may take long. With nothing to commit, a shutdown need not wait for the answer.
    pub(super) fn ask<T>(&mut self, question: impl FnOnce(&mut B) -> T) -> T {
        if self.epoch.opened().is_none() {
            *self.around.desk.connection.lock() = Connection::Idle(Instant::now());
        }
        let answer = question(&mut self.broker);
        *self.around.desk.connection.lock() = Connection::Open;
        answer
    }

    /// A task commits where it starts, so that this holds even if it gets no record before its group is lost.
    fn store_new_positions(&mut self) -> Result<()> {
        let mut has_news = false;
        for (partition, task) in self.tasks.iter().filter(|(_, task)| !task.is_stored && !task.is_preparing()) {
            if !self.epoch.covered().contains_key(partition) {
                self.epoch.cover(*partition, task.next..task.next, self.broker.now().instant);
                has_news = true;
            }
        }
        if has_news { self.commit() } else { Ok(()) }
    }

    fn sweep(&mut self) -> Result<()> {
        let now = self.broker.now();
        if now.instant < self.housekeeping.sweep_due {
            return Ok(());
        }
        self.housekeeping.sweep_due = now.instant + SWEEP_INTERVAL;
        for (partition, task) in self.tasks.iter_mut().filter(|(_, task)| matches!(task.state, TaskState::Running)) {
            // Offsets go with every transaction, since they are what fences it.
            if let Some(holding) = &mut task.holding
                && holding.sweep(now.millis)?
            {
                self.epoch.cover(*partition, task.next..task.next, now.instant);
            }
        }
        Ok(())
    }

    fn trim(&mut self) {
        let (now, chores) = (self.broker.now().instant, &mut self.housekeeping);
        if let Some(outcome) = self.broker.take_trimmed() {
            for (partition, offset) in std::mem::take(&mut chores.trimming).into_iter().filter(|_| outcome.is_err()) {
                chores.processed.entry(partition).or_insert(offset);
            }
            let what = "delete what it has processed from its own topics, which grow meanwhile";
            chores.trims.note(outcome.err(), what, &self.around);
        }
        if now >= chores.trim_due && !chores.processed.is_empty() {
            chores.trim_due = now + TRIM_INTERVAL;
            chores.trimming = std::mem::take(&mut chores.processed);
            self.broker.trim(&Vec::from_iter(chores.trimming.clone()));
        }
    }

    /// Fails on what it finds wrong. Gives the failure if it cannot find out.
    fn check(&mut self) -> Result<Option<Failure>> {
        let topology = self.around.topology.clone();
        match self.ask(|broker| broker.find_replaced(&Vec::from_iter(topology.ids()))) {
            Ok(Some(topic)) => return self.reconnect(self.was_deleted(topic)),
            Ok(None) => {}
            Err(failure) => return Ok(Some(failure)),
        }
        if self.housekeeping.doubts_owner {
            let found = self.ask(|broker| {
                let inputs = admission::find_inputs(&topology, broker.inspector())?;
                let offsets = broker.inspector().group_offsets(&topology.group, &inputs);
                broker.inspector().disconnect();
                Ok((inputs, offsets?))
            });
            match found {
                Ok((inputs, offsets)) => admission::check_owner(&topology, &inputs, &offsets)?,
                Err(failure) => return Ok(Some(failure)),
            }
            self.housekeeping.doubts_owner = false;
        }
        self.watch()
    }
}
