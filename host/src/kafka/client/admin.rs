//! The admin requests about topics and their offsets.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::error_log::ClientErrorLog;
use super::factory::ClientFactory;
use crate::config::Clients;
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi::{
    self, CreateTopicResult, NativeClient, NewTopic, Queue, RequestError, Rights, Timeouts, TopicDescription,
    TopicSettings,
};
use crate::layout::TopicPartition;

const USUAL_TIMEOUTS: Timeouts = Timeouts { wait: REQUEST_TIMEOUT, request: REQUEST_TIMEOUT };
/// For creating and deleting topics. Each waits longer than the one before, so that the innermost gives the reason.
const CHANGE_TIME: Duration = REQUEST_TIMEOUT.saturating_mul(2);
const CHANGE_TIMEOUTS: Timeouts =
    Timeouts { request: REQUEST_TIMEOUT.saturating_mul(3), wait: REQUEST_TIMEOUT.saturating_mul(4) };
/// Brokers hear of a new topic one after the other, so its settings are asked for several times.
const SETTINGS_TRIES: usize = 5;
const SETTINGS_RETRY_DELAY: Duration = Duration::from_millis(200);

pub struct Admin {
    admin: Queue<AdminClient<DefaultClientContext>>,
    /// It is `read_uncommitted`, so that a partition's end includes open transactions.
    offset_lister: Queue<BaseConsumer>,
    errors: Arc<ClientErrorLog>,
    has_failed: AtomicBool,
}

/// An offset that can be asked of a partition.
#[derive(Clone, Copy)]
pub enum Bound {
    Start,
    End,
    /// That of the first record at or after this time, in milliseconds. It is `i64::MAX` if there is none.
    Time(i64),
}

impl Admin {
    pub(super) fn new(config: &ClientConfig, factory: &ClientFactory) -> Result<Self> {
        Ok(Self {
            admin: factory.create(config, Clients::All)?,
            offset_lister: factory.create(config.clone().set("isolation.level", "read_uncommitted"), Clients::All)?,
            errors: factory.errors.clone(),
            has_failed: AtomicBool::new(false),
        })
    }

    pub(super) fn client(&self) -> &AdminClient<DefaultClientContext> {
        self.admin.client()
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(SeqCst)
    }

    pub(super) fn mark_failed(&self) {
        self.has_failed.store(true, SeqCst);
    }

    /// Logs the errors that wait in the clients' queues.
    pub fn serve_events(&self) {
        self.serve_queue(&self.admin);
        self.serve_queue(&self.offset_lister);
    }

    fn serve_queue(&self, queue: &Queue<impl NativeClient>) {
        while let Some(event) = queue.poll(Duration::ZERO) {
            // The request that met the error fails too, and its caller hears of that.
            let _ = self.errors.report(event.kind());
        }
    }

    /// The failure for a request that got no answer.
    pub fn unreachable(&self) -> Failure {
        self.request_failed(RequestError::TimedOut)
    }

    fn request_failed(&self, error: RequestError) -> Failure {
        // The queues may have the cause.
        self.serve_events();
        self.errors.request_failed(error)
    }

    pub fn cluster_id(&self) -> Result<String> {
        self.client().inner().fetch_cluster_id(REQUEST_TIMEOUT).ok_or_else(|| self.unreachable())
    }

