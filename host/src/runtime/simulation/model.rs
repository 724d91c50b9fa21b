//! A model of Kafka: logs with transactions, and groups with eager rebalances. It fails at random, from a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::kafka::{Failure, Now, Result};
use crate::layout::{GroupOffset, TopicPartition};
use crate::message::{Incoming, Record};
use crate::parts::partition_of;

pub const PARTITIONS: i32 = 2;
/// How long a client that has gone stays in its group, and keeps its transaction open.
const TIMEOUT: Duration = Duration::from_millis(600);

pub type ClientId = usize;

#[derive(Clone)]
enum Entry {
    Committed(Record),
    Open(ClientId, Record),
    /// A marker, or a record that was aborted.
    Hidden,
}

#[derive(Clone, Default)]
pub struct Log {
    start: i64,
    entries: Vec<Entry>,
}

pub struct Topic {
    pub id: u128,
    pub logs: Vec<Log>,
}

#[derive(Default)]
pub struct Group {
    pub offsets: BTreeMap<TopicPartition, GroupOffset>,
    pub members: BTreeMap<ClientId, Member>,
    pub is_rebalancing: bool,
}

pub struct Member {
    pub topics: Vec<String>,
    /// It has none while it waits for the others to join.
    pub assignment: Option<Vec<TopicPartition>>,
}

#[derive(Default)]
pub struct Transaction {
    written: BTreeSet<TopicPartition>,
    /// With their group.
    pub offsets: Option<(String, Vec<(TopicPartition, GroupOffset)>)>,
    /// The coordinator has decided to commit it, though its client will not hear.
    pub will_commit: bool,
}

pub struct Model {
    pub random: fastrand::Rng,
    /// One call in so many fails. With 0, none does.
    pub odds: u32,
    /// A commit may take effect and yet seem to fail.
    pub has_unknown_outcomes: bool,
    pub now: Now,
    pub topics: BTreeMap<String, Topic>,
    pub groups: BTreeMap<String, Group>,
    pub transactions: BTreeMap<ClientId, Transaction>,
    /// Clients that have gone without a word, and when that will be noticed.
    silent: Vec<(ClientId, Instant)>,
    serial: usize,
    /// How many offsets workers have trimmed.
    pub trimmed: i64,
}

impl Log {
    pub fn extent(&self) -> Range<i64> {
        self.start..self.entries.len() as i64
    }

    pub fn stable_end(&self) -> i64 {
        self.entries.iter().position(|entry| matches!(entry, Entry::Open(..))).unwrap_or(self.entries.len()) as i64
    }

    /// The committed records at some offsets, and the offset after them.
    pub fn read(&self, offsets: Range<i64>) -> (Vec<Incoming>, i64) {
        let first = offsets.start.max(self.start);
        let next = offsets.end.min(self.stable_end()).max(first);
        let record = |offset: i64| match &self.entries[offset as usize] {
            Entry::Committed(record) => Some(Incoming { offset, record: record.clone() }),
            _ => None,
        };
        ((first..next).filter_map(record).collect(), next)
    }

