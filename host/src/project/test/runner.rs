//! Stands in for a worker during a case. The topics are in memory with one partition each, and the clock is its own.
//!
//! It keeps time as `parts::time` tells a worker to. A worker looks at its clock all the time, and this one jumps to
//! each moment at which something can happen.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow, ensure};

use super::observed::Observed;
use super::records::{self, Input};
use super::topics;
use crate::layout::SourceTimes;
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::time::{TaskTime, TimedTask};
use crate::parts::{BatchInfo, CompiledApplication, Effects, Pipeline, Processed, Role, TopicInfo, Topology, Work};
use crate::state::{Checkpoint, Memory, Queue, StateStore, Tables};
use crate::tables::{MemoryTables, OpenTables};
use crate::telemetry::PendingCounts;

/// More records and timers than this at one moment have gone round a loop.
const MAX_WORK_PER_MOMENT: usize = 100_000;
/// The most moments at which the clock stops in one advance.
const MAX_MOMENTS_PER_ADVANCE: usize = 100_000;
/// A broker's default `max.message.bytes`, which is assumed for a topic that weir does not create.
const DEFAULT_MAX_RECORD_BYTES: usize = 1_048_588;

/// An application that runs. Once it has stopped, it does nothing more.
pub struct Runner<'a> {
    compiled: &'a CompiledApplication,
    pipeline: Pipeline,
    /// This has an entry for each topic, and is indexed by [`TopicId`].
    topic_info: Vec<TopicInfo>,
    /// This is indexed in the same way.
    tasks: Vec<Task>,
    tables: MemoryTables,
    open_tables: OpenTables,
    /// The next offset of each topic that a table reads.
    table_offsets: BTreeMap<String, i64>,
    /// The records that no task has read yet, in the order in which they were written.
    unread: VecDeque<(TopicId, Record)>,
    sent_marks: Vec<Record>,
    /// The clock, in milliseconds since the epoch.
    now: i64,
    /// The records and due entries that the pipeline has taken since the last commit.
    work_count: usize,
    pub observed: Observed,
}

/// What is kept for the one partition of a topic.
struct Task {
    store: Option<StateStore>,
    next_offset: i64,
    /// The parts that have changed a key or used a route in this task.
    rekeying_parts: Vec<usize>,
    time: TaskTime,
}

