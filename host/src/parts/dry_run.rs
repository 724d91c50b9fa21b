//! Plays work through a whole revision, across its repartition topics, and keeps nothing of it.
//!
//! Most windows close and most timers fire long after a probation has ended. So a dry run also fires what its own
//! records have scheduled, as if no more came and the time went on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{BatchInfo, OptionalSavepoint};
use super::compiled::CompiledApplication;
use super::effects::{Attempts, Effects, Halt};
use super::pipeline::{Pipeline, Work};
use super::time::StoredTime;
use super::topic::Role;
use super::topic_info::TopicInfo;
use super::topology::Topology;
use crate::message::{Incoming, Outgoing, Partition, TopicId};
use crate::state::{Queue, StateError, StateStore};
use crate::tables::{OpenTables, StandaloneTables};

/// Once so many bytes have gone through repartition topics, what the first records cause is not followed further.
const MAX_REPARTITIONED_BYTES: usize = 4 << 20;
/// The most entries of one queue that are fired before their time.
const MAX_EARLY_ENTRIES: usize = 128;
/// An entry that is due later than in a century is not fired, so that no time overflows.
const MAX_EARLY_MILLIS: i64 = 100 * 365 * 24 * 3_600_000;

/// How a revision fared with some records.
#[derive(Debug, Default)]
pub struct DryRunOutcome {
    /// Why a guest trapped, or the application would stop.
    pub trap: Option<String>,
    /// For each topic, how many records or due entries were taken there, and how many of them failed.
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

    /// Whether it took some of the work and did not trap. Nothing may be due for a revision with another `grace`.
    pub fn has_run_through(&self) -> bool {
        self.trap.is_none() && self.records.values().any(|&(taken, _)| taken > 0)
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
    /// The revision that runs, whose tables and stores it is given.
    running: Arc<CompiledApplication>,
}

/// Work that waits to be played.
enum PendingWork {
    Records(Vec<Incoming>),
    /// At most so many entries of a queue.
    Due(Queue, usize),
}

/// One play: what is left of it, and what has come of it so far.
struct Play<'a> {
    backlog: VecDeque<(TopicId, PendingWork)>,
    repartitioned_bytes: usize,
    /// The store that goes with each topic, as [`Pipeline::run`] takes it.
    stores: BTreeMap<TopicId, Option<StateStore>>,
    info: BatchInfo<'a>,
    outcome: DryRunOutcome,
}

impl DryRun {
    /// For the revision that runs. Its guests log through the telemetry that `compiled` was loaded with.
    pub fn start(compiled: &Arc<CompiledApplication>) -> crate::document::Result<Self> {
        Self::start_beside(compiled, compiled)
    }

    /// For any revision. It shares the tables and the states that `running` has too, and its others are empty.
    pub fn start_beside(
        compiled: &Arc<CompiledApplication>,
        running: &Arc<CompiledApplication>,
    ) -> crate::document::Result<Self> {
        let topic_info = vec![TopicInfo::default(); compiled.topology.topics.len()];
        Ok(Self { pipeline: compiled.start()?, topic_info, running: running.clone() })
    }

    pub fn reads(&self, topic: &str) -> bool {
        let topology = &self.pipeline.compiled.topology;
        topology.find(topic).is_some_and(|id| topology.topic(id).is_read)
    }

    /// Plays work of a topic. `store` goes with that topic, and is left as it was. All other state starts empty.
    pub fn play(
        &mut self,
        (name, work): (&str, Work),
        store: &mut Option<StateStore>,
        info: &BatchInfo,
    ) -> Result<DryRunOutcome, Halt> {
        let topology = &self.pipeline.compiled.topology;
        let Some(topic) = topology.find(name) else { return Ok(DryRunOutcome::default()) };
        let changelog = changelog_name(topology, name);
        let uses_store =
            store.is_some() && changelog.is_some() && changelog == changelog_name(&self.running.topology, name);

        let work = match work {
            Work::Records(records) => PendingWork::Records(records.to_vec()),
            Work::Due { queue, limit } => PendingWork::Due(queue, limit),
        };
        let tables = self.tables_from(info.tables);
        let mut play = Play {
            backlog: VecDeque::from([(topic, work)]),
            repartitioned_bytes: 0,
            stores: BTreeMap::new(),
            info: BatchInfo { on_probation: true, rekeying: &[], tables: &tables, ..*info },
            outcome: DryRunOutcome::default(),
        };

        let savepoint = OptionalSavepoint::of(store);
        if uses_store {
            play.stores.insert(topic, store.take());
        }
        let played = self.play_all_stages(topic, &mut play);
        if uses_store {
            *store = play.stores.remove(&topic).flatten();
            savepoint.roll_back(store);
        }
        played.map(|()| play.outcome)
    }

