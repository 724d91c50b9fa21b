//! One worker's parts, and the way of a batch through them.
//!
//! This file makes attempts at a batch of `work` until one succeeds. In an attempt,
//! `decode` turns the records into messages,
//! `enter_traces` gives each its trace, `traversal` takes those through each `running_part`, and `finish` gathers the
//! effects. `readers` says where messages go next, and they wait there in `inboxes`. `overrun` finds where one record
//! that leads to too much must fail, and `loops` where a tombstone must. `part_times` measures each part.

mod decode;
mod enter_traces;
mod finish;
mod inboxes;
mod loops;
mod overrun;
mod part_times;
mod readers;
mod running_part;
#[cfg(test)]
mod tests;
mod traversal;
mod work;

use std::sync::Arc;
use std::time::Instant;

use self::decode::{DecodedBatch, decode};
use self::enter_traces::enter_traces;
use self::finish::into_effects;
use self::overrun::{MostExpensivePart, Overruns};
use self::part_times::PartTimes;
use self::readers::Readers;
use self::running_part::RunningPart;
use self::traversal::Traversal;
pub use self::work::Work;
use super::batch::{BatchContext, BatchInfo, Budget, OptionalSavepoint, UnorderedKeys};
use super::bootstrap::PublishedState;
use super::compiled::CompiledApplication;
use super::effects::{Effects, Halt};
use super::time::{Due, StoredTime};
use super::topic::Role;
use super::topology::Input;
use super::totals::Totals;
use super::{keys, repartition};
use crate::limit::Limit;
use crate::message::{Incoming, Origin, Partition, TopicId};
use crate::state::{Queue, StateError, StateStore};

/// A batch of so many records stays in the processor's cache.
const MAX_BATCH_RECORDS: usize = 128;
/// A batch may take so many times `limits.cpuTime`. One record that never ends takes three of those to be blamed.
const CPU_TIMES_PER_BATCH: u32 = 4;
/// A batch that takes less than `limits.cpuTime` divided by this is quick, and the next may be larger.
const QUICK_BATCH_DIVISOR: u32 = 8;

/// The parts of one revision, with one worker's guest instances.
pub struct Pipeline {
    pub compiled: Arc<CompiledApplication>,
    /// In the manifest's order.
    parts: Vec<RunningPart>,
    readers: Readers,
    /// The most records in the next batch. It shrinks when batches overrun, and grows back while they are quick.
    batch_limit: usize,
}

/// What came of the first records of a batch.
#[derive(Default)]
pub struct Processed {
    /// How many records or due entries were processed.
    pub count: usize,
    pub effects: Effects,
    /// Why the application must stop after them.
    pub stop: Option<String>,
}

/// A batch, and what the pipeline has learnt from its attempts at it.
struct PendingBatch<'a> {
    from: Partition,
    work: Work<'a>,
    started: Instant,
    overruns: Overruns,
}

/// An attempt at a batch that was broken off.
struct FailedAttempt {
    halt: Halt,
    /// How many records it had taken.
    count: usize,
    most_expensive: MostExpensivePart,
}

impl From<Halt> for FailedAttempt {
    /// For a halt before any part has run.
    fn from(halt: Halt) -> Self {
        Self { halt, count: 0, most_expensive: MostExpensivePart::default() }
    }
}

// This is here, and not with the type, so that `compiled` need not know of pipelines.
impl CompiledApplication {
    /// Starts the guests for one worker.
    pub fn start(self: &Arc<Self>) -> crate::document::Result<Pipeline> {
        let readers = Readers::new(self);
        let closes_loop = loops::closing_parts(self, &readers);
        let mut parts = Vec::new();
        for (index, part) in self.manifest.parts.iter().enumerate() {
            parts.push(RunningPart::start(part, &self.parts[index], closes_loop[index])?);
        }
        Ok(Pipeline { compiled: self.clone(), parts, readers, batch_limit: MAX_BATCH_RECORDS })
    }
}

impl Pipeline {
    /// Drops the guest instances, whose memory may hold what was never committed.
    pub fn discard_guest_instances(&mut self) {
        for part in &mut self.parts {
            for guest in part.guests() {
                guest.discard_instance();
            }
        }
    }

