//! Requests that the rdkafka crate does not have, or whose answers it cuts short.
#![allow(unsafe_code)]

use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::kafka::events::{self, Event, Queue};
use crate::kafka::{Failure, PATIENCE, Result};

/// Gives the answer if it comes soon. After `time_limit`, librdkafka gives the request up.
pub(in crate::kafka) fn ask<C: ClientContext>(
    client: &Client<C>,
    time_limit: Duration,
    send: impl FnOnce(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Result<Option<Event>> {
    successful(exchange(client, time_limit, PATIENCE, send))
}

/// Gives what comes within `wait`, which may be the news that the request has failed.
pub(super) fn exchange<C: ClientContext>(
    client: &Client<C>,
    time_limit: Duration,
    wait: Duration,
    send: impl FnOnce(*mut sys::rd_kafka_t, *mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
) -> Option<Event> {
    let (queue, client) = (Queue::new(client), client.native_ptr());
    // SAFETY: the client is live, and the request copies its options.
    unsafe {
        let options = sys::rd_kafka_AdminOptions_new(client, sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, time_limit.as_millis() as i32, [0].as_mut_ptr(), 1);
        send(client, options, queue.as_ptr());
        sys::rd_kafka_AdminOptions_destroy(options);
    }
    queue.next(wait)
}

/// A request that timed out has no answer.
pub(super) fn successful(answer: Option<Event>) -> Result<Option<Event>> {
    let Some(answer) = answer else { return Ok(None) };
    match answer.error() {
        Code::NoError => Ok(Some(answer)),
        Code::OperationTimedOut => Ok(None),
        _ => {
            // SAFETY: the text is copied while its event lives.
            let cause = unsafe { events::text(sys::rd_kafka_event_error_string(answer.as_ptr())) };
            Err(Failure::Broken(format!("Kafka: {cause}")))
        }
    }
}
