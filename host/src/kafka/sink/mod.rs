//! A producer with a bounded buffer.
#![allow(unsafe_code)]

mod batching;
mod transaction;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};

use batching::BatchLimits;
use bytes::Bytes;
use rdkafka::ClientConfig;
use rdkafka::bindings::{self as sys, rd_kafka_vtype_t as Field, rd_kafka_vu_s__bindgen_ty_1 as Argument};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer};
pub(super) use transaction::make_transactional;
use transaction::transaction_millis;

use super::events::{Happening, Queue};
use super::retire::Retiring;
use super::troubles::{Contact, Troubles};
use super::{Failure, Kafka, PATIENCE, Result};
use crate::message::{Outgoing, Partition, TopicId};
use crate::parts::WriteRefusal;

pub struct KafkaProducer {
    client: Retiring<Client>,
    /// With transactions: whether one is open.
    transaction: Option<bool>,
    /// When the latest one was opened, and how long one may last.
    opened: Instant,
    lifetime: Duration,
    /// Records that have no delivery report yet, and roughly their bytes.
    pending: (usize, usize),
    buffer_bytes: usize,
    batch_limits: BatchLimits,
    /// Called whenever a send must wait for room.
    pub(super) when_full: Box<dyn Fn() + Send>,
    ends: BTreeMap<Partition, i64>,
    failure: Option<Failure>,
    contact: Contact,
}

/// The fields are dropped in order, and the producer must be the last.
struct Client {
    topics: Vec<(Arc<str>, TopicHandle)>,
    queue: Queue,
    producer: Arc<BaseProducer>,
}

impl Client {
    fn new(config: &ClientConfig, topics: Vec<(Arc<str>, bool)>) -> Result<Self> {
        let producer: BaseProducer = config.create()?;
        let stand_in = topics.iter().find(|(_, is_written)| *is_written).map(|(name, _)| name.clone());
        let handle = |(name, is_written): (Arc<str>, bool)| {
            // A handle makes the producer watch its topic, so only written ones get their own.
            let text = CString::new(stand_in.as_ref().filter(|_| !is_written).unwrap_or(&name).as_bytes()).ok()?;
            // SAFETY: the client is live, and the name is copied.
            let handle = NonNull::new(unsafe {
                sys::rd_kafka_topic_new(producer.client().native_ptr(), text.as_ptr(), ptr::null_mut())
            })?;
            Some((name, TopicHandle(handle)))
        };
        let topics = topics.into_iter().map(handle).collect::<Option<_>>();
        Ok(Self {
            topics: topics
                .ok_or_else(|| Failure::Fatal("the kafka.* settings do not work for a producer's topics".into()))?,
            queue: Queue::of(producer.client()),
            producer: Arc::new(producer),
        })
    }
}

struct TopicHandle(NonNull<sys::rd_kafka_topic_t>);

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for TopicHandle {}

impl Drop for TopicHandle {
    fn drop(&mut self) {
        // SAFETY: this is our reference, and the producer is dropped after it.
        unsafe { sys::rd_kafka_topic_destroy(self.0.as_ptr()) }
    }
}

impl Kafka {
    /// A sink whose topic ids are places in `topics`. It gives up on a record after half a minute.
    pub fn sink(&self, topics: &[&str], largest: usize, transactional_id: Option<&str>) -> Result<KafkaProducer> {
        let largest = largest.to_string();
        let mut config = self.producer_config(&[
            ("message.max.bytes", &largest),
            ("message.timeout.ms", "30000"),
            ("linger.ms", "2"),
        ]);
        if let Some(id) = transactional_id.filter(|_| self.is_embedded().is_ok_and(|is_embedded| !is_embedded)) {
            make_transactional(&mut config, id);
        }
        KafkaProducer::new(&config, topics.iter().map(|&name| (name.into(), true)), 16 << 20, self.troubles.clone())
    }
}

