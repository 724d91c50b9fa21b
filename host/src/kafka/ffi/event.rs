//! librdkafka's events, as Rust values.
//!
//! The rdkafka crate's own `poll` costs an allocation for each record, and hides the offset at which a partition ends.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::message::Message;
use super::pointers::{PartitionOffset, partition_offset, partition_offsets, text};

/// One event from a queue, which it borrows.
pub struct Event<'queue> {
    event: NonNull<sys::rd_kafka_event_t>,
    queue: PhantomData<&'queue ()>,
}

/// What an event says.
pub enum EventKind<'event> {
    Record(Message<'event>),
    Delivery(DeliveryReport<'event>),
    /// The consumer has read all that this partition has now.
    PartitionEnd(PartitionOffset),
    Rebalance(RebalanceEvent),
    Error {
        code: Code,
        is_fatal: bool,
        text: Cow<'event, str>,
    },
    Log {
        /// As in syslog, where a lower number is more severe.
        level: i32,
        facility: Cow<'event, str>,
        text: Cow<'event, str>,
    },
    Other,
}

/// What became of a run of records that were sent to one partition.
pub struct DeliveryReport<'event> {
    /// The first of them, or the one for which the broker refused them all.
    pub record: Message<'event>,
    pub count: usize,
    /// Their bytes, if they are several and were too large together.
    pub oversized_batch: Option<usize>,
}

/// The group gives a consumer partitions or takes them away, and waits for its answer.
pub struct RebalanceEvent {
    pub is_assignment: bool,
    pub partitions: Vec<PartitionOffset>,
}

impl Event<'_> {
    /// # Safety
    /// `event` is null, or the caller owns it and its client outlives the result.
    #[inline]
    pub(super) unsafe fn from_raw(event: *mut sys::rd_kafka_event_t) -> Option<Self> {
        Some(Self { event: NonNull::new(event)?, queue: PhantomData })
    }

    pub(super) fn as_ptr(&self) -> *mut sys::rd_kafka_event_t {
        self.event.as_ptr()
    }

    /// Call it once, since an event gives up each of its records only the first time.
    #[inline]
    pub fn kind(&self) -> EventKind<'_> {
        // SAFETY: the event is live.
        match unsafe { sys::rd_kafka_event_type(self.as_ptr()) } {
            sys::RD_KAFKA_EVENT_FETCH => self.next_message().map_or(EventKind::Other, EventKind::Record),
            sys::RD_KAFKA_EVENT_DR => self.delivery_report().map_or(EventKind::Other, EventKind::Delivery),
            sys::RD_KAFKA_EVENT_ERROR => self.error(),
            sys::RD_KAFKA_EVENT_REBALANCE => EventKind::Rebalance(self.rebalance()),
            sys::RD_KAFKA_EVENT_LOG => self.log(),
            _ => EventKind::Other,
        }
    }

    pub(super) fn error_code(&self) -> Code {
        // SAFETY: the event is live.
        unsafe { sys::rd_kafka_event_error(self.as_ptr()) }.into()
    }

    pub(super) fn error_text(&self) -> Cow<'_, str> {
        // SAFETY: the text is static, or lives as long as the event.
        unsafe { text(sys::rd_kafka_event_error_string(self.as_ptr())) }
    }

    #[inline]
    fn next_message(&self) -> Option<Message<'_>> {
        // SAFETY: the event is live, and keeps each message that it has given until it is destroyed.
        unsafe { Message::from_raw(sys::rd_kafka_event_message_next(self.as_ptr())) }
    }

    /// Looks past the first record only after a refusal, so that a report costs the same for any number of records.
    fn delivery_report(&self) -> Option<DeliveryReport<'_>> {
        // SAFETY: the event is live.
        let count = unsafe { sys::rd_kafka_event_message_count(self.as_ptr()) };
        let mut report = DeliveryReport { record: self.next_message()?, count, oversized_batch: None };
        let mut others = std::iter::from_fn(|| self.next_message());

        match report.record.error() {
            Some(Code::InvalidDifferentRecord) => {
                if let Some(at_fault) = others.find(|other| other.error() != Some(Code::InvalidDifferentRecord)) {
                    report.record = at_fault;
                }
            }
            Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) if count > 1 => {
                let other_bytes: usize = others.map(|other| other.size()).sum();
                report.oversized_batch = Some(report.record.size() + other_bytes);
            }
            _ => {}
        }
        Some(report)
    }

    fn error(&self) -> EventKind<'_> {
        let code = self.error_code();
        let partition = self.partition();
        if code == Code::PartitionEOF {
            return partition.map_or(EventKind::Other, EventKind::PartitionEnd);
        }

        // librdkafka's text seldom says where the error was.
        let text = match partition {
            Some(PartitionOffset { topic, partition, .. }) => {
                format!("in partition {partition} of {topic}: {}", self.error_text()).into()
            }
            None => self.error_text(),
        };
        // SAFETY: the event is live, and only `kind` calls this, for an error.
        let is_fatal = unsafe { sys::rd_kafka_event_error_is_fatal(self.as_ptr()) } != 0;
        EventKind::Error { code, is_fatal, text }
    }

    /// The partition and the offset that the event is about, if any.
    fn partition(&self) -> Option<PartitionOffset> {
        // SAFETY: the event is live, and the element that it gives is ours to destroy.
        unsafe {
            let element = sys::rd_kafka_event_topic_partition(self.as_ptr());
            let partition = partition_offset(element.as_ref()?);
            sys::rd_kafka_topic_partition_destroy(element);
            Some(partition)
        }
    }

    fn rebalance(&self) -> RebalanceEvent {
        // SAFETY: the event is live, and its list is copied.
        let partitions = unsafe { partition_offsets(sys::rd_kafka_event_topic_partition_list(self.as_ptr())) };
        RebalanceEvent { is_assignment: self.error_code() == Code::AssignPartitions, partitions }
    }

    fn log(&self) -> EventKind<'_> {
        let mut facility = ptr::null();
        let mut line = ptr::null();
        let mut level = 0;
        // SAFETY: the event is live, and so are the texts that it gives.
        unsafe {
            sys::rd_kafka_event_log(self.as_ptr(), &mut facility, &mut line, &mut level);
            EventKind::Log { level, facility: text(facility), text: text(line) }
        }
    }
}

impl Drop for Event<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the event is ours, and nothing that borrows it is left.
        unsafe { sys::rd_kafka_event_destroy(self.as_ptr()) }
    }
}