    /// A table that the running revision has under another name is shared, and one that only has the same name is not.
    fn tables_from(&self, running_tables: &OpenTables) -> OpenTables {
        let sources = &self.pipeline.compiled.tables.sources;
        let empty_tables = StandaloneTables::in_memory(sources).open();
        let tables = sources.iter().filter_map(|source| {
            let same = self.running.tables.sources.iter().find(|other| other.definition == source.definition);
            let rows = same.and_then(|same| running_tables.find(same.name())).or(empty_tables.find(source.name()))?;
            Some((source.name().to_owned(), rows.clone()))
        });
        tables.collect()
    }

    fn play_all_stages(&mut self, first: TopicId, play: &mut Play) -> Result<(), Halt> {
        let compiled = self.pipeline.compiled.clone();
        let mut goes_on = self.play_backlog(play)?;

        // What is due in the first task gets dry runs of its own. A part's topic comes after those that lead to it.
        for topic in compiled.topology.ids().filter(|&topic| topic != first) {
            let Some(timed) = compiled.time.part_at(topic) else { continue };
            for queue in [Queue::RecordTime, Queue::Clock] {
                if goes_on {
                    play.make_due(topic, queue, timed.delay)?;
                    goes_on = self.play_backlog(play)?;
                }
            }
        }
        Ok(())
    }

    /// Says whether it got to the end.
    fn play_backlog(&mut self, play: &mut Play) -> Result<bool, Halt> {
        let compiled = self.pipeline.compiled.clone();
        let info = BatchInfo { topic_info: &self.topic_info, ..play.info };

        while let Some((topic, pending)) = play.backlog.pop_front() {
            let store = play.stores.entry(topic).or_default();
            if store.is_none() && compiled.topology.changelog_of(topic).is_some() {
                *store = Some(StateStore::in_memory());
            }
            let work = match pending {
                PendingWork::Records(ref records) => Work::Records(records),
                PendingWork::Due(queue, limit) if has_due(&compiled, topic, store, queue, info.now)? => {
                    Work::Due { queue, limit }
                }
                PendingWork::Due(..) => continue,
            };

            let processed = match self.pipeline.run(Partition { topic, number: 0 }, work, store, &info) {
                Ok(processed) => processed,
                Err(halt @ (Halt::State(_) | Halt::AwaitsSchema(_))) => return Err(halt),
                Err(Halt::Trapped { reason, .. } | Halt::Stop { reason, .. }) => {
                    play.outcome.trap = Some(reason);
                    return Ok(false);
                }
                Err(Halt::Overrun { .. }) => return Ok(false),
            };
            play.outcome.add_batch(topic, processed.count, &processed.effects);
            play.outcome.trap = processed.stop;

            play.backlog.extend(pending.after(processed.count).map(|rest| (topic, rest)));
            play.add_repartitioned(processed.effects.records, &compiled.topology);
            let is_at_limit = play.repartitioned_bytes >= MAX_REPARTITIONED_BYTES;
            if play.outcome.trap.is_some() || is_at_limit || info.stopping.load(Relaxed) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl PendingWork {
    /// What is left once the first `count` have been taken.
    fn after(self, count: usize) -> Option<Self> {
        match self {
            Self::Records(mut records) => (count < records.len()).then(|| Self::Records(records.split_off(count))),
            Self::Due(queue, limit) => (count < limit).then(|| Self::Due(queue, limit - count)),
        }
    }
}

impl Play<'_> {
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
            self.backlog.push_front((topic, PendingWork::Records(records)));
        }
    }

    /// Moves the time on until the first entries of a queue are due, and adds those. `delay` is their part's.
    fn make_due(&mut self, topic: TopicId, queue: Queue, delay: i64) -> Result<(), StateError> {
        let Some(Some(store)) = self.stores.get_mut(&topic) else { return Ok(()) };
        let entries = store.due(queue, self.info.now + MAX_EARLY_MILLIS, MAX_EARLY_ENTRIES)?;
        let Some(last) = entries.last() else { return Ok(()) };

        // The clock moves too, or a later part would fail the results as being from the future.
        let time = last.time + delay;
        self.info.now = self.info.now.max(time);
        if queue == Queue::RecordTime {
            let mut stored = StoredTime::read(store)?;
            stored.time = time;
            stored.write(store);
        }
        self.backlog.push_back((topic, PendingWork::Due(queue, entries.len())));
        Ok(())
    }
}

fn has_due(
    compiled: &CompiledApplication,
    topic: TopicId,
    store: &mut Option<StateStore>,
    queue: Queue,
    now: i64,
) -> Result<bool, StateError> {
    let (Some(timed), Some(store)) = (compiled.time.part_at(topic), store) else { return Ok(false) };
    let until = StoredTime::read(store)?.due_until(queue, timed.delay, now);
    Ok(!store.due(queue, until, 1)?.is_empty())
}