impl KafkaProducer {
    /// `topics` says of each whether it will be written.
    pub(super) fn new(
        config: &ClientConfig,
        topics: impl Iterator<Item = (Arc<str>, bool)>,
        buffer_bytes: usize,
        troubles: Arc<Troubles>,
    ) -> Result<Self> {
        let sink = Self {
            client: Retiring::new(|| Client::new(config, topics.collect()))?,
            transaction: config.get("transactional.id").map(|_| false),
            opened: Instant::now(),
            lifetime: Duration::from_millis(transaction_millis(config)),
            pending: (0, 0),
            buffer_bytes,
            batch_limits: BatchLimits::default(),
            when_full: Box::new(|| ()),
            ends: BTreeMap::new(),
            failure: None,
            contact: Contact::new(troubles),
        };
        if sink.is_transactional() {
            sink.client.producer.init_transactions(3 * PATIENCE)?;
        }
        Ok(sink)
    }

    /// Has the producer ask for its id now. It asks when metadata arrives, or else in half a second.
    pub(super) fn connect(&self) {
        if let Some((_, handle)) = self.client.topics.first().filter(|_| !self.is_transactional()) {
            // SAFETY: the handle is live, and its name is a C string.
            let topic = unsafe { super::events::text(sys::rd_kafka_topic_name(handle.0.as_ptr())) };
            // The first answer may come over a connection that is only for finding the brokers.
            for _ in 0..2 {
                let _ = self.client.producer.client().fetch_metadata(Some(&topic), Duration::from_millis(100));
            }
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.transaction.is_some()
    }

    /// Waits while the buffer is full.
    pub fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.begin()?;
        let size = outgoing.record.size();
        if self.batch_limits.starts_batch(outgoing.topic, size) {
            self.drain();
            self.serve(Duration::ZERO)?;
        }
        if self.pending.1 > self.buffer_bytes {
            self.serve(Duration::ZERO)?;
        }
        while self.pending.1 > self.buffer_bytes {
            (self.when_full)();
            self.serve(Duration::from_millis(100))?;
        }
        loop {
            match self.produce(outgoing) {
                Code::NoError => break,
                Code::QueueFull if self.pending.0 > 0 => self.serve(Duration::from_millis(100))?,
                code => {
                    // A report may know the cause, where this is only its effect.
                    if code == Code::State {
                        self.drain();
                    }
                    self.serve(Duration::ZERO)?;
                    return Err(self.classify(code, outgoing.topic));
                }
            }
        }
        self.pending = (self.pending.0 + 1, self.pending.1 + size);
        Ok(())
    }

    /// Takes the delivery reports that are there, and fails if one says so.
    pub fn serve(&mut self, wait: Duration) -> Result<()> {
        self.take_reports(wait);
        if self.is_transactional() && matches!(self.failure, Some(Failure::Aborted(_))) {
            // The records that a refusal has purged are reported before the refusal.
            self.drain();
        }
        self.failure.clone().map_or_else(|| self.check_age(), Err)
    }

