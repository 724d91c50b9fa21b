//! The broker driver. It carries out what a worker decides, and says what kind of failure came of it.

mod admin;
mod clients;
mod connection;
mod events;
mod inspector;
mod lag;
mod offsets;
mod reader;
mod retire;
mod session;
mod sink;
mod source;
mod topics;
mod troubles;

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

pub use admin::{GroupMember, TopicDescription};
pub use clients::ClientOptions;
pub use connection::{Kafka, check_settings};
pub use inspector::Inspector;
pub use lag::LagMeter;
pub use reader::PartitionReader;
pub use session::KafkaBroker;
pub use sink::KafkaProducer;
pub use topics::{TopicSpec, name_missing, wanted_settings};

use crate::layout::{GroupOffset, PositionsLog, TopicPartition};
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::{TopicInfo, WriteRefusal};
use crate::state::StateError;

/// Where `weir dev` sends event traces, unless its config names a topic.
pub const DEV_TRACES_TOPIC: &str = "traces";
/// How long a broker may take over a simple question.
const PATIENCE: Duration = Duration::from_secs(5);

/// A failure, by what must be done about it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Drop what is not committed, and read it again.
    #[error("{0}")]
    Aborted(String),
    /// As `Aborted`, and some record for this topic will be refused again.
    #[error("{}", refusal.reason)]
    Refused { topic: TopicId, refusal: WriteRefusal },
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

/// What came of committing offsets.
#[derive(Clone, Debug)]
pub enum Commit {
    Done,
    /// Without a transaction, what was sent stays, and the offsets can follow later.
    Postponed(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    /// Since the epoch.
    pub millis: i64,
}

/// For each partition that was asked about, the group's offset if it has one.
pub type GroupOffsets = Vec<Option<GroupOffset>>;

/// What can be asked and stored about one application from outside its group.
pub trait Inspect {
    /// A topic that does not exist is left out.
    fn describe(&mut self, topics: &[&str]) -> Result<HashMap<String, TopicDescription>>;

    /// The topics that are named as the application's own, whatever version made them.
    fn own_topics(&mut self) -> Result<Vec<String>>;

    /// The offsets that each partition has, those of open transactions included.
    fn offset_ranges(&mut self, places: &[TopicPartition]) -> Result<Vec<Range<i64>>>;

    /// Visits the committed records at some offsets of some partitions of a topic.
    fn scan(
        &mut self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        visit: &mut dyn FnMut(Incoming) -> ControlFlow<()>,
    ) -> Result<()>;

    /// Reads on in the positions topic. Says whether it got past all that had been written, decided or not.
    fn catch_up(&mut self, stored: &mut PositionsLog) -> Result<bool>;

    /// Writes to the positions topic, in order and outside any transaction.
    fn store(&mut self, records: Vec<Record>) -> Result<()>;

    fn members(&mut self, group: &str) -> Result<Vec<GroupMember>>;

    /// The offsets that are committed now, whatever transactions are open.
    fn group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Result<GroupOffsets>;

    /// The same, but nothing while a transaction with one of them is undecided.
    fn stable_group_offsets(&mut self, group: &str, places: &[TopicPartition]) -> Result<Option<GroupOffsets>>;

    /// Commits for a group, unless it has members.
    fn offer_offsets(&mut self, group: &str, offsets: &[(TopicPartition, GroupOffset)]);

    /// Ends its clients. The next question makes new ones.
    fn disconnect(&mut self);
}

/// The outside world, as one worker meets it.
pub trait Broker {
    fn now(&self) -> Now;

    /// By the topology's ids.
    fn topic_info(&self) -> &[TopicInfo];

    fn inspector(&mut self) -> &mut dyn Inspect;

    /// One of these topics that is no longer the one in `facts`, since it was deleted.
    fn find_replaced(&mut self, topics: &[TopicId]) -> Result<Option<TopicId>>;

    fn poll(&mut self, wait: Duration) -> Result<Polled>;

    /// Accepts an assignment. Each partition starts at its offset, paused.
    fn assign(&mut self, starts: &[(Partition, i64)]) -> Result<()>;

    /// Accepts that partitions are revoked or lost.
    fn unassign(&mut self, rebalance: &Rebalance) -> Result<()>;

    /// Leaves the group. A static member that only closes stays in it.
    fn leave(&mut self);

    /// A partition that is paused may still give a batch.
    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()>;

    /// Only for partitions that have given a batch.
    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()>;

    /// Gives nothing while an earlier owner's transaction is undecided.
    fn committed(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>>;

    /// The offset up to which every transaction in a partition is decided.
    fn stable_end(&mut self, partition: Partition) -> Result<i64>;

    /// Waits while the buffer is full. With exactly-once, it opens the transaction.
    fn send(&mut self, outgoing: &Outgoing) -> Result<()>;

    /// Waits until all that was sent is written. Gives the offset after each partition's last record.
    fn flush(&mut self) -> Result<Vec<(Partition, i64)>>;

    /// Commits the group's copies of the positions, and with exactly-once the transaction.
    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> Result<Commit>;

    fn abort(&mut self) -> Result<()>;

    /// Reads committed records outside the group, after at most a short wait.
    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch>;

    fn stop_reading(&mut self);

    /// Asks the broker to delete what lies before these offsets.
    fn trim(&mut self, offsets: &[(Partition, i64)]);

    /// The answer to the latest trim, once, when it has come.
    fn take_trimmed(&mut self) -> Option<std::result::Result<(), String>>;
}
