//! Decides what to do about a partition that is assigned, has records, and is not read.
//!
//! The consumer would wait for such a partition in silence. `run_loop/stall_check.rs` finds the candidates and carries
//! out the verdicts.

use std::time::{Duration, Instant};

use crate::kafka::Batch;
use crate::message::Partition;

const INITIAL_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TIMEOUT: Duration = Duration::from_secs(160);
/// Other programs keep a transaction open for this long as a matter of course.
const USUAL_TRANSACTION_TIME: Duration = Duration::from_secs(60);
/// With no record for this long, a worker or a partition counts as idle.
pub const IDLE_TIME: Duration = Duration::from_secs(3);

/// A poll with more records or as many bytes may have left other partitions' records in the consumer's queue.
const FULL_POLL_RECORDS: usize = 100;
const FULL_POLL_BYTES: usize = 1 << 20;

/// Watches one stalled partition at a time.
pub struct Watchdog {
    /// How long readable records may go unread. It doubles with each new consumer, since making one gives up a fetch
    /// that may only be slow.
    timeout: Duration,
    stall: Option<Stall>,
    /// When a poll last left nothing behind in the consumer's queue.
    queue_last_empty: Option<Instant>,
    /// When a poll last gave a record.
    last_record: Option<Instant>,
    /// What the worker's health says. It outlasts a new connection, until the partitions are seen to be read.
    problem: Option<String>,
}

/// A partition that has given nothing lately, though it is not at its end.
#[derive(Clone, Copy, PartialEq)]
pub struct SilentPartition {
    pub partition: Partition,
    pub next_offset: i64,
}

/// A partition that has been silent at the same offset for some time.
pub struct Stall {
    pub silent: SilentPartition,
    /// When the partition was first seen to be silent, or when it was last sought.
    since: Instant,
    /// When its next record was first seen not to be behind an open transaction, or when it was last sought.
    readable_since: Option<Instant>,
    /// Whether a seek is still worth a try.
    may_seek: bool,
}

/// What to do about a stall.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Wait,
    /// Report that the records are behind a transaction which has long been open.
    ReportOpenTransaction,
    Seek,
    Reconnect,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { timeout: INITIAL_TIMEOUT, stall: None, queue_last_empty: None, last_record: None, problem: None }
    }
}

impl Watchdog {
    /// Call it for each new connection and each new assignment.
    pub fn start_over(&mut self, now: Instant) {
        self.stall = None;
        self.last_record = Some(now);
    }

    pub fn note_poll(&mut self, batches: &[Batch], now: Instant) {
        let record_count: usize = batches.iter().map(|batch| batch.records.len()).sum();
        let is_full = record_count > FULL_POLL_RECORDS || total_bytes(batches) >= FULL_POLL_BYTES;
        if !is_full {
            self.queue_last_empty = Some(now);
        }
        if record_count > 0 {
            self.last_record = Some(now);
        }
    }

    /// Whether no poll has given a record lately.
    pub fn is_idle(&self, now: Instant) -> bool {
        self.last_record.is_none_or(|last_record| now > last_record + IDLE_TIME)
    }

    /// How long ago a poll last gave a record, or else the worker last got its partitions.
    pub fn idle_time(&self, now: Instant) -> Duration {
        self.last_record.map_or(Duration::ZERO, |last_record| now.saturating_duration_since(last_record))
    }

    /// Whether some partition was silent at the latest check, though it has records.
    pub fn has_stall(&self) -> bool {
        self.stall.is_some()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn double_timeout(&mut self) {
        self.timeout = (2 * self.timeout).min(MAX_TIMEOUT);
    }

    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    pub fn set_problem(&mut self, problem: String) {
        self.problem = Some(problem);
    }

    /// Takes out the watched stall, if its partition is still among the `silent` ones. Otherwise the watchdog begins to
    /// watch the first of those, or notes that all is well if there is none.
    pub fn take_lasting_stall(&mut self, silent: &[SilentPartition], now: Instant) -> Option<Stall> {
        if let Some(stall) = self.stall.take()
            && silent.contains(&stall.silent)
        {
            return Some(stall);
        }

        match silent.first() {
            Some(&first) => self.stall = Some(Stall::new(first, now)),
            None => {
                self.timeout = INITIAL_TIMEOUT;
                self.problem = None;
            }
        }
        None
    }

    /// Puts back a stall that was taken out.
    pub fn keep_watching(&mut self, stall: Stall) {
        self.stall = Some(stall);
    }

    /// Whether the stalled partition's records may only be waiting in the consumer's queue, behind those of others.
    pub fn may_be_queued(&self, stall: &Stall) -> bool {
        self.queue_last_empty.is_none_or(|last_empty| last_empty <= stall.since)
    }
}

impl Stall {
    fn new(silent: SilentPartition, now: Instant) -> Self {
        Self { silent, since: now, readable_since: None, may_seek: true }
    }

    pub fn rule_out_seek(&mut self) {
        self.may_seek = false;
    }

    /// `stable_end` is the partition's last stable offset. Time behind a transaction is not held against the consumer.
    pub fn judge(&mut self, stable_end: i64, timeout: Duration, now: Instant) -> Verdict {
        let is_behind_transaction = stable_end <= self.silent.next_offset;
        if is_behind_transaction {
            let is_unusual = now > self.since + USUAL_TRANSACTION_TIME;
            return if is_unusual { Verdict::ReportOpenTransaction } else { Verdict::Wait };
        }

        let readable_since = *self.readable_since.get_or_insert(now);
        if now < readable_since + timeout {
            return Verdict::Wait;
        }

        self.since = now;
        self.readable_since = Some(now);
        if self.may_seek {
            self.may_seek = false;
            Verdict::Seek
        } else {
            Verdict::Reconnect
        }
    }
}

fn total_bytes(batches: &[Batch]) -> usize {
    batches.iter().flat_map(|batch| &batch.records).map(|incoming| incoming.record.size()).sum()
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Reconnect, ReportOpenTransaction, Seek, Wait};
    use super::*;
    use crate::message::TopicId;

    /// Judges a partition whose next offset is 7. Each check is a time in seconds, and the stable end at that time.
    fn verdicts<const N: usize>(checks: [(u64, i64); N]) -> [Verdict; N] {
        let began = Instant::now();
        let partition = Partition { topic: TopicId(0), number: 0 };
        let mut stall = Stall::new(SilentPartition { partition, next_offset: 7 }, began);
        checks.map(|(second, stable_end)| stall.judge(stable_end, INITIAL_TIMEOUT, began + Duration::from_secs(second)))
    }

    #[test]
    fn an_unread_partition_is_sought_and_then_gets_a_new_consumer() {
        assert_eq!(verdicts([(5, 9), (10, 9), (15, 9), (20, 9), (25, 9)]), [Wait, Wait, Seek, Wait, Reconnect]);
    }

    #[test]
    fn the_consumer_gets_its_full_time_after_a_long_transaction() {
        assert_eq!(verdicts([(5, 7), (30, 7), (35, 9), (40, 9), (45, 9)]), [Wait, Wait, Wait, Wait, Seek]);
        assert_eq!(verdicts([(60, 7), (65, 7), (70, 9)]), [Wait, ReportOpenTransaction, Wait]);
    }
}