    /// Waits until all is written. Gives the offset after each partition's last record.
    pub fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        self.drain();
        self.serve(Duration::ZERO).map(|()| std::mem::take(&mut self.ends).into_iter().collect())
    }

    fn drain(&mut self) {
        self.take_reports(Duration::ZERO);
        if self.pending.0 > 0 {
            // SAFETY: the client is live. While this call lasts, batches do not linger.
            unsafe { sys::rd_kafka_flush(self.client.producer.client().native_ptr(), 1) };
        }
        while self.pending.0 > 0 && !matches!(self.failure, Some(Failure::Broken(_))) && self.check_age().is_ok() {
            self.take_reports(Duration::from_millis(100));
        }
    }

    fn take_reports(&mut self, mut wait: Duration) {
        while let Some(event) = self.client.queue.next(std::mem::take(&mut wait)) {
            let failure = match event.open() {
                Happening::Delivered { record: first, count, oversize } => {
                    let (records, bytes) = self.pending;
                    let left = records.saturating_sub(count);
                    self.pending = (left, bytes / records.max(1) * left);
                    let topic = TopicId(
                        self.client.topics.iter().position(|(name, _)| name.as_bytes() == first.topic()).unwrap_or(0),
                    );
                    let (number, offset) = first.position();
                    // A batch that was sent twice may come back without its offset.
                    self.ends.extend((offset >= 0).then_some((Partition { topic, number }, offset + count as i64)));
                    match oversize {
                        Some(bytes) => Some(self.shrink_batches(topic, bytes)),
                        None => first.error().map(|code| self.classify(code, topic)),
                    }
                }
                other => self.contact.hear(other).err(),
            };
            self.note(failure);
        }
        let lost = self.contact.check(self.client.producer.client()).err();
        self.failure = lost.or(self.failure.take());
    }

    /// What follows from a failure must not hide it.
    fn note(&mut self, failure: Option<Failure>) {
        if matches!(self.failure, None | Some(Failure::Aborted(_))) {
            self.failure = failure.or(self.failure.take());
        }
    }

    /// Each of the batch's records may fit by itself, so none is refused yet.
    fn shrink_batches(&mut self, topic: TopicId, refused_bytes: usize) -> Failure {
        self.batch_limits.note_refusal(topic, refused_bytes);
        let name = &self.client.topics[topic.0].0;
        Failure::Aborted(format!("a batch of {refused_bytes} bytes is too large for {name} (max.message.bytes)"))
    }

    fn classify(&self, code: Code, topic: TopicId) -> Failure {
        let reason = format!("a write to {} failed: {code}", self.client.topics[topic.0].0);
        match code {
            Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::InvalidMessage
            | Code::InvalidMessageSize
            | Code::InvalidRecord
            | Code::InvalidDifferentRecord
            | Code::InvalidTimestamp
            | Code::PolicyViolation
            | Code::QueueFull => {
                let is_for_size = matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge);
                Failure::Refused {
                    topic,
                    refusal: WriteRefusal { reason: format!("Kafka refuses it: {code}"), is_for_size },
                }
            }
            // After an abort, the broker would miss the sequence numbers of what timed out.
            Code::MessageTimedOut if self.is_transactional() => Failure::Broken(reason),
            Code::MessageTimedOut | Code::PurgeQueue | Code::PurgeInflight | Code::State => Failure::Aborted(reason),
            _ => Failure::Broken(reason),
        }
    }

    /// The rdkafka crate's `send` takes only UTF-8 header names, and looks the topic up each time.
    #[inline]
    fn produce(&self, Outgoing { topic, partition, record }: &Outgoing) -> Code {
        let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
        let memory = |bytes: &Option<Bytes>| {
            let (start, size) = bytes.as_ref().map_or((ptr::null(), 0), |bytes| (bytes.as_ptr(), bytes.len()));
            Argument { mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr: start.cast_mut().cast(), size } }
        };
        // librdkafka takes 0 for "now", so 1 is the nearest that it writes.
        let timestamp = record.timestamp.map_or(0, |time| if time == 0 { 1 } else { time });
        // SAFETY: librdkafka copies the key, the value and each header. It owns the list of headers on success.
        unsafe {
            let headers = if record.headers.is_empty() { ptr::null_mut() } else { sys::rd_kafka_headers_new(4) };
            for (name, value) in record.headers.iter() {
                let (start, size) = value.map_or((ptr::null(), 0), |value| (value.as_ptr(), value.len()));
                sys::rd_kafka_header_add(
                    headers,
                    name.as_ptr().cast(),
                    name.len() as isize,
                    start.cast(),
                    size as isize,
                );
            }
            let fields = [
                field(Field::RD_KAFKA_VTYPE_RKT, Argument { rkt: self.client.topics[topic.0].1.0.as_ptr() }),
                field(Field::RD_KAFKA_VTYPE_PARTITION, Argument { i32_: partition.unwrap_or(-1) }),
                field(Field::RD_KAFKA_VTYPE_MSGFLAGS, Argument { i: sys::RD_KAFKA_MSG_F_COPY }),
                field(Field::RD_KAFKA_VTYPE_KEY, memory(&record.key)),
                field(Field::RD_KAFKA_VTYPE_VALUE, memory(&record.value)),
                field(Field::RD_KAFKA_VTYPE_TIMESTAMP, Argument { i64_: timestamp }),
                field(Field::RD_KAFKA_VTYPE_HEADERS, Argument { headers }),
            ];
            let count = fields.len() - usize::from(headers.is_null());
            let error = sys::rd_kafka_produceva(self.client.producer.client().native_ptr(), fields.as_ptr(), count);
            if error.is_null() {
                return Code::NoError;
            }
            let code = sys::rd_kafka_error_code(error).into();
            sys::rd_kafka_error_destroy(error);
            if !headers.is_null() {
                sys::rd_kafka_headers_destroy(headers);
            }
            code
        }
    }
}
