//! Reads and commits a group's offsets, with their metadata.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::broker::{Commit, GroupOffsets};
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi;
use crate::layout::{GroupOffset, TopicPartition};

/// How often a commit that has met a rebalance is tried again, and after what delay.
const COMMIT_RETRIES: usize = 50;
const COMMIT_RETRY_DELAY: Duration = Duration::from_millis(20);

/// Offsets to commit, as librdkafka takes them.
pub fn commit_list<'o>(
    offsets: impl IntoIterator<Item = (TopicPartition, &'o GroupOffset)>,
) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, number), offset) in offsets {
        let mut element = list.add_partition(&topic, number);
        element.set_offset(Offset::Offset(offset.offset))?;
        element.set_metadata(offset.metadata());
    }
    Ok(list)
}

pub fn partition_list(partitions: &[TopicPartition]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (topic, number) in partitions {
        list.add_partition(topic, *number);
    }
    list
}

/// Gives `None` if the answer does not come in time. A `read_committed` consumer gets none while a transaction with
/// one of the offsets is open.
pub fn committed(
    consumer: &BaseConsumer,
    partitions: &[TopicPartition],
    timeout: Duration,
) -> Result<Option<GroupOffsets>> {
    if partitions.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let list = match consumer.committed_offsets(partition_list(partitions), timeout) {
        Err(KafkaError::MetadataFetch(Code::OperationTimedOut | Code::TimedOutQueue | Code::UnstableOffsetCommit)) => {
            return Ok(None);
        }
        other => other?,
    };

    let mut found = HashMap::new();
    for (element, metadata) in list.elements().iter().zip(ffi::offset_metadata(&list)) {
        let topic = element.topic();
        match element.error().err().and_then(|error| error.rdkafka_error_code()) {
            Some(Code::UnstableOffsetCommit) => return Ok(None),
            Some(code) => return Err(Failure::Broken(format!("the group's offset in {topic} cannot be read: {code}"))),
            None => {}
        }
        if let Offset::Offset(offset) = element.offset() {
            found.insert((topic.to_owned(), element.partition()), GroupOffset::read(offset, &metadata));
        }
    }
    Ok(Some(partitions.iter().map(|partition| found.remove(partition)).collect()))
}

/// Commits a member's offsets outside any transaction.
pub fn commit(consumer: &BaseConsumer, offsets: &TopicPartitionList) -> Result<Commit> {
    let mut retries = 0;
    loop {
        let Err(error) = consumer.commit(offsets, CommitMode::Sync) else { return Ok(Commit::Done) };
        match error {
            // Quirk "A commit that meets a rebalance fails".
            KafkaError::ConsumerCommit(Code::IllegalGeneration | Code::RebalanceInProgress)
                if retries < COMMIT_RETRIES && !consumer.assignment_lost() =>
            {
                retries += 1;
                std::thread::sleep(COMMIT_RETRY_DELAY);
            }
            KafkaError::ConsumerCommit(Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed) => {
                return Err(error.into());
            }
            _ => return Ok(Commit::Postponed(error.to_string())),
        }
    }
}

/// What a transaction sends with its offsets, so that the broker can fence a worker that has lost its partitions.
/// Gives `None` if the consumer knows that it has.
pub fn fencing_metadata(consumer: &BaseConsumer) -> Option<ConsumerGroupMetadata> {
    let metadata = consumer.group_metadata()?;
    // Quirk "Without a member id there is no fencing".
    if !ffi::has_member_id(consumer) || consumer.assignment_lost() {
        return None;
    }
    Some(metadata)
}
