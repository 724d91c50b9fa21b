//! Begins the state of tasks that have none.
//!
//! An aggregate first reads all of its topic of published states. It loads them if its part has `bootstrap: true`, and
//! otherwise refuses to start from nothing if there are any. The map of its `uniqueExpression` always loads them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::context::WorkerContext;
use super::stage::StageState;
use super::task::{Task, TaskState};
use crate::kafka::{Broker, Failure, Result};
use crate::message::{Bounds, Incoming, Origin, Partition, TopicId};
use crate::parts::bootstrap::PublishedState;
use crate::parts::{BatchInfo, Pipeline, Role, partition_of};
use crate::state::StateStore;

/// How deeply the JSON of a published state may be nested.
const MAX_STATE_DEPTH: usize = 512;

/// The progress of beginning the new states of one stage.
#[derive(Default)]
pub struct Bootstrap {
    /// The partitions of the tasks that are being bootstrapped.
    partitions: Vec<Partition>,
    /// This is `None` before the first read of the published states.
    cursor: Option<Cursor>,
}

/// How far an aggregate's topic of published states has been read.
struct Cursor {
    partition_number: i32,
    unread: Range<i64>,
}

/// Whether a bootstrap needs more steps.
#[derive(PartialEq)]
pub enum BootstrapProgress {
    Unfinished,
    Done,
}

/// An aggregate's topic of published states.
#[derive(Clone, Copy)]
struct PublishedStates {
    topic: TopicId,
    /// Whether the part has `bootstrap: true`.
    may_load: bool,
}

/// The stores of the tasks that are being bootstrapped.
struct NewStores<'a> {
    by_partition_number: BTreeMap<i32, &'a mut StateStore>,
    /// How many partitions the state has in all, on this worker and on others.
    partition_count: i32,
}

impl Bootstrap {
    /// Drops what is not committed, and has the published states read from their start. Loading one twice does no harm.
    pub fn start_over(&mut self, tasks: &mut BTreeMap<Partition, Task>) {
        for task in tasks.values_mut() {
            if matches!(task.state, TaskState::Bootstrapping) {
                task.discard_state_changes();
            }
        }
        self.cursor = None;
    }

    /// Writes a little to the stores of these `partitions`, which are of one stage. The caller commits it.
    pub fn step(
        &mut self,
        state: &StageState,
        partitions: &[Partition],
        tasks: &mut BTreeMap<Partition, Task>,
        broker: &mut impl Broker,
        context: &WorkerContext,
        pipeline: &mut Pipeline,
    ) -> Result<BootstrapProgress> {
        if self.partitions != partitions {
            self.partitions = partitions.to_vec();
            self.cursor = None;
        }
        let partition_count = broker.topic_info()[state.changelog.0].partitions;
        let mut stores = NewStores::of(partitions, tasks, partition_count);

        if let Some(published) = PublishedStates::of(state, context)
            && let Some(records) = self.read_next(published.topic, broker, context)?
        {
            let partition = self.cursor.as_ref().map_or(0, |cursor| cursor.partition_number);
            let info = BatchInfo::new(broker.topic_info(), broker.now().millis, context.handle.stopping_flag());
            let entry_for = |read, offset| {
                let origin = Origin { topic: context.topology.topic(published.topic).name.clone(), partition, offset };
                let entry = pipeline.entry_for_published(state.changelog, read, origin, &info);
                entry.map_err(|halt| Failure::Fatal(format!("a published state cannot be loaded: {halt:?}")))
            };
            published.load(records, entry_for, &mut stores, context)?;
            return Ok(BootstrapProgress::Unfinished);
        }

        for store in stores.by_partition_number.into_values() {
            store.begin(partition_count.into());
        }
        Ok(BootstrapProgress::Done)
    }

    /// Reads the next records of a topic, one partition after the other. Returns `None` once all of it is read.
    fn read_next(
        &mut self,
        topic: TopicId,
        broker: &mut impl Broker,
        context: &WorkerContext,
    ) -> Result<Option<Vec<Incoming>>> {
        loop {
            let next_number = match self.cursor.take() {
                Some(mut cursor) if !cursor.unread.is_empty() => {
                    let batch =
                        broker.read(Partition { topic, number: cursor.partition_number }, cursor.unread.start)?;
                    cursor.unread.start = batch.next;
                    self.cursor = Some(cursor);
                    return Ok(Some(batch.records));
                }
                Some(finished) => finished.partition_number + 1,
                None => 0,
            };
            if next_number == broker.topic_info()[topic.0].partitions {
                return Ok(None);
            }

            let next_partition = context.topology.topic_partition(Partition { topic, number: next_number });
            let unread = broker.inspector().offset_ranges(&[next_partition])?.remove(0);
            self.cursor = Some(Cursor { partition_number: next_number, unread });
        }
    }
}

impl PublishedStates {
    /// Returns `None` for a state that does not look for published ones.
    fn of(state: &StageState, context: &WorkerContext) -> Option<Self> {
        match context.topology.topic(state.changelog).role {
            Role::Changelog { earlier: Some((topic, may_load)), .. } => Some(Self { topic, may_load }),
            _ => None,
        }
    }

    /// Puts each state among these records in its store, if that is one of `stores`.
    fn load(
        self,
        records: Vec<Incoming>,
        mut entry_for: impl FnMut(PublishedState, i64) -> Result<std::result::Result<Option<PublishedState>, String>>,
        stores: &mut NewStores,
        context: &WorkerContext,
    ) -> Result<()> {
        let topic = &context.topology.topic(self.topic).name;
        let bounds = Bounds { size: context.topology.message_size, depth: MAX_STATE_DEPTH };
        for Incoming { offset, record } in records {
            let entry = match PublishedState::read(&record, bounds) {
                Ok(published) => entry_for(published, offset)?,
                Err(cause) => Err(cause),
            };
            let published = match entry {
                Ok(Some(published)) => published,
                Ok(None) => continue,
                Err(_) if !self.may_load => return Err(unknown_states(topic)),
                Err(cause) => {
                    context
                        .logger
                        .warning(format_args!("the record at offset {offset} of {topic} is not loaded: {cause}"));
                    continue;
                }
            };

            let number = partition_of(published.id.as_bytes(), stores.partition_count);
            let Some(store) = stores.by_partition_number.get_mut(&number) else { continue };
            if !self.may_load {
                return Err(unknown_states(topic));
            }
            published.load(store)?;
        }
        Ok(())
    }
}

impl<'a> NewStores<'a> {
    fn of(partitions: &[Partition], tasks: &'a mut BTreeMap<Partition, Task>, partition_count: i32) -> Self {
        let mut by_partition_number = BTreeMap::new();
        for (partition, task) in tasks {
            if partitions.contains(partition)
                && let Some(store) = &mut task.store
                && let Some(state) = &mut store.state
            {
                by_partition_number.insert(partition.number, state);
            }
        }
        Self { by_partition_number, partition_count }
    }
}

fn unknown_states(topic: &str) -> Failure {
    let advice = "set `bootstrap: true` on the part to load the latest ones, or a `stateVersion` to start empty";
    Failure::Fatal(format!("{topic} has states that weir knows nothing of, so it will not start from none; {advice}"))
}
