//! A record inside an event, read in place.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::pointers::bytes;
use crate::message::headers::Header;

/// Kafka's timestamp for a record that has none.
const NO_TIMESTAMP: i64 = -1;

/// A record that was fetched, or one that a delivery report is about. It borrows its event.
pub struct Message<'event> {
    message: NonNull<sys::rd_kafka_message_t>,
    event: PhantomData<&'event ()>,
}

impl<'event> Message<'event> {
    /// # Safety
    /// `message` is null, or belongs to an event that lives for `'event`.
    #[inline]
    pub(super) unsafe fn from_raw(message: *const sys::rd_kafka_message_t) -> Option<Self> {
        Some(Self { message: NonNull::new(message.cast_mut())?, event: PhantomData })
    }

    #[inline]
    fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: the message lives as long as its event.
        unsafe { self.message.as_ref() }
    }

    pub fn error(&self) -> Option<Code> {
        match self.fields().err.into() {
            Code::NoError => None,
            code => Some(code),
        }
    }

    #[inline]
    pub fn topic(&self) -> &'event [u8] {
        let topic = self.fields().rkt;
        if topic.is_null() {
            return &[];
        }
        // SAFETY: the message holds a reference to its topic, whose name is a C string.
        unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(topic)) }.to_bytes()
    }

    #[inline]
    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    #[inline]
    pub fn key(&self) -> Option<&'event [u8]> {
        // SAFETY: the message says how long its key is.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    #[inline]
    pub fn value(&self) -> Option<&'event [u8]> {
        // SAFETY: the message says how long its value is.
        unsafe { bytes(self.fields().payload, self.fields().len) }
    }

    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is live, and the second argument may be null.
        match unsafe { sys::rd_kafka_message_timestamp(self.message.as_ptr(), ptr::null_mut()) } {
            NO_TIMESTAMP => None,
            millis => Some(millis),
        }
    }

    /// Names are bytes, since the rdkafka crate's panic on one that is not UTF-8 would come back at every restart.
    ///
    /// Quirk "A header name ends at its first zero byte".
    #[inline]
    pub fn headers(&self) -> impl Iterator<Item = Header<'event>> {
        let mut headers = ptr::null_mut();
        // SAFETY: the message is live, and `headers` stays null if it has none.
        unsafe { sys::rd_kafka_message_headers(self.message.as_ptr(), &mut headers) };
        // SAFETY: the headers belong to the message.
        (0..).map_while(move |index| unsafe { header_at(headers, index) })
    }

    /// The bytes of its key, its value and its headers.
    pub(super) fn size(&self) -> usize {
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers: usize = self.headers().map(|(name, value)| name.len() + length(value)).sum();
        length(self.key()) + length(self.value()) + headers
    }
}

/// Gives `None` past the last header.
///
/// # Safety
/// `headers` is null, or lives for `'a`.
#[inline]
unsafe fn header_at<'a>(headers: *const sys::rd_kafka_headers_t, index: usize) -> Option<Header<'a>> {
    if headers.is_null() {
        return None;
    }
    let mut name = ptr::null();
    let mut value = ptr::null();
    let mut value_size = 0;
    // SAFETY: the caller's promise. On success the name is a C string, and the value is as long as it says.
    unsafe {
        match sys::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut value_size).into() {
            Code::NoError => Some((CStr::from_ptr(name).to_bytes(), bytes(value, value_size))),
            _ => None,
        }
    }
}
