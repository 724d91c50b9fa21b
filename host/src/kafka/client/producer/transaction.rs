//! Begins, commits and aborts a producer's transactions. No step waits for ever, whatever has become of the brokers.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer, PurgeConfig};

use super::kafka_producer::KafkaProducer;
use super::transaction_state::{COMMIT_GRACE, GRACE, Transaction};
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::failure::{Failure, Result};
use crate::telemetry::Account;

/// The time for one try at a commit or an abort.
const END_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(3);
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// A consumer's offsets, and the membership by which the broker fences it.
struct ConsumedOffsets {
    offsets: TopicPartitionList,
    group: ConsumerGroupMetadata,
}

impl KafkaProducer {
    /// Does nothing if one is open, or if the producer has no transactions.
    #[inline]
    pub(super) fn begin_transaction(&mut self) -> Result<()> {
        if self.transaction == Transaction::Idle {
            self.retry_step(GRACE, |producer| Ok(producer.begin_transaction()))?;
            self.transaction = Transaction::Open { times_out: Instant::now() + self.transaction_timeout };
        }
        Ok(())
    }

    /// Commits what was sent together with a group's offsets. Flush first.
    pub(in crate::kafka) fn commit_transaction(
        &mut self,
        offsets: TopicPartitionList,
        group: ConsumerGroupMetadata,
    ) -> Result<()> {
        // Nothing may have been sent.
        self.begin_transaction()?;

        let consumed = Arc::new(ConsumedOffsets { offsets, group });
        let wait = self.transaction_timeout / 2;
        self.retry_step(GRACE, |producer| send_offsets(producer.clone(), consumed.clone(), wait))?;

        self.end_transaction()
    }

    /// Flushes, and commits what was sent. It is for a producer that has no offsets to commit.
    pub fn commit(&mut self) -> Result<()> {
        self.flush()?;
        if self.transaction.is_open() { self.end_transaction() } else { Ok(()) }
    }

    fn end_transaction(&mut self) -> Result<()> {
        self.retry_step(COMMIT_GRACE, |producer| Ok(producer.commit_transaction(END_TIMEOUT)))?;
        self.transaction = Transaction::Idle;
        Ok(())
    }

    /// Aborts the transaction if one is open, and forgets the failure that led to this.
    pub fn abort(&mut self) -> Result<()> {
        if self.transaction.is_open() {
            self.producer.client().purge(PurgeConfig::default().queue());
        }
        // Quirk "An abort waits for delivery reports, and does not serve them".
        self.await_deliveries();
        self.deliveries.end_offsets.clear();
        if let Some(broken @ Failure::Broken(_)) = self.deliveries.failure.take() {
            return Err(broken);
        }

        self.transaction.check_age(GRACE)?;
        if self.transaction.is_open() {
            self.retry_step(GRACE, |producer| Ok(producer.abort_transaction(END_TIMEOUT)))
                .map_err(|failure| Failure::Broken(failure.to_string()))?;
            self.transaction = Transaction::Idle;
        }
        Ok(())
    }

    /// Repeats a step until its outcome is known, or the transaction is too old. One that timed out may yet succeed.
    /// The step gives librdkafka's result, or a failure of its own, which is final.
    fn retry_step(
        &mut self,
        grace: Duration,
        step: impl Fn(&Arc<BaseProducer>) -> Result<KafkaResult<()>>,
    ) -> Result<()> {
        loop {
            self.take_reports(Duration::ZERO);
            match step(self.producer.client())? {
                Ok(()) => return Ok(()),
                Err(KafkaError::Transaction(error)) if error.txn_requires_abort() => {
                    return Err(Failure::Aborted(error.string()));
                }
                Err(KafkaError::Transaction(error)) if error.is_retriable() => std::thread::sleep(RETRY_DELAY),
                // The rdkafka crate flushes before it commits, and that has timed out.
                Err(KafkaError::Flush(_)) => {}
                Err(other) => return Err(other.into()),
            }
            self.transaction.check_age(grace)?;
        }
    }
}

/// Quirk "Sending offsets to a transaction ignores its timeout".
///
/// So it runs on a thread that can be left behind with the producer, which the next producer fences. A thread for each
/// commit costs little beside the commit's round trips, and leaves an idle application with none.
fn send_offsets(
    producer: Arc<BaseProducer>,
    consumed: Arc<ConsumedOffsets>,
    wait: Duration,
) -> Result<KafkaResult<()>> {
    let (sender, outcome) = mpsc::sync_channel(1);
    let send = move || {
        let result = producer.send_offsets_to_transaction(&consumed.offsets, &consumed.group, 2 * wait);
        // The caller may have stopped waiting.
        let _ = sender.send(result);
    };
    std::thread::Builder::new()
        .name("offsets".into())
        .spawn(Account::inherited_by(send))
        .map_err(|error| Failure::Broken(format!("no thread can be started for a commit: {error}")))?;
    outcome.recv_timeout(wait).map_err(|_| Failure::Broken("its group's coordinator does not take its offsets".into()))
}
