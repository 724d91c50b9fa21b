//! A sink's transactions. No step waits for ever, whatever has become of the brokers.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, TopicPartitionList};

use super::KafkaProducer;
use crate::kafka::{Failure, PATIENCE, Result};

/// How long a transaction is waited for once the broker must have ended it.
const OVERTIME: Duration = Duration::from_secs(10);
/// The same for its commit. Only the answer to that says whether its work may be counted.
const COMMIT_OVERTIME: Duration = Duration::from_secs(120);

pub(in crate::kafka) fn make_transactional(config: &mut ClientConfig, id: &str) {
    config.set("transactional.id", id);
    // A producer that was left waiting in `KafkaProducer::commit` ends when one of its connections does.
    config.set("connections.max.idle.ms", config.get("connections.max.idle.ms").unwrap_or("60000").to_owned());
    // librdkafka refuses longer ones than the transaction's, and derives those that are not set from it.
    let allowed = 1..=transaction_millis(config);
    for name in ["message.timeout.ms", "socket.timeout.ms"] {
        if !config.get(name).and_then(|millis| millis.parse().ok()).is_some_and(|millis| allowed.contains(&millis)) {
            config.remove(name);
        }
    }
}

pub(super) fn transaction_millis(config: &ClientConfig) -> u64 {
    config.get("transaction.timeout.ms").and_then(|millis| millis.parse().ok()).unwrap_or(60_000)
}

impl KafkaProducer {
    /// Commits the transaction, after a flush.
    pub(in crate::kafka) fn commit(&mut self, offsets: TopicPartitionList, group: ConsumerGroupMetadata) -> Result<()> {
        self.begin()?;
        let (offsets, patience) = (Arc::new((offsets, group)), self.lifetime / 2);
        self.insist(OVERTIME, |producer| add_offsets(producer.clone(), offsets.clone(), patience))?;
        self.insist(COMMIT_OVERTIME, |producer| Ok(producer.commit_transaction(3 * PATIENCE)))?;
        self.transaction = Some(false);
        Ok(())
    }

    pub fn abort(&mut self) -> Result<()> {
        if self.transaction == Some(true) {
            self.client.producer.purge(rdkafka::producer::PurgeConfig::default().queue());
        }
        // An abort waits for delivery reports, and does not serve them.
        self.drain();
        self.ends.clear();
        if let Some(broken @ Failure::Broken(_)) = self.failure.take() {
            return Err(broken);
        }
        self.check_age()?;
        if self.transaction == Some(true) {
            self.insist(OVERTIME, |producer| Ok(producer.abort_transaction(3 * PATIENCE)))
                .map_err(|failure| Failure::Broken(failure.to_string()))?;
            self.transaction = Some(false);
        }
        Ok(())
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        if self.transaction == Some(false) {
            self.insist(OVERTIME, |producer| Ok(producer.begin_transaction()))?;
            (self.transaction, self.opened) = (Some(true), Instant::now());
        }
        Ok(())
    }

    /// librdkafka tries some steps for as long as no broker takes them. A new producer settles the transaction.
    pub(super) fn check_age(&self) -> Result<()> {
        self.check_overtime(OVERTIME)
    }

    fn check_overtime(&self, overtime: Duration) -> Result<()> {
        match self.transaction == Some(true) && self.opened.elapsed() > self.lifetime + overtime {
            true => Err(Failure::Broken("a transaction has not ended in time".into())),
            false => Ok(()),
        }
    }

    /// Repeats a step of a transaction until its outcome is known, or it is too old. One that timed out may yet succeed.
    fn insist(
        &mut self,
        overtime: Duration,
        step: impl Fn(&Arc<BaseProducer>) -> Result<KafkaResult<()>>,
    ) -> Result<()> {
        loop {
            self.take_reports(Duration::ZERO);
            match step(&self.client.producer)? {
                Ok(()) => return Ok(()),
                Err(KafkaError::Transaction(error)) if error.txn_requires_abort() => {
                    return Err(Failure::Aborted(error.string()));
                }
                Err(KafkaError::Transaction(error)) if error.is_retriable() => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(KafkaError::Flush(_)) => {}
                Err(other) => return Err(other.into()),
            }
            self.check_overtime(overtime)?;
        }
    }
}

/// librdkafka ignores the time limit of this step while it waits for the group's coordinator. If that broker has left
/// the cluster and come back, it waits until some connection opens or closes. So it is done on a thread that can be
/// left behind with the producer, which the next one fences.
fn add_offsets(
    producer: Arc<BaseProducer>,
    offsets: Arc<(TopicPartitionList, ConsumerGroupMetadata)>,
    patience: Duration,
) -> Result<KafkaResult<()>> {
    let (answer, answered) = mpsc::sync_channel(1);
    let add = move || drop(answer.send(producer.send_offsets_to_transaction(&offsets.0, &offsets.1, 2 * patience)));
    std::thread::Builder::new()
        .name("offsets".into())
        .spawn(add)
        .map_err(|error| Failure::Broken(format!("no thread can be started for a commit: {error}")))?;
    answered
        .recv_timeout(patience)
        .map_err(|_| Failure::Broken("its group's coordinator does not take its offsets".into()))
}
