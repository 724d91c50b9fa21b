//! What an operator does to groups and clients with Kafka's own tools.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use weir_tests::*;

const TIMEOUT: Duration = Duration::from_secs(60);

/// An application's consumer group.
pub fn group(rig: &Rig, application: &str) -> String {
    format!("{application}-{}", rig.id)
}

/// Sets the offset of a group with no members in a topic's first partition.
#[track_caller]
pub fn set_offset(rig: &Rig, group: &str, topic: &str, offset: i64) {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&rig.name(topic), 0, Offset::Offset(offset)).unwrap();
    let consumer: BaseConsumer = rig.kafka.config().set("group.id", group).create().unwrap();
    until(|| consumer.commit(&list, CommitMode::Sync), Result::is_ok).unwrap();
}

/// The offsets that a topic's first partition has.
pub fn extent(rig: &Rig, topic: &str) -> std::ops::Range<i64> {
    let consumer: BaseConsumer = rig.kafka.config().create().unwrap();
    let (start, end) = consumer.fetch_watermarks(&rig.name(topic), 0, TIMEOUT).unwrap();
    start..end
}

/// The sorted partitions that each member of a group has of a topic.
pub fn assignments(rig: &Rig, group: &str, topic: &str) -> Vec<Vec<i32>> {
    let consumer: BaseConsumer = rig.kafka.config().create().unwrap();
    let groups = consumer.fetch_group_list(Some(group), TIMEOUT).unwrap();
    let members = groups.groups().iter().filter(|group| group.state() == "Stable").flat_map(|group| group.members());
    members.map(|member| assigned(member.assignment().unwrap_or_default(), &rig.name(topic))).collect()
}

/// In the consumer protocol, a topic's name is followed by the count of its partitions, and their numbers.
fn assigned(assignment: &[u8], topic: &str) -> Vec<i32> {
    let name = string(topic);
    let Some(start) = assignment.windows(name.len()).position(|window| window == name) else { return Vec::new() };
    let mut numbers =
        assignment[start + name.len()..].chunks(4).map(|bytes| i32::from_be_bytes(bytes.try_into().unwrap()));
    let count = numbers.next().unwrap();
    let mut partitions: Vec<_> = numbers.take(count as usize).collect();
    partitions.sort_unstable();
    partitions
}

/// A `producer_byte_rate` for the client id that is the rig's id. It is lifted when dropped.
pub struct Quota<'a>(&'a Rig);

impl<'a> Quota<'a> {
    pub fn set(rig: &'a Rig, bytes_per_second: f64) -> Self {
        let quota = Self(rig);
        assert_eq!(quota.alter(Some(bytes_per_second)).unwrap(), 0, "Kafka refuses the quota");
        quota
    }

    /// Sends version 0 of AlterClientQuotas, which librdkafka lacks, and gives the error code.
    fn alter(&self, rate: Option<f64>) -> std::io::Result<i16> {
        const ALTER_CLIENT_QUOTAS: i16 = 49;
        const VERSION: i16 = 0;
        const CORRELATION_ID: i32 = 1;
        // An array begins with its length.
        const ARRAY_OF_ONE: [u8; 4] = 1_i32.to_be_bytes();

        let mut request = Vec::new();
        request.extend(ALTER_CLIENT_QUOTAS.to_be_bytes());
        request.extend(VERSION.to_be_bytes());
        request.extend(CORRELATION_ID.to_be_bytes());
        request.extend(string("tests"));
        // The request has one entry, with one entity and one operation.
        request.extend(ARRAY_OF_ONE);
        request.extend(ARRAY_OF_ONE);
        request.extend(string("client-id"));
        request.extend(string(&self.0.id));
        request.extend(ARRAY_OF_ONE);
        request.extend(string("producer_byte_rate"));
        request.extend(rate.unwrap_or_default().to_be_bytes());
        let is_removed = rate.is_none();
        request.push(is_removed.into());
        let only_validates = false;
        request.push(only_validates.into());

        let mut stream = TcpStream::connect(&self.0.kafka.0)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(&[&(request.len() as i32).to_be_bytes()[..], &request].concat())?;
        // The size, the correlation id, the throttle time and the count of entries come before the code.
        let mut answer = [0; 18];
        stream.read_exact(&mut answer)?;
        Ok(i16::from_be_bytes([answer[16], answer[17]]))
    }
}

impl Drop for Quota<'_> {
    fn drop(&mut self) {
        let _ = self.alter(None);
    }
}

/// A string as Kafka's protocol writes it.
fn string(text: &str) -> Vec<u8> {
    [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat()
}
