//! Reads committed records from chosen offsets, as a member of no group.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;

use super::REQUEST_TIMEOUT;
use super::broker::Batch;
use super::client::KafkaConsumer;
use super::connection::Kafka;
use super::failure::{Failure, Result};
use crate::message::{Incoming, Partition, TopicId};

/// A scan fails when nothing has come for this long.
const SCAN_IDLE_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(6);

/// A consumer whose partitions are assigned by hand.
pub struct PartitionReader {
    consumer: KafkaConsumer,
}

impl PartitionReader {
    /// Reads these partitions, and no others, from these offsets.
    pub fn assign(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        let client = self.consumer.client();
        client.incremental_unassign(&client.assignment()?)?;
        client.incremental_assign(&self.consumer.offset_list(offsets)?)?;
        Ok(())
    }

    pub fn poll(&mut self, wait: Duration) -> Result<Vec<Batch>> {
        Ok(self.consumer.poll(wait)?.batches)
    }
}

impl Kafka {
    /// A reader that moves between partitions. A topic's id is its index in `topics`.
    pub fn reader(&self, topics: Vec<Arc<str>>) -> Result<PartitionReader> {
        // A move waits for the fetch that is under way, so fetches are short.
        // The oldest record may be deleted as a scan starts. After a long backoff, so would the next oldest be.
        let consumer =
            self.groupless_consumer(topics, &[("fetch.wait.max.ms", "10"), ("fetch.error.backoff.ms", "100")])?;
        Ok(PartitionReader { consumer })
    }

    /// A reader that stays at the end of one topic, whose id is 0. Its long fetches cost little while nothing comes.
    pub fn tail_reader(&self, topic: &str) -> Result<PartitionReader> {
        Ok(PartitionReader { consumer: self.groupless_consumer(vec![topic.into()], &[])? })
    }

    /// Visits the records in some offset ranges, each with the number of its partition.
    /// They come in order within each partition.
    pub fn scan(
        &self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        mut visit: impl FnMut(i32, Incoming) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut starts = Vec::new();
        let mut unreached_ends = HashMap::new();
        for (number, range) in offset_ranges.iter().filter(|(_, range)| !range.is_empty()) {
            starts.push((Partition { topic: TopicId(0), number: *number }, range.start));
            unreached_ends.insert(*number, range.end);
        }
        if starts.is_empty() {
            return Ok(());
        }
        let mut reader = self.reader(vec![topic.into()])?;
        reader.assign(&starts)?;

        let mut last_progress = Instant::now();
        while !unreached_ends.is_empty() {
            for Batch { partition, records, next } in reader.poll(Duration::from_millis(100))? {
                let Some(&end) = unreached_ends.get(&partition.number) else { continue };
                for record in records.into_iter().take_while(|record| record.offset < end) {
                    if visit(partition.number, record).is_break() {
                        return Ok(());
                    }
                }
                if next >= end {
                    unreached_ends.remove(&partition.number);
                }
                last_progress = Instant::now();
            }
            if last_progress.elapsed() > SCAN_IDLE_TIMEOUT {
                return Err(Failure::Broken(format!(
                    "{topic} cannot be read to its end: Kafka is silent, or a transaction stays open"
                )));
            }
        }
        Ok(())
    }
}
