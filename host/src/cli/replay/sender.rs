//! Sends the dead letters, each batch in one transaction with the progress that it makes.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};

use super::disposition::{Disposition, RoutedLetter};
use super::names::ReplayNames;
use super::progress::{self, Progress};
use super::report::Report;
use super::routing::Router;
use super::start::PartitionStart;
use crate::kafka::{self, Failure, Inspect, Kafka, KafkaProducer};
use crate::layout::PositionsLog;
use crate::message::{Incoming, Outgoing, TopicId};

/// The producer's first topic.
const POSITIONS_TOPIC: TopicId = TopicId(0);
/// A batch ends at either of these. It is small, since hosts wait for its transaction when they read their positions.
const MAX_BATCH_LETTERS: usize = 2000;
const MAX_BATCH_BYTES: usize = 512 << 10;
/// The offsets of the deferred dead letters must fit in one record.
const MAX_DEFERRED_LETTERS: usize = 10_000;

/// The writing side of a replay.
pub struct Sender<'a> {
    pub kafka: &'a Kafka,
    pub names: &'a ReplayNames,
    pub producer: KafkaProducer,
    /// Makes a producer with the same topics and transactional id.
    pub open_producer: &'a dyn Fn() -> kafka::Result<KafkaProducer>,
    pub inspector: &'a mut dyn Inspect,
    /// It has the layout by which the dead letters are routed.
    pub positions: PositionsLog,
    pub report: &'a mut Report,
}

/// The replay of one partition of the dead-letter topic.
struct PartitionReplay {
    partition: i32,
    /// The progress that was last committed.
    committed: Progress,
    /// The parts for which this replay has deferred some dead letter.
    deferred_parts: BTreeSet<String>,
}

/// The dead letters that wait for the next transaction.
#[derive(Default)]
struct Batch {
    letters: Vec<RoutedLetter>,
    /// The size of those that are to be sent.
    bytes: usize,
}

impl Batch {
    fn push(&mut self, letter: RoutedLetter) {
        if let Disposition::Send(outgoing) = &letter.disposition {
            self.bytes += outgoing.record.size();
        }
        self.letters.push(letter);
    }

    fn is_full(&self) -> bool {
        self.letters.len() >= MAX_BATCH_LETTERS || self.bytes >= MAX_BATCH_BYTES
    }
}

