//! Asks the broker what the client's user may do.

use std::time::Duration;

use rdkafka::bindings::{self as sys, rd_kafka_AclOperation_t as Operation};
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::NativeClient;
use super::event::Event;
use super::groups::{ask_coordinator, check};
use super::pointers::{array, c_string, text};
use super::queue::Queue;
use super::request::{Request, RequestError, Timeouts, exchange};
use super::topics::{ByTopic, send_describe_topics};

/// What a user may do with a topic or a group.
#[derive(Clone, Copy)]
pub struct Rights {
    pub may_read: bool,
    pub may_write: bool,
}

impl Rights {
    /// A user who gets an answer at all may describe the resource. So a broker that lists nothing does not say.
    fn of(operations: &[Operation]) -> Self {
        let has = |wanted| operations.is_empty() || operations.contains(&wanted);
        Self {
            may_read: has(Operation::RD_KAFKA_ACL_OPERATION_READ),
            may_write: has(Operation::RD_KAFKA_ACL_OPERATION_WRITE),
        }
    }
}

pub fn rights_on_topics(
    client: &Queue<impl NativeClient>,
    names: &[&str],
    timeouts: Timeouts,
) -> Result<ByTopic<Rights>, RequestError> {
    let send = |request: Request| {
        include_operations(&request);
        send_describe_topics(request, names);
    };
    // SAFETY: the answer is to that request, and says how many topics and operations it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let topics = sys::rd_kafka_DescribeTopics_result_topics(answer.as_ptr(), &mut count);
        let read_topic = |&topic| {
            let mut count = 0;
            let operations = sys::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
            let rights =
                check(sys::rd_kafka_TopicDescription_error(topic)).map(|()| Rights::of(array(operations, count)));
            (text(sys::rd_kafka_TopicDescription_name(topic)).into_owned(), rights)
        };
        array(topics, count).iter().map(read_topic).collect()
    };
    exchange(client, timeouts, send, read)
}

/// Close the consumer if this times out.
pub fn rights_on_group(
    consumer: &Queue<BaseConsumer>,
    group: &str,
    wait: Duration,
) -> Result<Result<Rights, Code>, RequestError> {
    let group = c_string(group);
    // SAFETY: the request copies the name.
    let send = |request: Request| unsafe {
        include_operations(&request);
        sys::rd_kafka_DescribeConsumerGroups(
            request.client,
            &mut group.as_ptr(),
            1,
            request.options,
            request.answer_queue,
        );
    };
    // SAFETY: the answer is to that request, and says how many groups and operations it has.
    let read = |answer: &Event| unsafe {
        let mut count = 0;
        let groups = sys::rd_kafka_DescribeConsumerGroups_result_groups(answer.as_ptr(), &mut count);
        let &group = array(groups, count).first().ok_or(Code::GroupIdNotFound)?;
        check(sys::rd_kafka_ConsumerGroupDescription_error(group))?;
        let operations = sys::rd_kafka_ConsumerGroupDescription_authorized_operations(group, &mut count);
        Ok(Rights::of(array(operations, count)))
    };
    ask_coordinator(consumer, wait, send, read)
}

fn include_operations(request: &Request) {
    // SAFETY: the options are live. Those that are for any kind of request take this one, so there is no error to free.
    unsafe { sys::rd_kafka_AdminOptions_set_include_authorized_operations(request.options, 1) };
}
