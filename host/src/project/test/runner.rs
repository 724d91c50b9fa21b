//! Sends a case's inputs through an application's pipeline. The topics are in memory, and have one partition each.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, anyhow, ensure};

use super::case::Input;
use super::metrics::SeenTotals;
use super::records;
use crate::message::{Incoming, Partition, Record, TopicId};
use crate::parts::{BatchInfo, CompiledApplication, Pipeline, Processed, Role, TopicInfo, Topology};
use crate::state::{Memory, StateStore, Tables};
use crate::telemetry::{Telemetry, clock, instruments};

/// One input that leads to more records than this has gone round a loop of topics.
const MAX_RECORDS_PER_INPUT: usize = 100_000;
/// A broker's default `max.message.bytes`, which is assumed for a topic that weir does not create.
const DEFAULT_MAX_RECORD_BYTES: usize = 1_048_588;

/// What the application did during a case.
#[derive(Default)]
pub struct Observed {
    written: BTreeMap<TopicId, Vec<Record>>,
    /// The counts of messages, by `<part>.<subpart>`.
    pub counts: BTreeMap<String, u64>,
    pub totals: SeenTotals,
    /// The log's lines, each as `LEVEL part: text`.
    pub logs: Vec<String>,
    /// Why the application stopped, if it did.
    pub stop_reason: Option<String>,
}

impl Observed {
    /// The records that the application wrote to a topic, in order.
    pub fn written_to(&self, topic: TopicId) -> &[Record] {
        self.written.get(&topic).map(Vec::as_slice).unwrap_or_default()
    }
}

/// Runs the inputs in order, until they end or the application stops.
pub fn run(compiled: &Arc<CompiledApplication>, inputs: &[Input], telemetry: &Telemetry) -> Result<Observed> {
    let mut runner = Runner::start(compiled)?;
    let mut observed = Observed::default();
    for input in inputs {
        runner.run_input(input, &mut observed)?;
        if observed.stop_reason.is_some() {
            break;
        }
    }
    observed.counts = message_counts(telemetry);
    observed.logs = log_lines(telemetry);
    Ok(observed)
}

/// What stands in for a worker during a case.
struct Runner<'a> {
    topology: &'a Topology,
    pipeline: Pipeline,
    /// This has an entry for each topic, and is indexed by [`TopicId`].
    topic_info: Vec<TopicInfo>,
    /// This is indexed in the same way.
    tasks: Vec<Task>,
}

/// What is kept for the one partition of a topic.
struct Task {
    store: Option<StateStore>,
    next_offset: i64,
    /// The parts that have changed a key or used a route in this task.
    rekeying_parts: Vec<usize>,
}

impl<'a> Runner<'a> {
    fn start(compiled: &'a Arc<CompiledApplication>) -> Result<Self> {
        let topology = &*compiled.topology;
        let pipeline = compiled.start()?;
        let mut topic_info = Vec::new();
        let mut tasks = Vec::new();
        for id in topology.ids() {
            let max_record_bytes = match topology.topic(id).role {
                Role::Named => DEFAULT_MAX_RECORD_BYTES,
                _ => topology.largest_record(),
            };
            topic_info.push(TopicInfo { max_record_bytes, ..TopicInfo::default() });
            tasks.push(Task { store: open_store(topology, id)?, next_offset: 0, rekeying_parts: Vec::new() });
        }
        Ok(Self { topology, pipeline, topic_info, tasks })
    }

    /// Processes an input, and then each record that it leads to on a topic that the application reads.
    fn run_input(&mut self, input: &Input, observed: &mut Observed) -> Result<()> {
        let mut pending = VecDeque::from([(input.topic, input.record.clone())]);
        let mut record_count = 0;
        while let Some((topic, record)) = pending.pop_front() {
            record_count += 1;
            ensure!(
                record_count <= MAX_RECORDS_PER_INPUT,
                "one input has led to {MAX_RECORDS_PER_INPUT} records; look for a loop through a topic"
            );

            let processed = self.process(topic, record)?;
            processed.effects.counts.publish();
            self.tasks[topic.0].rekeying_parts.extend(processed.effects.rekeying);
            for series in processed.effects.totals {
                observed.totals.insert((series.metric, series.labels), series.total);
            }

            let measurements = self.topology.measurement_records(processed.effects.measurements);
            for outgoing in processed.effects.records.into_iter().chain(measurements) {
                if self.topology.topic(outgoing.topic).is_read {
                    pending.push_back((outgoing.topic, outgoing.record.clone()));
                }
                let decoded = records::decode(outgoing.record, outgoing.topic, &self.pipeline.compiled);
                observed.written.entry(outgoing.topic).or_default().push(decoded);
            }

            if processed.stop.is_some() {
                observed.stop_reason = processed.stop;
                break;
            }
        }
        Ok(())
    }

    /// Gives the pipeline a batch of one record.
    fn process(&mut self, topic: TopicId, mut record: Record) -> Result<Processed> {
        let task = &mut self.tasks[topic.0];
        let now = clock::millis();
        record.timestamp.get_or_insert(now);
        let incoming = Incoming { offset: task.next_offset, record };
        task.next_offset += 1;

        let stopping = AtomicBool::new(false);
        let batch_info =
            BatchInfo { rekeying: &task.rekeying_parts, ..BatchInfo::new(&self.topic_info, now, &stopping) };
        self.pipeline
            .process(Partition { topic, number: 0 }, &[incoming], &mut task.store, &batch_info)
            .map_err(|halt| anyhow!("a batch ended in {halt:?}"))
    }
}

/// Returns an empty store in memory, or `None` for a topic that has no state.
fn open_store(topology: &Topology, topic: TopicId) -> Result<Option<StateStore>> {
    if topology.changelog_of(topic).is_none() {
        return Ok(None);
    }
    // Each store has a `Memory` to itself, so the table's name and partition do not matter.
    let Some(table) = Memory::default().open("", 0)? else { return Ok(None) };
    Ok(Some(StateStore::new(table)?))
}

fn message_counts(telemetry: &Telemetry) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for point in telemetry.metrics.points() {
        if point.instrument.name == instruments::MESSAGES.name
            && let Some(subpart) = point.label("part")
        {
            counts.insert(subpart.to_owned(), point.value.as_u64());
        }
    }
    counts
}

fn log_lines(telemetry: &Telemetry) -> Vec<String> {
    let mut lines = Vec::new();
    for record in telemetry.logs.recent() {
        let source = record.source.part.as_deref().unwrap_or("weir");
        lines.push(format!("{} {source}: {}", record.level.name(), record.text));
    }
    lines
}
