//! Kafka as the runtime sees it. The runtime decides, and an implementation of these traits does the I/O.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use super::failure::Result;
use super::ffi::{GroupMember, TopicDescription};
use crate::layout::{GroupOffset, PositionsLog, TopicPartition};
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::TopicInfo;

/// Records of one partition, in order.
#[derive(Debug)]
pub struct Batch {
    pub partition: Partition,
    pub records: Vec<Incoming>,
    /// The offset after them. At a partition's end, that is also past transaction markers and aborted records.
    pub next: i64,
}

/// A change to the partitions that the group gives a consumer.
#[derive(Clone, Debug)]
pub enum Rebalance {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
    /// They may have another owner already, so nothing can be committed for them.
    Lost(Vec<Partition>),
}

/// What one poll gave.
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
    /// It failed for this reason. Without a transaction what was sent stays, so the offsets can follow later.
    Postponed(String),
}

/// One moment on both clocks. A worker gets it from its broker, so that the simulation can set it.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    /// Since the Unix epoch.
    pub millis: i64,
}

/// For each partition that was asked about, the group's offset if it has one.
pub type GroupOffsets = Vec<Option<GroupOffset>>;

/// What can be asked and stored about one application without joining its group.
pub trait Inspect {
    /// A topic that does not exist is left out.
    fn describe(&mut self, topics: &[&str]) -> Result<HashMap<String, TopicDescription>>;

    /// The topics that are named as the application's own, whatever version made them.
    fn own_topics(&mut self) -> Result<Vec<String>>;

    /// The offsets that each partition has, those of open transactions included.
    fn offset_ranges(&mut self, partitions: &[TopicPartition]) -> Result<Vec<Range<i64>>>;

    /// Visits the committed records in some offset ranges, each with the number of its partition.
    fn scan(
        &mut self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        visit: &mut dyn FnMut(Incoming) -> ControlFlow<()>,
    ) -> Result<()>;

    /// Reads on in the positions topic. Says whether it reached the end, which an open transaction prevents.
    fn catch_up(&mut self, log: &mut PositionsLog) -> Result<bool>;

    /// Writes to the positions topic, in order and outside any transaction.
    fn store(&mut self, records: Vec<Record>) -> Result<()>;

    /// A group that does not exist has none.
    fn members(&mut self, group: &str) -> Result<Vec<GroupMember>>;

    /// The offsets that are committed now, whatever transactions are open.
    fn group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> Result<GroupOffsets>;

    /// The same, but `None` while a transaction with one of them is open.
    fn stable_group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> Result<Option<GroupOffsets>>;

    /// Tries to commit for a group from outside. Kafka allows that only while the group has no members.
    fn offer_offsets(&mut self, group: &str, offsets: &[(TopicPartition, GroupOffset)]);

    /// Closes its clients. The next call makes new ones.
    fn disconnect(&mut self);
}

/// One worker's consumer, producer and clock.
pub trait Broker {
    fn now(&self) -> Now;

    /// What Kafka said of each topic when the worker connected, by topic id.
    fn topic_info(&self) -> &[TopicInfo];

    fn inspector(&mut self) -> &mut dyn Inspect;

    /// Finds one of these topics that has been deleted since then, even if it has been created again.
    fn find_replaced(&mut self, topics: &[TopicId]) -> Result<Option<TopicId>>;

    fn poll(&mut self, wait: Duration) -> Result<Polled>;

    /// Accepts an assignment. Each partition starts at its offset, paused.
    fn assign(&mut self, starts: &[(Partition, i64)]) -> Result<()>;

    /// Accepts that partitions are revoked or lost.
    fn unassign(&mut self, rebalance: &Rebalance) -> Result<()>;

    /// Leaves the group. A static member that only closes would stay in it.
    fn leave(&mut self);

    /// A partition that is paused may still give one batch.
    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()>;

    /// Only for partitions that have given a batch.
    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()>;

    /// The group's offsets, or `None` while an earlier owner's transaction is open.
    fn committed(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>>;

    /// The last stable offset: every transaction before it is committed or aborted.
    fn stable_end(&mut self, partition: Partition) -> Result<i64>;

    /// Waits while the buffer is full. With exactly-once, the first call opens the transaction.
    fn send(&mut self, outgoing: &Outgoing) -> Result<()>;

    /// Waits until all that was sent is written. Gives the offset after each partition's last record, where that is
    /// known.
    fn flush(&mut self) -> Result<Vec<(Partition, i64)>>;

    /// Commits the group's copies of the positions, and with exactly-once the transaction.
    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> Result<Commit>;

    /// Aborts the transaction, if one is open.
    fn abort(&mut self) -> Result<()>;

    /// Reads committed records outside the group, as a restore does. The batch is empty if none came soon.
    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch>;

    /// Closes the consumer that [`read`](Self::read) made.
    fn stop_reading(&mut self);

    /// Asks Kafka to delete the records before these offsets, and does not wait.
    fn trim(&mut self, offsets: &[(Partition, i64)]);

    /// The answer to the latest [`trim`](Self::trim), once, when it has come.
    fn take_trimmed(&mut self) -> Option<std::result::Result<(), String>>;
}
