//! Every call into librdkafka's C API. No other file of the driver has `unsafe`.
//!
//! weir goes past the rdkafka crate only where that crate lacks a request, allocates for each record, or panics on
//! bytes that are not UTF-8. What this module exports is safe whatever the caller does: no pointer leaves it, a queue
//! keeps its client alive, an event borrows its queue, and a message borrows its event. It decides nothing.
#![allow(unsafe_code)]

mod batch_size;
mod client;
mod event;
mod fetch_pace;
mod groups;
mod message;
mod pointers;
mod producer;
mod queue;
mod request;
mod rights;
mod threads;
mod tokens;
mod topics;
mod unpacking;

pub use batch_size::limit_batch_bytes;
pub use client::{NativeClient, reaches_a_broker};
pub use event::{DeliveryReport, EventKind, RebalanceEvent};
pub use groups::{GroupMember, delete_group, describe_group, has_member_id, list_group_offsets, offset_metadata};
pub use message::Message;
pub use pointers::PartitionOffset;
pub use producer::{Producer, ProducerTopic};
pub use queue::Queue;
pub use request::{RequestError, Timeouts};
pub use rights::{Rights, rights_on_group, rights_on_topics};
pub use tokens::TokenHolders;
pub use topics::{
    CreateTopicResult, NewTopic, TopicDescription, TopicSettings, create_topics, delete_topic, describe_configs,
    describe_topics,
};
pub use unpacking::limit_unpacked_bytes;

#[cfg(test)]
pub use groups::overwrite_offset_metadata;
