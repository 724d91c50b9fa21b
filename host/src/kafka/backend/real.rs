//! A real Kafka cluster.

use std::collections::HashMap;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::{CommitMode, Consumer};

use super::interface::Backend;
use crate::kafka::broker::Commit;
use crate::kafka::client::config::Defaults;
use crate::kafka::client::{AdminLease, Bound, KafkaConsumer, KafkaProducer, RecordDeletion, SharedAdmin, offsets};
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi::{GroupMember, PartitionOffset, TopicDescription, TopicSettings};
use crate::layout::TopicPartition;

pub struct RealCluster;

impl Backend for RealCluster {
    fn consumer_defaults(&self) -> &'static Defaults<'static> {
        &[]
    }

    fn range_assignor(&self) -> Option<&'static str> {
        Some("range")
    }

    fn transactional_id(&self, wanted: &str) -> Option<String> {
        Some(wanted.into())
    }

    fn has_acls(&self) -> bool {
        true
    }

    fn default_traces_topic(&self) -> Option<&'static str> {
        None
    }

    fn describe_topics(&self, admin: &SharedAdmin, names: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        admin.lease().describe_topics(names)
    }

    fn topic_settings(&self, admin: &SharedAdmin, names: &[&str]) -> Result<HashMap<String, TopicSettings>> {
        admin.lease().topic_settings(names)
    }

    fn find_replaced_topic(&self, admin: &SharedAdmin, topics: &[(&str, u128)]) -> Result<Option<usize>> {
        let names: Vec<_> = topics.iter().map(|&(name, _)| name).collect();
        let found = self.describe_topics(admin, &names)?;
        Ok(topics.iter().position(|&(name, id)| found.get(name).is_none_or(|topic| topic.id != id)))
    }

    fn list_offsets(
        &self,
        admin: &SharedAdmin,
        partitions: &TopicPartitionList,
        bound: Bound,
    ) -> Result<HashMap<TopicPartition, i64>> {
        admin.lease().list_offsets(partitions, bound)
    }

    fn delete_records(&self, admin: &AdminLease, before: &TopicPartitionList) -> Option<RecordDeletion> {
        Some(RecordDeletion::start(admin, before))
    }

    fn group_members(&self, consumer: &KafkaConsumer, group: &str) -> Result<Vec<GroupMember>> {
        consumer.describe_group(group)
    }

    fn all_group_offsets(&self, consumer: &KafkaConsumer, group: &str) -> Result<Vec<PartitionOffset>> {
        consumer.list_group_offsets(group, None)
    }

    fn offer_offsets(&self, consumer: &KafkaConsumer, offsets: &TopicPartitionList) {
        // A failure does no harm, since each task commits its own offset when it starts.
        let _ = consumer.client().commit(offsets, CommitMode::Sync);
    }

    fn commit_exactly_once(
        &self,
        consumer: &KafkaConsumer,
        producer: &mut KafkaProducer,
        offsets: TopicPartitionList,
    ) -> Result<Commit> {
        let Some(group) = offsets::fencing_metadata(consumer.client()) else {
            return Err(Failure::Aborted("this worker has lost its partitions".into()));
        };
        producer.commit_transaction(offsets, group)?;
        Ok(Commit::Done)
    }
}
