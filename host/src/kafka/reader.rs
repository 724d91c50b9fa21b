//! Reads committed records from chosen offsets, as a member of no group.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::source::Source;
use super::{Batch, Failure, Kafka, PATIENCE, Rebalance, Result};
use crate::message::{Incoming, Partition, TopicId};

pub struct PartitionReader(pub(super) Source);

impl Kafka {
    /// A reader whose topic ids are places in `topics`. One that will `follow` them asks less often.
    pub fn reader(&self, topics: Vec<Arc<str>>, follow: bool) -> Result<PartitionReader> {
        // A move to another partition waits for the fetch that is under way.
        let defaults: &[_] = if follow { &[] } else { &[("fetch.wait.max.ms", "10")] };
        let mut config = self.consumer_config(&format!("{}.reader", self.prefix), defaults)?;
        config.remove("group.instance.id");
        Source::new(&config, topics, self.troubles.clone()).map(PartitionReader)
    }

    /// Visits some offsets of some partitions of a topic, in order within each partition.
    pub fn scan(
        &self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        mut visit: impl FnMut(i32, Incoming) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut pending: Vec<_> = offset_ranges.iter().filter(|(_, extent)| !extent.is_empty()).cloned().collect();
        if pending.is_empty() {
            return Ok(());
        }
        let mut reader = self.reader(vec![topic.into()], false)?;
        let starts =
            pending.iter().map(|(number, extent)| (Partition { topic: TopicId(0), number: *number }, extent.start));
        reader.go_to(&starts.collect::<Vec<_>>())?;
        let mut heard = Instant::now();
        while !pending.is_empty() {
            for Batch { partition, records, next } in reader.poll(Duration::from_millis(100))? {
                let Some(place) = pending.iter().position(|(number, _)| *number == partition.number) else { continue };
                let end = pending[place].1.end;
                if records
                    .into_iter()
                    .take_while(|record| record.offset < end)
                    .try_for_each(|record| visit(partition.number, record))
                    .is_break()
                {
                    return Ok(());
                }
                pending.retain(|(number, _)| *number != partition.number || next < end);
                heard = Instant::now();
            }
            if heard.elapsed() > 6 * PATIENCE {
                return Err(Failure::Broken(format!(
                    "{topic} cannot be read to its end: Kafka is silent, or a transaction stays open"
                )));
            }
        }
        Ok(())
    }

    /// Joins a group in which the member that gets partition 0 of `topic` leads.
    pub fn candidate(&self, group: &str, topic: &str) -> Result<PartitionReader> {
        let mut config = self.consumer_config(group, &[])?;
        config.remove("group.instance.id");
        let source = Source::new(&config, vec![topic.into()], self.troubles.clone())?;
        source.consumer.subscribe(&[topic])?;
        Ok(PartitionReader(source))
    }

    /// A group's offsets in a topic's partitions. It has 0 where it has committed none.
    pub fn bookmarks(&self, group: &str, topic: &str, partitions: i32) -> Result<Vec<i64>> {
        let source = Source::new(&self.consumer_config(group, &[])?, Vec::new(), self.troubles.clone())?;
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, partitions - 1);
        let committed = source.consumer.committed_offsets(list, 6 * PATIENCE)?;
        Ok(committed.elements().iter().map(|element| element.offset().to_raw().unwrap_or(0).max(0)).collect())
    }

    /// Commits for a group that has no members, in `sink`'s transaction if it has one.
    pub fn set_bookmark(
        &self,
        sink: &mut super::KafkaProducer,
        group: &str,
        topic: &str,
        partition: i32,
        offset: i64,
    ) -> Result<()> {
        let source = Source::new(&self.consumer_config(group, &[])?, Vec::new(), self.troubles.clone())?;
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(offset))?;
        sink.flush()?;
        match source.consumer.group_metadata().filter(|_| sink.is_transactional()) {
            Some(group) => sink.commit(list, group),
            None => Ok(source.consumer.commit(&list, CommitMode::Sync)?),
        }
    }
}

impl PartitionReader {
    /// Reads these partitions, and no others, from these offsets.
    pub fn go_to(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        let consumer = &self.0.consumer;
        consumer.incremental_unassign(&consumer.assignment()?)?;
        Ok(consumer.incremental_assign(&self.0.list_at(offsets)?)?)
    }

    pub fn poll(&mut self, wait: Duration) -> Result<Vec<Batch>> {
        Ok(self.0.poll(wait)?.batches)
    }

    /// For a candidate: whether it has gained or lost the lead, if either.
    pub fn poll_lead(&mut self, wait: Duration) -> Result<Option<bool>> {
        let Some(rebalance) = self.0.poll(wait)?.rebalance else { return Ok(None) };
        self.0.accept(&rebalance)?;
        let (Rebalance::Assigned(partitions) | Rebalance::Revoked(partitions) | Rebalance::Lost(partitions)) =
            &rebalance;
        Ok(partitions
            .iter()
            .any(|partition| partition.number == 0)
            .then_some(matches!(rebalance, Rebalance::Assigned(_))))
    }
}
