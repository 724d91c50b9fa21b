//! Which parts of a revision have a time, and the way of the marks from their source topics to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lag::{HeldBack, TimeLag};
use super::mark::{self, Mark};
use super::progress::Progress;
use super::source::Source;
use super::stored::StoredTime;
use super::task::TaskTime;
use crate::layout::TopicPartition;
use crate::manifest::{Kind, Manifest};
use crate::message::{NO_TIME, Outgoing, Partition, TopicId};
use crate::parts::side::Side;
use crate::parts::topic::Role;
use crate::parts::topic_info::TopicInfo;
use crate::parts::topology::{Input, Topology};
use crate::state::{Queue, Result, StateStore};

/// How time goes through one revision.
pub struct TimePlan {
    topology: Arc<Topology>,
    /// The parts that have a time, by their repartition topics.
    timed: BTreeMap<TopicId, TimedPart>,
    /// By the part and the side that reads a topic, if it has a `time` or leads to a part that has one.
    sources: BTreeMap<(usize, Side), Source>,
    hops: BTreeSet<Hop>,
}

/// A window, a left or outer join, or a stream with timers.
pub struct TimedPart {
    /// Its index in the manifest's parts.
    pub index: usize,
    pub delay: i64,
    idle: Option<i64>,
    /// It has the `stateVersion`, since a new state that reads old records again must take no mark that the old one left.
    name_in_marks: String,
}

/// The tasks of one topic send marks to a repartition topic.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hop {
    from: TopicId,
    to: TopicId,
    /// The repartition topic of the part that they are for.
    target: TopicId,
    /// If `from` is a source topic, the names of the times by which its records are read on the way.
    time_names: BTreeSet<String>,
}

/// A task, as [`TimePlan::marks`] needs it.
pub struct TimedTask<'a> {
    pub partition: Partition,
    pub time: &'a TaskTime,
    pub store: Option<&'a mut StateStore>,
}

// Making the plan.
impl TimePlan {
    /// `has_timers` says of a part whether its guest has a handler for them.
    pub fn new(manifest: &Manifest, topology: Arc<Topology>, has_timers: impl Fn(usize) -> bool) -> Self {
        let mut plan = Self { topology, timed: BTreeMap::new(), sources: BTreeMap::new(), hops: BTreeSet::new() };
        for (index, part) in manifest.parts.iter().enumerate() {
            for (position, input) in part.inputs.iter().enumerate() {
                let source = Source {
                    field: input.time.clone(),
                    name: input.time.as_ref().map(ToString::to_string).unwrap_or_default(),
                    is_tracked: false,
                    max_ahead: manifest.limits.time_ahead.as_millis() as i64,
                };
                plan.sources.insert((index, side_of(&part.kind, position)), source);
            }

            if let (Some(delay), Some(topic)) = (part.kind.delay(), plan.topology.parts[index].repartition)
                && (!matches!(part.kind, Kind::Stream(_)) || has_timers(index))
            {
                let name_in_marks = match &part.state_version {
                    Some(version) => format!("{}.{version}", part.name),
                    None => part.name.clone(),
                };
                plan.timed.insert(topic, TimedPart { index, delay, idle: part.idle, name_in_marks });
                plan.add_hops_to(index, topic, manifest);
            }
        }
        plan.sources.retain(|_, source| source.is_tracked || source.field.is_some());
        plan
    }

    /// Follows a part's inputs back to their topics. `target` is its repartition topic.
    fn add_hops_to(&mut self, part: usize, target: TopicId, manifest: &Manifest) {
        let mut time_names = BTreeMap::<(TopicId, TopicId), BTreeSet<String>>::new();
        // Each part comes with the next repartition topic on the way from its inputs to the target.
        let mut pending = vec![(part, target)];
        let mut visited = BTreeSet::new();
        while let Some((part, to)) = pending.pop() {
            if !visited.insert((part, to)) {
                continue;
            }
            for (position, &input) in self.topology.parts[part].inputs.iter().enumerate() {
                match input {
                    Input::Topic(from) => {
                        let side = side_of(&manifest.parts[part].kind, position);
                        let Some(source) = self.sources.get_mut(&(part, side)) else { continue };
                        source.is_tracked = true;
                        time_names.entry((from, to)).or_default().insert(source.name.clone());
                    }
                    Input::Part(upstream) => {
                        let repartition = self.topology.parts[upstream].repartition;
                        if let Some(from) = repartition {
                            time_names.entry((from, to)).or_default();
                        }
                        pending.push((upstream, repartition.unwrap_or(to)));
                    }
                }
            }
        }
        self.hops.extend(time_names.into_iter().map(|((from, to), time_names)| Hop { from, to, target, time_names }));
    }
}

