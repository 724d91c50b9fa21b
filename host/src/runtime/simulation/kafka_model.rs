//! A model of Kafka: topics with transactions, and groups with eager rebalances. It fails at random, from a seed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::log::{ClientId, Decision, Log};
use crate::kafka::{Failure, GroupOffsets, Now, Result};
use crate::layout::{self, GroupOffset, TopicPartition};
use crate::message::Record;
use crate::parts::partition_of;

/// The number of partitions of most topics.
const PARTITIONS: i32 = 2;
/// How long a client that has gone stays in its group, and keeps its transaction open.
const SESSION_TIMEOUT: Duration = Duration::from_millis(600);
/// The time at which a simulation starts, in milliseconds since the epoch.
pub const START_MILLIS: i64 = 1_000_000;

/// The whole cluster. It also has the simulation's clock and its one source of chance.
pub struct KafkaModel {
    pub random: fastrand::Rng,
    /// One call in so many meets a fault. With 0, none does.
    pub fault_odds: u32,
    /// Whether a commit may take effect and yet seem to fail.
    pub has_unknown_outcomes: bool,
    pub now: Now,
    pub topics: BTreeMap<String, Topic>,
    pub groups: BTreeMap<String, Group>,
    pub transactions: BTreeMap<ClientId, Transaction>,
    silent_clients: Vec<SilentClient>,
    last_id: usize,
    /// How many offsets workers have trimmed.
    pub trimmed: i64,
}

/// A topic, with a log for each partition.
pub struct Topic {
    pub id: u128,
    pub logs: Vec<Log>,
}

/// A consumer group.
#[derive(Default)]
pub struct Group {
    pub offsets: BTreeMap<TopicPartition, GroupOffset>,
    pub members: BTreeMap<ClientId, Member>,
    pub is_rebalancing: bool,
}

/// A member of a consumer group.
pub struct Member {
    pub topics: Vec<String>,
    /// A member has no assignment while it waits for the others to join.
    pub assignment: Option<Vec<TopicPartition>>,
}

/// An open transaction.
#[derive(Default)]
pub struct Transaction {
    written: BTreeSet<TopicPartition>,
    pub offsets: Option<TransactionOffsets>,
    /// How the coordinator ends the transaction if its client goes. It may have decided to commit, though the client
    /// has not heard.
    pub decision_at_timeout: Decision,
}

/// The offsets that a transaction commits for a group.
pub struct TransactionOffsets {
    pub group: String,
    pub offsets: Vec<(TopicPartition, GroupOffset)>,
}

/// A client that has gone without a word.
struct SilentClient {
    id: ClientId,
    times_out_at: Instant,
}

// Time and chance.
impl KafkaModel {
    pub fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            fault_odds: 0,
            has_unknown_outcomes: false,
            now: Now { instant: Instant::now(), millis: START_MILLIS },
            topics: BTreeMap::new(),
            groups: BTreeMap::new(),
            transactions: BTreeMap::new(),
            silent_clients: Vec::new(),
            last_id: 0,
            trimmed: 0,
        }
    }

    pub fn next_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    /// Draws a chance of one in `odds`, whether or not faults are on.
    pub fn draw_one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    /// Draws whether a call meets a fault.
    pub fn draw_fault(&mut self) -> bool {
        self.fault_odds > 0 && self.random.u32(..self.fault_odds) == 0
    }

    /// Sometimes breaks the connection.
    pub fn maybe_break(&mut self) -> Result<()> {
        if self.draw_fault() && self.random.bool() {
            return Err(Failure::Broken("simulated".into()));
        }
        Ok(())
    }

    /// Sometimes breaks the connection, or aborts the transaction.
    pub fn maybe_break_or_abort(&mut self) -> Result<()> {
        self.maybe_break()?;
        if self.draw_fault() && self.random.bool() {
            return Err(Failure::Aborted("simulated".into()));
        }
        Ok(())
    }

    /// Moves the clock on, and times out the clients that have been silent for too long.
    pub fn advance_time(&mut self, time: Duration) {
        self.now.instant += time;
        self.now.millis += time.as_millis() as i64;

        let now = self.now.instant;
        let timed_out: Vec<_> = self.silent_clients.extract_if(.., |client| client.times_out_at <= now).collect();
        for client in timed_out {
            if let Some(transaction) = self.transactions.get(&client.id) {
                self.end_transaction(client.id, transaction.decision_at_timeout);
            }
            self.expel(client.id);
        }
    }

    pub fn fall_silent(&mut self, id: ClientId) {
        self.silent_clients.push(SilentClient { id, times_out_at: self.now.instant + SESSION_TIMEOUT });
    }
}

