//! Stands in for a worker in `weir test` and `weir diff`. Each topic has one partition, and the clock is its own.
//!
//! It keeps time as `parts::time` tells a worker to. A worker looks at its clock all the time, and this one jumps to
//! each moment at which something can happen.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};

use super::batch::BatchInfo;
use super::compiled::CompiledApplication;
use super::effects::{Effects, Halt};
use super::pipeline::{Pipeline, Processed, Work};
use super::time::{TaskTime, TimedTask};
use super::topic::Role;
use super::topic_info::TopicInfo;
use crate::formats::RecordReader;
use crate::layout::SourceTimes;
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::state::{self, Queue, StateStore};
use crate::tables::{OpenTables, StandaloneTables};
use crate::telemetry::PendingCounts;
use crate::telemetry::declared::SeriesTotal;

/// More records and timers than this at one moment, besides those that earlier inputs explain, have gone round a loop.
const MAX_WORK_PER_MOMENT: usize = 100_000;
/// So many windows and timers of each input may come due at one moment.
const WORK_PER_INPUT: usize = 100;
/// How long a record may wait for its schema.
const REGISTRY_PATIENCE: std::time::Duration = std::time::Duration::from_secs(8);
/// A broker's default `max.message.bytes`, which is assumed for a topic that weir does not create.
const DEFAULT_MAX_RECORD_BYTES: usize = 1_048_588;

/// Gets all that a [`StandaloneRunner`] would have committed.
///
/// A `cause` is the number of an input, from 0. A window's or a timer's output has that of the last input that led to it.
pub trait Sink {
    /// Whether it needs the causes. Each record then has its cause for an offset, and a stop only fails its input.
    const WANTS_CAUSES: bool;

    fn write(&mut self, cause: i64, topic: TopicId, record: &Record) -> Result<()>;

    fn fail(&mut self, _cause: i64, _reason: &str) -> Result<()> {
        Ok(())
    }

    fn set_total(&mut self, _total: SeriesTotal) {}
}

/// An application that runs. Once it has stopped, it does nothing more.
pub struct StandaloneRunner<'a, S> {
    compiled: &'a CompiledApplication,
    pipeline: Pipeline,
    /// This has an entry for each topic, and is indexed by [`TopicId`].
    topic_info: Vec<TopicInfo>,
    /// This is indexed in the same way.
    tasks: Vec<Task>,
    tables: StandaloneTables,
    /// What the parts look up. It starts as the rows of `tables`.
    pub open_tables: OpenTables,
    /// The next offset of each topic that a table reads.
    table_offsets: BTreeMap<String, i64>,
    /// The records that no task has read yet, in the order in which they were written.
    unread: VecDeque<Unread>,
    input_count: usize,
    sent_marks: Vec<Record>,
    /// The clock, in milliseconds since the epoch.
    now: i64,
    /// The records and due entries that the pipeline has taken since the last commit.
    work_count: usize,
    /// Why the application has stopped, if it has.
    pub stop_reason: Option<String>,
    pub sink: S,
}

/// A record that no task has read yet.
struct Unread {
    cause: i64,
    topic: TopicId,
    record: Record,
}

/// What is kept for the one partition of a topic.
struct Task {
    store: Option<StateStore>,
    next_offset: i64,
    /// The parts that have changed a key or used a route in this task.
    rekeying_parts: Vec<usize>,
    time: TaskTime,
}

