//! Deletes records that are no longer needed, and does not wait for that.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::admin::AdminOptions;
use rdkafka::error::KafkaResult;

use super::admin::Admin;
use super::close::TimedClose;
use super::shared_admin::AdminLease;
use crate::kafka::REQUEST_TIMEOUT;

/// The broker's, librdkafka's and our own. Each is longer than the one before, so that the innermost gives the reason.
const BROKER_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(2);
const CLIENT_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(3);
const OWN_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(4);

/// A DeleteRecords request that is under way. It goes on if this is dropped.
pub struct RecordDeletion {
    answer: Pin<Box<dyn Future<Output = KafkaResult<TopicPartitionList>> + Send>>,
    outcome: Option<Result<(), String>>,
    began: Instant,
    /// The answer must not outlive its client.
    _admin: Arc<TimedClose<Admin>>,
}

impl RecordDeletion {
    /// Asks Kafka to delete all records before these offsets.
    pub fn start(admin: &AdminLease, offsets: &TopicPartitionList) -> Self {
        let options = AdminOptions::new().request_timeout(Some(CLIENT_TIMEOUT)).operation_timeout(Some(BROKER_TIMEOUT));
        Self {
            answer: Box::pin(admin.client().delete_records(offsets, &options)),
            outcome: None,
            began: Instant::now(),
            _admin: admin.keep_open(),
        }
    }

    /// What came of it, once that is known. This never blocks.
    pub fn outcome(&mut self) -> Option<Result<(), String>> {
        if self.outcome.is_none() {
            self.outcome = match self.answer.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Ok(partitions)) => Some(check_each(&partitions)),
                Poll::Ready(Err(error)) => Some(Err(error.to_string())),
                Poll::Pending if self.began.elapsed() > OWN_TIMEOUT => Some(Err("Kafka does not answer".into())),
                Poll::Pending => None,
            };
        }
        self.outcome.clone()
    }
}

fn check_each(partitions: &TopicPartitionList) -> Result<(), String> {
    for partition in partitions.elements() {
        if let Some(code) = partition.error().err().and_then(|error| error.rdkafka_error_code()) {
            return Err(format!("{}: {code}", partition.topic()));
        }
    }
    Ok(())
}
