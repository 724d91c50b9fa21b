//! A worker's consumer and producer on the model of Kafka, with the ways of librdkafka that matter.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::inspector::Inspector;
use super::kafka_model::{KafkaModel, TransactionOffsets};
use super::log::{ClientId, Decision, Fetched};
use crate::kafka::{Batch, Broker, Commit, Failure, GroupOffsets, Inspect, Now, Polled, Rebalance, Result};
use crate::layout::{GroupOffset, TopicPartition};
use crate::message::{Outgoing, Partition, Record, TopicId};
use crate::parts::{Role, TopicInfo, Topology};

/// A topic that the manifest names refuses a record that holds this text.
pub const POISON: &str = "poison";

/// Stands in for `kafka::KafkaBroker`.
pub struct Client {
    inspector: Inspector,
    model: Rc<RefCell<KafkaModel>>,
    id: ClientId,
    topology: Arc<Topology>,
    topic_info: Vec<TopicInfo>,
    membership: Membership,
    assigned: BTreeMap<Partition, Fetcher>,
    /// The records that the producer has been given, and has not yet delivered.
    undelivered: Vec<Outgoing>,
    trim_answer: Option<std::result::Result<(), String>>,
}

/// Where the client believes that it stands with its group.
#[derive(PartialEq)]
enum Membership {
    Joining,
    /// The worker has been told of a rebalance, and the group waits for its answer.
    AwaitingAnswer,
    Assigned,
}

/// The consumer's state for one assigned partition.
struct Fetcher {
    offset: i64,
    is_paused: bool,
    has_fetched: bool,
    /// A stalled partition is not read until it is sought.
    is_stalled: bool,
}

impl Client {
    /// Makes the topics that are missing, and joins the group.
    pub fn connect(inspector: Inspector, topology: Arc<Topology>) -> Self {
        let shared = inspector.model.clone();
        let model = &mut *shared.borrow_mut();
        let mut topic_info = Vec::new();
        for topic in &topology.topics {
            let topic = model.ensure_topic(&topic.name);
            topic_info.push(TopicInfo { id: topic.id, partitions: topic.logs.len() as i32, ..TopicInfo::default() });
        }

        let client = Self {
            inspector,
            model: shared.clone(),
            id: model.next_id(),
            topology,
            topic_info,
            membership: Membership::Joining,
            assigned: BTreeMap::new(),
            undelivered: Vec::new(),
            trim_answer: None,
        };
        client.join(model);
        client
    }

    fn join(&self, model: &mut KafkaModel) {
        let topics_read = self.topology.topics.iter().filter(|topic| topic.is_read);
        model.join(&self.topology.group, self.id, topics_read.map(|topic| topic.name.to_string()).collect());
    }

