//! Describes and creates topics.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CString;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::Admin;
use super::request::{ask, exchange, successful};
use crate::kafka::{Failure, PATIENCE, Result, events};

/// Brokers hear of a new topic one after the other.
const SETTINGS_TRIES: usize = 5;
const SETTINGS_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct TopicDescription {
    pub id: u128,
    pub partitions: i32,
}

pub type Settings = HashMap<String, String>;

/// -1 leaves a number to the broker.
pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i32,
    pub settings: Vec<(&'a str, String)>,
}

/// Why a topic was not created.
pub struct Refusal {
    pub topic: String,
    pub code: Code,
    /// The broker's own.
    pub words: String,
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

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Admin {
    /// A topic that does not exist is left out.
    pub fn describe(&self, names: &[&str]) -> Result<HashMap<String, TopicDescription>> {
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
                    (partitions > 0)
                        .then(|| (name.into_owned(), TopicDescription { id, partitions: partitions as i32 })),
                );
            }
            Ok(described)
        }
    }

    /// A topic whose settings this user may not see is left out. It fails if they could not be read for another reason.
    pub fn settings(&self, names: &[&str]) -> Result<HashMap<String, Settings>> {
        let mut tries = 1..SETTINGS_TRIES;
        loop {
            match self.ask_for_settings(names) {
                Ok(Some(settings)) => return Ok(settings),
                Ok(None) => return Err(self.unreachable()),
                Err(_) if tries.next().is_some() => std::thread::sleep(SETTINGS_DELAY),
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Gives nothing if no answer comes.
    fn ask_for_settings(&self, names: &[&str]) -> Result<Option<HashMap<String, Settings>>> {
        // SAFETY: a resource copies its name, and the request copies the resources.
        let answer = exchange(self.client.inner(), PATIENCE, PATIENCE, |client, options, queue| unsafe {
            let kind = sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
            let topics = names.iter().map(|name| sys::rd_kafka_ConfigResource_new(kind, c_string(name).as_ptr()));
            let mut topics: Vec<_> = topics.filter(|topic| !topic.is_null()).collect();
            sys::rd_kafka_DescribeConfigs(client, topics.as_mut_ptr(), topics.len(), options, queue);
            sys::rd_kafka_ConfigResource_destroy_array(topics.as_mut_ptr(), topics.len());
        });
        if answer.as_ref().is_some_and(|answer| is_withheld(answer.error())) {
            return Ok(Some(HashMap::new()));
        }
        let Some(answer) = successful(answer)? else { return Ok(None) };
        let (mut settings, mut count) = (HashMap::new(), 0);
        // SAFETY: the answer is to that request, and what it holds is copied while it lives.
        unsafe {
            let topics = sys::rd_kafka_DescribeConfigs_result_resources(answer.as_ptr(), &mut count);
            for topic in (0..count).map(|index| *topics.add(index)) {
                let name = events::text(sys::rd_kafka_ConfigResource_name(topic)).into_owned();
                match sys::rd_kafka_ConfigResource_error(topic).into() {
                    Code::NoError => _ = settings.insert(name, entries(topic)),
                    code if is_withheld(code) => {}
                    code => return Err(Failure::Broken(format!("the settings of {name} cannot be read: {code}"))),
                }
            }
        }
        Ok(Some(settings))
    }

    /// Gives the topics that neither were made nor existed.
    pub fn create(&self, topics: &[NewTopic]) -> Result<Vec<Refusal>> {
        // SAFETY: a new topic copies its name and settings, and the request copies the topics.
        let answer = exchange(self.client.inner(), 3 * PATIENCE, 4 * PATIENCE, |client, options, queue| unsafe {
            let creation_millis = (2 * PATIENCE).as_millis() as i32;
            sys::rd_kafka_AdminOptions_set_operation_timeout(options, creation_millis, [0].as_mut_ptr(), 1);
            let mut topics: Vec<_> = topics.iter().filter_map(NewTopic::to_native).collect();
            sys::rd_kafka_CreateTopics(client, topics.as_mut_ptr(), topics.len(), options, queue);
            sys::rd_kafka_NewTopic_destroy_array(topics.as_mut_ptr(), topics.len());
        });
        let (answer, mut count) = (successful(answer)?.ok_or_else(|| self.unreachable())?, 0);
        // SAFETY: the answer is to that request, and what it holds is copied while it lives.
        unsafe {
            let results = sys::rd_kafka_CreateTopics_result_topics(answer.as_ptr(), &mut count);
            let verdicts = (0..count).map(|index| *results.add(index)).map(|result| Refusal {
                topic: events::text(sys::rd_kafka_topic_result_name(result)).into(),
                code: sys::rd_kafka_topic_result_error(result).into(),
                words: events::text(sys::rd_kafka_topic_result_error_string(result)).into(),
            });
            Ok(verdicts.filter(|verdict| !matches!(verdict.code, Code::NoError | Code::TopicAlreadyExists)).collect())
        }
    }
}

impl NewTopic<'_> {
    /// The caller destroys it. librdkafka makes none whose numbers are out of range.
    fn to_native(&self) -> Option<*mut sys::rd_kafka_NewTopic_t> {
        let name = c_string(self.name);
        // SAFETY: the strings are copied, and the topic is used only if it was made.
        unsafe {
            let topic = sys::rd_kafka_NewTopic_new(name.as_ptr(), self.partitions, self.replicas, [0].as_mut_ptr(), 1);
            let topic = std::ptr::NonNull::new(topic)?.as_ptr();
            for (setting, value) in &self.settings {
                sys::rd_kafka_NewTopic_set_config(topic, c_string(setting).as_ptr(), c_string(value).as_ptr());
            }
            Some(topic)
        }
    }
}

/// # Safety
/// `topic` is live.
unsafe fn entries(topic: *const sys::rd_kafka_ConfigResource_t) -> Settings {
    let mut count = 0;
    // SAFETY: the caller's promise, and the resource says how many entries it has.
    unsafe {
        let entries = sys::rd_kafka_ConfigResource_configs(topic, &mut count);
        let entries = (0..count).map(|index| *entries.add(index));
        entries
            .map(|entry| (sys::rd_kafka_ConfigEntry_name(entry), sys::rd_kafka_ConfigEntry_value(entry)))
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (events::text(name).into(), events::text(value).into()))
            .collect()
    }
}
