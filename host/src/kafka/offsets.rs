//! A group's offsets with their metadata, in librdkafka's lists.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::{Failure, GroupOffsets, Result};
use crate::layout::{GroupOffset, TopicPartition};

pub(super) fn list<'o>(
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

pub(super) fn list_of(places: &[TopicPartition]) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    places.iter().for_each(|(topic, number)| _ = list.add_partition(topic, *number));
    list
}

/// Gives nothing if the answer does not come in time, as it does not while a transaction is undecided.
pub(super) fn committed(
    consumer: &BaseConsumer,
    places: &[TopicPartition],
    patience: Duration,
) -> Result<Option<GroupOffsets>> {
    if places.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let list = match consumer.committed_offsets(list_of(places), patience) {
        Err(KafkaError::MetadataFetch(Code::OperationTimedOut | Code::TimedOutQueue | Code::UnstableOffsetCommit)) => {
            return Ok(None);
        }
        other => other?,
    };
    let mut found = HashMap::new();
    for (index, element) in list.elements().iter().enumerate() {
        match (element.error().err().and_then(|error| error.rdkafka_error_code()), element.offset()) {
            (Some(Code::UnstableOffsetCommit), _) => return Ok(None),
            (Some(code), _) => {
                return Err(Failure::Broken(format!(
                    "the group's offset in {} cannot be read: {code}",
                    element.topic()
                )));
            }
            (None, Offset::Offset(offset)) => {
                let place = (element.topic().to_owned(), element.partition());
                found.insert(place, GroupOffset::read(offset, metadata(&list, index)));
            }
            (None, _) => {}
        }
    }
    Ok(Some(places.iter().map(|place| found.remove(place)).collect()))
}

/// The rdkafka crate panics on metadata that is not UTF-8, which any client can commit.
#[allow(unsafe_code)]
fn metadata(list: &TopicPartitionList, index: usize) -> &[u8] {
    assert!(index < list.count());
    // SAFETY: the list has that element, whose metadata is null or as long as it says.
    unsafe {
        let element = &*(*list.ptr()).elems.add(index);
        if element.metadata.is_null() {
            return &[];
        }
        std::slice::from_raw_parts(element.metadata.cast(), element.metadata_size)
    }
}
