//! A worker's clients on the model, with the ways of librdkafka that matter.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::{ControlFlow, Range};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::model::{ClientId, Model};
use crate::kafka::{
    Batch, Broker, Commit, Failure, GroupMember, GroupOffsets, Inspect, Now, Polled, Rebalance, Result,
    TopicDescription,
};
use crate::layout::{GroupOffset, PositionsLog, TopicPartition};
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::{Role, TopicInfo, Topology};

/// The model refuses a record that holds this, once it is outside weir's own topics.
pub const POISON: &str = "poison";

pub struct Inspector {
    pub model: Rc<RefCell<Model>>,
    pub prefix: String,
}

pub struct Client {
    inspector: Inspector,
    model: Rc<RefCell<Model>>,
    id: ClientId,
    topology: Arc<Topology>,
    topic_info: Vec<TopicInfo>,
    membership: Membership,
    assigned: BTreeMap<Partition, Fetch>,
    sent: Vec<Outgoing>,
    trimmed: Option<std::result::Result<(), String>>,
}

#[derive(PartialEq)]
enum Membership {
    Joining,
    /// The group waits for the worker's answer to a rebalance.
    Asked,
    Assigned,
}

struct Fetch {
    offset: i64,
    is_paused: bool,
    has_begun: bool,
    /// It is not read until it is sought.
    is_stalled: bool,
}

impl Client {
    pub fn connect(inspector: Inspector, topology: Arc<Topology>) -> Self {
        let (model, shared) = (&mut *inspector.model.borrow_mut(), inspector.model.clone());
        let found = topology.topics.iter().map(|topic| model.ensure(&topic.name));
        let topic_info = found.map(|(id, partitions)| TopicInfo { id, partitions, ..TopicInfo::default() }).collect();
        let client = Self {
            inspector: Inspector { model: shared.clone(), prefix: inspector.prefix.clone() },
            model: shared,
            id: model.next_serial(),
            topology,
            topic_info,
            membership: Membership::Joining,
            assigned: BTreeMap::new(),
            sent: Vec::new(),
            trimmed: None,
        };
        client.join(model);
        client
    }

    fn join(&self, model: &mut Model) {
        let read = self.topology.topics.iter().filter(|topic| topic.is_read).map(|topic| topic.name.to_string());
        model.join(&self.topology.group, self.id, read.collect());
    }

    fn next_rebalance(&mut self, model: &mut Model) -> Option<Rebalance> {
        model.complete_rebalance(&self.topology.group);
        let is_told = model.random.u8(..4) == 0;
        let group = model.group(&self.topology.group);
        let held = || self.assigned.keys().copied().collect();
        let rebalance = match (&self.membership, group.members.get(&self.id)) {
            (Membership::Asked, _) => return None,
            (Membership::Joining, None) => {
                self.join(model);
                return None;
            }
            (Membership::Joining, Some(member)) => {
                let partition = |(topic, number): &TopicPartition| Partition {
                    topic: self.topology.find(topic).unwrap(),
                    number: *number,
                };
                Rebalance::Assigned(member.assignment.as_ref()?.iter().map(partition).collect())
            }
            (Membership::Assigned, None) if is_told => Rebalance::Lost(held()),
            (Membership::Assigned, Some(_)) if is_told && group.is_rebalancing => Rebalance::Revoked(held()),
            (Membership::Assigned, _) => return None,
        };
        self.membership = Membership::Asked;
        Some(rebalance)
    }