// Reading the plan.
impl TimePlan {
    /// Whether any part has a time.
    pub fn is_used(&self) -> bool {
        !self.timed.is_empty()
    }

    /// The names of the parts that have a time.
    pub fn part_names(&self) -> impl Iterator<Item = &str> {
        self.timed.keys().map(|&topic| self.name_of(topic))
    }

    /// Whether a topic is one that the manifest names, and some part's time goes by it.
    pub fn is_source(&self, topic: TopicId) -> bool {
        self.topology.topic(topic).role == Role::Named && self.hops.iter().any(|hop| hop.from == topic)
    }

    /// The part whose repartition topic this is, if it has a time.
    pub fn part_at(&self, topic: TopicId) -> Option<&TimedPart> {
        self.timed.get(&topic)
    }

    pub(in crate::parts) fn source_of(&self, part: usize, side: Side) -> Option<&Source> {
        self.sources.get(&(part, side))
    }

    /// What a task of the repartition topic `at` has heard for the part of the repartition topic `target`.
    fn heard_progress(
        &self,
        at: TopicId,
        target: TopicId,
        time: &TaskTime,
        topic_info: &[TopicInfo],
    ) -> std::result::Result<Option<Progress>, TopicPartition> {
        let topology = &self.topology;
        let hops = self.hops.iter().filter(|hop| hop.to == at && hop.target == target);
        let senders = hops.map(|hop| (&*topology.topic(hop.from).name, topology.partition_count(hop.from, topic_info)));
        time.heard_progress(&self.timed[&target].name_in_marks, senders)
    }

    fn name_of(&self, target: TopicId) -> &str {
        self.topology.part_name(self.timed[&target].index)
    }
}