// Topics and transactions.
impl KafkaModel {
    /// Makes a topic unless it exists.
    pub fn ensure_topic(&mut self, name: &str) -> &Topic {
        let id = self.next_id() as u128;
        let has_one_partition =
            name.ends_with(&format!(".{}", layout::POSITIONS)) || name.ends_with(layout::REPLAY_SUFFIX);
        let partitions = if has_one_partition { 1 } else { PARTITIONS as usize };
        self.topics.entry(name.into()).or_insert_with(|| Topic { id, logs: vec![Log::default(); partitions] })
    }

    /// Deletes a topic, and the groups' offsets in it.
    pub fn delete_topic(&mut self, name: &str) {
        self.topics.remove(name);
        for group in self.groups.values_mut() {
            group.offsets.retain(|(topic, _), _| topic != name);
        }
    }

    pub fn log(&mut self, (topic, number): &TopicPartition) -> Result<&mut Log> {
        let log = self.topics.get_mut(topic).and_then(|topic| topic.logs.get_mut(*number as usize));
        log.ok_or_else(|| Failure::Broken(format!("{topic} does not exist")))
    }

    /// The partition to which a record's key sends it.
    pub fn partition_by_key(record: &Record) -> i32 {
        partition_of(record.key.as_deref().unwrap_or_default(), PARTITIONS)
    }

    /// Returns the offset after the record.
    pub fn append(&mut self, partition: &TopicPartition, record: Record, transaction: Option<ClientId>) -> Result<i64> {
        let log = self.log(partition)?;
        log.append(record, transaction);
        let end = log.end();
        if let Some(client) = transaction {
            self.transactions.entry(client).or_default().written.insert(partition.clone());
        }
        Ok(end)
    }

    pub fn end_transaction(&mut self, client: ClientId, decision: Decision) {
        let Some(transaction) = self.transactions.remove(&client) else { return };
        for partition in transaction.written {
            if let Ok(log) = self.log(&partition) {
                log.end_transaction(client, decision);
            }
        }
        if decision == Decision::Commit
            && let Some(TransactionOffsets { group, offsets }) = transaction.offsets
        {
            self.group(&group).offsets.extend(offsets);
        }
    }

    /// Every committed value that each of a topic's partitions has had, also those that were trimmed.
    pub fn values(&self, topic: &str) -> Vec<Vec<Value>> {
        let values_in = |log: &Log| {
            let values = log.all_committed().filter_map(|record| record.value.as_ref());
            values.map(|value| serde_json::from_slice(value).unwrap()).collect()
        };
        self.topics.get(topic).into_iter().flat_map(|topic| &topic.logs).map(values_in).collect()
    }
}

// Consumer groups.
impl KafkaModel {
    /// The group with this name, which is made if need be.
    pub fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.into()).or_default()
    }

    pub fn group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> GroupOffsets {
        partitions.iter().map(|partition| self.group(group).offsets.get(partition).cloned()).collect()
    }

    /// Whether no open transaction has an offset of the group in one of these partitions.
    pub fn are_offsets_stable(&self, group: &str, partitions: &[TopicPartition]) -> bool {
        let pending = self.transactions.values().filter_map(|transaction| transaction.offsets.as_ref());
        let mut offsets = pending.filter(|pending| pending.group == group).flat_map(|pending| &pending.offsets);
        offsets.all(|(partition, _)| !partitions.contains(partition))
    }

    /// Has a member wait for an assignment.
    pub fn join(&mut self, group: &str, client: ClientId, topics: Vec<String>) {
        let group = self.group(group);
        group.members.insert(client, Member { topics, assignment: None });
        group.is_rebalancing = true;
    }

    /// Once all members wait for an assignment, spreads each topic at random over those that read it.
    pub fn try_to_complete_rebalance(&mut self, name: &str) {
        let Some(group) = self.groups.get_mut(name) else { return };
        let have_all_joined = group.members.values().all(|member| member.assignment.is_none());
        if !group.is_rebalancing || !have_all_joined {
            return;
        }

        group.is_rebalancing = false;
        for member in group.members.values_mut() {
            member.assignment = Some(Vec::new());
        }
        for (name, topic) in &self.topics {
            let mut readers: Vec<_> =
                group.members.values_mut().filter(|member| member.topics.contains(name)).collect();
            if readers.is_empty() {
                continue;
            }
            for number in 0..topic.logs.len() {
                let chosen = self.random.usize(..readers.len());
                readers[chosen].assignment.get_or_insert_default().push((name.clone(), number as i32));
            }
        }
    }

    /// Takes a client out of its group. It may go on for a while before it hears of that.
    pub fn expel(&mut self, client: ClientId) {
        for group in self.groups.values_mut() {
            let was_member = group.members.remove(&client).is_some();
            if was_member {
                group.is_rebalancing = true;
            }
        }
    }
}
