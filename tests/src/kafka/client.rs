//! Connects to a cluster, describes it, and creates, changes and deletes its topics.

use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::wait::until_equal;

/// How long a request may take.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
const BROKER_DEFAULT_REPLICAS: TopicReplication = TopicReplication::Fixed(-1);

/// A cluster, known by its `bootstrap.servers`. Each method makes clients of its own, and takes full names of topics.
#[derive(Clone)]
pub struct Kafka(pub String);

impl Kafka {
    /// The settings that every client of the tests starts from.
    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.0);
        config.set("allow.auto.create.topics", "false");
        config.set("socket.nagle.disable", "true");
        config
    }

    pub(super) fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    /// A consumer that speaks for a group without joining it.
    pub(super) fn group_client(&self, group: &str) -> BaseConsumer {
        self.config().set("group.id", group).create().unwrap()
    }

    /// The names of all topics, in order.
    pub fn topics(&self) -> Vec<String> {
        self.watch_topics()()
    }

    /// Gives [`topics`](Self::topics) again and again, without the time that a new connection takes.
    pub fn watch_topics(&self) -> impl Fn() -> Vec<String> {
        let admin = self.admin();
        move || {
            let metadata = admin.inner().fetch_metadata(None, Duration::from_secs(30)).unwrap();
            let mut names = Vec::from_iter(metadata.topics().iter().map(|topic| topic.name().to_owned()));
            names.sort();
            names
        }
    }

    /// The names of all consumer groups.
    pub fn groups(&self) -> Vec<String> {
        let list = self.admin().inner().fetch_group_list(None, Duration::from_secs(30)).unwrap();
        list.groups().iter().map(|group| group.name().to_owned()).collect()
    }

    /// The number of brokers that are up.
    pub fn brokers(&self) -> usize {
        // Naming a topic, even one that does not exist, spares the metadata of all the others.
        self.admin().inner().fetch_metadata(Some("none"), TIMEOUT).unwrap().brokers().len()
    }

    /// The fewest replicas that any partition has in sync.
    pub fn fewest_in_sync(&self) -> usize {
        let metadata = self.admin().inner().fetch_metadata(None, TIMEOUT).unwrap();
        let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
        partitions.map(|partition| partition.isr().len()).min().unwrap()
    }

    /// The id of each partition's leader, or -1 where there is none.
    pub fn leaders(&self, topic: &str) -> Vec<i32> {
        let client: BaseConsumer = self.config().create().unwrap();
        let metadata = client.fetch_metadata(Some(topic), TIMEOUT).unwrap();
        metadata.topics()[0].partitions().iter().map(|partition| partition.leader()).collect()
    }

    /// The number of a topic's partitions that have a leader. It is 0 for a topic that does not exist.
    pub fn partitions(&self, topic: &str) -> i32 {
        self.leaders(topic).iter().filter(|&&leader| leader >= 0).count() as i32
    }

    /// Creates topics, and waits until all their partitions have leaders.
    pub fn create(&self, topics: &[String], partitions: i32, settings: &[(&str, &str)]) {
        // Tests stamp records with times long past, which the broker's retention would delete at its next check.
        let mut settings = settings.to_vec();
        if !settings.iter().any(|(name, _)| *name == "retention.ms") {
            settings.push(("retention.ms", "-1"));
        }

        let new_topics: Vec<_> = topics
            .iter()
            .map(|name| NewTopic {
                config: settings.clone(),
                ..NewTopic::new(name, partitions, BROKER_DEFAULT_REPLICAS)
            })
            .collect();
        let results = block_on(self.admin().create_topics(&new_topics, &AdminOptions::new())).unwrap();
        for result in results {
            result.unwrap();
        }
        for topic in topics {
            until_equal(|| self.partitions(topic), partitions);
        }
    }

    /// Deletes a topic, and waits until it is gone.
    pub fn delete(&self, topic: &str) {
        self.delete_all(&[topic]);
    }

    /// Deletes topics, and waits until they are gone.
    pub fn delete_all(&self, topics: &[&str]) {
        let results = block_on(self.admin().delete_topics(topics, &AdminOptions::new())).unwrap();
        for result in results {
            result.unwrap();
        }
        for topic in topics {
            until_equal(|| self.partitions(topic), 0);
        }
    }

    /// Adds partitions to a topic until it has this many.
    pub fn grow(&self, topic: &str, partitions: i32) {
        let request = [NewPartitions::new(topic, partitions as usize)];
        let mut results = block_on(self.admin().create_partitions(&request, &AdminOptions::new())).unwrap();
        results.remove(0).unwrap();
        until_equal(|| self.partitions(topic), partitions);
    }

    /// Deletes the records of partition 0 before an offset.
    pub fn truncate(&self, topic: &str, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
    }
}
