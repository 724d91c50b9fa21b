//! Measures how far consumer groups are behind.

use std::ffi::CString;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList, bindings as sys};

use super::admin::ask;
use super::retire::retire;
use super::{Kafka, Reader, Result, events};

/// If a request times out and its coordinator is found later, librdkafka frees it twice. So the client ends first.
const NEVER: Duration = Duration::from_secs(3600);

pub struct LagMeter<'a> {
    kafka: &'a Kafka,
    /// A consumer, since librdkafka crashes any other client that is told "not coordinator".
    /// It is not used again after a failure, since it would keep asking the same broker.
    asker: Option<Reader>,
}

impl<'a> LagMeter<'a> {
    pub fn new(kafka: &'a Kafka) -> Self {
        Self { kafka, asker: None }
    }

    /// How many offsets a group has yet to commit, and how many partitions it can spread.
    pub fn measure(&mut self, group: &str, topics: &[&str]) -> Result<(u64, i32)> {
        let counts = self.kafka.partition_counts(topics)?;
        let mut list = TopicPartitionList::new();
        counts.iter().for_each(|(topic, count)| list.add_partition_range(topic, 0, count - 1));
        if counts.is_empty() {
            return Ok((0, 0));
        }
        let committed = self.committed(group, &list)?;
        let starts = self.kafka.admin().bounds(&list, Offset::Beginning)?;
        let ends = self.kafka.admin().bounds(&list, Offset::End)?;
        let behind = committed.into_iter().filter_map(|(topic, number, offset)| {
            let partition = (topic, number);
            u64::try_from(ends.get(&partition)? - offset.max(*starts.get(&partition)?)).ok()
        });
        Ok((behind.sum(), counts.into_values().max().unwrap_or(0)))
    }

    /// Each partition's topic, number and offset.
    fn committed(&mut self, group: &str, partitions: &TopicPartitionList) -> Result<Vec<(String, i32, i64)>> {
        let mut asker = self.asker.take().map_or_else(|| self.kafka.reader(Vec::new(), true), Ok)?;
        let offsets = self.ask(&mut asker, group, partitions);
        match offsets {
            Ok(_) => self.asker = Some(asker),
            Err(_) => retire(asker),
        }
        offsets
    }

    #[allow(unsafe_code)]
    fn ask(&self, asker: &mut Reader, group: &str, partitions: &TopicPartitionList) -> Result<Vec<(String, i32, i64)>> {
        // It has only troubles to give, which would pile up.
        asker.poll(Duration::ZERO)?;
        let (group, mut count) = (CString::new(group).unwrap_or_default(), 0);
        // SAFETY: the request copies its arguments, and the results are read while their event lives.
        let offsets = unsafe {
            let answer = ask(asker.0.consumer.client(), NEVER, |client, options, queue| {
                let mut request = sys::rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), partitions.ptr());
                sys::rd_kafka_ListConsumerGroupOffsets(client, &mut request, 1, options, queue);
                sys::rd_kafka_ListConsumerGroupOffsets_destroy(request);
            })?;
            let answer = answer.ok_or_else(|| self.kafka.troubles.unreachable())?;
            let groups = sys::rd_kafka_ListConsumerGroupOffsets_result_groups(answer.as_ptr(), &mut count);
            (0..count)
                .flat_map(|index| events::partitions(sys::rd_kafka_group_result_partitions(*groups.add(index))))
                .collect()
        };
        Ok(offsets)
    }
}