    /// A refusal takes other records with it, and what is reported first may be only that.
    fn deliver(&mut self, model: &mut Model) -> Result<Vec<(Partition, i64)>> {
        let is_poison = |sent: &Outgoing| {
            let value = sent.record.value.as_deref().unwrap_or_default();
            self.topology.topic(sent.topic).role == Role::NamedComponent
                && memchr::memmem::find(value, POISON.as_bytes()).is_some()
        };
        let refused = self.sent.iter().find(|sent| is_poison(sent)).map(|sent| sent.topic);
        let mut ends = BTreeMap::new();
        for Outgoing { topic, partition, record } in self.sent.drain(..).filter(|sent| Some(sent.topic) != refused) {
            let place = Model::place_for(&self.topology.topic(topic).name, partition, &record);
            if refused.is_none()
                || memchr::memmem::find(record.value.as_deref().unwrap_or_default(), POISON.as_bytes()).is_none()
            {
                let end = model.append(&place, record, self.topology.exactly_once.then_some(self.id))?;
                ends.insert(Partition { topic, number: place.1 }, end);
            }
        }
        match refused {
            Some(_) if model.odds > 0 && model.random.u8(..4) == 0 => Err(Failure::Aborted("purged".into())),
            Some(topic) => Err(Failure::Refused { topic, refusal: Default::default() }),
            None => Ok(ends.into_iter().collect()),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let model = &mut *self.model.borrow_mut();
        if model.odds == 0 || model.random.bool() {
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
        let id = |topic: TopicId| model.topics.get(&*self.topology.topic(topic).name).map(|topic| topic.id);
        Ok(topics.iter().copied().find(|&topic| id(topic) != Some(self.topic_info[topic.0].id)))
    }

    fn poll(&mut self, _: Duration) -> Result<Polled> {
        let shared = self.model.clone();
        let model = &mut *shared.borrow_mut();
        model.maybe_fail()?;
        if !self.topology.exactly_once && model.random.bool() {
            self.deliver(model)?;
        }
        let mut batches = Vec::new();
        for (partition, fetch) in &mut self.assigned {
            fetch.is_stalled |= fetch.has_begun && model.happens() && model.happens();
            if fetch.is_stalled || fetch.is_paused && model.random.u8(..4) > 0 {
                continue;
            }
            let most = model.random.i64(1..12);
            // It reads on at the same offset in a topic that was made again.
            let log = model.log(&self.topology.place(*partition))?;
            if !(log.extent().start..=log.extent().end).contains(&fetch.offset) {
                return Err(Failure::Broken("an offset is out of range".into()));
            }
            let (records, next) = log.read(fetch.offset..fetch.offset + most);
            if next > fetch.offset || !fetch.has_begun {
                (fetch.offset, fetch.has_begun) = (next, true);
                batches.push(Batch { partition: *partition, records, next });
            }
        }
        Ok(Polled { batches, rebalance: self.next_rebalance(model) })
    }

    fn assign(&mut self, starts: &[(Partition, i64)]) -> Result<()> {
        let fetch = |offset| Fetch { offset, is_paused: true, has_begun: false, is_stalled: false };
        self.assigned = starts.iter().map(|&(partition, offset)| (partition, fetch(offset))).collect();
        self.membership = Membership::Assigned;
        Ok(())
    }

    fn unassign(&mut self, _: &Rebalance) -> Result<()> {
        (self.assigned, self.membership) = (BTreeMap::new(), Membership::Joining);
        self.join(&mut self.model.borrow_mut());
        Ok(())
    }

    fn leave(&mut self) {
        self.model.borrow_mut().expel(self.id);
    }

    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()> {
        partitions.iter().for_each(|partition| self.assigned.get_mut(partition).unwrap().is_paused = paused);
        Ok(())
    }

    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        for (partition, offset) in offsets {
            let fetch = self.assigned.get_mut(partition).unwrap();
            assert!(fetch.has_begun, "librdkafka cannot seek before it has fetched");
            (fetch.offset, fetch.is_stalled) = (*offset, false);
        }
        Ok(())
    }

    fn committed(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>> {
        let places: Vec<_> = partitions.iter().map(|&partition| self.topology.place(partition)).collect();
        self.inspector.stable_group_offsets(&self.topology.group, &places)
    }

    fn stable_end(&mut self, partition: Partition) -> Result<i64> {
        Ok(self.model.borrow_mut().log(&self.topology.place(partition))?.stable_end())
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.sent.push(outgoing.clone());
        let model = &mut *self.model.borrow_mut();
        if model.random.u8(..16) == 0 { model.maybe_fail() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        let shared = self.model.clone();
        let model = &mut *shared.borrow_mut();
        model.maybe_fail()?;
        let ends = self.deliver(model)?;
        model.maybe_fail().map(|()| ends)
    }

    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> Result<Commit> {
        assert!(!offsets.is_empty(), "nothing would fence this transaction");
        assert!(self.sent.is_empty(), "a commit comes after a flush");
        let (model, group) = (&mut *self.model.borrow_mut(), &self.topology.group);
        let is_refused = !model.group(group).members.contains_key(&self.id) || model.happens();
        let offsets = offsets.iter().map(|(partition, offset)| (self.topology.place(*partition), offset.clone()));
        match (self.topology.exactly_once, is_refused) {
            (true, true) => return Err(Failure::Aborted("fenced".into())),
            (false, true) => return Ok(Commit::Postponed("fenced".into())),
            (true, false) => {
                model.transactions.entry(self.id).or_default().offsets = Some((group.clone(), offsets.collect()))
            }
            (false, false) => model.group(group).offsets.extend(offsets),
        }
        if model.has_unknown_outcomes && model.happens() {
            let will_commit = model.random.bool();
            model.transactions.entry(self.id).and_modify(|open| open.will_commit = will_commit);
            return Err(Failure::Broken("timed out".into()));
        }
        model.end_transaction(self.id, true);
        Ok(Commit::Done)
    }

    fn abort(&mut self) -> Result<()> {
        self.sent.clear();
        self.model.borrow_mut().end_transaction(self.id, false);
        Ok(())
    }

    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch> {
        let model = &mut *self.model.borrow_mut();
        let most = model.random.i64(1..200);
        let (records, next) = model.log(&self.topology.place(partition))?.read(from..from + most);
        Ok(Batch { partition, records, next })
    }

    fn stop_reading(&mut self) {}

    fn trim(&mut self, offsets: &[(Partition, i64)]) {
        let model = &mut *self.model.borrow_mut();
        self.trimmed = Some(if model.happens() { Err("simulated".into()) } else { Ok(()) });
        for (partition, offset) in offsets.iter().filter(|_| self.trimmed == Some(Ok(()))) {
            model.trimmed += model.log(&self.topology.place(*partition)).map_or(0, |log| log.delete_before(*offset));
        }
    }

    fn take_trimmed(&mut self) -> Option<std::result::Result<(), String>> {
        self.trimmed.take()
    }
}

impl Inspector {
    fn positions(&self) -> TopicPartition {
        (format!("{}.positions", self.prefix), 0)
    }
}

impl Inspect for Inspector {
    fn describe(&mut self, topics: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        let model = &mut *self.model.borrow_mut();
        model.maybe_break()?;
        let found = model.topics.iter().filter(|(name, _)| topics.contains(&name.as_str()));
        Ok(found
            .map(|(name, topic)| (name.clone(), TopicDescription { id: topic.id, partitions: topic.logs.len() as i32 }))
            .collect())
    }

    fn own_topics(&mut self) -> Result<Vec<String>> {
        Ok(self.model.borrow().topics.keys().filter(|name| name.starts_with(&self.prefix)).cloned().collect())
    }

    fn offset_ranges(&mut self, places: &[TopicPartition]) -> Result<Vec<Range<i64>>> {
        places.iter().map(|place| Ok(self.model.borrow_mut().log(place)?.extent())).collect()
    }

    fn scan(
        &mut self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        visit: &mut dyn FnMut(Incoming) -> ControlFlow<()>,
    ) -> Result<()> {
        for (number, extent) in offset_ranges.iter().filter(|(_, extent)| !extent.is_empty()) {
            let (records, next) = self.model.borrow_mut().log(&(topic.into(), *number))?.read(extent.clone());
            if records.into_iter().try_for_each(&mut *visit).is_break() {
                break;
            }
            if next < extent.end {
                return Err(Failure::Broken("a transaction stays open".into()));
            }
        }
        Ok(())
    }

    fn catch_up(&mut self, stored: &mut PositionsLog) -> Result<bool> {
        let (model, place) = (&mut *self.model.borrow_mut(), self.positions());
        model.maybe_break()?;
        let (id, _) = model.ensure(&place.0);
        if stored.topic_id != id {
            *stored = PositionsLog::of(id);
        }
        let log = model.log(&place)?;
        let (records, next) = log.read(stored.next..i64::MAX);
        records.iter().for_each(|incoming| stored.apply(incoming).unwrap());
        stored.next = next;
        Ok(next == log.extent().end)
    }

    fn store(&mut self, records: Vec<Record>) -> Result<()> {
        let model = &mut *self.model.borrow_mut();
        for record in records {
            model.maybe_break()?;
            model.append(&self.positions(), record, None)?;
        }
        Ok(())
    }

    fn members(&mut self, group: &str) -> Result<Vec<GroupMember>> {
        let model = &mut *self.model.borrow_mut();
        let group = model.group(group);
        let member = |member: &super::model::Member| {
            let shown = member.assignment.iter().flatten().filter(|_| !group.is_rebalancing);
            GroupMember { client_id: String::new(), topics: shown.map(|(topic, _)| topic.clone()).collect() }
        };
        Ok(group.members.values().map(member).collect())
    }

    fn group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Result<GroupOffsets> {
        Ok(self.model.borrow_mut().group_offsets(group, places))
    }

    fn stable_group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Result<Option<GroupOffsets>> {
        let model = &mut *self.model.borrow_mut();
        Ok((model.are_stable(group, places) && !model.happens()).then(|| model.group_offsets(group, places)))
    }

    fn offer_offsets(&mut self, group: &str, offsets: &[(TopicPartition, GroupOffset)]) {
        let model = &mut *self.model.borrow_mut();
        if model.group(group).members.is_empty() {
            model.group(group).offsets.extend(offsets.iter().cloned());
        }
    }

    fn disconnect(&mut self) {}
}
