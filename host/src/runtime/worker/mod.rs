//! The loop that reads, processes and commits. It decides; a [`Broker`] does the I/O and tells the time.

mod epoch;
mod holding;
mod loader;
mod refusals;
mod seeding;
#[cfg(test)]
mod simulation;
mod strain;
mod vigil;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::epoch::Epoch;
use self::holding::Holding;
use self::loader::Loader;
use self::refusals::Refusals;
use self::strain::Strain;
use self::vigil::Vigil;
use super::desk::{Desk, Health, State};
use super::succession::Succession;
use crate::kafka::{Batch, Broker, Failure, Rebalance, Result};
use crate::message::{Incoming, Partition};
use crate::parts::{Conditions, Halt, Role, Topology};
use crate::state::Tables;
use crate::telemetry::otlp::SpanSink;
use crate::telemetry::{Logger, Metrics, instruments};

/// The longest that a worker waits for records, and so the longest before it sees that it must stop.
const IDLE_WAIT: Duration = Duration::from_millis(400);
/// After this long in one turn, the rest of what was fetched is left for later, so that the group is served.
const LONGEST_TURN: Duration = Duration::from_secs(2);
/// How long spans may take before the consumer is paused for them.
const SPAN_PATIENCE: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const TRIM_INTERVAL: Duration = Duration::from_secs(30);

pub struct Surroundings<'a> {
    pub topology: &'a Topology,
    pub desk: &'a Desk,
    pub tables: &'a dyn Tables,
    pub spans: Option<Arc<dyn SpanSink>>,
    pub metrics: &'a Metrics,
    pub logger: &'a Logger,
    pub commit_interval: Option<Duration>,
}

/// A partition that this worker has, and that is ready to be processed.
#[derive(Default)]
struct Claim {
    /// The offset to process next, once the consumer has given anything.
    next: Option<i64>,
    holding: Option<Holding>,
}

pub struct Worker<'a, B> {
    broker: B,
    around: &'a Surroundings<'a>,
    succession: &'a mut Succession,
    claims: BTreeMap<Partition, Claim>,
    loader: Loader,
    epoch: Epoch,
    refusals: Refusals,
    strain: Strain,
    vigil: Vigil,
    /// One that has arrived and is not yet accepted.
    rebalance: Option<Rebalance>,
    has_joined: bool,
    /// Every claim is paused until the collector has taken the epoch's spans.
    is_held: bool,
    to_trim: BTreeMap<Partition, i64>,
    swept: Instant,
    trimmed: Instant,
}

impl<'a, B: Broker> Worker<'a, B> {
    pub fn new(broker: B, around: &'a Surroundings<'a>, succession: &'a mut Succession) -> Self {
        let now = broker.now().instant;
        around.metrics.of_application(&instruments::ABORTS, &around.topology.application);
        Self {
            broker,
            around,
            succession,
            claims: BTreeMap::new(),
            loader: Loader::default(),
            epoch: Epoch::default(),
            refusals: Refusals::default(),
            strain: Strain::default(),
            vigil: Vigil::default(),
            rebalance: None,
            has_joined: false,
            is_held: false,
            to_trim: BTreeMap::new(),
            swept: now,
            trimmed: now,
        }
    }

    /// Works until the application stops, or until the clients must be made anew.
    pub fn run(&mut self) -> Result<()> {
        while !self.around.desk.is_stopping() {
            self.turn()?;
            if let Some(rest) = self.strain.take_rest() {
                self.around.desk.rest(rest);
            }
        }
        self.settle()
    }

