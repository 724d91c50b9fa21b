//! Plays records through a whole revision, across its repartition topics, and keeps nothing of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{BatchInfo, OptionalSavepoint};
use super::compiled::CompiledApplication;
use super::effects::{Attempts, Effects, Halt};
use super::pipeline::Pipeline;
use super::topic::Role;
use super::topic_info::TopicInfo;
use super::topology::Topology;
use crate::message::{Incoming, Outgoing, Partition, TopicId};
use crate::state::{Memory, StateStore, Tables};

/// Once so many bytes have gone through repartition topics, what the first records cause is not followed further.
const MAX_REPARTITIONED_BYTES: usize = 4 << 20;

/// How a revision fared with some records.
#[derive(Debug, Default)]
pub struct DryRunOutcome {
    /// Why a guest trapped, or the application would stop.
    pub trap: Option<String>,
    /// For each topic, how many records were read there, and how many of them failed.
    pub records: BTreeMap<TopicId, (usize, usize)>,
    pub attempts: Vec<Attempts>,
}

impl DryRunOutcome {
    /// Adds a batch of `count` records that was read from a topic.
    pub fn add_batch(&mut self, topic: TopicId, count: usize, effects: &Effects) {
        // A record that failed in several parts counts once.
        let failed_ordinals = BTreeSet::from_iter(&effects.failed);
        let (read, failed) = self.records.entry(topic).or_default();
        *read += count;
        *failed += failed_ordinals.len();
        self.attempts.extend(&effects.attempts);
    }

    /// A measure by which to compare two outcomes. A failure may count twice.
    pub fn failures(&self) -> usize {
        let failed_records: usize = self.records.values().map(|(_, failed)| failed).sum();
        let failed_in_guests: usize = self.attempts.iter().map(|attempts| attempts.failed).sum();
        failed_records + failed_in_guests
    }
}

/// A pipeline whose effects are thrown away.
pub struct DryRun {
    pipeline: Pipeline,
    /// Every topic has one partition here, and takes any record.
    topic_info: Vec<TopicInfo>,
}

/// The store that goes with each topic, as [`Pipeline::process`] takes it.
type Stores = BTreeMap<TopicId, Option<StateStore>>;

/// Records that wait to be played.
struct PendingBatch {
    topic: TopicId,
    records: Vec<Incoming>,
}

/// The work that a dry run has left.
struct Backlog {
    batches: VecDeque<PendingBatch>,
    repartitioned_bytes: usize,
}

impl DryRun {
    /// Its guests log through the telemetry that `compiled` was loaded with.
    pub fn start(compiled: &Arc<CompiledApplication>) -> crate::document::Result<Self> {
        let topic_info = vec![TopicInfo::default(); compiled.topology.topics.len()];
        Ok(Self { pipeline: compiled.start()?, topic_info })
    }

    pub fn reads(&self, topic: &str) -> bool {
        let topology = &self.pipeline.compiled.topology;
        topology.find(topic).is_some_and(|id| topology.topic(id).is_read)
    }

    /// Plays records of a topic. `store` goes with that topic, and is left as it was. All other state starts empty.
    pub fn play(
        &mut self,
        (topic, records): (&str, &[Incoming]),
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<DryRunOutcome, Halt> {
        let topology = &self.pipeline.compiled.topology;
        let Some(topic) = topology.find(topic) else { return Ok(DryRunOutcome::default()) };
        let first = PendingBatch { topic, records: records.to_vec() };

        let uses_store = store.is_some() && topology.changelog_of(topic).is_some();
        if !uses_store {
            return self.play_all_stages(first, &mut Stores::new(), info);
        }

        let savepoint = OptionalSavepoint::of(store);
        let mut stores = Stores::from([(topic, store.take())]);
        let outcome = self.play_all_stages(first, &mut stores, info);
        *store = stores.remove(&topic).flatten();
        savepoint.roll_back(store);
        outcome
    }

    fn play_all_stages(
        &mut self,
        first: PendingBatch,
        stores: &mut Stores,
        info: &BatchInfo,
    ) -> Result<DryRunOutcome, Halt> {
        let topology = self.pipeline.compiled.topology.clone();
        let info = BatchInfo { topic_info: &self.topic_info, on_probation: true, rekeying: &[], ..*info };
        let mut outcome = DryRunOutcome::default();
        let mut backlog = Backlog { batches: VecDeque::from([first]), repartitioned_bytes: 0 };

        while let Some(PendingBatch { topic, mut records }) = backlog.next() {
            let store = stores.entry(topic).or_default();
            if store.is_none() && topology.changelog_of(topic).is_some() {
                *store = Memory::default().open("", 0)?.map(StateStore::new).transpose()?;
            }

            let processed = match self.pipeline.process(Partition { topic, number: 0 }, &records, store, &info) {
                Ok(processed) => processed,
                Err(halt @ (Halt::State(_) | Halt::AwaitsSchema(_))) => return Err(halt),
                Err(Halt::Trapped { reason, .. } | Halt::Stop { reason, .. }) => {
                    return Ok(DryRunOutcome { trap: Some(reason), ..outcome });
                }
                Err(Halt::Overrun { .. }) => break,
            };
            outcome.add_batch(topic, processed.count, &processed.effects);
            if processed.stop.is_some() || info.stopping.load(Relaxed) {
                return Ok(DryRunOutcome { trap: processed.stop, ..outcome });
            }

            if processed.count < records.len() {
                backlog.batches.push_back(PendingBatch { topic, records: records.split_off(processed.count) });
            }
            backlog.add_repartitioned(processed.effects.records, &topology);
        }
        Ok(outcome)
    }
}

impl Backlog {
    fn next(&mut self) -> Option<PendingBatch> {
        if self.repartitioned_bytes >= MAX_REPARTITIONED_BYTES {
            return None;
        }
        self.batches.pop_front()
    }

    /// Adds those of a batch's records that go to a repartition topic, and drops the others.
    fn add_repartitioned(&mut self, written: Vec<Outgoing>, topology: &Topology) {
        let mut by_topic = BTreeMap::<TopicId, Vec<Incoming>>::new();
        for Outgoing { topic, record, .. } in written {
            if matches!(topology.topic(topic).role, Role::Repartition { .. }) {
                self.repartitioned_bytes += record.size();
                by_topic.entry(topic).or_default().push(Incoming { offset: 0, record });
            }
        }
        // The later stages go first, so that they are played before the limit is reached.
        for (topic, records) in by_topic {
            self.batches.push_front(PendingBatch { topic, records });
        }
    }
}