    /// The name and the partition count of every topic that this user may see.
    pub fn list_topics(&self) -> Result<Vec<(String, i32)>> {
        let metadata = self.client().inner().fetch_metadata(None, REQUEST_TIMEOUT)?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32)).collect())
    }

    /// A topic that does not exist is left out.
    pub fn describe_topics(&self, names: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        let results =
            ffi::describe_topics(&self.admin, names, USUAL_TIMEOUTS).map_err(|error| self.request_failed(error))?;
        let mut found = HashMap::new();
        for (name, result) in results {
            match result {
                Ok(TopicDescription { partitions: 0, .. }) | Err(Code::UnknownTopicOrPartition) => {}
                Ok(description) => _ = found.insert(name, description),
                Err(code) => return Err(Failure::Broken(format!("the topic {name} cannot be used: {code}"))),
            }
        }
        Ok(found)
    }

    /// A topic whose settings this user may not see is left out. It fails if they cannot be read for another reason.
    pub fn topic_settings(&self, names: &[&str]) -> Result<HashMap<String, TopicSettings>> {
        let mut tries = 0;
        loop {
            let settings = match ffi::describe_configs(&self.admin, names, USUAL_TIMEOUTS) {
                Ok(results) => visible_settings(results),
                Err(RequestError::TimedOut) => return Err(self.unreachable()),
                Err(RequestError::Failed { code, .. }) if is_withheld(code) => Ok(HashMap::new()),
                Err(error) => Err(self.request_failed(error)),
            };
            tries += 1;
            if settings.is_ok() || tries == SETTINGS_TRIES {
                return settings;
            }
            std::thread::sleep(SETTINGS_RETRY_DELAY);
        }
    }

    /// Gives the results for the topics that neither were created nor existed.
    pub fn create_topics(&self, topics: &[NewTopic]) -> Result<Vec<CreateTopicResult>> {
        self.request_creation(topics, false)
    }

    /// As [`create_topics`](Self::create_topics), but nothing is created.
    pub fn validate_topics(&self, topics: &[NewTopic]) -> Result<Vec<CreateTopicResult>> {
        self.request_creation(topics, true)
    }

    /// A topic that does not exist counts as deleted.
    pub fn delete_topic(&self, name: &str) -> Result<()> {
        match ffi::delete_topic(&self.admin, name, CHANGE_TIME, CHANGE_TIMEOUTS)
            .map_err(|error| self.request_failed(error))?
        {
            Code::NoError | Code::UnknownTopicOrPartition => Ok(()),
            code => Err(Failure::Broken(format!("Kafka does not delete the topic {name}: {code}"))),
        }
    }

    /// What this user may do with each topic, or the broker's error for that topic.
    pub fn rights_on_topics(&self, names: &[&str]) -> Result<Vec<(String, std::result::Result<Rights, Code>)>> {
        ffi::rights_on_topics(&self.admin, names, USUAL_TIMEOUTS).map_err(|error| self.request_failed(error))
    }

    fn request_creation(&self, topics: &[NewTopic], only_validates: bool) -> Result<Vec<CreateTopicResult>> {
        let mut results = ffi::create_topics(&self.admin, topics, only_validates, CHANGE_TIME, CHANGE_TIMEOUTS)
            .map_err(|error| self.request_failed(error))?;
        results.retain(|result| !matches!(result.code, Code::NoError | Code::TopicAlreadyExists));
        Ok(results)
    }

    pub fn list_offsets(&self, partitions: &TopicPartitionList, bound: Bound) -> Result<HashMap<TopicPartition, i64>> {
        let offsets = self.request_offsets(partitions, bound);
        if offsets.is_err() {
            self.mark_failed();
        }
        offsets
    }

    fn request_offsets(&self, partitions: &TopicPartitionList, bound: Bound) -> Result<HashMap<TopicPartition, i64>> {
        let mut offsets = HashMap::new();
        if partitions.count() == 0 {
            return Ok(offsets);
        }
        let mut query = partitions.clone();
        query.set_all_offsets(match bound {
            Bound::Start => Offset::Beginning,
            Bound::End => Offset::End,
            Bound::Time(millis) => Offset::Offset(millis),
        })?;

        for element in self.offset_lister.client().offsets_for_times(query, REQUEST_TIMEOUT)?.elements() {
            element.error()?;
            let offset = match (element.offset(), bound) {
                (Offset::Offset(offset), _) => offset,
                (_, Bound::Time(_)) => i64::MAX,
                _ => return Err(Failure::Broken(format!("Kafka does not say where {} ends", element.topic()))),
            };
            offsets.insert((element.topic().to_owned(), element.partition()), offset);
        }
        Ok(offsets)
    }
}

fn visible_settings(
    results: Vec<(String, std::result::Result<TopicSettings, Code>)>,
) -> Result<HashMap<String, TopicSettings>> {
    let mut visible = HashMap::new();
    for (name, result) in results {
        match result {
            Ok(settings) => _ = visible.insert(name, settings),
            Err(code) if is_withheld(code) => {}
            Err(code) => return Err(Failure::Broken(format!("the settings of {name} cannot be read: {code}"))),
        }
    }
    Ok(visible)
}

/// Whether asking for a topic's settings again would get the same refusal.
fn is_withheld(code: Code) -> bool {
    let is_forbidden = matches!(code, Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed);
    // Services that only speak Kafka's protocol may have no settings to show.
    let is_unsupported = matches!(
        code,
        Code::UnsupportedFeature | Code::UnsupportedVersion | Code::InvalidRequest | Code::PolicyViolation
    );
    is_forbidden || is_unsupported
}
