//! Converts between Rust's values and C's. The `unsafe` functions here stay inside `ffi`.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::time::Duration;

use rdkafka::bindings as sys;

/// A copy of one element of a librdkafka partition list.
#[derive(Debug)]
pub struct PartitionOffset {
    pub topic: String,
    pub partition: i32,
    /// Negative if there is none.
    pub offset: i64,
}

/// A text with a zero byte becomes the empty string, which names no topic, group or setting.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// Rounds up, so that a short wait does not become a busy loop.
pub(super) fn c_millis(duration: Duration) -> i32 {
    duration.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX)
}

/// # Safety
/// `start` is null, or `length` bytes there live for `'a`.
#[inline]
pub(super) unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    if start.is_null() {
        return None;
    }
    // SAFETY: the caller's promise.
    Some(unsafe { std::slice::from_raw_parts(start.cast(), length) })
}

/// # Safety
/// `start` is null, or a C string that lives for `'a`.
pub(super) unsafe fn text<'a>(start: *const c_char) -> Cow<'a, str> {
    if start.is_null() {
        return Cow::Borrowed("");
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_string_lossy()
}

/// # Safety
/// `start` is null, or `count` items there live for `'a`.
pub(super) unsafe fn array<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start, count) }
}

/// # Safety
/// `list` is null, or live and unchanged for `'a`.
pub(super) unsafe fn elements<'a>(
    list: *const sys::rd_kafka_topic_partition_list_t,
) -> &'a [sys::rd_kafka_topic_partition_t] {
    // SAFETY: the caller's promise, and the list says how many elements it has.
    unsafe {
        match list.as_ref() {
            Some(list) => array(list.elems, list.cnt as usize),
            None => &[],
        }
    }
}

/// # Safety
/// `element` comes from librdkafka, so that its topic is a C string.
pub(super) unsafe fn partition_offset(element: &sys::rd_kafka_topic_partition_t) -> PartitionOffset {
    // SAFETY: the caller's promise.
    let topic = unsafe { text(element.topic) }.into_owned();
    PartitionOffset { topic, partition: element.partition, offset: element.offset }
}

/// # Safety
/// `list` is null or live.
pub(super) unsafe fn partition_offsets(list: *const sys::rd_kafka_topic_partition_list_t) -> Vec<PartitionOffset> {
    // SAFETY: the caller's promise, and the elements are copied at once.
    unsafe { elements(list).iter().map(|element| partition_offset(element)).collect() }
}