// Following the plan.
impl TimePlan {
    /// The records that say how far these tasks have got. They must be sent after all that the tasks have given so far.
    pub fn marks<'a>(
        &self,
        tasks: impl Iterator<Item = TimedTask<'a>>,
        topic_info: &[TopicInfo],
    ) -> Result<Vec<Outgoing>> {
        let mut by_topic = BTreeMap::<TopicId, Vec<Mark>>::new();
        for mut task in tasks {
            let Partition { topic, .. } = task.partition;
            for hop in self.hops.iter().filter(|hop| hop.from == topic) {
                let Some(progress) = self.progress_over(hop, &mut task, topic_info)? else { continue };
                let from = self.topology.topic_partition(task.partition);
                by_topic.entry(hop.to).or_default().push(Mark {
                    from,
                    part: self.timed[&hop.target].name_in_marks.clone(),
                    progress,
                });
            }
        }

        let mut records = Vec::new();
        for (&topic, marks) in &by_topic {
            for record in mark::to_records(marks) {
                let partitions = 0..self.topology.partition_count(topic, topic_info);
                records.extend(partitions.map(|number| Outgoing {
                    topic,
                    partition: Some(number),
                    record: record.clone(),
                }));
            }
        }
        Ok(records)
    }

    /// Gives none until the task has heard from all the tasks before it.
    fn progress_over(&self, hop: &Hop, task: &mut TimedTask, topic_info: &[TopicInfo]) -> Result<Option<Progress>> {
        if self.topology.topic(hop.from).role == Role::Named {
            let idle = self.timed[&hop.target].idle;
            let source = self.topology.topic_partition(task.partition);
            let by_name = hop.time_names.iter().map(|name| task.time.own_progress(source.clone(), name, idle));
            return Ok(by_name.reduce(Progress::merge));
        }

        let Ok(Some(progress)) = self.heard_progress(hop.from, hop.target, task.time, topic_info) else {
            return Ok(None);
        };
        let (Some(timed), Some(store)) = (self.part_at(hop.from), &mut task.store) else { return Ok(Some(progress)) };
        let held = store.due(Queue::RecordTime, i64::MAX, 1)?.first().map(|entry| entry.time);
        Ok(Some(progress.behind(timed.delay, held)))
    }

    /// Moves a part's time as far as the marks that its task has taken allow. `topic` is the task's.
    pub fn advance(
        &self,
        topic: TopicId,
        time: &mut TaskTime,
        store: &mut StateStore,
        topic_info: &[TopicInfo],
        now: i64,
    ) -> Result<()> {
        if self.part_at(topic).is_none() {
            return Ok(());
        }
        let Ok(Some(progress)) = self.heard_progress(topic, topic, time, topic_info) else { return Ok(()) };
        let mut stored = StoredTime::read(store)?;
        let next = time.pace.next_time(stored.time, &progress, now);
        if next > stored.time {
            stored.time = next;
            store.set_clock(now);
            stored.write(store);
        }
        Ok(())
    }

    /// A queue that has an entry whose time has come, in the store of a task of `topic`.
    pub fn find_due(&self, topic: TopicId, store: &mut StateStore, now: i64) -> Result<Option<Queue>> {
        let Some(timed) = self.part_at(topic) else { return Ok(None) };
        let stored = StoredTime::read(store)?;
        for queue in [Queue::RecordTime, Queue::Clock] {
            if !store.due(queue, stored.due_until(queue, timed.delay, now), 1)?.is_empty() {
                return Ok(Some(queue));
            }
        }
        Ok(None)
    }

    /// Whether a window has changed since its last update.
    pub fn has_updates(&self, topic: TopicId, store: &mut StateStore) -> Result<bool> {
        Ok(self.part_at(topic).is_some() && !store.due(Queue::Updates, i64::MAX, 1)?.is_empty())
    }

    /// How far behind the clock a part is in one task, if it has a time. `topic` is the task's.
    pub fn lag(
        &self,
        topic: TopicId,
        time: &TaskTime,
        store: &StateStore,
        topic_info: &[TopicInfo],
        now: i64,
    ) -> Result<Option<TimeLag>> {
        if self.part_at(topic).is_none() {
            return Ok(None);
        }
        let held_back_by = match self.heard_progress(topic, topic, time, topic_info) {
            Ok(progress) => progress.and_then(|progress| progress.held_back_by(now)),
            Err(unheard) => Some(HeldBack::new(unheard, true)),
        };
        let reached = match StoredTime::read(store)?.time {
            NO_TIME if held_back_by.is_some() => time.changed_at,
            NO_TIME => now,
            reached => reached,
        };
        let lag_millis = now.saturating_sub(reached).try_into().unwrap_or(0);
        Ok(Some(TimeLag { part: self.name_of(topic).into(), lag_millis, held_back_by }))
    }
}

// Looking ahead, for as long as no record comes. The times are the clock's, and `topic` is a task's.
impl TimePlan {
    /// When a source partition next becomes idle for some part.
    pub fn next_idle(&self, topic: TopicId, time: &TaskTime, now: i64) -> Option<i64> {
        let hops = self.hops.iter().filter(|hop| hop.from == topic && self.is_source(topic));
        hops.filter_map(|hop| time.idle_at(self.timed[&hop.target].idle)).filter(|&at| at > now).min()
    }

    /// When an entry comes due, unless a source must become idle or an earlier part must fire before that.
    ///
    /// The task must have taken the marks of `now`.
    pub fn next_due(
        &self,
        topic: TopicId,
        time: &TaskTime,
        store: &mut StateStore,
        topic_info: &[TopicInfo],
        now: i64,
    ) -> Result<Option<i64>> {
        let Some(timed) = self.part_at(topic) else { return Ok(None) };
        let by_the_clock = store.due(Queue::Clock, i64::MAX, 1)?.first().map(|entry| entry.time);
        let Some(first) = store.due(Queue::RecordTime, i64::MAX, 1)?.pop() else { return Ok(by_the_clock) };

        let needed = first.time.saturating_add(timed.delay);
        let progress = self.heard_progress(topic, topic, time, topic_info).ok().flatten();
        let gets_there = progress.is_some_and(|it| it.idle_millis().is_some() && it.held.unwrap_or(needed) >= needed);
        let wait = needed.saturating_sub(StoredTime::read(store)?.time);
        Ok(gets_there.then(|| now.saturating_add(wait)).into_iter().chain(by_the_clock).min())
    }
}

fn side_of(kind: &Kind, input: usize) -> Side {
    if matches!(kind, Kind::Join(_)) { Side::BOTH[input] } else { Side::Left }
}