impl Sender<'_> {
    /// Stops at the first failure. What was committed before it stays sent.
    pub fn send_all(&mut self, starts: &[PartitionStart], router: &Router) -> Result<()> {
        for start in starts {
            if let Err(error) = self.send_partition(start, router) {
                // The first error is the one to report. Kafka ends the transaction by itself if this does not.
                let _ = self.producer.abort();
                return Err(error);
            }
        }
        Ok(())
    }

    fn send_partition(&mut self, start: &PartitionStart, router: &Router) -> Result<()> {
        let mut replay = PartitionReplay {
            partition: start.partition,
            committed: start.progress.clone(),
            deferred_parts: BTreeSet::new(),
        };
        // The progress is stored before anything is sent. Even an aborted batch leaves offsets in a replay topic,
        // which must not pass for a lost position.
        self.commit(&mut replay, &mut [], 0)?;

        let due = start.progress.first_due()..start.offset_range.end;
        let mut batch = Batch::default();
        let mut added = Ok(());
        self.kafka.scan(&self.names.dead_letter_topic, &[(start.partition, due)], |_, incoming| {
            added = self.add_record(incoming, start, router, &mut replay, &mut batch);
            if added.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        added?;

        self.commit(&mut replay, &mut batch.letters, start.offset_range.end)?;
        self.forget_settled_parts(&replay)
    }

    /// Adds a record to the batch if it is a dead letter that is due, and commits the batch if it is then full.
    fn add_record(
        &mut self,
        incoming: Incoming,
        start: &PartitionStart,
        router: &Router,
        replay: &mut PartitionReplay,
        batch: &mut Batch,
    ) -> Result<()> {
        let Some(letter) = router.route(incoming, start)? else { return Ok(()) };
        if matches!(letter.disposition, Disposition::DeferPart { .. }) {
            replay.deferred_parts.insert(letter.part.clone());
        }

        let next_offset = letter.offset + 1;
        batch.push(letter);
        if batch.is_full() {
            self.commit(replay, &mut batch.letters, next_offset)?;
            *batch = Batch::default();
        }
        Ok(())
    }

    /// At the partition's end, a part that an earlier replay deferred and this one did not has nothing left.
    fn forget_settled_parts(&mut self, replay: &PartitionReplay) -> Result<()> {
        let mut progress = replay.committed.clone();
        progress.retain_parts(|part| replay.deferred_parts.contains(part));
        if progress != replay.committed {
            self.run_transaction(replay.partition, &progress, &[])?;
        }
        Ok(())
    }

    /// `letters` are all that are due before `next_offset`. If Kafka refuses one, halving finds it, and it is deferred.
    fn commit(&mut self, replay: &mut PartitionReplay, letters: &mut [RoutedLetter], next_offset: i64) -> Result<()> {
        let progress = progress_after(&replay.committed, letters, next_offset);
        ensure!(
            progress.deferred_letters.len() + progress.deferred_parts.len() <= MAX_DEFERRED_LETTERS,
            "over {MAX_DEFERRED_LETTERS} letters would be left out; mend their cause, or delete them from {}",
            self.names.dead_letter_topic
        );

        let reason = match self.run_transaction(replay.partition, &progress, letters) {
            Ok(()) => {
                replay.committed = progress;
                for letter in letters.iter() {
                    self.report.add(replay.partition, letter);
                }
                return self.check_layout_is_unchanged(letters);
            }
            Err(Failure::Refused { topic, refusal }) if topic != POSITIONS_TOPIC && !letters.is_empty() => {
                refusal.reason
            }
            // A batch of several that is too large for its topic blames none of them.
            Err(Failure::Aborted(reason)) if letters.len() > 1 => reason,
            Err(failure) => return Err(failure.into()),
        };

        self.replace_producer(replay)?;
        if let [refused] = letters {
            let advice = "its replay topic's max.message.bytes, and limits.messageSize, must have room for it";
            refused.disposition = Disposition::DeferLetter { reason: format!("{reason}; {advice}") };
            return self.commit(replay, letters, next_offset);
        }
        let (first_half, second_half) = letters.split_at_mut(letters.len() / 2);
        self.commit(replay, first_half, second_half[0].offset)?;
        self.commit(replay, second_half, next_offset)
    }

    /// After a refused batch, librdkafka's sequence numbers no longer fit the broker's.
    fn replace_producer(&mut self, replay: &PartitionReplay) -> Result<()> {
        self.producer.abort()?;
        self.producer = (self.open_producer)()?;

        // The new producer has fenced any replay that began in between, which may have sent dead letters.
        let stored = progress::read_all(&self.names.positions_topic, self.inspector)?;
        let is_unchanged = stored.get(&replay.partition) == Some(&replay.committed);
        ensure!(is_unchanged, "another replay has sent letters meanwhile; replay again");
        Ok(())
    }

    /// Commits the copies, the progress and the group's offset together.
    fn run_transaction(&mut self, partition: i32, progress: &Progress, letters: &[RoutedLetter]) -> kafka::Result<()> {
        for letter in letters {
            if let Disposition::Send(outgoing) = &letter.disposition {
                self.producer.send(outgoing)?;
            }
        }
        // A refusal must be known before the progress is sent, since a broker without transactions would keep that.
        self.producer.flush()?;

        let record = progress.to_record(partition).map_err(|error| Failure::Fatal(error.to_string()))?;
        self.producer.send(&Outgoing { topic: POSITIONS_TOPIC, partition: Some(0), record })?;
        let ReplayNames { group, dead_letter_topic, .. } = self.names;
        self.kafka.commit_with_offset(&mut self.producer, group, dead_letter_topic, partition, progress.offset)
    }

    /// A host drains a replay topic before its part goes, but cannot know of dead letters that are about to come.
    fn check_layout_is_unchanged(&mut self, just_committed: &[RoutedLetter]) -> Result<()> {
        let generation_of = |positions: &PositionsLog| positions.layout.as_ref().map(|layout| layout.generation);
        let before = generation_of(&self.positions);
        self.inspector.catch_up(&mut self.positions)?;
        if generation_of(&self.positions) == before {
            return Ok(());
        }

        let mut removed_parts = BTreeSet::new();
        for RoutedLetter { part, disposition, .. } in just_committed {
            let still_exists = self.positions.layout.as_ref().is_some_and(|layout| layout.parts.contains_key(part));
            if matches!(disposition, Disposition::Send(_)) && !still_exists {
                removed_parts.insert(part);
            }
        }
        let warnings: String = removed_parts
            .iter()
            .map(|part| format!("\nThe last letters of `{part}` may lie unread in its replay topic."))
            .collect();
        bail!("the application's graph has changed meanwhile; replay again for the rest{warnings}")
    }
}

/// The progress once `letters` are committed, and everything before `next_offset` has been looked at.
fn progress_after(committed: &Progress, letters: &[RoutedLetter], next_offset: i64) -> Progress {
    let mut progress = committed.clone();
    for RoutedLetter { offset, part, disposition } in letters {
        match disposition {
            Disposition::Send(_) | Disposition::GiveUp { .. } => progress.settle(*offset, part),
            Disposition::DeferPart { .. } => progress.defer_part(*offset, part),
            Disposition::DeferLetter { .. } => progress.defer_letter(*offset, part),
        }
    }
    progress.advance_to(next_offset);
    progress
}
