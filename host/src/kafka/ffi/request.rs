//! Sends one admin request, and waits for its answer.
//!
//! These are the requests that the rdkafka crate lacks, or whose answers it cuts short.

use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::NativeClient;
use super::event::Event;
use super::pointers::c_millis;
use super::queue::Queue;

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// How long the caller waits for the answer.
    pub wait: Duration,
    /// When librdkafka gives the request up.
    pub request: Duration,
}

/// Why a request as a whole has no result.
#[derive(Debug)]
pub enum RequestError {
    TimedOut,
    Failed { code: Code, text: String },
}

/// The three arguments that every admin function of librdkafka takes. They are live while the request is sent.
pub(super) struct Request {
    pub client: *mut sys::rd_kafka_t,
    pub options: *mut sys::rd_kafka_AdminOptions_t,
    pub answer_queue: *mut sys::rd_kafka_queue_t,
}

/// `send` makes the request. `read` gets its answer, unless that is an error, and must copy what it keeps.
pub(super) fn exchange<C: NativeClient, T>(
    queue: &Queue<C>,
    timeouts: Timeouts,
    send: impl FnOnce(Request),
    read: impl FnOnce(&Event) -> T,
) -> Result<T, RequestError> {
    let client = queue.client().handle();
    let answer_queue = queue.for_answer();
    let mut unused_error_text = [0];
    // SAFETY: the client is live, the error text is given its true size, and a request copies its options.
    unsafe {
        let options = sys::rd_kafka_AdminOptions_new(client, sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        let millis = c_millis(timeouts.request);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, millis, unused_error_text.as_mut_ptr(), 1);
        send(Request { client, options, answer_queue: answer_queue.as_ptr() });
        sys::rd_kafka_AdminOptions_destroy(options);
    }

    let answer = answer_queue.poll(timeouts.wait).ok_or(RequestError::TimedOut)?;
    match answer.error_code() {
        Code::NoError => Ok(read(&answer)),
        Code::OperationTimedOut => Err(RequestError::TimedOut),
        code => Err(RequestError::Failed { code, text: answer.error_text().into() }),
    }
}
