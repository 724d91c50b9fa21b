//! Questions about consumer groups, from outside them.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{TopicPartitionList, bindings as sys};

use super::ask;
use crate::kafka::events::{self, Event};
use crate::kafka::retire::retire;
use crate::kafka::{Failure, Kafka, PartitionReader, Result};

/// If a request times out and its coordinator is found later, librdkafka frees it twice. So the client ends first.
const NEVER: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq)]
pub struct GroupMember {
    pub client_id: String,
    /// Those of which it has a partition, in order. A broker shows none while the group rebalances.
    pub topics: Vec<String>,
}

/// Keeps its connection from one question to the next.
#[derive(Default)]
pub struct GroupAsker {
    /// A consumer, since librdkafka crashes any other client that is told "not coordinator".
    /// It is not used again after a failure, since it would keep asking the same broker.
    client: Option<PartitionReader>,
}

impl GroupAsker {
    /// A group that does not exist has none, and the embedded broker cannot say.
    pub fn members(&mut self, kafka: &Kafka, group: &str) -> Result<Vec<GroupMember>> {
        if kafka.is_embedded()? {
            return Ok(Vec::new());
        }
        let name = CString::new(group).unwrap_or_default();
        // SAFETY: the request copies the name.
        let send = |client, options, queue| unsafe {
            sys::rd_kafka_DescribeConsumerGroups(client, &mut name.as_ptr(), 1, options, queue);
        };
        // SAFETY: the answer is to that request, and what it holds is copied while it lives.
        let read = |answer: &Event| unsafe {
            let (mut members, mut count) = (Vec::new(), 0);
            let groups = sys::rd_kafka_DescribeConsumerGroups_result_groups(answer.as_ptr(), &mut count);
            for description in (0..count).map(|index| *groups.add(index)) {
                check(group, sys::rd_kafka_ConsumerGroupDescription_error(description))?;
                let places = 0..sys::rd_kafka_ConsumerGroupDescription_member_count(description);
                members.extend(
                    places.map(|place| member(sys::rd_kafka_ConsumerGroupDescription_member(description, place))),
                );
            }
            Ok(members)
        };
        self.ask(kafka, send, read)
    }

    /// Each partition's topic, number and committed offset, which is negative if it has none.
    pub fn offsets(
        &mut self,
        kafka: &Kafka,
        group: &str,
        partitions: &TopicPartitionList,
    ) -> Result<Vec<(String, i32, i64)>> {
        let name = CString::new(group).unwrap_or_default();
        // SAFETY: the request copies its arguments.
        let send = |client, options, queue| unsafe {
            let mut request = sys::rd_kafka_ListConsumerGroupOffsets_new(name.as_ptr(), partitions.ptr());
            sys::rd_kafka_ListConsumerGroupOffsets(client, &mut request, 1, options, queue);
            sys::rd_kafka_ListConsumerGroupOffsets_destroy(request);
        };
        // SAFETY: the answer is to that request, and what it holds is copied while it lives.
        let read = |answer: &Event| unsafe {
            let (mut offsets, mut count) = (Vec::new(), 0);
            let groups = sys::rd_kafka_ListConsumerGroupOffsets_result_groups(answer.as_ptr(), &mut count);
            for result in (0..count).map(|index| *groups.add(index)) {
                check(group, sys::rd_kafka_group_result_error(result))?;
                offsets.extend(events::partitions(sys::rd_kafka_group_result_partitions(result)));
            }
            Ok(offsets)
        };
        self.ask(kafka, send, read)
    }

    fn ask<T>(
        &mut self,
        kafka: &Kafka,
        send: impl FnOnce(*mut sys::rd_kafka_t, *const sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
        read: impl FnOnce(&Event) -> Result<T>,
    ) -> Result<T> {
        let mut client = self.client.take().map_or_else(|| kafka.reader(Vec::new(), true), Ok)?;
        // It has only troubles to give, which would pile up.
        let outcome = client.poll(Duration::ZERO).and_then(|_| {
            let answer = ask(client.0.consumer.client(), NEVER, |client, options, queue| send(client, options, queue))?;
            read(&answer.ok_or_else(|| kafka.troubles.unreachable())?)
        });
        match outcome {
            Ok(_) => self.client = Some(client),
            Err(_) => retire(client),
        }
        outcome
    }
}

/// # Safety
/// `error` is null or live.
unsafe fn check(group: &str, error: *const sys::rd_kafka_error_t) -> Result<()> {
    // SAFETY: the caller's promise.
    match unsafe { sys::rd_kafka_error_code(error) }.into() {
        Code::NoError | Code::GroupIdNotFound => Ok(()),
        code => Err(Failure::Broken(format!("Kafka does not describe the group {group}: {code}"))),
    }
}

/// # Safety
/// `description` is live.
unsafe fn member(description: *const sys::rd_kafka_MemberDescription_t) -> GroupMember {
    // SAFETY: the caller's promise, and a member always has an assignment, which may be empty.
    unsafe {
        let assignment = sys::rd_kafka_MemberDescription_assignment(description);
        let partitions = events::partitions(sys::rd_kafka_MemberAssignment_partitions(assignment));
        let mut topics: Vec<_> = partitions.into_iter().map(|(topic, ..)| topic).collect();
        topics.sort();
        topics.dedup();
        GroupMember { client_id: events::text(sys::rd_kafka_MemberDescription_client_id(description)).into(), topics }
    }
}
