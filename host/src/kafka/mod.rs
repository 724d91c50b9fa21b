//! The broker driver. It carries out what a worker decides, and says what kind of failure came of it.

mod admin;
mod clients;
mod connection;
mod events;
mod lag;
mod reader;
mod retire;
mod session;
mod sink;
mod source;
mod topics;
mod troubles;

use std::ops::Range;
use std::time::{Duration, Instant};

pub use clients::Seating;
pub use connection::{Kafka, check_settings};
pub use lag::LagMeter;
pub use reader::Reader;
pub use session::Session;
pub use sink::Sink;
pub use topics::{Wanted, wanted_settings};

use crate::message::{Incoming, Outgoing, Partition, TopicId};
use crate::parts::TopicFacts;
use crate::state::StateError;

/// How long a broker may take over a simple question.
const PATIENCE: Duration = Duration::from_secs(5);

/// A failure, by what must be done about it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Drop what is not committed, and read it again.
    #[error("{0}")]
    Aborted(String),
    /// As `Aborted`, and some record for this topic will be refused again.
    #[error("{reason}")]
    Refused { topic: TopicId, reason: String },
    /// Connect anew. Whether the last commit took effect is not known.
    #[error("{0}")]
    Broken(String),
    /// Stop the application.
    #[error("{0}")]
    Fatal(String),
}

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self::Fatal(error.0)
    }
}

impl From<rdkafka::error::KafkaError> for Failure {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        match error {
            // Its text has the value, which may be a secret.
            rdkafka::error::KafkaError::ClientConfig(_, problem, name, _) => {
                Self::Fatal(format!("kafka.{name}: {problem}"))
            }
            rdkafka::error::KafkaError::ClientCreation(problem) => {
                Self::Fatal(format!("the kafka.* settings do not work: {problem}"))
            }
            other => Self::Broken(other.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, Failure>;

/// Records of one partition, in order.
#[derive(Debug)]
pub struct Batch {
    pub partition: Partition,
    pub records: Vec<Incoming>,
    /// The offset after them, which at a partition's end is also past markers and aborted records.
    pub next: i64,
}

#[derive(Clone, Debug)]
pub enum Rebalance {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
    /// They may have another owner already.
    Lost(Vec<Partition>),
}

#[derive(Debug, Default)]
pub struct Polled {
    pub batches: Vec<Batch>,
    /// It came after the batches, and the group waits until it is accepted.
    pub rebalance: Option<Rebalance>,
}

/// A group's place in a partition.
#[derive(Clone, Copy, Debug, Default)]
pub struct Committed {
    pub offset: i64,
    /// It was committed together with state.
    pub had_state: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    /// Since the epoch.
    pub millis: i64,
}

/// The outside world, as one worker meets it.
pub trait Broker {
    fn now(&self) -> Now;

    /// By the topology's ids.
    fn facts(&self) -> &[TopicFacts];

    fn poll(&mut self, wait: Duration) -> Result<Polled>;

    /// Partitions that are assigned start paused.
    fn accept(&mut self, rebalance: &Rebalance) -> Result<()>;

    /// A partition that is paused may still give a batch.
    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()>;

    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()>;

    /// Gives nothing while an earlier owner's transaction is undecided.
    fn committed(&mut self, partition: Partition) -> Result<Option<Committed>>;

    /// Waits while the buffer is full. With exactly-once, it opens the transaction.
    fn send(&mut self, outgoing: &Outgoing) -> Result<()>;

    /// Waits until all that was sent is written. Gives the offset after each partition's last record.
    fn flush(&mut self) -> Result<Vec<(Partition, i64)>>;

    /// Says whether the offsets were stored. With exactly-once they are, or it fails.
    fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<bool>;

    fn abort(&mut self) -> Result<()>;

    /// The offsets that a partition has, those of open transactions included.
    fn extent(&mut self, partition: Partition) -> Result<Range<i64>>;

    /// Reads committed records outside the group, after at most a short wait.
    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch>;

    fn stop_reading(&mut self);

    /// Lets the broker delete what lies before these offsets.
    fn trim(&mut self, offsets: &[(Partition, i64)]);
}
