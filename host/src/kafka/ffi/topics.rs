//! The admin requests that describe, create and delete topics.

use std::collections::HashMap;
use std::ffi::CString;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::NativeClient;
use super::event::Event;
use super::pointers::{array, c_millis, c_string, text};
use super::queue::Queue;
use super::request::{Request, RequestError, Timeouts, exchange};

#[derive(Clone, Copy)]
pub struct TopicDescription {
    /// A topic that is deleted and created again gets another.
    pub id: u128,
    pub partitions: i32,
}

/// A topic's config, such as `cleanup.policy`.
pub type TopicSettings = HashMap<String, String>;

/// Each topic's name, with what was asked for or the broker's error for that topic.
pub(super) type ByTopic<T> = Vec<(String, Result<T, Code>)>;

/// A number that is -1 is left to the broker.
pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i32,
    pub settings: Vec<(&'a str, String)>,
}

/// What the broker says to the creation of one topic.
pub struct CreateTopicResult {
    pub topic: String,
    pub code: Code,
    pub message: String,
}

pub fn describe_topics(
    client: &Queue<impl NativeClient>,
    names: &[&str],
    timeouts: Timeouts,
) -> Result<ByTopic<TopicDescription>, RequestError> {
    let send = |request| send_describe_topics(request, names);
    // SAFETY: the answer is to that request, and says how many topics it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let topics = sys::rd_kafka_DescribeTopics_result_topics(answer.as_ptr(), &mut count);
        array(topics, count).iter().map(|&topic| read_description(topic)).collect()
    };
    exchange(client, timeouts, send, read)
}

pub(super) fn send_describe_topics(request: Request, names: &[&str]) {
    let names: Vec<_> = names.iter().filter_map(|&name| CString::new(name).ok()).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the collection copies the names, and the request copies the collection.
    unsafe {
        let topics = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        sys::rd_kafka_DescribeTopics(request.client, topics, request.options, request.answer_queue);
        sys::rd_kafka_TopicCollection_destroy(topics);
    }
}

/// # Safety
/// `topic` is live.
unsafe fn read_description(topic: *const sys::rd_kafka_TopicDescription_t) -> (String, Result<TopicDescription, Code>) {
    // SAFETY: the caller's promise. A description always has an id, and its error may be null.
    unsafe {
        let name = text(sys::rd_kafka_TopicDescription_name(topic)).into_owned();
        let code = sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(topic)).into();
        if code != Code::NoError {
            return (name, Err(code));
        }

        let uuid = sys::rd_kafka_TopicDescription_topic_id(topic);
        let high = sys::rd_kafka_Uuid_most_significant_bits(uuid) as u64;
        let low = sys::rd_kafka_Uuid_least_significant_bits(uuid) as u64;
        let id = u128::from(high) << 64 | u128::from(low);

        let mut partitions = 0;
        sys::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
        (name, Ok(TopicDescription { id, partitions: partitions as i32 }))
    }
}

pub fn describe_configs(
    client: &Queue<impl NativeClient>,
    names: &[&str],
    timeouts: Timeouts,
) -> Result<ByTopic<TopicSettings>, RequestError> {
    // SAFETY: a resource copies its name, and the request copies the resources. An empty name gives a null one.
    let send = |request: Request| unsafe {
        let kind = sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let topics = names.iter().map(|name| sys::rd_kafka_ConfigResource_new(kind, c_string(name).as_ptr()));
        let mut topics: Vec<_> = topics.filter(|topic| !topic.is_null()).collect();
        let count = topics.len();
        sys::rd_kafka_DescribeConfigs(
            request.client,
            topics.as_mut_ptr(),
            count,
            request.options,
            request.answer_queue,
        );
        sys::rd_kafka_ConfigResource_destroy_array(topics.as_mut_ptr(), count);
    };
    // SAFETY: the answer is to that request, and says how many resources it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let topics = sys::rd_kafka_DescribeConfigs_result_resources(answer.as_ptr(), &mut count);
        array(topics, count).iter().map(|&topic| read_settings(topic)).collect()
    };
    exchange(client, timeouts, send, read)
}