// What the caller does.
impl<'a, S: Sink> StandaloneRunner<'a, S> {
    /// `new_store` gives an empty store for each part that has state.
    pub fn start(
        compiled: &'a Arc<CompiledApplication>,
        now: i64,
        tables: StandaloneTables,
        new_store: impl Fn() -> state::Result<StateStore>,
        sink: S,
    ) -> Result<Self> {
        let topology = &*compiled.topology;
        let mut topic_info = Vec::new();
        let mut tasks = Vec::new();
        for id in topology.ids() {
            let max_record_bytes = match topology.topic(id).role {
                Role::Named => DEFAULT_MAX_RECORD_BYTES,
                _ => topology.largest_record(),
            };
            topic_info.push(TopicInfo { max_record_bytes, ..TopicInfo::default() });
            tasks.push(Task {
                store: topology.changelog_of(id).map(|_| new_store()).transpose()?,
                next_offset: 0,
                rekeying_parts: Vec::new(),
                time: TaskTime::new(SourceTimes::new(), now),
            });
        }

        let mut runner = Self {
            compiled,
            pipeline: compiled.start()?,
            topic_info,
            tasks,
            open_tables: tables.open(),
            tables,
            table_offsets: BTreeMap::new(),
            unread: VecDeque::new(),
            sent_marks: Vec::new(),
            now,
            work_count: 0,
            input_count: 0,
            stop_reason: None,
            sink,
        };
        runner.settle()?;
        Ok(runner)
    }

    pub fn now(&self) -> i64 {
        self.now
    }

    pub fn has_stopped(&self) -> bool {
        self.stop_reason.is_some()
    }

    /// Gives an input to the tables that read its topic, if any do.
    pub fn load(&mut self, topic: &str, record: &Record) {
        self.write_to_tables(topic, &self.with_timestamp(record.clone()));
    }

    /// Gives an input to the other parts that read its topic, and processes all that it leads to.
    pub fn process(&mut self, topic: &str, record: &Record) -> Result<()> {
        let topology = &self.compiled.topology;
        if let Some(topic) = topology.find(topic).filter(|&topic| topology.topic(topic).is_read) {
            let record = self.with_timestamp(record.clone());
            self.unread.push_back(Unread { cause: self.input_count as i64, topic, record });
        }
        self.input_count += 1;
        self.settle()
    }

    /// Moves the clock on, and does at each moment on the way what a host would do then.
    ///
    /// It stops at no more than `max_moments`, and so may not get to the end.
    pub fn advance_to(&mut self, end: i64, max_moments: usize) -> Result<()> {
        for _ in 0..max_moments {
            if self.now >= end || self.has_stopped() {
                break;
            }
            let next = self.next_moment()?.unwrap_or(end).clamp(self.now + 1, end);
            self.jump_to(next)?;
        }
        Ok(())
    }

    /// Moves the clock on in one step, as for a host that was down meanwhile.
    pub fn jump_to(&mut self, time: i64) -> Result<()> {
        self.now = self.now.max(time);
        // The parts must hear how long their sources were quiet, before a timer's output can end that.
        self.send_marks()?;
        self.settle()
    }

    /// The last entry of each queue that waits for a time.
    pub fn last_scheduled(&self) -> Result<Vec<(TopicId, Queue, i64)>> {
        let mut last = Vec::new();
        for (topic, task) in self.compiled.topology.ids().zip(&self.tasks) {
            let Some(store) = task.store.as_ref().filter(|_| self.compiled.time.part_at(topic).is_some()) else {
                continue;
            };
            for queue in [Queue::RecordTime, Queue::Clock] {
                last.extend(store.last_scheduled(queue)?.map(|time| (topic, queue, time)));
            }
        }
        Ok(last)
    }

