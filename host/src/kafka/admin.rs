//! Questions to the cluster, and the creation of topics.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_executor::block_on;
use parking_lot::Mutex;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier};
use rdkafka::client::{Client, ClientContext, DefaultClientContext};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, Offset, TopicPartitionList, bindings as sys};

use super::events::{self, Event, Queue};
use super::retire::retire;
use super::troubles::Troubles;
use super::{Failure, PATIENCE, Result};

#[derive(Clone, Copy)]
pub struct Described {
    pub id: u128,
    pub partitions: i32,
}

pub struct Admin {
    queues: [Queue; 2],
    client: AdminClient<DefaultClientContext>,
    /// Sees the offsets of open transactions.
    offsets: BaseConsumer,
    troubles: Arc<Troubles>,
    has_failed: AtomicBool,
    made: Instant,
}

/// Clients that have failed are replaced, since they keep to the addresses and leaders that they knew then.
pub struct SharedAdmin {
    config: ClientConfig,
    current: Mutex<Arc<Admin>>,
}

impl SharedAdmin {
    pub(super) fn new(config: ClientConfig, troubles: Arc<Troubles>) -> Result<Self> {
        Ok(Self { current: Mutex::new(Arc::new(Admin::new(&config, troubles)?)), config })
    }

    /// For one question.
    pub fn lease(&self) -> Lease {
        let mut current = self.current.lock();
        // A fault that lasts must not cost new clients for each question.
        let is_due = current.has_failed.load(SeqCst) && current.made.elapsed() > PATIENCE / 2;
        let renewed = is_due.then(|| Admin::new(&self.config, current.troubles.clone()));
        let replaced = renewed.and_then(Result::ok).map(|admin| std::mem::replace(&mut *current, Arc::new(admin)));
        let admin = current.clone();
        drop(current);
        replaced.into_iter().for_each(retire);
        Lease { admin, began: Instant::now() }
    }
}

pub struct Lease {
    admin: Arc<Admin>,
    began: Instant,
}

impl std::ops::Deref for Lease {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.admin
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A timer may go off a little early.
        if self.began.elapsed() > PATIENCE - Duration::from_millis(100) {
            self.admin.serve_events();
            self.admin.has_failed.store(true, SeqCst);
        }
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(3 * PATIENCE)).operation_timeout(Some(2 * PATIENCE))
}

impl Admin {
    fn new(config: &ClientConfig, troubles: Arc<Troubles>) -> Result<Self> {
        let client: AdminClient<_> = config.create()?;
        let offsets: BaseConsumer = config.clone().set("isolation.level", "read_uncommitted").create()?;
        Ok(Self {
            queues: [Queue::of(client.inner()), Queue::of(offsets.client())],
            client,
            offsets,
            troubles,
            has_failed: AtomicBool::new(false),
            made: Instant::now(),
        })
    }

    pub fn serve_events(&self) {
        for queue in &self.queues {
            while let Some(event) = queue.next(Duration::ZERO) {
                // The request that met it fails too.
                let _ = self.troubles.hear(event.open());
            }
        }
    }

    pub fn unreachable(&self) -> Failure {
        self.serve_events();
        self.troubles.unreachable()
    }

    pub fn cluster_id(&self) -> Option<String> {
        self.client.inner().fetch_cluster_id(PATIENCE)
    }