/// # Safety
/// `topic` is live.
unsafe fn read_settings(topic: *const sys::rd_kafka_ConfigResource_t) -> (String, Result<TopicSettings, Code>) {
    // SAFETY: the caller's promise, and the resource says how many entries it has.
    unsafe {
        let name = text(sys::rd_kafka_ConfigResource_name(topic)).into_owned();
        let code = sys::rd_kafka_ConfigResource_error(topic).into();
        if code != Code::NoError {
            return (name, Err(code));
        }

        let mut settings = TopicSettings::new();
        let mut count = 0;
        let entries = sys::rd_kafka_ConfigResource_configs(topic, &mut count);
        for &entry in array(entries, count) {
            let value = sys::rd_kafka_ConfigEntry_value(entry);
            if !value.is_null() {
                settings.insert(text(sys::rd_kafka_ConfigEntry_name(entry)).into(), text(value).into());
            }
        }
        (name, Ok(settings))
    }
}

/// The broker waits up to `creation_time` for the topics to exist before it answers.
pub fn create_topics(
    client: &Queue<impl NativeClient>,
    topics: &[NewTopic],
    only_validates: bool,
    creation_time: Duration,
    timeouts: Timeouts,
) -> Result<Vec<CreateTopicResult>, RequestError> {
    let mut unused_error_text = [0];
    // SAFETY: the error text is given its true size, and the request copies the topics.
    let send = |request: Request| unsafe {
        let millis = c_millis(creation_time);
        sys::rd_kafka_AdminOptions_set_operation_timeout(request.options, millis, unused_error_text.as_mut_ptr(), 1);
        sys::rd_kafka_AdminOptions_set_validate_only(
            request.options,
            only_validates.into(),
            unused_error_text.as_mut_ptr(),
            1,
        );
        let mut topics: Vec<_> = topics.iter().filter_map(new_native_topic).collect();
        let count = topics.len();
        sys::rd_kafka_CreateTopics(request.client, topics.as_mut_ptr(), count, request.options, request.answer_queue);
        sys::rd_kafka_NewTopic_destroy_array(topics.as_mut_ptr(), count);
    };
    // SAFETY: the answer is to that request, and says how many results it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let results = sys::rd_kafka_CreateTopics_result_topics(answer.as_ptr(), &mut count);
        let copy = |&result| CreateTopicResult {
            topic: text(sys::rd_kafka_topic_result_name(result)).into(),
            code: sys::rd_kafka_topic_result_error(result).into(),
            message: text(sys::rd_kafka_topic_result_error_string(result)).into(),
        };
        array(results, count).iter().map(copy).collect()
    };
    exchange(client, timeouts, send, read)
}

/// The caller destroys it. librdkafka makes none whose numbers are out of range.
fn new_native_topic(topic: &NewTopic) -> Option<*mut sys::rd_kafka_NewTopic_t> {
    let NewTopic { partitions, replicas, .. } = *topic;
    let name = c_string(topic.name);
    let mut unused_error_text = [0];
    // SAFETY: the strings are copied, the error text is given its true size, and the topic is used only if it was made.
    unsafe {
        let native = sys::rd_kafka_NewTopic_new(name.as_ptr(), partitions, replicas, unused_error_text.as_mut_ptr(), 1);
        if native.is_null() {
            return None;
        }
        for (setting, value) in &topic.settings {
            sys::rd_kafka_NewTopic_set_config(native, c_string(setting).as_ptr(), c_string(value).as_ptr());
        }
        Some(native)
    }
}

/// Deletes a topic, and gives the broker's answer for it. The broker may take `deletion_time`.
pub fn delete_topic(
    queue: &Queue<impl NativeClient>,
    name: &str,
    deletion_time: Duration,
    timeouts: Timeouts,
) -> Result<Code, RequestError> {
    let name = c_string(name);
    let mut unused_error_text = [0];
    // SAFETY: the error text is given its true size, the deletion copies the name, and the request the deletion.
    let send = |Request { client, options, answer_queue }| unsafe {
        let millis = c_millis(deletion_time);
        sys::rd_kafka_AdminOptions_set_operation_timeout(options, millis, unused_error_text.as_mut_ptr(), 1);
        let mut deletion = sys::rd_kafka_DeleteTopic_new(name.as_ptr());
        sys::rd_kafka_DeleteTopics(client, &mut deletion, 1, options, answer_queue);
        sys::rd_kafka_DeleteTopic_destroy(deletion);
    };
    // SAFETY: the answer is to that request, and says how many topics it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let topics = sys::rd_kafka_DeleteTopics_result_topics(answer.as_ptr(), &mut count);
        array(topics, count).first().map_or(Code::Unknown, |&topic| sys::rd_kafka_topic_result_error(topic).into())
    };
    exchange(queue, timeouts, send, read)
}