    /// Whether anything still waits that is no later than one of these, from [`last_scheduled`](Self::last_scheduled).
    pub fn awaits_any(&mut self, last: &[(TopicId, Queue, i64)]) -> Result<bool> {
        for &(topic, queue, time) in last {
            if let Some(store) = &mut self.tasks[topic.0].store
                && !store.due(queue, time, 1)?.is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The next time at which a source becomes idle or something comes due, if no input comes.
    pub fn next_moment(&mut self) -> Result<Option<i64>> {
        let plan = &self.compiled.time;
        let mut moments = Vec::new();
        for (topic, task) in self.compiled.topology.ids().zip(&mut self.tasks) {
            moments.extend(plan.next_idle(topic, &task.time, self.now));
            if let Some(store) = &mut task.store {
                moments.extend(plan.next_due(topic, &task.time, store, &self.topic_info, self.now)?);
            }
        }
        Ok(moments.into_iter().min())
    }
}

// What a worker does.
impl<S: Sink> StandaloneRunner<'_, S> {
    /// Works until nothing is left to do at this moment.
    fn settle(&mut self) -> Result<()> {
        while !self.has_stopped() {
            // Each step waits until those before it have nothing to do. So marks follow the records that they speak
            // for, and a window gives one update for all that happens at once.
            let has_worked =
                self.read_next()? || self.fire_any_due()? || self.send_marks()? || self.emit_any_updates()?;
            if !has_worked {
                break;
            }
        }

        self.work_count = 0;
        Ok(())
    }

    /// Works on the oldest unread record. This and the next steps say whether they found anything to do.
    fn read_next(&mut self) -> Result<bool> {
        let Some(&Unread { topic, .. }) = self.unread.front() else { return Ok(false) };
        // What is due goes before the records that came after its time.
        if self.fire_due(topic)? {
            return Ok(true);
        }

        let Some(Unread { cause, record, .. }) = self.unread.pop_front() else { return Ok(false) };
        let task = &mut self.tasks[topic.0];
        let records = [Incoming { offset: if S::WANTS_CAUSES { cause } else { task.next_offset }, record }];
        task.next_offset += 1;

        let may_be_mark = matches!(self.compiled.topology.topic(topic).role, Role::Repartition { .. });
        if !may_be_mark || task.time.take_marks(&records) == 0 {
            self.run_parts(topic, Work::Records(&records), cause)?;
        } else if let Some(store) = &mut task.store {
            self.compiled.time.advance(topic, &mut task.time, store, &self.topic_info, self.now)?;
        }
        Ok(true)
    }

    fn fire_any_due(&mut self) -> Result<bool> {
        for topic in self.compiled.topology.ids() {
            if self.fire_due(topic)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fire_due(&mut self, topic: TopicId) -> Result<bool> {
        let Some(store) = &mut self.tasks[topic.0].store else { return Ok(false) };
        let Some(queue) = self.compiled.time.find_due(topic, store, self.now)? else { return Ok(false) };
        self.run_due(topic, queue)?;
        Ok(true)
    }

    /// Sends the marks if they say anything new. No record may be unread.
    fn send_marks(&mut self) -> Result<bool> {
        if !self.compiled.time.is_used() {
            return Ok(false);
        }
        let tasks = self.compiled.topology.ids().zip(&mut self.tasks).map(|(topic, task)| {
            task.time.note_at_end(self.now);
            TimedTask { partition: Partition { topic, number: 0 }, time: &task.time, store: task.store.as_mut() }
        });
        let marks = self.compiled.time.marks(tasks, &self.topic_info)?;
        if marks.iter().map(|mark| &mark.record).eq(&self.sent_marks) {
            return Ok(false);
        }
        self.sent_marks = marks.iter().map(|mark| mark.record.clone()).collect();
        let cause = self.last_input();
        self.unread.extend(marks.into_iter().map(|Outgoing { topic, record, .. }| Unread { cause, topic, record }));
        Ok(true)
    }

    fn emit_any_updates(&mut self) -> Result<bool> {
        for topic in self.compiled.topology.ids() {
            if let Some(store) = &mut self.tasks[topic.0].store
                && self.compiled.time.has_updates(topic, store)?
            {
                self.run_due(topic, Queue::Updates)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn run_due(&mut self, topic: TopicId, queue: Queue) -> Result<()> {
        // Each entry has a cause of its own.
        let work = if S::WANTS_CAUSES { Work::due(queue).first(1) } else { Work::due(queue) };
        self.run_parts(topic, work, self.last_input())
    }

    fn last_input(&self) -> i64 {
        self.input_count.saturating_sub(1) as i64
    }

    fn run_parts(&mut self, topic: TopicId, work: Work, cause: i64) -> Result<()> {
        ensure!(
            self.work_count < MAX_WORK_PER_MOMENT + WORK_PER_INPUT * self.input_count,
            "one input has led to {MAX_WORK_PER_MOMENT} records and timers; \
             look for a loop through a topic, or a timer that sets itself again and again in the past"
        );

        let task = &mut self.tasks[topic.0];
        let stopping = AtomicBool::new(false);
        let info = BatchInfo {
            rekeying: &task.rekeying_parts,
            source_times: &task.time.source_times,
            tables: &self.open_tables,
            wants_causes: S::WANTS_CAUSES,
            ..BatchInfo::new(&self.topic_info, self.now, &stopping)
        };
        let began = Instant::now();
        let Processed { count, effects, stop } = loop {
            match self.pipeline.run(Partition { topic, number: 0 }, work, &mut task.store, &info) {
                Err(Halt::AwaitsSchema(awaited)) if began.elapsed() > REGISTRY_PATIENCE => {
                    bail!("a record needs the schema {}, and {}", awaited.id, awaited.reason)
                }
                Err(Halt::AwaitsSchema(_)) => std::thread::sleep(REGISTRY_PATIENCE / 100),
                Err(Halt::State(error)) => return Err(error.into()),
                outcome => break outcome.map_err(|halt| anyhow!("a batch ended in {halt:?}"))?,
            }
        };
        task.store.as_mut().map(StateStore::commit_if_large).transpose()?;
        self.work_count += count.max(1);
        for part in &effects.rekeying {
            if !task.rekeying_parts.contains(part) {
                task.rekeying_parts.push(*part);
            }
        }
        if matches!(work, Work::Records(_)) {
            task.time.note_records(&effects, self.now);
        }
        match (stop, work) {
            (Some(reason), Work::Records(_)) if S::WANTS_CAUSES => self.sink.fail(cause, &reason)?,
            (stop, _) => self.stop_reason = stop,
        }
        self.apply(effects, cause)
    }

    /// Does what a commit would.
    fn apply(&mut self, effects: Effects, cause: i64) -> Result<()> {
        effects.counts.publish();
        effects.totals.into_iter().for_each(|total| self.sink.set_total(total));
        for (origin, reason) in &effects.causes.failures {
            self.sink.fail(origin.offset, reason)?;
        }

        let cause = effects.causes.due.map_or(cause, |origin| origin.offset);
        let measurements = self.compiled.topology.measurement_records(effects.measurements);
        effects.records.into_iter().chain(measurements).try_for_each(|outgoing| self.write(outgoing, cause))
    }

    fn write(&mut self, Outgoing { topic, record, .. }: Outgoing, cause: i64) -> Result<()> {
        let written = self.compiled.topology.topic(topic);
        let record = self.with_timestamp(record);
        self.write_to_tables(&written.name, &record);
        self.sink.write(cause, topic, &record)?;
        if written.is_read {
            self.unread.push_back(Unread { cause, topic, record });
        }
        Ok(())
    }

    fn write_to_tables(&mut self, topic: &str, record: &Record) {
        if !self.tables.topics().any(|read| read == topic) || self.has_stopped() {
            return;
        }

        let offset = self.table_offsets.entry(topic.into()).or_default();
        let incoming = Incoming { offset: *offset, record: record.clone() };
        *offset += 1;

        let mut counts = PendingCounts::default();
        let mut reader = RecordReader::new(Instant::now() + REGISTRY_PATIENCE);
        self.stop_reason = self.tables.apply((topic, 0), &incoming, &mut reader, &mut counts).err();
        counts.publish();
    }

    /// A producer gives a record that has no timestamp the time of sending.
    fn with_timestamp(&self, record: Record) -> Record {
        Record { timestamp: record.timestamp.or(Some(self.now)), ..record }
    }
}
