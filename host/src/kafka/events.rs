//! librdkafka's queues and events. The rdkafka crate's own way to them costs an allocation for each
//! record, panics on a header name that is not UTF-8, and hides where a partition ends.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::iter;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::message::headers::Header;

/// Kafka's timestamp for a record that has none.
const NO_TIMESTAMP: i64 = -1;

/// It must be dropped before its client.
pub struct Queue(NonNull<sys::rd_kafka_queue_t>);

// SAFETY: librdkafka's queues have their own lock.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// The one on which the client's own events arrive.
    pub fn of<C: ClientContext>(client: &Client<C>) -> Self {
        // SAFETY: the client is live, and always has a main queue.
        unsafe {
            let group = NonNull::new(sys::rd_kafka_queue_get_consumer(client.native_ptr()));
            Self(group.unwrap_or_else(|| NonNull::new_unchecked(sys::rd_kafka_queue_get_main(client.native_ptr()))))
        }
    }

    /// One for the answer to a request.
    pub fn new<C: ClientContext>(client: &Client<C>) -> Self {
        // SAFETY: the client is live, and librdkafka aborts before it gives null.
        Self(unsafe { NonNull::new_unchecked(sys::rd_kafka_queue_new(client.native_ptr())) })
    }

    pub fn as_ptr(&self) -> *mut sys::rd_kafka_queue_t {
        self.0.as_ptr()
    }

    #[inline]
    pub fn next(&self, wait: Duration) -> Option<Event> {
        // SAFETY: the queue is live.
        NonNull::new(unsafe { sys::rd_kafka_queue_poll(self.as_ptr(), wait.as_micros().div_ceil(1000) as i32) })
            .map(Event)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is our reference, and it is not used again.
        unsafe { sys::rd_kafka_queue_destroy(self.as_ptr()) }
    }
}

pub struct Event(NonNull<sys::rd_kafka_event_t>);

pub enum Happening<'a> {
    Record(Message<'a>),
    /// What became of a run of records for one partition.
    Delivered {
        /// The first, or the one that they were refused for.
        record: Message<'a>,
        count: usize,
        /// Their bytes, if they are several and were too large together.
        oversize: Option<usize>,
    },
    PartitionEnd {
        topic: String,
        partition: i32,
        offset: i64,
    },
    Rebalance {
        is_assignment: bool,
        partitions: Vec<(String, i32, i64)>,
    },
    Error {
        code: Code,
        is_fatal: bool,
        text: Cow<'a, str>,
    },
    /// `level` is syslog's.
    Log {
        level: i32,
        facility: Cow<'a, str>,
        text: Cow<'a, str>,
    },
    Other,
}

impl Event {
    pub fn as_ptr(&self) -> *mut sys::rd_kafka_event_t {
        self.0.as_ptr()
    }

    pub fn error(&self) -> Code {
        // SAFETY: the event is live.
        unsafe { sys::rd_kafka_event_error(self.as_ptr()) }.into()
    }

    /// The topic, partition and offset that it is about, if any.
    fn place(&self) -> Option<(String, i32, i64)> {
        // SAFETY: the event is live, and the copy that it gives is ours to destroy.
        unsafe {
            let own = sys::rd_kafka_event_topic_partition(self.as_ptr()).as_mut()?;
            let place = (text(own.topic).into_owned(), own.partition, own.offset);
            sys::rd_kafka_topic_partition_destroy(own);
            Some(place)
        }
    }

