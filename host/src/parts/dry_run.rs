//! Plays records through a whole revision, across its repartition topics, and keeps nothing of it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{Attempts, BatchInfo, CompiledApplication, Halt, Pipeline, Role, TopicInfo};
use crate::message::{Incoming, Partition, TopicId};
use crate::state::{Memory, StateError, StateStore, Tables};

/// Past this, what the first records cause is not followed further.
const MAX_BYTES: usize = 4 << 20;

/// How a revision fared with some records.
#[derive(Debug, Default)]
pub struct DryRunOutcome {
    /// Why a guest trapped, or the application would stop.
    pub trap: Option<String>,
    /// For each topic, the records that were read there and how many of them failed.
    pub records: BTreeMap<TopicId, (usize, usize)>,
    pub attempts: Vec<Attempts>,
}

impl DryRunOutcome {
    /// Adds a batch that was read from a topic.
    pub fn note(&mut self, topic: TopicId, count: usize, effects: &super::Effects) {
        let failed = std::collections::BTreeSet::from_iter(&effects.failed).len();
        let (seen, bad) = self.records.entry(topic).or_default();
        (*seen, *bad) = (*seen + count, *bad + failed);
        self.attempts.extend(&effects.attempts);
    }

    /// A measure by which to compare two outcomes. A failure may count twice.
    pub fn failures(&self) -> usize {
        let of_records = self.records.values().map(|(_, failed)| failed);
        of_records.chain(self.attempts.iter().map(|attempts| &attempts.failed)).sum()
    }
}

pub struct DryRun {
    pipeline: Pipeline,
    topic_info: Vec<TopicInfo>,
}

impl DryRun {
    /// Its guests log through the telemetry that `revision` was loaded with.
    pub fn start(compiled: &Arc<CompiledApplication>) -> crate::document::Result<Self> {
        Ok(Self { pipeline: compiled.start()?, topic_info: vec![TopicInfo::default(); compiled.topology.topics.len()] })
    }

    pub fn reads(&self, topic: &str) -> bool {
        let topology = &self.pipeline.compiled.topology;
        topology.find(topic).is_some_and(|id| topology.topic(id).is_read)
    }

    /// `store` goes with the topic, and is left as it was. All other state starts empty.
    pub fn play(
        &mut self,
        (topic, records): (&str, &[Incoming]),
        store: &mut Option<StateStore>,
        conditions: &BatchInfo,
    ) -> Result<DryRunOutcome, StateError> {
        let topology = self.pipeline.compiled.topology.clone();
        let Some(first) = topology.find(topic) else { return Ok(DryRunOutcome::default()) };
        let savepoint = store.as_ref().map(StateStore::savepoint);
        let mut stores = BTreeMap::new();
        if store.is_some() && topology.changelog_of(first).is_some() {
            stores.insert(first, store.take());
        }
        let is_lent = !stores.is_empty();
        let outcome = self.follow((first, records.to_vec()), &mut stores, conditions);
        if is_lent {
            *store = stores.remove(&first).flatten();
            store.iter_mut().zip(savepoint).for_each(|(store, savepoint)| store.roll_back(savepoint));
        }
        outcome
    }

    fn follow(
        &mut self,
        first: (TopicId, Vec<Incoming>),
        stores: &mut BTreeMap<TopicId, Option<StateStore>>,
        conditions: &BatchInfo,
    ) -> Result<DryRunOutcome, StateError> {
        let topology = self.pipeline.compiled.topology.clone();
        let conditions = BatchInfo { topic_info: &self.topic_info, on_probation: true, rekeying: &[], ..*conditions };
        let (mut outcome, mut pending, mut bytes) = (DryRunOutcome::default(), VecDeque::from([first]), 0);
        while let Some((topic, mut records)) = pending.pop_front().filter(|_| bytes < MAX_BYTES) {
            let store = stores.entry(topic).or_default();
            if store.is_none() && topology.changelog_of(topic).is_some() {
                *store = Memory::default().open("", 0)?.map(StateStore::new).transpose()?;
            }
            let processed = match self.pipeline.process(Partition { topic, number: 0 }, &records, store, &conditions) {
                Ok(processed) => processed,
                Err(Halt::State(error)) => return Err(error),
                Err(Halt::Trapped { reason, .. } | Halt::Stop { reason, .. }) => {
                    return Ok(DryRunOutcome { trap: Some(reason), ..outcome });
                }
                Err(Halt::Overrun { .. }) => break,
            };
            outcome.note(topic, processed.count, &processed.effects);
            if processed.stop.is_some() || conditions.stopping.load(std::sync::atomic::Ordering::Relaxed) {
                return Ok(DryRunOutcome { trap: processed.stop, ..outcome });
            }
            if processed.count < records.len() {
                pending.push_back((topic, records.split_off(processed.count)));
            }
            let mut hops = BTreeMap::<_, Vec<_>>::new();
            for outgoing in processed.effects.records {
                if matches!(topology.topic(outgoing.topic).role, Role::Repartition { .. }) {
                    bytes += outgoing.record.size();
                    hops.entry(outgoing.topic).or_default().push(Incoming { offset: 0, record: outgoing.record });
                }
            }
            // The later stages go first, so that they are seen before the limit is.
            hops.into_iter().for_each(|hop| pending.push_front(hop));
        }
        Ok(outcome)
    }
}
