//! A producer with a handle for each of its topics.
//!
//! The rdkafka crate's `send` looks the topic up for each record, and takes only header names that are UTF-8.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use bytes::Bytes;
use rdkafka::bindings::{
    self as sys, rd_kafka_vtype_t as FieldType, rd_kafka_vu_s__bindgen_ty_1 as FieldValue,
    rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 as Memory,
};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::BaseProducer;

use super::client::NativeClient;
use super::pointers::c_string;
use super::queue::Queue;
use crate::message::{Headers, Outgoing};

/// Leaves the partition to the partitioner.
const ANY_PARTITION: i32 = -1;
/// Has librdkafka stamp a record with the time of sending.
const NOW: i64 = 0;

/// A topic that records can name by its place in a producer's list.
#[derive(Clone)]
pub struct ProducerTopic {
    pub name: Arc<str>,
    pub is_written: bool,
}

pub struct Producer {
    /// By topic id. A handle makes librdkafka watch its topic, so only those that are written have one.
    handles: Vec<Option<NonNull<sys::rd_kafka_topic_t>>>,
    queue: Queue<BaseProducer>,
}

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for Producer {}

impl Producer {
    /// Gives `None` if the producer's settings do not work for a topic.
    pub fn new(queue: Queue<BaseProducer>, topics: &[ProducerTopic]) -> Option<Self> {
        let mut producer = Self { handles: Vec::new(), queue };
        for topic in topics {
            let handle = if topic.is_written { Some(producer.open_topic(&topic.name)?) } else { None };
            producer.handles.push(handle);
        }
        Some(producer)
    }

    fn open_topic(&self, name: &str) -> Option<NonNull<sys::rd_kafka_topic_t>> {
        let name = c_string(name);
        // SAFETY: the client is live, and the name is copied.
        NonNull::new(unsafe { sys::rd_kafka_topic_new(self.client().handle(), name.as_ptr(), ptr::null_mut()) })
    }

    #[inline]
    pub fn client(&self) -> &Arc<BaseProducer> {
        self.queue.client()
    }

    /// Where its delivery reports arrive.
    pub fn queue(&self) -> &Queue<BaseProducer> {
        &self.queue
    }

    /// Has the batches that linger sent at once. It waits a millisecond at most.
    pub fn send_lingering(&self) {
        // SAFETY: the client is live.
        unsafe { sys::rd_kafka_flush(self.client().handle(), 1) };
    }

    /// Copies a record into librdkafka's queue.
    #[inline]
    pub fn produce(&self, Outgoing { topic, partition, record }: &Outgoing) -> Result<(), Code> {
        let Some(Some(topic)) = self.handles.get(topic.0) else { return Err(Code::UnknownTopic) };
        let timestamp = match record.timestamp {
            None => NOW,
            // Quirk "A timestamp of 0 means now". This is the nearest time that can be written.
            Some(NOW) => 1,
            Some(millis) => millis,
        };
        let headers = new_headers(&record.headers);

        let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
        let fields = [
            field(FieldType::RD_KAFKA_VTYPE_RKT, FieldValue { rkt: topic.as_ptr() }),
            field(FieldType::RD_KAFKA_VTYPE_PARTITION, FieldValue { i32_: partition.unwrap_or(ANY_PARTITION) }),
            field(FieldType::RD_KAFKA_VTYPE_MSGFLAGS, FieldValue { i: sys::RD_KAFKA_MSG_F_COPY }),
            field(FieldType::RD_KAFKA_VTYPE_KEY, FieldValue { mem: memory(&record.key) }),
            field(FieldType::RD_KAFKA_VTYPE_VALUE, FieldValue { mem: memory(&record.value) }),
            field(FieldType::RD_KAFKA_VTYPE_TIMESTAMP, FieldValue { i64_: timestamp }),
            field(FieldType::RD_KAFKA_VTYPE_HEADERS, FieldValue { headers }),
        ];
        // SAFETY: the topic is this client's, and librdkafka copies the key and the value. It owns the headers after a
        // success, and leaves them to us after an error, which is ours too.
        unsafe {
            let error = sys::rd_kafka_produceva(self.client().handle(), fields.as_ptr(), fields.len());
            if error.is_null() {
                return Ok(());
            }
            let code = sys::rd_kafka_error_code(error).into();
            sys::rd_kafka_error_destroy(error);
            if !headers.is_null() {
                sys::rd_kafka_headers_destroy(headers);
            }
            Err(code)
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        for handle in self.handles.iter().flatten() {
            // SAFETY: this is our reference to the topic, and the client is dropped only after this function.
            unsafe { sys::rd_kafka_topic_destroy(handle.as_ptr()) }
        }
    }
}

#[inline]
fn memory(bytes: &Option<Bytes>) -> Memory {
    match bytes {
        Some(bytes) => Memory { ptr: bytes.as_ptr().cast_mut().cast(), size: bytes.len() },
        None => Memory { ptr: ptr::null_mut(), size: 0 },
    }
}

/// A copy that the caller owns, or null if there are no headers.
#[inline]
fn new_headers(headers: &Headers) -> *mut sys::rd_kafka_headers_t {
    const USUAL_COUNT: usize = 4;
    if headers.is_empty() {
        return ptr::null_mut();
    }
    // SAFETY: the list is live, and each name and value is copied, by the length that comes with it.
    unsafe {
        let list = sys::rd_kafka_headers_new(USUAL_COUNT);
        for (name, value) in headers.iter() {
            let value_start = value.map_or(ptr::null(), <[u8]>::as_ptr);
            let value_size = value.map_or(0, <[u8]>::len);
            let name_size = name.len() as isize;
            sys::rd_kafka_header_add(list, name.as_ptr().cast(), name_size, value_start.cast(), value_size as isize);
        }
        list
    }
}
