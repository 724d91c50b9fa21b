//! The handle that librdkafka has for every kind of client.

use std::ptr;
use std::time::Duration;

use rdkafka::admin::AdminClient;
use rdkafka::bindings as sys;
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer};

use super::pointers::c_millis;

/// One of the rdkafka crate's clients.
///
/// # Safety
/// `handle` gives the same live client for as long as `self` lives.
pub unsafe trait NativeClient: Send + Sync + 'static {
    fn handle(&self) -> *mut sys::rd_kafka_t;
}

// SAFETY: the rdkafka crate destroys the handle only when its client is dropped.
unsafe impl NativeClient for BaseConsumer {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

// SAFETY: as above.
unsafe impl NativeClient for BaseProducer {
    #[inline]
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

// SAFETY: as above.
unsafe impl NativeClient for AdminClient<DefaultClientContext> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.inner().native_ptr()
    }
}

/// Whether some broker answers a metadata request in time. The rdkafka crate's own would ask for every topic.
pub fn reaches_a_broker(client: &impl NativeClient, timeout: Duration) -> bool {
    let all_topics = 0;
    let mut metadata = ptr::null();
    // SAFETY: the client is live, and there is metadata to destroy only on success.
    unsafe {
        let code =
            sys::rd_kafka_metadata(client.handle(), all_topics, ptr::null_mut(), &mut metadata, c_millis(timeout));
        if Code::from(code) != Code::NoError {
            return false;
        }
        sys::rd_kafka_metadata_destroy(metadata);
    }
    true
}