    /// One round of the loop. It fails only with `Broken` or `Fatal`.
    fn turn(&mut self) -> Result<()> {
        let advanced = self.advance();
        self.recover(advanced)?;
        if let Some(rebalance) = self.rebalance.take() {
            self.follow(&rebalance)?;
        }
        let health = self.health();
        if self.around.desk.report(health.clone()) && health.state >= State::Waiting {
            self.around.logger.warning(format_args!(
                "{} is {}: {}",
                self.around.topology.application,
                health.state,
                health.detail.unwrap_or_default()
            ));
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        let interval = self.commit_interval();
        let wait = match self.epoch.opened() {
            _ if self.is_held || self.loader.is_busy() => Duration::ZERO,
            Some(opened) => (opened + interval).saturating_duration_since(self.broker.now().instant).min(IDLE_WAIT),
            None => IDLE_WAIT,
        };
        let polled = self.broker.poll(wait)?;
        self.rebalance = polled.rebalance;
        if self.succession.take_over(self.around.desk) {
            self.strain = Strain::default();
        }
        self.process(polled.batches)?;
        if self.rebalance.is_some() {
            return Ok(());
        }
        if !self.is_held {
            self.load()?;
            self.tidy()?;
            let has_begun = |partition: &_| self.claims.get(partition).is_some_and(|claim| claim.next.is_some());
            self.vigil.look(&mut self.broker, has_begun)?;
        }
        if self.is_held
            || self.strain.wants_rest()
            || self.epoch.opened().is_some_and(|opened| self.broker.now().instant >= opened + interval)
        {
            self.commit()?;
        }
        Ok(())
    }

    fn commit_interval(&self) -> Duration {
        self.around.commit_interval.unwrap_or(Duration::from_millis(if self.around.topology.exactly_once {
            100
        } else {
            1000
        }))
    }

    fn process(&mut self, batches: Vec<Batch>) -> Result<()> {
        // Noted first, so that a failure in one batch rewinds the later ones too.
        for batch in &batches {
            let first = batch.records.first().map_or(batch.next, |record| record.offset);
            match self.claims.get_mut(&batch.partition) {
                Some(claim) => _ = claim.next.get_or_insert(first),
                None => self.loader.note_early_fetch(batch.partition, first),
            }
        }
        let deadline = self.broker.now().instant + LONGEST_TURN;
        let mut unfinished = Vec::new();
        for Batch { partition, records, next } in batches {
            let mut rest = &records[..];
            while self.claims.contains_key(&partition) {
                let is_late = !rest.is_empty() && self.broker.now().instant > deadline;
                if self.is_held || is_late || self.around.desk.is_stopping() {
                    unfinished.push(partition);
                    break;
                }
                if !rest.is_empty() {
                    rest = &rest[self.process_some(partition, rest)?..];
                }
                if rest.is_empty() {
                    self.move_on(partition, next);
                }
                if self.epoch.is_full(self.claims.values().filter_map(|claim| claim.holding.as_ref()))
                    || self.refusals.wants_commit(&self.epoch)
                {
                    self.commit()?;
                }
                if rest.is_empty() {
                    break;
                }
            }
        }
        self.seek(&unfinished)
    }

    /// Gives the number of records that it handled.
    fn process_some(&mut self, partition: Partition, records: &[Incoming]) -> Result<usize> {
        let now = self.broker.now();
        let (records, facts) = self.refusals.narrow(partition, records, &self.epoch, self.broker.facts());
        let conditions = Conditions {
            facts: &facts,
            now: now.millis,
            on_probation: false,
            rekeying: &[],
            stopping: &self.around.desk.stopping,
        };
        let holding = self.claims.get_mut(&partition).and_then(|claim| claim.holding.as_mut());
        let mut no_store = None;
        let store = holding.map_or(&mut no_store, |holding| &mut holding.store);
        let processed =
            match self.succession.process((partition, records), store, conditions, (now.instant, self.around.desk)) {
                Ok(processed) => processed,
                Err(Halt::State(error)) => return Err(error.into()),
                Err(other) => return Err(Failure::Fatal(format!("a batch ended in {other:?}"))),
            };
        self.strain.note(
            partition.topic,
            processed.count,
            &processed.effects.failed,
            now.instant..self.broker.now().instant,
        );
        self.epoch.absorb(processed.effects, partition, &records[..processed.count]);
        if let Some(last) = records[..processed.count].last() {
            self.move_on(partition, last.offset + 1);
        }
        if let Some(reason) = processed.stop {
            self.settle()?;
            return Err(Failure::Fatal(reason));
        }
        if !self.around.topology.exactly_once {
            self.epoch.send(&mut self.broker)?;
        }
        Ok(processed.count)
    }

    /// Notes that a partition is done up to `next`.
    fn move_on(&mut self, partition: Partition, next: i64) {
        let Some(claim) = self.claims.get_mut(&partition) else { return };
        let from = claim.next.replace(next).unwrap_or(next);
        if from != next {
            self.epoch.cover(partition, from..next, self.broker.now().instant);
        }
    }

    /// Commits the epoch, unless its spans are still on their way or its offsets must wait.
    fn commit(&mut self) -> Result<()> {
        let patience = if self.is_held { IDLE_WAIT } else { SPAN_PATIENCE };
        let must_hold = !self.epoch.deliver_spans(self.around.spans.as_ref(), patience);
        self.hold(must_hold)?;
        if must_hold || self.epoch.opened().is_none() {
            return Ok(());
        }
        let offsets = self.epoch.offsets();
        self.epoch.send(&mut self.broker)?;
        let mut holdings: Vec<_> = self.claims.values_mut().filter_map(|claim| claim.holding.as_mut()).collect();
        let committed =
            holding::commit(&mut self.broker, &mut holdings, &offsets, || std::mem::take(&mut self.epoch).release())?;
        if !committed {
            self.epoch.postpone(self.broker.now().instant);
            return Ok(());
        }
        self.refusals.note_commit(&offsets);
        let is_own = |partition: &Partition| {
            matches!(self.around.topology.topic(partition.topic).role, Role::Repartition { .. } | Role::Replay { .. })
        };
        self.to_trim.extend(offsets.into_iter().filter(|(partition, _)| is_own(partition)));
        Ok(())
    }

    fn hold(&mut self, is_held: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_held, is_held) == is_held {
            return Ok(());
        }
        let all: Vec<_> = self.claims.keys().copied().collect();
        self.broker.set_paused(&all, is_held)?;
        // A pause drops what was fetched ahead.
        if is_held { Ok(()) } else { self.seek(&all) }
    }

