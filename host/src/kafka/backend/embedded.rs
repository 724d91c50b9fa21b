//! librdkafka's mock broker, which `weir dev` embeds.
//!
//! It has no transactions and hardly any administration, and it forgets everything when it ends. This file stands in
//! for what it lacks, and is the only one of the driver that knows of it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, TopicPartitionList};

use super::interface::Backend;
use crate::config::KafkaSettings;
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::broker::Commit;
use crate::kafka::client::config::{self, Defaults};
use crate::kafka::client::{AdminLease, Bound, KafkaConsumer, KafkaProducer, RecordDeletion, SharedAdmin, offsets};
use crate::kafka::failure::Result;
use crate::kafka::ffi::{GroupMember, PartitionOffset, TopicDescription, TopicSettings};
use crate::layout::TopicPartition;
use crate::message::object::short_hash;

/// Where `weir dev` sends event traces, unless its config names a topic.
pub const DEV_TRACES_TOPIC: &str = "traces";
/// A real broker's default, so that a record that is too large fails in development too.
const MAX_MESSAGE_BYTES: &str = "1048588";

pub struct EmbeddedBroker {
    /// For a producer whose requests for metadata create topics.
    creator_config: ClientConfig,
}

impl EmbeddedBroker {
    /// The mock says what it is only through its cluster id.
    pub fn recognise(cluster_id: &str, settings: &KafkaSettings) -> Option<Self> {
        if !cluster_id.starts_with("mockCluster") {
            return None;
        }
        let mut creator_config = config::producer(settings, &[]);
        creator_config.set("allow.auto.create.topics", "true");
        Some(Self { creator_config })
    }

    /// Gives the partition count of each topic, after creating those that are missing.
    fn create_missing<'n>(&self, admin: &SharedAdmin, names: &[&'n str]) -> Result<HashMap<&'n str, i32>> {
        let existing: HashMap<_, _> = admin.lease().list_topics()?.into_iter().collect();
        let mut counts = HashMap::new();
        let mut missing = Vec::new();
        for &name in names {
            match existing.get(name) {
                Some(&count) => _ = counts.insert(name, count),
                None => missing.push(name),
            }
        }

        if !missing.is_empty() {
            let creator: BaseProducer = self.creator_config.create()?;
            for name in missing {
                let metadata = creator.client().fetch_metadata(Some(name), REQUEST_TIMEOUT)?;
                counts.insert(name, metadata.topics().iter().map(|topic| topic.partitions().len() as i32).sum());
            }
        }
        Ok(counts)
    }
}

impl Backend for EmbeddedBroker {
    fn consumer_defaults(&self) -> &'static Defaults<'static> {
        &[
            // With the classic protocol, it makes every new group wait for seconds.
            ("group.protocol", "consumer"),
            // It waits this out even when a record arrives.
            ("fetch.wait.max.ms", "10"),
        ]
    }

    /// It has one assignor, with no name.
    fn range_assignor(&self) -> Option<&'static str> {
        None
    }

    fn transactional_id(&self, _wanted: &str) -> Option<String> {
        None
    }

    fn has_acls(&self) -> bool {
        false
    }

    /// `weir dev` needs no config, so neither does a command beside it.
    fn default_traces_topic(&self) -> Option<&'static str> {
        Some(DEV_TRACES_TOPIC)
    }

    /// It has every topic that is asked for.
    fn describe_topics(&self, admin: &SharedAdmin, names: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        let counts = self.create_missing(admin, names)?;
        // Its topics end with it, so the id is the broker's own. Local state from an earlier one is then not used.
        let id = u128::from_be_bytes(short_hash(admin.lease().cluster_id()?.as_bytes()));
        let usable = counts.into_iter().filter(|&(_, partitions)| partitions > 0);
        Ok(usable.map(|(name, partitions)| (name.to_owned(), TopicDescription { id, partitions })).collect())
    }

    fn topic_settings(&self, _admin: &SharedAdmin, names: &[&str]) -> Result<HashMap<String, TopicSettings>> {
        let settings = TopicSettings::from([("max.message.bytes".into(), MAX_MESSAGE_BYTES.into())]);
        Ok(names.iter().map(|&name| (name.to_owned(), settings.clone())).collect())
    }

    /// It cannot delete a topic.
    fn find_replaced_topic(&self, _admin: &SharedAdmin, _topics: &[(&str, u128)]) -> Result<Option<usize>> {
        Ok(None)
    }

    /// It cannot search by time.
    fn list_offsets(
        &self,
        admin: &SharedAdmin,
        partitions: &TopicPartitionList,
        bound: Bound,
    ) -> Result<HashMap<TopicPartition, i64>> {
        let bound = if matches!(bound, Bound::Time(_)) { Bound::Start } else { bound };
        admin.lease().list_offsets(partitions, bound)
    }

    /// It drops old records by itself.
    fn delete_records(&self, _admin: &AdminLease, _before: &TopicPartitionList) -> Option<RecordDeletion> {
        None
    }

    /// It cannot say.
    fn group_members(&self, _consumer: &KafkaConsumer, _group: &str) -> Result<Vec<GroupMember>> {
        Ok(Vec::new())
    }

    /// It cannot say.
    fn all_group_offsets(&self, _consumer: &KafkaConsumer, _group: &str) -> Result<Vec<PartitionOffset>> {
        Ok(Vec::new())
    }

    /// No other application can use its groups, so none needs to find offsets there.
    fn offer_offsets(&self, _consumer: &KafkaConsumer, _offsets: &TopicPartitionList) {}

    /// Once a group has had a member, it takes offsets only from members.
    fn set_offsets(&self, consumer: &mut KafkaConsumer, offsets: &TopicPartitionList) -> Result<()> {
        match consumer.client().commit(offsets, CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::UnknownMemberId)) => {}
            other => return Ok(other?),
        }
        consumer.client().subscribe(&[offsets.elements().first().map_or("", |first| first.topic())])?;
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        while Instant::now() < deadline {
            if let Some(rebalance) = consumer.poll(Duration::from_millis(100))?.rebalance {
                consumer.accept(&rebalance)?;
                break;
            }
        }
        Ok(consumer.client().commit(offsets, CommitMode::Sync)?)
    }

    /// It cannot take back what was sent, so that counts as committed even if the offsets must follow later.
    fn commit_exactly_once(
        &self,
        consumer: &KafkaConsumer,
        _producer: &mut KafkaProducer,
        offsets: TopicPartitionList,
    ) -> Result<Commit> {
        offsets::commit(consumer.client(), &offsets)?;
        Ok(Commit::Done)
    }
}