    /// Call it once: an event gives up its record only the first time.
    #[inline]
    pub fn open(&self) -> Happening<'_> {
        let event = self.as_ptr();
        // SAFETY: each accessor is for the kind of event at hand, and what they give lives as long as it does.
        unsafe {
            let code = || self.error();
            let message = || sys::rd_kafka_event_message_next(event).as_ref().map(Message);
            match sys::rd_kafka_event_type(event) {
                sys::RD_KAFKA_EVENT_FETCH => message().map_or(Happening::Other, Happening::Record),
                sys::RD_KAFKA_EVENT_DR => {
                    let count = sys::rd_kafka_event_message_count(event);
                    let Some(first) = message() else { return Happening::Other };
                    let is_innocent = |record: &Message| record.error() == Some(Code::InvalidDifferentRecord);
                    let at_fault = is_innocent(&first).then(|| iter::from_fn(message).find(|next| !is_innocent(next)));
                    let is_oversize =
                        matches!(first.error(), Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge));
                    let bytes = || first.size() + iter::from_fn(message).map(|next| next.size()).sum::<usize>();
                    let oversize = (is_oversize && count > 1).then(bytes);
                    Happening::Delivered { record: at_fault.flatten().unwrap_or(first), count, oversize }
                }
                sys::RD_KAFKA_EVENT_ERROR => {
                    let is_fatal = sys::rd_kafka_event_error_is_fatal(event) != 0;
                    let words = text(sys::rd_kafka_event_error_string(event));
                    match (code(), self.place()) {
                        (Code::PartitionEOF, Some((topic, partition, offset))) => {
                            Happening::PartitionEnd { topic, partition, offset }
                        }
                        (Code::PartitionEOF, None) => Happening::Other,
                        // librdkafka's words seldom say where.
                        (code, Some((topic, partition, _))) => {
                            let text = format!("in partition {partition} of {topic}: {words}").into();
                            Happening::Error { code, is_fatal, text }
                        }
                        (code, None) => Happening::Error { code, is_fatal, text: words },
                    }
                }
                sys::RD_KAFKA_EVENT_REBALANCE => Happening::Rebalance {
                    is_assignment: code() == Code::AssignPartitions,
                    partitions: partitions(sys::rd_kafka_event_topic_partition_list(event)),
                },
                sys::RD_KAFKA_EVENT_LOG => {
                    let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
                    sys::rd_kafka_event_log(event, &mut facility, &mut line, &mut level);
                    Happening::Log { level, facility: text(facility), text: text(line) }
                }
                _ => Happening::Other,
            }
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and nothing borrowed from it is left.
        unsafe { sys::rd_kafka_event_destroy(self.as_ptr()) }
    }
}

pub struct Message<'a>(&'a sys::rd_kafka_message_t);

impl<'a> Message<'a> {
    pub fn error(&self) -> Option<Code> {
        Some(self.0.err.into()).filter(|&code| code != Code::NoError)
    }

    pub fn topic(&self) -> &'a [u8] {
        // SAFETY: a message of a fetch or a delivery holds its topic, whose name is a C string.
        unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(self.0.rkt)) }.to_bytes()
    }

    pub fn position(&self) -> (i32, i64) {
        (self.0.partition, self.0.offset)
    }

    pub fn key_and_value(&self) -> [Option<&'a [u8]>; 2] {
        // SAFETY: the message says how long each is.
        unsafe { [bytes(self.0.key, self.0.key_len), bytes(self.0.payload, self.0.len)] }
    }

    fn size(&self) -> usize {
        let headers = self.headers().flat_map(|(name, value)| [Some(name), value]);
        self.key_and_value().into_iter().chain(headers).flatten().map(<[u8]>::len).sum()
    }

    pub fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is live, and the second argument may be null.
        Some(unsafe { sys::rd_kafka_message_timestamp(self.0, ptr::null_mut()) }).filter(|&time| time != NO_TIMESTAMP)
    }

    /// librdkafka ends a name at its first zero byte.
    pub fn headers(&self) -> impl Iterator<Item = Header<'a>> {
        let mut headers = ptr::null_mut();
        // SAFETY: the message is live, and `headers` stays null if it has none.
        unsafe { sys::rd_kafka_message_headers(self.0, &mut headers) };
        (0..).map_while(move |index| {
            let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
            // SAFETY: the headers belong to the message, and an index past them gives an error.
            unsafe {
                let error = sys::rd_kafka_header_get_all(headers.as_ref()?, index, &mut name, &mut value, &mut size);
                (Code::from(error) == Code::NoError).then(|| (CStr::from_ptr(name).to_bytes(), bytes(value, size)))
            }
        })
    }
}

/// # Safety
/// `start` is null, or `length` bytes there live for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// # Safety
/// `start` is null, or a C string that lives for `'a`.
pub unsafe fn text<'a>(start: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    if start.is_null() { "".into() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy() }
}

/// Each element's topic, partition and offset.
///
/// # Safety
/// `list` is null or live.
pub unsafe fn partitions(list: *const sys::rd_kafka_topic_partition_list_t) -> Vec<(String, i32, i64)> {
    // SAFETY: the caller's promise, and the list says how many elements it has.
    unsafe {
        let Some(list) = list.as_ref() else { return Vec::new() };
        let elements = (0..list.cnt as usize).map(|index| &*list.elems.add(index));
        elements.map(|element| (text(element.topic).into_owned(), element.partition, element.offset)).collect()
    }
}