    /// Gives the number of offsets that it deleted.
    pub fn delete_before(&mut self, offset: i64) -> i64 {
        assert!(offset <= self.extent().end, "a trim is past the end");
        let deleted = (offset - self.start).max(0);
        self.start += deleted;
        deleted
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            odds: 0,
            has_unknown_outcomes: false,
            now: Now { instant: Instant::now(), millis: 1_000_000 },
            topics: BTreeMap::new(),
            groups: BTreeMap::new(),
            transactions: BTreeMap::new(),
            silent: Vec::new(),
            serial: 0,
            trimmed: 0,
        }
    }

    pub fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    pub fn happens(&mut self) -> bool {
        self.odds > 0 && self.random.u32(..self.odds) == 0
    }

    pub fn maybe_break(&mut self) -> Result<()> {
        if self.happens() && self.random.bool() { Err(Failure::Broken("simulated".into())) } else { Ok(()) }
    }

    pub fn maybe_fail(&mut self) -> Result<()> {
        self.maybe_break()?;
        if self.happens() && self.random.bool() { Err(Failure::Aborted("simulated".into())) } else { Ok(()) }
    }

    pub fn pass(&mut self, time: Duration) {
        self.now = Now { instant: self.now.instant + time, millis: self.now.millis + time.as_millis() as i64 };
        let now = self.now.instant;
        for (client, _) in self.silent.extract_if(.., |(_, due)| *due <= now).collect::<Vec<_>>() {
            let will_commit = self.transactions.get(&client).is_some_and(|open| open.will_commit);
            self.end_transaction(client, will_commit);
            self.expel(client);
        }
    }

    /// Gives its id and its number of partitions.
    pub fn ensure(&mut self, name: &str) -> (u128, i32) {
        let id = self.next_serial() as u128;
        let partitions = if name.ends_with(".positions") || name.ends_with(".replay") { 1 } else { PARTITIONS };
        let new = || Topic { id, logs: vec![Log::default(); partitions as usize] };
        (self.topics.entry(name.into()).or_insert_with(new).id, partitions)
    }

    pub fn delete(&mut self, name: &str) {
        self.topics.remove(name);
        self.groups.values_mut().for_each(|group| group.offsets.retain(|(topic, _), _| topic != name));
    }

    pub fn log(&mut self, (topic, number): &TopicPartition) -> Result<&mut Log> {
        let log = self.topics.get_mut(topic).and_then(|topic| topic.logs.get_mut(*number as usize));
        log.ok_or_else(|| Failure::Broken(format!("{topic} does not exist")))
    }

    pub fn place_for(topic: &str, partition: Option<i32>, record: &Record) -> TopicPartition {
        (topic.into(), partition.unwrap_or_else(|| partition_of(record.key.as_deref().unwrap_or_default(), PARTITIONS)))
    }

    /// Gives the offset after it.
    pub fn append(&mut self, place: &TopicPartition, record: Record, transaction: Option<ClientId>) -> Result<i64> {
        let log = self.log(place)?;
        log.entries.push(match transaction {
            Some(client) => Entry::Open(client, record),
            None => Entry::Committed(record),
        });
        let end = log.extent().end;
        transaction
            .into_iter()
            .for_each(|client| _ = self.transactions.entry(client).or_default().written.insert(place.clone()));
        Ok(end)
    }

    pub fn end_transaction(&mut self, client: ClientId, commits: bool) {
        let Some(Transaction { written, offsets, .. }) = self.transactions.remove(&client) else { return };
        for place in written {
            let Ok(log) = self.log(&place) else { continue };
            for entry in &mut log.entries {
                if let Entry::Open(own, record) = entry
                    && *own == client
                {
                    *entry = if commits { Entry::Committed(record.clone()) } else { Entry::Hidden };
                }
            }
            log.entries.push(Entry::Hidden);
        }
        if let Some((group, offsets)) = offsets.filter(|_| commits) {
            self.group(&group).offsets.extend(offsets);
        }
    }

    pub fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.into()).or_default()
    }

    pub fn group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Vec<Option<GroupOffset>> {
        places.iter().map(|place| self.group(group).offsets.get(place).cloned()).collect()
    }

    /// Whether no open transaction has one of these offsets.
    pub fn are_stable(&self, group: &str, places: &[TopicPartition]) -> bool {
        let pending = self.transactions.values().flat_map(|open| &open.offsets).filter(|(own, _)| own == group);
        pending.flat_map(|(_, offsets)| offsets).all(|(place, _)| !places.contains(place))
    }

    /// Has a member wait for an assignment. Once all do, each topic is spread over those that read it.
    pub fn join(&mut self, group: &str, client: ClientId, topics: Vec<String>) {
        let group = self.group(group);
        group.members.insert(client, Member { topics, assignment: None });
        group.is_rebalancing = true;
    }

    pub fn complete_rebalance(&mut self, name: &str) {
        let Some(group) = self.groups.get_mut(name) else { return };
        if !group.is_rebalancing || group.members.values().any(|member| member.assignment.is_some()) {
            return;
        }
        group.is_rebalancing = false;
        group.members.values_mut().for_each(|member| member.assignment = Some(Vec::new()));
        for (name, topic) in &self.topics {
            let mut readers: Vec<_> =
                group.members.values_mut().filter(|member| member.topics.contains(name)).collect();
            for number in (0..topic.logs.len()).filter(|_| !readers.is_empty()).collect::<Vec<_>>() {
                let chosen = self.random.usize(..readers.len());
                readers[chosen].assignment.get_or_insert_default().push((name.clone(), number as i32));
            }
        }
    }

    /// Takes a client out of its group. It may go on for a while before it hears of that.
    pub fn expel(&mut self, client: ClientId) {
        for group in self.groups.values_mut() {
            group.is_rebalancing |= group.members.remove(&client).is_some();
        }
    }

    pub fn fall_silent(&mut self, client: ClientId) {
        self.silent.push((client, self.now.instant + TIMEOUT));
    }

    /// Every committed value that a topic has had, also those that were trimmed.
    pub fn values(&self, topic: &str) -> Vec<Value> {
        let entries = self.topics.get(topic).into_iter().flat_map(|topic| &topic.logs).flat_map(|log| &log.entries);
        let records =
            entries.filter_map(|entry| if let Entry::Committed(record) = entry { record.value.as_ref() } else { None });
        records.map(|value| serde_json::from_slice(value).unwrap()).collect()
    }
}
