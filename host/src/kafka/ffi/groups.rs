//! What librdkafka knows of consumer groups and the rdkafka crate does not pass on.

use std::time::Duration;

use rdkafka::consumer::BaseConsumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{TopicPartitionList, bindings as sys};

use super::client::NativeClient;
use super::event::Event;
use super::pointers::{PartitionOffset, array, bytes, c_string, elements, partition_offsets, text};
use super::queue::Queue;
use super::request::{Request, RequestError, Timeouts, exchange};

/// Quirk "A request that timed out is freed twice". The caller closes the client long before this.
const NO_REQUEST_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq)]
pub struct GroupMember {
    pub client_id: String,
    /// The topics of which it has a partition, sorted. A broker shows none while the group rebalances.
    pub topics: Vec<String>,
}

/// A group's members, or the broker's error for that group. Close the consumer if this times out.
pub fn describe_group(
    consumer: &Queue<BaseConsumer>,
    group: &str,
    wait: Duration,
) -> Result<Result<Vec<GroupMember>, Code>, RequestError> {
    let group = c_string(group);
    // SAFETY: the request copies the name.
    let send = |Request { client, options, answer_queue }| unsafe {
        sys::rd_kafka_DescribeConsumerGroups(client, &mut group.as_ptr(), 1, options, answer_queue);
    };
    // SAFETY: the answer is to that request, and says how many groups and members it has.
    let read = |answer: &Event| unsafe {
        let mut members = Vec::new();
        let mut count = 0;
        let groups = sys::rd_kafka_DescribeConsumerGroups_result_groups(answer.as_ptr(), &mut count);
        for &group in array(groups, count) {
            check(sys::rd_kafka_ConsumerGroupDescription_error(group))?;
            for index in 0..sys::rd_kafka_ConsumerGroupDescription_member_count(group) {
                members.push(read_member(sys::rd_kafka_ConsumerGroupDescription_member(group, index)));
            }
        }
        Ok(members)
    };
    ask_coordinator(consumer, wait, send, read)
}

/// A group's committed offsets, or the broker's error for that group. Close the consumer if this times out.
///
/// With no `partitions`, it gives all that the group has.
pub fn list_group_offsets(
    consumer: &Queue<BaseConsumer>,
    group: &str,
    partitions: Option<&TopicPartitionList>,
    wait: Duration,
) -> Result<Result<Vec<PartitionOffset>, Code>, RequestError> {
    let group = c_string(group);
    // SAFETY: the query copies its arguments, and the request copies the query.
    let send = |Request { client, options, answer_queue }| unsafe {
        let partitions = partitions.map_or(std::ptr::null_mut(), TopicPartitionList::ptr);
        let mut query = sys::rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), partitions);
        sys::rd_kafka_ListConsumerGroupOffsets(client, &mut query, 1, options, answer_queue);
        sys::rd_kafka_ListConsumerGroupOffsets_destroy(query);
    };
    // SAFETY: the answer is to that request, and says how many groups it has.
    let read = |answer: &Event| unsafe {
        let mut offsets = Vec::new();
        let mut count = 0;
        let groups = sys::rd_kafka_ListConsumerGroupOffsets_result_groups(answer.as_ptr(), &mut count);
        for &group in array(groups, count) {
            check(sys::rd_kafka_group_result_error(group))?;
            offsets.extend(partition_offsets(sys::rd_kafka_group_result_partitions(group)));
        }
        Ok(offsets)
    };
    ask_coordinator(consumer, wait, send, read)
}

/// Deletes a group, or gives the broker's error for that group. Close the consumer if this times out.
pub fn delete_group(
    consumer: &Queue<BaseConsumer>,
    group: &str,
    wait: Duration,
) -> Result<Result<(), Code>, RequestError> {
    let group = c_string(group);
    // SAFETY: the deletion copies the name, and the request copies the deletion.
    let send = |Request { client, options, answer_queue }| unsafe {
        let mut deletion = sys::rd_kafka_DeleteGroup_new(group.as_ptr());
        sys::rd_kafka_DeleteGroups(client, &mut deletion, 1, options, answer_queue);
        sys::rd_kafka_DeleteGroup_destroy(deletion);
    };
    // SAFETY: the answer is to that request, and says how many groups it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let groups = sys::rd_kafka_DeleteGroups_result_groups(answer.as_ptr(), &mut count);
        array(groups, count).iter().try_for_each(|&group| check(sys::rd_kafka_group_result_error(group)))
    };
    ask_coordinator(consumer, wait, send, read)
}

