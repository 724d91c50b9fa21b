//! Deletes records that are no longer needed, and does not wait for that.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::admin::AdminOptions;
use rdkafka::error::KafkaResult;

use super::{Admin, Lease};
use crate::kafka::PATIENCE;
use crate::kafka::retire::Retiring;

const TIME_LIMIT: Duration = PATIENCE.saturating_mul(3);

/// A request to delete records. It goes on if this is dropped.
pub struct Trimming {
    answer: Pin<Box<dyn Future<Output = KafkaResult<TopicPartitionList>> + Send>>,
    verdict: Option<Result<(), String>>,
    began: Instant,
    /// The answer must not outlive its client.
    _admin: Arc<Retiring<Admin>>,
}

impl Lease {
    pub fn delete_before(&self, offsets: &TopicPartitionList) -> Trimming {
        let options = AdminOptions::new().request_timeout(Some(TIME_LIMIT)).operation_timeout(Some(2 * PATIENCE));
        Trimming {
            answer: Box::pin(self.client.delete_records(offsets, &options)),
            verdict: None,
            began: Instant::now(),
            _admin: self.admin.clone(),
        }
    }
}

impl Trimming {
    /// The broker's verdict, once it is there. This never blocks.
    pub fn outcome(&mut self) -> Option<Result<(), String>> {
        if self.verdict.is_none() {
            self.verdict = match self.answer.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Ok(partitions)) => Some(first_refusal(&partitions).map_or(Ok(()), Err)),
                Poll::Ready(Err(error)) => Some(Err(error.to_string())),
                Poll::Pending if self.began.elapsed() > TIME_LIMIT + PATIENCE => {
                    Some(Err("Kafka does not answer".into()))
                }
                Poll::Pending => None,
            };
        }
        self.verdict.clone()
    }
}

fn first_refusal(partitions: &TopicPartitionList) -> Option<String> {
    partitions.elements().iter().find_map(|partition| {
        let code = partition.error().err()?.rdkafka_error_code()?;
        Some(format!("{}: {code}", partition.topic()))
    })
}