    /// Leaves no uncommitted work: commits it if that can be done now, and drops it if not.
    fn settle(&mut self) -> Result<()> {
        let committed = self.commit();
        self.recover(committed)?;
        if self.epoch.opened().is_some() { self.rewind() } else { Ok(()) }
    }

    fn recover(&mut self, outcome: Result<()>) -> Result<()> {
        let name = &self.around.topology.application;
        match outcome {
            Err(Failure::Aborted(reason)) => {
                self.around.logger.info(format_args!("{name} reads its uncommitted records again: {reason}"))
            }
            Err(Failure::Refused { topic, reason }) => {
                let refused =
                    format!("a record for {} is not written: {reason}", self.around.topology.topic(topic).name);
                self.around.logger.fine(format_args!("{name} looks for the input at fault, since {refused}"));
                self.refusals.note_refusal(&self.epoch, topic, reason).then_some(()).ok_or(Failure::Fatal(refused))?;
            }
            other => return other,
        }
        self.rewind()
    }

    /// Drops all that is not committed, so that it is read again.
    fn rewind(&mut self) -> Result<()> {
        self.around.metrics.of_application(&instruments::ABORTS, &self.around.topology.application).add(1);
        self.broker.abort()?;
        for (partition, first) in std::mem::take(&mut self.epoch).starts() {
            self.claims.entry(partition).and_modify(|claim| claim.next = claim.next.map(|_| first));
        }
        self.claims.values_mut().filter_map(|claim| claim.holding.as_mut()).for_each(Holding::discard);
        self.loader.discard();
        self.succession.forget();
        self.hold(false)?;
        self.seek(&self.claims.keys().copied().collect::<Vec<_>>())
    }

    /// Has the consumer go on from where these partitions are done.
    fn seek(&mut self, partitions: &[Partition]) -> Result<()> {
        let offsets: Vec<_> =
            partitions.iter().filter_map(|partition| Some((*partition, self.claims.get(partition)?.next?))).collect();
        self.broker.seek(&offsets)
    }

    fn follow(&mut self, rebalance: &Rebalance) -> Result<()> {
        let name = &self.around.topology.application;
        match rebalance {
            Rebalance::Assigned(partitions) => {
                self.has_joined = true;
                self.vigil.add(partitions, self.broker.now().instant);
                self.loader.add(partitions, self.around.topology, self.broker.facts());
                self.around.logger.fine(format_args!("{name} is given {} partitions", partitions.len()));
            }
            Rebalance::Revoked(partitions) | Rebalance::Lost(partitions) => {
                if matches!(rebalance, Rebalance::Revoked(_)) {
                    self.settle()?;
                } else {
                    self.around.logger.warning(format_args!(
                        "{name} has lost its partitions, since its group did not hear from it in time"
                    ));
                    self.claims.clear();
                    self.rewind()?;
                }
                self.claims.retain(|partition, _| !partitions.contains(partition));
                self.loader.remove(partitions);
                self.refusals.remove(partitions);
                self.vigil.remove(partitions);
                self.succession.forget();
            }
        }
        self.broker.accept(rebalance)
    }

    fn load(&mut self) -> Result<()> {
        let ready = self.loader.step(&mut self.broker, self.around)?;
        if ready.is_empty() {
            return Ok(());
        }
        let partitions: Vec<_> = ready.iter().map(|(partition, _)| *partition).collect();
        self.claims.extend(ready);
        self.broker.set_paused(&partitions, false)?;
        self.seek(&partitions)
    }

    /// Removes what has expired from state, and what is done from weir's own topics.
    fn tidy(&mut self) -> Result<()> {
        let now = self.broker.now();
        if now.instant >= self.swept + SWEEP_INTERVAL {
            self.swept = now.instant;
            for (partition, claim) in &mut self.claims {
                // Offsets go with every transaction, since they are what fences it.
                if let Some((next, holding)) = claim.next.zip(claim.holding.as_mut())
                    && holding.sweep(now.millis)?
                {
                    self.epoch.cover(*partition, next..next, now.instant);
                }
            }
        }
        if now.instant >= self.trimmed + TRIM_INTERVAL && !self.to_trim.is_empty() {
            self.trimmed = now.instant;
            self.broker.trim(&std::mem::take(&mut self.to_trim).into_iter().collect::<Vec<_>>());
        }
        Ok(())
    }

    fn health(&self) -> Health {
        if self.is_held {
            Health::new(State::Waiting, "the collector has not taken its spans, so the rest wait in Kafka".to_owned())
        } else if let Some(Partition { topic, number }) = self.vigil.held_back() {
            let place = format!("partition {number} of {}", self.around.topology.topic(topic).name);
            let advice = "if it lasts, look for one with `kafka-transactions.sh find-hanging`";
            Health::new(
                State::Waiting,
                format!("Kafka holds back its offset in {place}, as it does for an undecided transaction; {advice}"),
            )
        } else if self.strain.is_failing(self.broker.now().instant) {
            Health::new(State::Failing, "nearly every record fails, so it backs off".to_owned())
        } else if self.loader.is_busy() {
            Health::new(State::Restoring, None)
        } else {
            Health::new(if self.has_joined { State::Running } else { State::Starting }, None)
        }
    }
}