pub(super) fn ask_coordinator<T>(
    consumer: &Queue<BaseConsumer>,
    wait: Duration,
    send: impl FnOnce(Request),
    read: impl FnOnce(&Event) -> T,
) -> Result<T, RequestError> {
    // Quirk "Not coordinator crashes a client that has no group".
    if read_membership(consumer.client()).is_none() {
        let text = "only a consumer with a group.id may ask a coordinator".into();
        return Err(RequestError::Failed { code: Code::UnknownGroup, text });
    }
    exchange(consumer, Timeouts { wait, request: NO_REQUEST_TIMEOUT }, send, read)
}

/// # Safety
/// `error` is null or live.
pub(super) unsafe fn check(error: *const sys::rd_kafka_error_t) -> Result<(), Code> {
    // SAFETY: the caller's promise.
    match unsafe { sys::rd_kafka_error_code(error) }.into() {
        Code::NoError => Ok(()),
        code => Err(code),
    }
}

/// # Safety
/// `member` is live.
unsafe fn read_member(member: *const sys::rd_kafka_MemberDescription_t) -> GroupMember {
    // SAFETY: the caller's promise. A member always has an assignment, which may be empty.
    unsafe {
        let assignment = sys::rd_kafka_MemberDescription_assignment(member);
        let partitions = partition_offsets(sys::rd_kafka_MemberAssignment_partitions(assignment));
        let mut topics: Vec<_> = partitions.into_iter().map(|partition| partition.topic).collect();
        topics.sort();
        topics.dedup();
        GroupMember { client_id: text(sys::rd_kafka_MemberDescription_client_id(member)).into(), topics }
    }
}

/// Whether the consumer is in a generation of its group, under an id that the coordinator gave it.
pub fn has_member_id(consumer: &BaseConsumer) -> bool {
    read_membership(consumer).is_some_and(|membership| !membership.member_id.is_empty() && membership.generation >= 0)
}

struct Membership {
    member_id: String,
    generation: i32,
}

/// Gives `None` for a consumer that has no `group.id`.
fn read_membership(consumer: &BaseConsumer) -> Option<Membership> {
    // SAFETY: the client is live, and the copy that it gives is read before we destroy it.
    unsafe {
        let copy = sys::rd_kafka_consumer_group_metadata(consumer.handle());
        if copy.is_null() {
            return None;
        }
        let member_id = text(sys::rd_kafka_consumer_group_metadata_member_id(copy)).into_owned();
        let generation = sys::rd_kafka_consumer_group_metadata_generation_id(copy);
        sys::rd_kafka_consumer_group_metadata_destroy(copy);
        Some(Membership { member_id, generation })
    }
}

/// The metadata that was committed with each offset of a list, in the list's order.
///
/// Quirk "The rdkafka crate panics on bytes that are not UTF-8", which any client can commit.
pub fn offset_metadata(list: &TopicPartitionList) -> Vec<Vec<u8>> {
    // SAFETY: the list is live, and each element's metadata is null or as long as it says. It is copied at once.
    unsafe {
        let elements = elements(list.ptr()).iter();
        elements.map(|element| bytes(element.metadata, element.metadata_size).unwrap_or_default().to_vec()).collect()
    }
}

/// Sets every byte of every element's metadata, as a client in another language could.
#[cfg(test)]
pub fn overwrite_offset_metadata(list: &mut TopicPartitionList, byte: u8) {
    // SAFETY: the list is ours alone, and each element's metadata is null or as long as it says.
    unsafe {
        for element in elements(list.ptr()).iter().filter(|element| !element.metadata.is_null()) {
            element.metadata.write_bytes(byte, element.metadata_size);
        }
    }
}
