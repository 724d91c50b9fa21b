//! Sends records, waits while the buffer is full, and flushes.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::Producer as _;

use super::deliveries::Deliveries;
use super::transaction_state::{GRACE, Transaction};
use crate::config::Clients;
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::client::close::TimedClose;
use crate::kafka::client::config::transaction_timeout_millis;
use crate::kafka::client::factory::ClientFactory;
use crate::kafka::client::liveness::LivenessCheck;
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi::{self, EventKind, ProducerTopic};
use crate::message::{Outgoing, Partition};
use crate::telemetry::Account;

/// How long one wait for a delivery report lasts, before the producer checks that it is still of use.
const REPORT_WAIT: Duration = Duration::from_millis(100);

pub struct KafkaProducer {
    pub(super) producer: TimedClose<ffi::Producer>,
    pub(super) deliveries: Deliveries,
    pub(super) transaction: Transaction,
    pub(super) transaction_timeout: Duration,
    /// A send waits while more than this is in flight.
    buffer_bytes: usize,
    on_full_buffer: Box<dyn Fn() + Send>,
    first_written_topic: Option<Arc<str>>,
    liveness: LivenessCheck,
    /// That of the thread which made it, and the bytes that it has not been told of.
    account: Option<Arc<Account>>,
    uncounted_bytes: usize,
}

impl KafkaProducer {
    /// A topic's id is its index in `topics`. With a transactional id, this fences every earlier producer with that id.
    pub(in crate::kafka) fn new(
        config: &ClientConfig,
        topics: &[ProducerTopic],
        buffer_bytes: usize,
        factory: &ClientFactory,
    ) -> Result<Self> {
        let producer = TimedClose::new(|| {
            ffi::Producer::new(factory.create(config, Clients::Producers)?, topics)
                .ok_or_else(|| Failure::Fatal("the kafka.* settings do not work for a producer's topics".into()))
        })?;
        let is_transactional = config.get("transactional.id").is_some();
        if is_transactional {
            producer.client().init_transactions(3 * REQUEST_TIMEOUT)?;
        }
        Ok(Self {
            producer,
            deliveries: Deliveries::new(topics.iter().map(|topic| topic.name.clone()).collect(), is_transactional),
            transaction: if is_transactional { Transaction::Idle } else { Transaction::Disabled },
            transaction_timeout: Duration::from_millis(transaction_timeout_millis(config)),
            buffer_bytes,
            on_full_buffer: Box::new(|| ()),
            first_written_topic: topics.iter().find(|topic| topic.is_written).map(|topic| topic.name.clone()),
            liveness: LivenessCheck::new(factory.errors.clone()),
            account: Account::current(),
            uncounted_bytes: 0,
        })
    }

    /// `callback` is called whenever a send must wait for room.
    pub(in crate::kafka) fn on_full_buffer(&mut self, callback: impl Fn() + Send + 'static) {
        self.on_full_buffer = Box::new(callback);
    }

    /// Saves the first send half a second. An idempotent producer asks for its id when metadata arrives, or else then.
    pub(in crate::kafka) fn prefetch_producer_id(&self) {
        let Some(topic) = &self.first_written_topic else { return };
        // A transactional one has its id already.
        if self.is_transactional() {
            return;
        }
        // The first answer may come over a connection that is only for finding the brokers.
        for _ in 0..2 {
            let _ = self.producer.client().client().fetch_metadata(Some(topic), Duration::from_millis(100));
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.transaction != Transaction::Disabled
    }

    /// Whether all that was sent is written, and no transaction is open.
    pub(in crate::kafka) fn is_at_rest(&self) -> bool {
        self.deliveries.records_in_flight == 0 && !self.transaction.is_open()
    }

    /// Has the batches that wait for more records sent as they are.
    pub(in crate::kafka) fn send_lingering(&self) {
        self.producer.send_lingering();
    }

    /// Hands a record to librdkafka, which sends it in the background. It opens a transaction if one is needed.
    pub fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.begin_transaction()?;

        let size = outgoing.record.size();
        if self.deliveries.batch_limits.starts_batch(outgoing.topic, size) {
            self.await_deliveries();
            self.poll(Duration::ZERO)?;
        }
        self.await_room()?;

        self.produce(outgoing)?;
        self.deliveries.note_sent(size);
        self.uncounted_bytes += outgoing.record.content_size();
        Ok(())
    }

    #[inline]
    fn await_room(&mut self) -> Result<()> {
        // The reports that are there may be enough, and then the buffer was not really full.
        if self.deliveries.bytes_in_flight > self.buffer_bytes {
            self.poll(Duration::ZERO)?;
        }
        // Nor was it if its records were only waiting for more.
        if self.deliveries.bytes_in_flight > self.buffer_bytes {
            self.send_lingering();
            self.poll(Duration::ZERO)?;
        }
        while self.deliveries.bytes_in_flight > self.buffer_bytes {
            (self.on_full_buffer)();
            self.poll(REPORT_WAIT)?;
        }
        Ok(())
    }

    #[inline]
    fn produce(&mut self, outgoing: &Outgoing) -> Result<()> {
        let code = loop {
            match self.producer.produce(outgoing) {
                Ok(()) => return Ok(()),
                Err(Code::QueueFull) if self.deliveries.records_in_flight > 0 => self.poll(REPORT_WAIT)?,
                Err(code) => break code,
            }
        };
        // A delivery report may know the cause, where this error is only its effect.
        if code == Code::State {
            self.await_deliveries();
        }
        self.poll(Duration::ZERO)?;
        Err(self.deliveries.classify(code, outgoing.topic))
    }

    /// Takes the delivery reports that are there, and fails if one says so.
    pub fn poll(&mut self, wait: Duration) -> Result<()> {
        self.take_reports(wait);
        if self.is_transactional() && matches!(self.deliveries.failure, Some(Failure::Aborted(_))) {
            // The records that a refusal has purged are reported before the refusal.
            self.await_deliveries();
        }
        match &self.deliveries.failure {
            Some(failure) => Err(failure.clone()),
            None => self.transaction.check_age(GRACE),
        }
    }

    /// Waits until all is written. Gives the offset after each partition's last record.
    pub fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        self.await_deliveries();
        self.poll(Duration::ZERO)?;
        Ok(std::mem::take(&mut self.deliveries.end_offsets).into_iter().collect())
    }

    /// Waits until every record has its report, or the producer is of no more use.
    pub(super) fn await_deliveries(&mut self) {
        self.take_reports(Duration::ZERO);
        if self.deliveries.records_in_flight > 0 {
            self.producer.send_lingering();
        }
        while self.deliveries.records_in_flight > 0 {
            let is_broken = matches!(self.deliveries.failure, Some(Failure::Broken(_)));
            if is_broken || self.transaction.check_age(GRACE).is_err() {
                return;
            }
            self.take_reports(REPORT_WAIT);
        }
    }

    /// Waits for a first event, and then takes those that are there.
    pub(super) fn take_reports(&mut self, mut wait: Duration) {
        if let Some(account) = &self.account {
            account.bytes_written.add(std::mem::take(&mut self.uncounted_bytes) as u64);
        }
        while let Some(event) = self.producer.queue().poll(wait) {
            wait = Duration::ZERO;
            match event.kind() {
                EventKind::Delivery(report) => self.deliveries.note_report(report),
                other => {
                    if let Err(failure) = self.liveness.report(other) {
                        self.deliveries.note_failure(failure);
                    }
                }
            }
        }
        if let Err(unreachable) = self.liveness.check(&**self.producer.client()) {
            self.deliveries.failure = Some(unreachable);
        }
    }
}