// What a case does.
impl<'a> Runner<'a> {
    pub fn start(compiled: &'a Arc<CompiledApplication>, now: i64) -> Result<Self> {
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
                store: open_store(topology, id)?,
                next_offset: 0,
                rekeying_parts: Vec::new(),
                time: TaskTime::new(SourceTimes::new(), now),
            });
        }

        let tables = MemoryTables::new(&compiled.tables.sources);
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
            observed: Observed::default(),
        };
        runner.settle()?;
        Ok(runner)
    }

    pub fn now(&self) -> i64 {
        self.now
    }

    pub fn has_stopped(&self) -> bool {
        self.observed.stop_reason.is_some()
    }

    /// Gives an input to the tables that read its topic, if any do.
    pub fn load(&mut self, input: &Input) {
        self.write_to_tables(&input.topic, &self.with_timestamp(input.record.clone()));
    }

    /// Gives an input to the other parts that read its topic, and processes all that it leads to.
    pub fn process(&mut self, input: &Input) -> Result<()> {
        let topology = &self.compiled.topology;
        if let Some(topic) = topology.find(&input.topic).filter(|&topic| topology.topic(topic).is_read) {
            self.unread.push_back((topic, self.with_timestamp(input.record.clone())));
        }
        self.settle()
    }

    /// Moves the clock on, and does at each moment on the way what a host would do then.
    pub fn advance_to(&mut self, end: i64) -> Result<()> {
        let mut moment_count = 0;
        while self.now < end && !self.has_stopped() {
            moment_count += 1;
            ensure!(
                moment_count <= MAX_MOMENTS_PER_ADVANCE,
                "windows and timers come due at more than {MAX_MOMENTS_PER_ADVANCE} moments; write a shorter `advance`"
            );
            self.now = self.next_moment()?.unwrap_or(end).clamp(self.now + 1, end);
            // The parts must hear how long their sources were quiet, before a timer's output can end that.
            self.send_marks()?;
            self.settle()?;
        }
        Ok(())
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
impl Runner<'_> {
    /// Works until nothing is left to do at this moment, and commits.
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
        for store in self.tasks.iter_mut().filter_map(|task| task.store.as_mut()).filter(|it| it.has_changes()) {
            store.commit(Checkpoint { log_id: 0, offset: 0, time: self.now })?;
        }
        Ok(())
    }

    /// Works on the oldest unread record. This and the next steps say whether they found anything to do.
    fn read_next(&mut self) -> Result<bool> {
        let Some(&(topic, _)) = self.unread.front() else { return Ok(false) };
        // What is due goes before the records that came after its time.
        if self.fire_due(topic)? {
            return Ok(true);
        }

        let Some((_, record)) = self.unread.pop_front() else { return Ok(false) };
        let task = &mut self.tasks[topic.0];
        let records = [Incoming { offset: task.next_offset, record }];
        task.next_offset += 1;

        let may_be_mark = matches!(self.compiled.topology.topic(topic).role, Role::Repartition { .. });
        if !may_be_mark || task.time.take_marks(&records) == 0 {
            self.run_parts(topic, Work::Records(&records))?;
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
        self.run_parts(topic, Work::due(queue))?;
        Ok(true)
    }

    /// Sends the marks if they say anything new. No record may be unread.
    fn send_marks(&mut self) -> Result<bool> {
        let tasks = self.compiled.topology.ids().zip(&mut self.tasks).map(|(topic, task)| {
            task.time.note_at_end(self.now);
            TimedTask { partition: Partition { topic, number: 0 }, time: &task.time, store: task.store.as_mut() }
        });
        let marks = self.compiled.time.marks(tasks, &self.topic_info)?;
        if marks.iter().map(|mark| &mark.record).eq(&self.sent_marks) {
            return Ok(false);
        }
        self.sent_marks = marks.iter().map(|mark| mark.record.clone()).collect();
        self.unread.extend(marks.into_iter().map(|mark| (mark.topic, mark.record)));
        Ok(true)
    }

    fn emit_any_updates(&mut self) -> Result<bool> {
        for topic in self.compiled.topology.ids() {
            if let Some(store) = &mut self.tasks[topic.0].store
                && self.compiled.time.has_updates(topic, store)?
            {
                self.run_parts(topic, Work::due(Queue::Updates))?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn run_parts(&mut self, topic: TopicId, work: Work) -> Result<()> {
        ensure!(
            self.work_count < MAX_WORK_PER_MOMENT,
            "one input has led to {MAX_WORK_PER_MOMENT} records and timers; \
             look for a loop through a topic, or a timer that sets itself again and again in the past"
        );

        let task = &mut self.tasks[topic.0];
        let stopping = AtomicBool::new(false);
        let info = BatchInfo {
            rekeying: &task.rekeying_parts,
            source_times: &task.time.source_times,
            tables: &self.open_tables,
            ..BatchInfo::new(&self.topic_info, self.now, &stopping)
        };
        let Processed { count, effects, stop } = self
            .pipeline
            .run(Partition { topic, number: 0 }, work, &mut task.store, &info)
            .map_err(|halt| anyhow!("a batch ended in {halt:?}"))?;

        self.work_count += count.max(1);
        for part in &effects.rekeying {
            if !task.rekeying_parts.contains(part) {
                task.rekeying_parts.push(*part);
            }
        }
        if matches!(work, Work::Records(_)) {
            task.time.note_records(&effects, self.now);
        }
        self.observed.stop_reason = stop;
        self.apply(effects);
        Ok(())
    }

    /// Does what a commit would.
    fn apply(&mut self, effects: Effects) {
        effects.counts.publish();
        for series in effects.totals {
            self.observed.totals.insert((series.metric, series.labels), series.total);
        }
        let measurements = self.compiled.topology.measurement_records(effects.measurements);
        for outgoing in effects.records.into_iter().chain(measurements) {
            self.write(outgoing);
        }
    }

    fn write(&mut self, Outgoing { topic, record, .. }: Outgoing) {
        let topology = &self.compiled.topology;
        let record = self.with_timestamp(record);
        let name = &topology.topic(topic).name;
        self.write_to_tables(name, &record);
        if topology.topic(topic).is_read {
            self.unread.push_back((topic, record.clone()));
        }

        if topics::name_of(topic, topology).is_some() {
            self.observed.add_written(topic, records::decode(record, name, self.compiled));
        } else if let Some(traces) = &mut self.observed.traces
            && topology.topic(topic).role == Role::Traces
        {
            traces.push(record);
        }
    }

    fn write_to_tables(&mut self, topic: &str, record: &Record) {
        if !self.tables.reads(topic) || self.has_stopped() {
            return;
        }
        let offset = self.table_offsets.entry(topic.into()).or_default();
        let incoming = Incoming { offset: *offset, record: record.clone() };
        *offset += 1;

        let mut counts = PendingCounts::default();
        self.observed.stop_reason = self.tables.apply(topic, &incoming, &mut counts).err();
        counts.publish();
    }

    /// A producer gives a record that has no timestamp the time of sending.
    fn with_timestamp(&self, record: Record) -> Record {
        Record { timestamp: record.timestamp.or(Some(self.now)), ..record }
    }
}

/// Returns an empty store in memory, or `None` for a topic that has no state.
fn open_store(topology: &Topology, topic: TopicId) -> Result<Option<StateStore>> {
    if topology.changelog_of(topic).is_none() {
        return Ok(None);
    }
    // Each store has a `Memory` to itself, so the table's name and partition do not matter.
    Ok(Memory::default().open("", 0)?.map(StateStore::new).transpose()?)
}
