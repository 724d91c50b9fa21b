//! Kafka as any other client meets it.

use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList, bindings};

use crate::{Value, until, until_equal};

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub timestamp: Option<i64>,
    pub partition: Option<i32>,
}

impl Record {
    pub fn of(value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some("k".into()), value: Some(value.into()), ..Self::default() }
    }

    pub fn json(&self) -> Value {
        self.value.as_ref().map_or(Value::Null, |value| serde_json::from_slice(value).unwrap())
    }

    /// The value of the last header with this name, which must be there.
    #[track_caller]
    pub fn header(&self, name: &str) -> String {
        let value = self.headers.iter().rfind(|(own, _)| own == name.as_bytes()).and_then(|(_, value)| value.clone());
        String::from_utf8(value.unwrap_or_else(|| panic!("the record has no value for the header {name}"))).unwrap()
    }
}

/// Keyed by its `_id`.
impl From<Value> for Record {
    fn from(value: Value) -> Self {
        Self { key: value["_id"].as_str().map(Into::into), ..Self::of(value.to_string()) }
    }
}

#[derive(Clone)]
pub struct Kafka(pub String);

impl Kafka {
    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.0)
            .set("allow.auto.create.topics", "false")
            .set("socket.nagle.disable", "true");
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub fn brokers(&self) -> usize {
        self.admin().inner().fetch_metadata(Some("none"), TIMEOUT).unwrap().brokers().len()
    }

    /// The fewest replicas that any partition has in sync.
    pub fn fewest_in_sync(&self) -> usize {
        let metadata = self.admin().inner().fetch_metadata(None, TIMEOUT).unwrap();
        metadata.topics().iter().flat_map(|topic| topic.partitions()).map(|own| own.isr().len()).min().unwrap()
    }

    /// The id of each partition's leader, or -1.
    pub fn leaders(&self, topic: &str) -> Vec<i32> {
        let client: BaseConsumer = self.config().create().unwrap();
        let metadata = client.fetch_metadata(Some(topic), TIMEOUT).unwrap();
        metadata.topics()[0].partitions().iter().map(|partition| partition.leader()).collect()
    }

    /// Those that have a leader. None for a topic that does not exist.
    pub fn partitions(&self, topic: &str) -> i32 {
        self.leaders(topic).iter().filter(|&&leader| leader >= 0).count() as i32
    }

    pub fn create(&self, topics: &[String], partitions: i32, settings: &[(&str, &str)]) {
        // Tests stamp records with times long past, which the broker's retention would delete at its next look.
        let retention =
            [("retention.ms", "-1")].into_iter().filter(|(name, _)| settings.iter().all(|(own, _)| own != name));
        let settings = Vec::from_iter(settings.iter().copied().chain(retention));
        let new: Vec<_> = topics
            .iter()
            .map(|name| NewTopic {
                config: settings.clone(),
                ..NewTopic::new(name, partitions, TopicReplication::Fixed(-1))
            })
            .collect();
        block_on(self.admin().create_topics(&new, &AdminOptions::new()))
            .unwrap()
            .into_iter()
            .for_each(|answer| _ = answer.unwrap());
        topics.iter().for_each(|topic| _ = until(|| self.partitions(topic), |&count| count == partitions));
    }

    pub fn delete(&self, topic: &str) {
        self.delete_all(&[topic]);
    }

    pub fn delete_all(&self, topics: &[&str]) {
        block_on(self.admin().delete_topics(topics, &AdminOptions::new()))
            .unwrap()
            .into_iter()
            .for_each(|answer| _ = answer.unwrap());
        topics.iter().for_each(|topic| until_equal(|| self.partitions(topic), 0));
    }

    pub fn grow(&self, topic: &str, partitions: i32) {
        block_on(
            self.admin().create_partitions(&[NewPartitions::new(topic, partitions as usize)], &AdminOptions::new()),
        )
        .unwrap()
        .remove(0)
        .unwrap();
        until(|| self.partitions(topic), |&count| count == partitions);
    }

    /// Deletes the records of partition 0 before an offset.
    pub fn truncate(&self, topic: &str, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    /// A group's offset in a topic's first partition.
    pub fn committed(&self, group: &str, topic: &str) -> Option<i64> {
        let mut list = TopicPartitionList::new();
        list.add_partition(topic, 0);
        let consumer: BaseConsumer = self.config().set("group.id", group).create().unwrap();
        consumer.committed_offsets(list, Duration::from_secs(5)).ok()?.elements()[0].offset().to_raw()
    }

    /// How many committed records of a topic lie at or after a group's offsets. It waits for open transactions.
    pub fn unread(&self, group: &str, topic: &str) -> usize {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, self.partitions(topic) - 1);
        let consumer: BaseConsumer = self.config().set("group.id", group).create().unwrap();
        let offsets = until(|| consumer.committed_offsets(list.clone(), TIMEOUT), Result::is_ok).unwrap();
        let next = |number| offsets.find_partition(topic, number).unwrap().offset().to_raw().unwrap();
        let mut unread = 0;
        self.visit(topic, |message| unread += usize::from(message.offset() >= next(message.partition())));
        unread
    }

    /// Deletes a group with its offsets, as soon as it has no members.
    pub fn delete_group(&self, group: &str) {
        let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(5)));
        until(
            || block_on(self.admin().delete_groups(&[group], &options)),
            // A try that got no answer may have deleted it.
            |answer| matches!(answer.as_deref(), Ok([Ok(_) | Err((_, RDKafkaErrorCode::GroupIdNotFound))])),
        )
        .unwrap();
    }

    /// Has a group with no members read a topic again.
    pub fn rewind(&self, group: &str, topic: &str) {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, self.partitions(topic) - 1);
        list.set_all_offsets(Offset::Offset(0)).unwrap();
        let consumer: BaseConsumer = self.config().set("group.id", group).create().unwrap();
        until(|| consumer.commit(&list, rdkafka::consumer::CommitMode::Sync), Result::is_ok).unwrap();
    }

    /// Adds the ACLs for one row of `weir check --topics`.
    #[allow(unsafe_code)]
    pub fn allow(&self, user: &str, kind: &str, name: &str, operations: &str) {
        use bindings::{rd_kafka_AclOperation_t::*, rd_kafka_ResourcePatternType_t::*, rd_kafka_ResourceType_t::*};
        let kind = match kind {
            "topic" => RD_KAFKA_RESOURCE_TOPIC,
            "group" => RD_KAFKA_RESOURCE_GROUP,
            _ => RD_KAFKA_RESOURCE_TRANSACTIONAL_ID,
        };
        let pattern =
            if name.ends_with('*') { RD_KAFKA_RESOURCE_PATTERN_PREFIXED } else { RD_KAFKA_RESOURCE_PATTERN_LITERAL };
        let [name, user] =
            [name.trim_end_matches('*'), &format!("User:{user}")].map(|text| std::ffi::CString::new(text).unwrap());
        let admin = self.admin();
        for operation in operations.split(',') {
            let operation = match operation {
                "read" => RD_KAFKA_ACL_OPERATION_READ,
                "write" => RD_KAFKA_ACL_OPERATION_WRITE,
                "create" => RD_KAFKA_ACL_OPERATION_CREATE,
                _ => RD_KAFKA_ACL_OPERATION_DELETE,
            };
            let allow = bindings::rd_kafka_AclPermissionType_t::RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW;
            // SAFETY: the client is live, the request copies the binding, and all that is made here is destroyed.
            unsafe {
                let queue = bindings::rd_kafka_queue_new(admin.inner().native_ptr());
                let mut binding = bindings::rd_kafka_AclBinding_new(
                    kind,
                    name.as_ptr(),
                    pattern,
                    user.as_ptr(),
                    c"*".as_ptr(),
                    operation,
                    allow,
                    [0].as_mut_ptr(),
                    1,
                );
                bindings::rd_kafka_CreateAcls(admin.inner().native_ptr(), &mut binding, 1, std::ptr::null(), queue);
                bindings::rd_kafka_event_destroy(bindings::rd_kafka_queue_poll(queue, -1));
                bindings::rd_kafka_AclBinding_destroy(binding);
                bindings::rd_kafka_queue_destroy(queue);
            }
        }
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> Sender {
        let mut config = self.config();
        config
            .set("enable.idempotence", "true")
            .set("partitioner", "murmur2_random")
            .set("message.max.bytes", "50000000");
        Sender(
            settings
                .iter()
                .fold(&mut config, |config, (name, value)| config.set(*name, *value))
                .create_with_context(Strict)
                .unwrap(),
        )
    }

    /// The committed records that a topic has now, partition by partition.
    #[track_caller]
    pub fn read(&self, topic: &str) -> Vec<Record> {
        let mut records = Vec::new();
        self.visit(topic, |message| records.push(copy(message)));
        records.sort_by_key(|record| record.partition);
        records
    }

    /// It waits for the topic to exist, so one that is absent fails the test.
    #[track_caller]
    pub fn visit(&self, topic: &str, mut visit: impl FnMut(&BorrowedMessage)) {
        let (_, leaders) = until(|| (topic, self.leaders(topic)), |(_, leaders)| !leaders.is_empty());
        let mut open = leaders.len() as i32;
        let mut config = self.config();
        config.set("group.id", "tests").set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "5");
        let (consumer, mut list): (BaseConsumer, _) = (config.create().unwrap(), TopicPartitionList::new());
        list.add_partition_range(topic, 0, open - 1);
        list.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&list).unwrap();
        let (mut has_ended, mut heard) = (vec![false; open as usize], Instant::now());
        while open > 0 {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => (visit(&message), heard = Instant::now()).0,
                Some(Err(KafkaError::PartitionEOF(number))) => {
                    open -= i32::from(!std::mem::replace(&mut has_ended[number as usize], true))
                }
                other => assert!(heard.elapsed() < TIMEOUT, "{topic} cannot be read: {other:?}"),
            }
        }
    }
}

