//! What a worker asks and stores from outside its group, on the model of Kafka.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use super::kafka_model::KafkaModel;
use super::log::Fetched;
use crate::kafka::{Failure, GroupMember, GroupOffsets, Inspect, Result, TopicDescription};
use crate::layout::{self, GroupOffset, PositionsLog, TopicPartition};
use crate::message::{Incoming, Record};

/// Stands in for `kafka::Inspector`.
pub struct Inspector {
    pub model: Rc<RefCell<KafkaModel>>,
    /// What the names of the application's internal topics start with.
    pub prefix: String,
}

impl Inspector {
    fn positions_topic(&self) -> String {
        format!("{}.{}", self.prefix, layout::POSITIONS)
    }
}

impl Inspect for Inspector {
    fn describe(&mut self, topics: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        let model = &mut *self.model.borrow_mut();
        model.maybe_break()?;
        let mut descriptions = HashMap::new();
        for &name in topics {
            if let Some(topic) = model.topics.get(name) {
                descriptions
                    .insert(name.into(), TopicDescription { id: topic.id, partitions: topic.logs.len() as i32 });
            }
        }
        Ok(descriptions)
    }

    fn own_topics(&mut self) -> Result<Vec<String>> {
        Ok(self.model.borrow().topics.keys().filter(|name| name.starts_with(&self.prefix)).cloned().collect())
    }

    fn offset_ranges(&mut self, partitions: &[TopicPartition]) -> Result<Vec<Range<i64>>> {
        let model = &mut *self.model.borrow_mut();
        partitions.iter().map(|partition| Ok(model.log(partition)?.offset_range())).collect()
    }

    fn scan(
        &mut self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        visit: &mut dyn FnMut(Incoming) -> ControlFlow<()>,
    ) -> Result<()> {
        for (number, range) in offset_ranges.iter().filter(|(_, range)| !range.is_empty()) {
            let Fetched { records, next } = self.model.borrow_mut().log(&(topic.into(), *number))?.read(range.clone());
            for record in records {
                if visit(record).is_break() {
                    return Ok(());
                }
            }
            if next < range.end {
                return Err(Failure::Broken("a transaction stays open".into()));
            }
        }
        Ok(())
    }

    fn catch_up(&mut self, positions_log: &mut PositionsLog) -> Result<bool> {
        let model = &mut *self.model.borrow_mut();
        model.maybe_break()?;
        let topic = self.positions_topic();
        let topic_id = model.ensure_topic(&topic).id;
        if positions_log.topic_id != topic_id {
            *positions_log = PositionsLog::of(topic_id);
        }

        let log = model.log(&(topic, 0))?;
        let Fetched { records, next } = log.read(positions_log.next..i64::MAX);
        for incoming in &records {
            positions_log.apply(incoming).unwrap();
        }
        positions_log.next = next;
        Ok(next == log.end())
    }

    fn store(&mut self, records: Vec<Record>) -> Result<()> {
        let model = &mut *self.model.borrow_mut();
        for record in records {
            model.maybe_break()?;
            model.append(&(self.positions_topic(), 0), record, None)?;
        }
        Ok(())
    }

    fn members(&mut self, group: &str) -> Result<Vec<GroupMember>> {
        let model = &mut *self.model.borrow_mut();
        let group = model.group(group);
        let mut members = Vec::new();
        for member in group.members.values() {
            // While a group rebalances, Kafka does not say what its members read.
            let topics = match &member.assignment {
                Some(assignment) if !group.is_rebalancing => {
                    assignment.iter().map(|(topic, _)| topic.clone()).collect()
                }
                _ => Default::default(),
            };
            members.push(GroupMember { client_id: String::new(), topics });
        }
        Ok(members)
    }

    fn group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> Result<GroupOffsets> {
        Ok(self.model.borrow_mut().group_offsets(group, partitions))
    }

    fn stable_group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> Result<Option<GroupOffsets>> {
        let model = &mut *self.model.borrow_mut();
        if !model.are_offsets_stable(group, partitions) || model.draw_fault() {
            return Ok(None);
        }
        Ok(Some(model.group_offsets(group, partitions)))
    }

    fn offer_offsets(&mut self, group: &str, offsets: &[(TopicPartition, GroupOffset)]) {
        let model = &mut *self.model.borrow_mut();
        let group = model.group(group);
        if group.members.is_empty() {
            group.offsets.extend(offsets.iter().cloned());
        }
    }

    fn disconnect(&mut self) {}
}