    fn fetch(&mut self, model: &mut KafkaModel) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        for (partition, fetcher) in &mut self.assigned {
            // A stall takes two faults, so that it is rare.
            if fetcher.has_fetched && model.draw_fault() && model.draw_fault() {
                fetcher.is_stalled = true;
            }
            if fetcher.is_stalled {
                continue;
            }
            // A partition that is paused may still give a batch.
            if fetcher.is_paused && !model.draw_one_in(4) {
                continue;
            }

            let max_offsets = model.random.i64(1..12);
            // The consumer reads on at the same offset in a topic that was made again.
            let log = model.log(&self.topology.topic_partition(*partition))?;
            if fetcher.offset < log.offset_range().start || fetcher.offset > log.end() {
                return Err(Failure::Broken("an offset is out of range".into()));
            }
            let Fetched { records, next } = log.read(fetcher.offset..fetcher.offset + max_offsets);
            if next > fetcher.offset || !fetcher.has_fetched {
                fetcher.offset = next;
                fetcher.has_fetched = true;
                batches.push(Batch { partition: *partition, records, next });
            }
        }
        Ok(batches)
    }

    fn next_rebalance(&mut self, model: &mut KafkaModel) -> Option<Rebalance> {
        model.try_to_complete_rebalance(&self.topology.group);
        // A member that has partitions hears of a change only with a heartbeat.
        let has_heartbeat = model.draw_one_in(4);
        let group = model.group(&self.topology.group);
        let assigned = self.assigned.keys().copied().collect();

        let rebalance = match (&self.membership, group.members.get(&self.id)) {
            (Membership::AwaitingAnswer, _) => return None,
            (Membership::Joining, None) => {
                self.join(model);
                return None;
            }
            (Membership::Joining, Some(member)) => {
                let assignment = member.assignment.as_ref()?;
                Rebalance::Assigned(assignment.iter().map(|partition| self.with_topic_id(partition)).collect())
            }
            (Membership::Assigned, None) if has_heartbeat => Rebalance::Lost(assigned),
            (Membership::Assigned, Some(_)) if has_heartbeat && group.is_rebalancing => Rebalance::Revoked(assigned),
            (Membership::Assigned, _) => return None,
        };
        self.membership = Membership::AwaitingAnswer;
        Some(rebalance)
    }

    fn with_topic_id(&self, (topic, number): &TopicPartition) -> Partition {
        Partition { topic: self.topology.find(topic).unwrap(), number: *number }
    }

    /// Writes what was sent, and returns the offset after each partition's last record.
    ///
    /// A refusal takes other records with it, and what is reported first may be only that.
    fn deliver(&mut self, model: &mut KafkaModel) -> Result<Vec<(Partition, i64)>> {
        let refusing_topic = self.undelivered.iter().find(|sent| self.is_refused(sent)).map(|sent| sent.topic);
        let transaction = if self.topology.exactly_once { Some(self.id) } else { None };

        let mut end_offsets = BTreeMap::new();
        for Outgoing { topic, partition, record } in self.undelivered.drain(..) {
            if let Some(refusing_topic) = refusing_topic
                && (topic == refusing_topic || is_poisoned(&record))
            {
                continue;
            }
            let number = partition.unwrap_or_else(|| KafkaModel::partition_by_key(&record));
            let partition = Partition { topic, number };
            let end = model.append(&self.topology.topic_partition(partition), record, transaction)?;
            end_offsets.insert(partition, end);
        }

        let Some(topic) = refusing_topic else { return Ok(end_offsets.into_iter().collect()) };
        if model.fault_odds > 0 && model.draw_one_in(4) {
            return Err(Failure::Aborted("purged".into()));
        }
        Err(Failure::Refused { topic, refusal: Default::default() })
    }

    fn is_refused(&self, outgoing: &Outgoing) -> bool {
        self.topology.topic(outgoing.topic).role == Role::Named && is_poisoned(&outgoing.record)
    }
}

fn is_poisoned(record: &Record) -> bool {
    memchr::memmem::find(record.value.as_deref().unwrap_or_default(), POISON.as_bytes()).is_some()
}

impl Drop for Client {
    /// While faults are on, half of the clients go without leaving their group.
    fn drop(&mut self) {
        let model = &mut *self.model.borrow_mut();
        let leaves_group = model.fault_odds == 0 || model.random.bool();
        if leaves_group {
            model.expel(self.id);
        }
        model.fall_silent(self.id);
    }
}

impl Broker for Client {
    fn now(&self) -> Now {
        self.model.borrow().now
    }

    fn topic_info(&self) -> &[TopicInfo] {
        &self.topic_info
    }

    fn inspector(&mut self) -> &mut dyn Inspect {
        &mut self.inspector
    }

    fn find_replaced(&mut self, topics: &[TopicId]) -> Result<Option<TopicId>> {
        let model = &mut *self.model.borrow_mut();
        model.maybe_break()?;
        for &topic in topics {
            let current = model.topics.get(&*self.topology.topic(topic).name);
            if current.is_none_or(|current| current.id != self.topic_info[topic.0].id) {
                return Ok(Some(topic));
            }
        }
        Ok(None)
    }

    fn poll(&mut self, _: Duration) -> Result<Polled> {
        let shared = self.model.clone();
        let model = &mut *shared.borrow_mut();
        model.maybe_break_or_abort()?;
        // With at-least-once, the producer may deliver before a flush.
        if !self.topology.exactly_once && model.random.bool() {
            self.deliver(model)?;
        }
        let batches = self.fetch(model)?;
        Ok(Polled { batches, rebalance: self.next_rebalance(model) })
    }

    fn assign(&mut self, starts: &[(Partition, i64)]) -> Result<()> {
        self.assigned.clear();
        for &(partition, offset) in starts {
            self.assigned.insert(partition, Fetcher { offset, is_paused: true, has_fetched: false, is_stalled: false });
        }
        self.membership = Membership::Assigned;
        Ok(())
    }