pub struct Sender(pub BaseProducer<Strict>);

/// Fails the test if a record is not delivered.
pub struct Strict;

impl rdkafka::ClientContext for Strict {}

impl rdkafka::producer::ProducerContext for Strict {
    type DeliveryOpaque = ();

    fn delivery(&self, report: &rdkafka::producer::DeliveryResult, (): ()) {
        assert!(report.is_ok(), "{:?}", report.as_ref().map_err(|(error, _)| error).err());
    }
}

impl Sender {
    /// Opens a transaction that has, for each group, an offset in a topic's first partition.
    pub fn hold_offsets(&self, kafka: &Kafka, groups: &[String], topic: &str) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, 0, Offset::Offset(0)).unwrap();
        self.0.init_transactions(TIMEOUT).and_then(|()| self.0.begin_transaction()).unwrap();
        for group in groups {
            let outsider: BaseConsumer = kafka.config().set("group.id", group).create().unwrap();
            self.0.send_offsets_to_transaction(&list, &outsider.group_metadata().unwrap(), TIMEOUT).unwrap();
        }
    }

    pub fn abort(&self) {
        self.0.abort_transaction(TIMEOUT).unwrap();
    }

    /// Returns once all are written.
    #[allow(unsafe_code)]
    pub fn send(&self, topic: &str, records: impl IntoIterator<Item = impl Into<Record>>) {
        for Record { key, value, headers, timestamp, partition } in records.into_iter().map(Into::into) {
            let add = |all: OwnedHeaders, (name, value): &(Vec<u8>, Option<Vec<u8>>)| {
                // SAFETY: rdkafka only passes the bytes on.
                all.insert(Header { key: unsafe { str::from_utf8_unchecked(name) }, value: value.as_ref() })
            };
            let headers = (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new(), add));
            let mut record = BaseRecord {
                key: key.as_ref(),
                payload: value.as_ref(),
                headers,
                timestamp,
                partition,
                ..BaseRecord::to(topic)
            };
            while let Err((error, unsent)) = self.0.send(record) {
                assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull));
                self.0.poll(Duration::from_millis(10));
                record = unsent;
            }
        }
        while self.0.in_flight_count() > 0 {
            self.0.poll(Duration::from_millis(2));
        }
    }
}

/// By way of librdkafka, since rdkafka panics on a header name that is not UTF-8.
#[allow(unsafe_code)]
fn copy(message: &BorrowedMessage) -> Record {
    let mut headers = Vec::new();
    // SAFETY: the headers belong to the live message, and are copied.
    unsafe {
        let (mut list, mut name, mut value, mut size) = (std::ptr::null_mut(), std::ptr::null(), std::ptr::null(), 0);
        bindings::rd_kafka_message_headers(message.ptr(), &mut list);
        while !list.is_null()
            && bindings::rd_kafka_header_get_all(list, headers.len(), &mut name, &mut value, &mut size) as i32 == 0
        {
            let value = (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast(), size).to_vec());
            headers.push((std::ffi::CStr::from_ptr(name).to_bytes().to_vec(), value));
        }
    }
    let (key, value) = (message.key().map(Vec::from), message.payload().map(Vec::from));
    Record { key, value, headers, timestamp: message.timestamp().to_millis(), partition: Some(message.partition()) }
}