    pub fn topic_names(&self) -> Result<Vec<(String, i32)>> {
        let metadata = self.client.inner().fetch_metadata(None, PATIENCE)?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32)).collect())
    }

    /// A topic that does not exist is left out.
    #[allow(unsafe_code)]
    pub fn describe(&self, names: &[&str]) -> Result<HashMap<String, Described>> {
        let names: Vec<_> = names.iter().filter_map(|&name| CString::new(name).ok()).collect();
        let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the request copies its arguments, and the results are read while their event lives.
        unsafe {
            let answer = ask(self.client.inner(), PATIENCE, |client, options, queue| {
                let topics = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
                sys::rd_kafka_DescribeTopics(client, topics, options, queue);
                sys::rd_kafka_TopicCollection_destroy(topics);
            })?;
            let answer = answer.ok_or_else(|| self.unreachable())?;
            let (mut described, mut count) = (HashMap::new(), 0);
            let topics = sys::rd_kafka_DescribeTopics_result_topics(answer.as_ptr(), &mut count);
            for topic in (0..count).map(|index| *topics.add(index)) {
                let name = events::text(sys::rd_kafka_TopicDescription_name(topic));
                match sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(topic)).into() {
                    Code::NoError => {}
                    Code::UnknownTopicOrPartition => continue,
                    other => return Err(Failure::Broken(format!("the topic {name} cannot be used: {other}"))),
                }
                let (id, mut partitions) = (sys::rd_kafka_TopicDescription_topic_id(topic), 0);
                sys::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
                let halves =
                    [sys::rd_kafka_Uuid_most_significant_bits(id), sys::rd_kafka_Uuid_least_significant_bits(id)];
                let id = u128::from(halves[0] as u64) << 64 | u128::from(halves[1] as u64);
                described.extend(
                    (partitions > 0).then(|| (name.into_owned(), Described { id, partitions: partitions as i32 })),
                );
            }
            Ok(described)
        }
    }

    /// Each topic's settings, as far as this user may see them.
    pub fn settings(&self, names: &[&str]) -> HashMap<String, HashMap<String, String>> {
        let topics: Vec<_> = names.iter().map(|name| ResourceSpecifier::Topic(name)).collect();
        let answers = block_on(self.client.describe_configs(&topics, &options())).unwrap_or_default();
        let by_topic = answers.into_iter().flatten().filter_map(|answer| {
            let rdkafka::admin::OwnedResourceSpecifier::Topic(name) = answer.specifier else { return None };
            Some((name, answer.entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect()))
        });
        by_topic.collect()
    }

    /// Gives the topics that neither were made nor existed, each with the cause.
    pub fn create(&self, topics: &[NewTopic]) -> Result<Vec<(String, Code)>> {
        let answers = block_on(self.client.create_topics(topics, &options()))?;
        Ok(answers
            .into_iter()
            .filter_map(|answer| answer.err())
            .filter(|(_, code)| *code != Code::TopicAlreadyExists)
            .collect())
    }

    /// Where each partition starts or ends.
    pub fn bounds(&self, partitions: &TopicPartitionList, which: Offset) -> Result<HashMap<(String, i32), i64>> {
        self.ask_for_bounds(partitions, which).inspect_err(|_| self.has_failed.store(true, SeqCst))
    }

    fn ask_for_bounds(&self, partitions: &TopicPartitionList, which: Offset) -> Result<HashMap<(String, i32), i64>> {
        let mut asked = partitions.clone();
        asked.set_all_offsets(which)?;
        let answered = if asked.count() > 0 { self.offsets.offsets_for_times(asked, PATIENCE)? } else { asked };
        let bound = |element: &rdkafka::topic_partition_list::TopicPartitionListElem| {
            element.error()?;
            let offset = match element.offset() {
                Offset::Offset(offset) => offset,
                // Nothing is as late as the time that was asked for.
                _ if matches!(which, Offset::Offset(_)) => i64::MAX,
                _ => return Err(Failure::Broken(format!("Kafka does not say where {} ends", element.topic()))),
            };
            Ok(((element.topic().to_owned(), element.partition()), offset))
        };
        answered.elements().iter().map(bound).collect()
    }

    /// Does not wait: what one request misses, the next takes along.
    pub fn delete_before(&self, offsets: &TopicPartitionList) {
        drop(self.client.delete_records(offsets, &options()));
    }
}

/// Sends a request that the rdkafka crate does not have, and gives its answer if that comes soon.
#[allow(unsafe_code)]
pub(super) fn ask<C: ClientContext>(
    client: &Client<C>,
    time_limit: Duration,
    send: impl FnOnce(*mut sys::rd_kafka_t, *const sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<Option<Event>> {
    let (queue, client) = (Queue::new(client), client.native_ptr());
    // SAFETY: the client is live, the request copies its options, and the text is copied while its event lives.
    unsafe {
        let options = sys::rd_kafka_AdminOptions_new(client, sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, time_limit.as_millis() as i32, [0].as_mut_ptr(), 1);
        send(client, options, queue.as_ptr());
        sys::rd_kafka_AdminOptions_destroy(options);
        let Some(answer) = queue.next(PATIENCE) else { return Ok(None) };
        match sys::rd_kafka_event_error(answer.as_ptr()).into() {
            Code::NoError => Ok(Some(answer)),
            Code::OperationTimedOut => Ok(None),
            _ => Err(Failure::Broken(format!(
                "Kafka: {}",
                events::text(sys::rd_kafka_event_error_string(answer.as_ptr()))
            ))),
        }
    }
}