    fn unassign(&mut self, _: &Rebalance) -> Result<()> {
        self.assigned.clear();
        self.membership = Membership::Joining;
        self.join(&mut self.model.borrow_mut());
        Ok(())
    }

    fn leave(&mut self) {
        self.model.borrow_mut().expel(self.id);
    }

    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()> {
        for partition in partitions {
            self.assigned.get_mut(partition).unwrap().is_paused = paused;
        }
        Ok(())
    }

    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        for (partition, offset) in offsets {
            let fetcher = self.assigned.get_mut(partition).unwrap();
            assert!(fetcher.has_fetched, "librdkafka cannot seek before it has fetched");
            fetcher.offset = *offset;
            fetcher.is_stalled = false;
        }
        Ok(())
    }

    fn committed(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>> {
        let named_partitions: Vec<_> =
            partitions.iter().map(|&partition| self.topology.topic_partition(partition)).collect();
        self.inspector.stable_group_offsets(&self.topology.group, &named_partitions)
    }

    fn stable_end(&mut self, partition: Partition) -> Result<i64> {
        Ok(self.model.borrow_mut().log(&self.topology.topic_partition(partition))?.stable_end())
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.undelivered.push(outgoing.clone());
        let model = &mut *self.model.borrow_mut();
        // Sends are so many that each must fail more rarely than other calls.
        if model.draw_one_in(16) {
            model.maybe_break_or_abort()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        let shared = self.model.clone();
        let model = &mut *shared.borrow_mut();
        model.maybe_break_or_abort()?;
        let end_offsets = self.deliver(model)?;
        model.maybe_break_or_abort()?;
        Ok(end_offsets)
    }

    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> Result<Commit> {
        assert!(!offsets.is_empty(), "nothing would fence this transaction");
        assert!(self.undelivered.is_empty(), "a commit comes after a flush");
        let model = &mut *self.model.borrow_mut();
        let group = &self.topology.group;

        let is_fenced = !model.group(group).members.contains_key(&self.id) || model.draw_fault();
        if is_fenced {
            if self.topology.exactly_once {
                return Err(Failure::Aborted("fenced".into()));
            }
            return Ok(Commit::Postponed("fenced".into()));
        }

        let offsets =
            offsets.iter().map(|(partition, offset)| (self.topology.topic_partition(*partition), offset.clone()));
        if self.topology.exactly_once {
            let offsets = TransactionOffsets { group: group.clone(), offsets: offsets.collect() };
            model.transactions.entry(self.id).or_default().offsets = Some(offsets);
        } else {
            model.group(group).offsets.extend(offsets);
        }

        if model.has_unknown_outcomes && model.draw_fault() {
            let decision = if model.random.bool() { Decision::Commit } else { Decision::Abort };
            if let Some(transaction) = model.transactions.get_mut(&self.id) {
                transaction.decision_at_timeout = decision;
            }
            return Err(Failure::Broken("timed out".into()));
        }
        model.end_transaction(self.id, Decision::Commit);
        Ok(Commit::Done)
    }

    fn abort(&mut self) -> Result<()> {
        self.undelivered.clear();
        self.model.borrow_mut().end_transaction(self.id, Decision::Abort);
        Ok(())
    }

    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch> {
        let model = &mut *self.model.borrow_mut();
        let max_offsets = model.random.i64(1..200);
        let Fetched { records, next } =
            model.log(&self.topology.topic_partition(partition))?.read(from..from + max_offsets);
        Ok(Batch { partition, records, next })
    }

    fn stop_reading(&mut self) {}

    fn trim(&mut self, offsets: &[(Partition, i64)]) {
        let model = &mut *self.model.borrow_mut();
        if model.draw_fault() {
            self.trim_answer = Some(Err("simulated".into()));
            return;
        }
        for (partition, offset) in offsets {
            if let Ok(log) = model.log(&self.topology.topic_partition(*partition)) {
                let deleted = log.delete_before(*offset);
                model.trimmed += deleted;
            }
        }
        self.trim_answer = Some(Ok(()));
    }

    fn take_trimmed(&mut self) -> Option<std::result::Result<(), String>> {
        self.trim_answer.take()
    }
}