/// The name of the changelog that goes with a topic. It changes with a part's `stateVersion`.
fn changelog_name<'t>(topology: &'t Topology, topic: &str) -> Option<&'t str> {
    Some(&topology.topic(topology.changelog_of(topology.find(topic)?)?).name)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::message::Record;
    use crate::parts::testing::{batch_info, compile, empty_store, find_topic, with_offsets};
    use crate::telemetry::PendingCounts;

    const NOW: i64 = 1_767_225_600_000;
    const DAY: i64 = 86_400_000;

    fn records(value: &'static str) -> Vec<Incoming> {
        let record = Record { key: Some("k".into()), value: Some(value.into()), ..Record::default() };
        with_offsets(&[Record { timestamp: Some(NOW), ..record }])
    }

    /// A window that stops the application at a message that lacks the field `by`.
    fn strict_window(name: &str, from_stream: &str, by: &str) -> Value {
        json!({"type": "window", "name": name, "fromStream": from_stream, "by": by, "size": "1d",
               "compute": {"n": "count"}, "onError": "stop"})
    }

    /// Two windows, the second of which needs the field `by` in the first one's results.
    fn chain(by: &str, state_version: &str) -> Arc<CompiledApplication> {
        let first = json!({"type": "window", "name": "first", "fromTopic": "in", "size": "1d",
                           "compute": {"n": "count"}, "stateVersion": state_version});
        let mut last = strict_window("last", "first", by);
        last["toTopic"] = "out".into();
        compile(json!([first, last]), 1 << 20)
    }

    #[test]
    fn a_fault_behind_a_window_shows_before_the_window_closes() {
        for (by, traps) in [("$value.n", false), ("$value.other", true)] {
            let mut dry_run = DryRun::start(&chain(by, "1")).unwrap();
            let work = ("in", Work::Records(&records("{}")));
            let outcome = dry_run.play(work, &mut None, &batch_info(&[], NOW)).unwrap();
            assert_eq!((outcome.trap.is_some(), outcome.failures()), (traps, 0), "{outcome:?}");
        }
    }

    #[test]
    fn what_is_due_is_played_and_stays_due_and_another_state_version_does_not_see_it() {
        let running = chain("$value.other", "1");
        let topology = &running.topology;
        let topic = topology.parts[0].repartition.unwrap();
        let topic_info = vec![TopicInfo::default(); topology.topics.len()];
        let info = batch_info(&topic_info, NOW + 2 * DAY);

        // The task has one window, which has closed.
        let mut pipeline = running.start().unwrap();
        let source = Partition { topic: find_topic(topology, "in"), number: 0 };
        let sent = pipeline.process(source, &records("{}"), &mut None, &info).unwrap().effects.records;
        let mut store = Some(empty_store());
        let sent = with_offsets(&[sent[0].record.clone()]);
        pipeline.process(Partition { topic, number: 0 }, &sent, &mut store, &info).unwrap();
        let mut stored = StoredTime::read(store.as_ref().unwrap()).unwrap();
        stored.time = info.now;
        stored.write(store.as_mut().unwrap());

        let mut play = |compiled: &Arc<CompiledApplication>| {
            let work = (&*topology.topic(topic).name, Work::due(Queue::RecordTime));
            DryRun::start_beside(compiled, &running).unwrap().play(work, &mut store, &info).unwrap()
        };
        assert!(play(&chain("$value.n", "1")).has_run_through());
        assert!(play(&running).trap.is_some());
        assert!(play(&chain("$value.n", "2")).records.is_empty());
    }

    #[test]
    fn a_revision_shares_only_the_tables_that_have_its_own_rows() {
        let looking_up = |table: &str, topic: &str| {
            let join = json!({"type": "join", "name": "j", "kind": "left", "left": {"fromTopic": "in", "on": "$k"},
                              "right": {"table": table}});
            let mut last = strict_window("last", "j", "$right.n");
            last["toTopic"] = "out".into();
            compile(json!([{"type": "table", "name": table, "fromTopic": topic}, join, last]), 1 << 20)
        };
        let running = looking_up("t", "rows");
        let tables = StandaloneTables::in_memory(&running.tables.sources);
        let mut reader = crate::formats::RecordReader::new(std::time::Instant::now());
        tables.apply(("rows", 0), &records(r#"{"n": 1}"#)[0], &mut reader, &mut PendingCounts::default()).unwrap();
        let info = BatchInfo { tables: &tables.open(), ..batch_info(&[], NOW) };

        for (table, topic, finds_row) in [("t", "rows", true), ("u", "rows", true), ("t", "other", false)] {
            let mut dry_run = DryRun::start_beside(&looking_up(table, topic), &running).unwrap();
            let outcome = dry_run.play(("in", Work::Records(&records(r#"{"k": "k"}"#))), &mut None, &info).unwrap();
            assert_eq!(outcome.trap.is_none(), finds_row, "{table} of {topic}: {outcome:?}");
        }
    }
}