    /// Processes the first of `records`, possibly none. After an error, `store` is as it was.
    pub fn process(
        &mut self,
        from: Partition,
        records: &[Incoming],
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<Processed, Halt> {
        self.run(from, Work::Records(records), store, info)
    }

    /// As [`process`](Self::process), for any work.
    pub fn run(
        &mut self,
        from: Partition,
        work: Work,
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<Processed, Halt> {
        if let Work::Records(records) = work
            && self.compiled.topology.totals == Some(from.topic)
            && let Role::Repartition { part, .. } = self.compiled.topology.topic(from.topic).role
        {
            let records = &records[..records.len().min(MAX_BATCH_RECORDS)];
            return PartTimes::new(&self.compiled).measure(part, || self.add_to_totals(from, records, store));
        }

        let mut pending = PendingBatch {
            from,
            work: work.first(self.batch_limit),
            started: Instant::now(),
            overruns: Overruns::default(),
        };
        if let Some(store) = store {
            store.set_clock(info.now);
        }
        let savepoint = OptionalSavepoint::of(store);

        let mut stop = None;
        loop {
            let FailedAttempt { halt, count, most_expensive } = match self.attempt(&pending, store, info) {
                // A stop waits until all the records before it are done, which may take more than one batch.
                Ok(processed) if processed.count < pending.work.count() => return Ok(processed),
                Ok(processed) => return Ok(Processed { stop, ..processed }),
                // No part has run, so there is nothing to undo.
                Err(FailedAttempt { halt: halt @ Halt::AwaitsSchema(_), .. }) => return Err(halt),
                Err(failed) => failed,
            };
            savepoint.roll_back(store);
            self.discard_guest_instances();

            match halt {
                // The records before the one that stops the application are processed again, without it.
                Halt::Stop { ordinal, reason } => {
                    pending.work = pending.work.first(ordinal);
                    stop = Some(reason);
                }
                // The caller comes back, and is then given a smaller batch.
                Halt::Overrun { ordinal } if count > 1 => {
                    self.batch_limit = (ordinal.min(count) / 2).max(1);
                    return Ok(Processed::default());
                }
                Halt::Overrun { ordinal } if info.on_probation => {
                    return Err(Halt::Trapped { ordinal, reason: self.describe_overrun(&pending, most_expensive) });
                }
                // One record is too much by itself. In the next attempt it fails at the parts that are to blame.
                Halt::Overrun { .. } => {
                    let entry_parts = self.entry_parts(&pending);
                    pending.overruns.add(&self.compiled.topology, &entry_parts, most_expensive);
                }
                Halt::Trapped { .. } | Halt::AwaitsSchema(_) | Halt::State(_) => return Err(halt),
            }
        }
    }

    /// Brings some of the state that goes with `from` up to this release's format. Says whether all of it is.
    pub fn migrate(
        &mut self,
        from: Partition,
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<(bool, Effects), Halt> {
        // Only a join's state needs it.
        let Role::Repartition { part, .. } = self.compiled.topology.topic(from.topic).role else {
            return Ok((true, Effects::default()));
        };
        let RunningPart::Join(join) = &self.parts[part] else { return Ok((true, Effects::default())) };

        if let Some(store) = store {
            store.set_clock(info.now);
        }
        let mut batch = BatchContext::new(info, store, Budget::UNLIMITED);
        let is_done = join.migrate(&self.compiled.parts[part].context, from.number, &mut batch)?;
        Ok((is_done, into_effects(batch, &self.compiled)))
    }

    /// What the state in `changelog` is to have of a state that was published at `origin`, if anything.
    ///
    /// That is the state itself, but for the map of a `uniqueExpression`. The inner error says why that has failed.
    pub fn entry_for_published(
        &mut self,
        changelog: TopicId,
        published: PublishedState,
        origin: Origin,
        info: &BatchInfo,
    ) -> Result<Result<Option<PublishedState>, String>, Halt> {
        let Role::Changelog { part, .. } = self.compiled.topology.topic(changelog).role else { return Ok(Ok(None)) };
        let RunningPart::Stream(unique) = &mut self.parts[part] else { return Ok(Ok(Some(published))) };

        let mut no_store = None;
        let mut batch = BatchContext::new(info, &mut no_store, Budget::UNLIMITED);
        let (context, states) = (&self.compiled.parts[part].context, Vec::from_iter(published.to_message(origin)));
        Ok(match keys::with_computed(unique.key_guest(), context, states, |_| true, &mut batch)?.next() {
            Some((_, Some(failure))) => Err(failure.reason),
            Some((state, None)) => Ok(state.computed_key.map(|value| published.into_unique_entry(&value))),
            None => Ok(None),
        })
    }

    /// Adds records of measurements to the totals of the declared metrics.
    fn add_to_totals(
        &self,
        from: Partition,
        records: &[Incoming],
        store: &mut Option<StateStore>,
    ) -> Result<Processed, Halt> {
        let CompiledApplication { manifest, registry, topology, .. } = &*self.compiled;
        let mut totals = Totals {
            store: store.as_mut().ok_or_else(|| StateError("its metrics were given no state".into()))?,
            max_series: manifest.limits.series,
            overflows_of: &|part| registry.limit_exceeded(&manifest.name, Some(part), Limit::Series),
        };

        let mut processed = Processed::default();
        for incoming in records {
            if !totals.add_record(incoming, &mut processed.effects)? {
                let origin = Origin {
                    topic: topology.topic(from.topic).name.clone(),
                    partition: from.number,
                    offset: incoming.offset,
                };
                processed.stop = Some(format!("the record at {origin} is in a format that this release does not know"));
                break;
            }
            processed.count += 1;
        }
        Ok(processed)
    }

    /// Takes a batch through the parts once. If that fails, the caller must undo its writes to the store.
    fn attempt(
        &mut self,
        pending: &PendingBatch,
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<Processed, FailedAttempt> {
        let (count, effects) = match pending.work {
            Work::Records(records) => self.attempt_records(pending, records, store, info)?,
            Work::Due { limit: 0, .. } => return Ok(Processed::default()),
            Work::Due { queue, limit } => self.attempt_due(pending, queue, limit, store, info)?,
        };

        let elapsed = pending.started.elapsed();
        if elapsed < self.compiled.manifest.limits.cpu_time / QUICK_BATCH_DIVISOR {
            self.batch_limit = self.batch_limit.max(2 * count).min(MAX_BATCH_RECORDS);
        }
        self.compiled.batch_duration.record(elapsed);
        Ok(Processed { count, effects, stop: None })
    }

    fn attempt_records(
        &mut self,
        pending: &PendingBatch,
        records: &[Incoming],
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<(usize, Effects), FailedAttempt> {
        let topic = pending.from.topic;
        let DecodedBatch { mut messages, sides, unordered_keys } =
            decode(&self.compiled, pending.from, records).map_err(Halt::AwaitsSchema)?;
        let count = messages.len();
        let mut batch = BatchContext::new(info, store, self.budget_for(count));
        batch.unordered_keys = UnorderedKeys(&unordered_keys);
        enter_traces(&self.compiled, pending.from, records, &mut messages, &mut batch);

        let mut traversal = Traversal::new(&self.compiled, &mut self.parts, &self.readers, &pending.overruns);
        if let Err(halt) = traversal.run(topic, messages, sides, &mut batch) {
            return Err(FailedAttempt { halt, count, most_expensive: traversal.most_expensive });
        }
        traversal.times.log(pending.from, pending.work, count);
        batch.effects.counts.add(&self.compiled.topic_counters[topic.0].read, count as u64);
        Ok((count, into_effects(batch, &self.compiled)))
    }

    fn attempt_due(
        &mut self,
        pending: &PendingBatch,
        queue: Queue,
        limit: usize,
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<(usize, Effects), FailedAttempt> {
        let Some(timed) = self.compiled.time.part_at(pending.from.topic) else { return Ok((0, Effects::default())) };
        let mut batch = BatchContext::new(info, store, self.budget_for(limit));
        let until = batch.store().and_then(|store| StoredTime::close(store, queue, timed.delay, info.now));
        let due = Due { queue, until: until.map_err(Halt::State)?, limit };

        let mut traversal = Traversal::new(&self.compiled, &mut self.parts, &self.readers, &pending.overruns);
        match traversal.fire(timed.index, due, &mut batch) {
            Ok(count) => {
                traversal.times.log(pending.from, pending.work, count);
                Ok((count, into_effects(batch, &self.compiled)))
            }
            Err(halt) => Err(FailedAttempt { halt, count: limit, most_expensive: traversal.most_expensive }),
        }
    }

    fn budget_for(&self, record_count: usize) -> Budget {
        let limits = &self.compiled.manifest.limits;
        let can_be_split = record_count > 1;
        let deadline = if can_be_split { Some(Instant::now() + limits.cpu_time * CPU_TIMES_PER_BATCH) } else { None };
        Budget::new(limits.batch_output, deadline)
    }

    /// Says why the one record or entry of a batch is too much.
    fn describe_overrun(&self, pending: &PendingBatch, most_expensive: MostExpensivePart) -> String {
        let reason = most_expensive.failure(&self.compiled).reason;
        let Work::Records([record, ..]) = pending.work else { return format!("what is due in a part fails: {reason}") };
        let topic = self.compiled.topology.topic(pending.from.topic);
        let original =
            repartition::read(&record.record, None).filter(|_| matches!(topic.role, Role::Repartition { .. }));
        let as_read = || Origin { topic: topic.name.clone(), partition: pending.from.number, offset: record.offset };
        let origin = original.map_or_else(as_read, |original| original.origin);
        format!("the record at {origin} fails: {reason}")
    }

    /// The parts at which a batch's messages enter. What is due in a part enters at those that read it.
    fn entry_parts(&self, pending: &PendingBatch) -> Vec<usize> {
        let topic = pending.from.topic;
        let input = match (&self.compiled.topology.topic(topic).role, pending.work) {
            (&Role::Repartition { part, .. }, Work::Due { .. }) => Input::Part(part),
            (&Role::Repartition { part, .. } | &Role::Replay { part }, _) => return vec![part],
            _ => Input::Topic(topic),
        };
        self.readers.of(input).iter().map(|reader| reader.part).collect()
    }
}
