//! The operations that each backend does in its own way.

use std::collections::HashMap;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{CommitMode, Consumer};

use crate::kafka::broker::Commit;
use crate::kafka::client::config::Defaults;
use crate::kafka::client::{AdminLease, Bound, KafkaConsumer, KafkaProducer, RecordDeletion, SharedAdmin};
use crate::kafka::failure::Result;
use crate::kafka::ffi::{GroupMember, PartitionOffset, TopicDescription, TopicSettings};
use crate::layout::TopicPartition;

pub trait Backend: Send + Sync {
    /// Settings for every consumer, which the user's entries override.
    fn consumer_defaults(&self) -> &'static Defaults<'static>;

    /// The name of the broker's range assignor, for `group.protocol=consumer`.
    fn range_assignor(&self) -> Option<&'static str>;

    /// The id to give a producer that wants this one. With `None`, it gets no transactions.
    fn transactional_id(&self, wanted: &str) -> Option<String>;

    /// Whether it can be asked what a user may do.
    fn has_acls(&self) -> bool;

    /// Where event traces are when the config names no topic.
    fn default_traces_topic(&self) -> Option<&'static str>;

    /// A topic that does not exist is left out.
    fn describe_topics(&self, admin: &SharedAdmin, names: &[&str]) -> Result<HashMap<String, TopicDescription>>;

    /// A topic whose settings cannot be seen is left out.
    fn topic_settings(&self, admin: &SharedAdmin, names: &[&str]) -> Result<HashMap<String, TopicSettings>>;

    /// The index of a topic that no longer has the id that is given with its name.
    fn find_replaced_topic(&self, admin: &SharedAdmin, topics: &[(&str, u128)]) -> Result<Option<usize>>;

    /// For [`Bound::Time`], the answer may be an earlier offset.
    fn list_offsets(
        &self,
        admin: &SharedAdmin,
        partitions: &TopicPartitionList,
        bound: Bound,
    ) -> Result<HashMap<TopicPartition, i64>>;

    /// Gives the request, if one is needed.
    fn delete_records(&self, admin: &AdminLease, before: &TopicPartitionList) -> Option<RecordDeletion>;

    /// `consumer` only carries the request. Close it after a failure.
    fn group_members(&self, consumer: &KafkaConsumer, group: &str) -> Result<Vec<GroupMember>>;

    /// As for [`group_members`](Self::group_members).
    fn all_group_offsets(&self, consumer: &KafkaConsumer, group: &str) -> Result<Vec<PartitionOffset>>;

    /// Tries to commit for `consumer`'s group, which it has not joined.
    fn offer_offsets(&self, consumer: &KafkaConsumer, offsets: &TopicPartitionList);

    /// Commits for `consumer`'s group, which has no members, with no transaction.
    fn set_offsets(&self, consumer: &mut KafkaConsumer, offsets: &TopicPartitionList) -> Result<()> {
        Ok(consumer.client().commit(offsets, CommitMode::Sync)?)
    }

    /// Commits an exactly-once worker's offsets, together with what its producer has flushed.
    fn commit_exactly_once(
        &self,
        consumer: &KafkaConsumer,
        producer: &mut KafkaProducer,
        offsets: TopicPartitionList,
    ) -> Result<Commit>;
}
