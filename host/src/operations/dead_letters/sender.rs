//! Replays or drops dead letters, each batch in one transaction with the progress that it makes.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;

use super::disposition::{Disposition, RoutedLetter};
use super::filter::Filter;
use super::letter::Letter;
use super::names::{REPLAY_TOPIC_SUFFIX, ReplayNames};
use super::progress::{self, Progress};
use super::reader::OpenLetters;
use super::report::Report;
use super::routing::Router;
use super::start::PartitionStart;
use crate::kafka::{self, Failure, Inspect, Kafka, KafkaProducer};
use crate::layout::{CommittedBy, GroupOffset, PositionsLog};
use crate::message::{Outgoing, TopicId};
use crate::operations::scanning::scan;
use crate::operations::stored::{RECORD_OVERHEAD, StoredApplication};

/// The producer's first topic.
const POSITIONS_TOPIC: TopicId = TopicId(0);
/// A batch ends at either of these. It is small, since hosts wait for its transaction when they read their positions.
const MAX_BATCH_LETTERS: usize = 2000;
const MAX_BATCH_BYTES: usize = 512 << 10;
/// The offsets of the deferred dead letters must fit in one record.
const MAX_DEFERRED_LETTERS: usize = 10_000;

/// So must the filters.
const MAX_FILTERS: usize = 200;

/// How letters are closed.
#[derive(Clone, Copy)]
pub enum Closing<'a> {
    Replay,
    /// It drops none that has come since these were found, and that nobody has seen.
    Drop(&'a OpenLetters<'a>),
}

/// Closes the open letters that the filter picks. What was committed before a failure stays closed.
pub fn close(
    application: &StoredApplication,
    filter: &Filter,
    closing: Closing,
    message_size: usize,
    report: &mut Report,
    bar: &ProgressBar,
) -> Result<()> {
    let (kafka, names) = (&*application.kafka, ReplayNames::new(&application.prefix));
    let replay_topics = kafka.part_topics(&application.own_name(""), REPLAY_TOPIC_SUFFIX)?;
    let mut topics = vec![names.positions_topic.as_str()];
    topics.extend(replay_topics.iter().map(String::as_str));
    let open_producer = || kafka.transactional_producer(&topics, message_size + RECORD_OVERHEAD, &names.group);

    // The transactional id fences any other replay of this application, so the progress is read only after this.
    let producer = open_producer()?;
    let mut inspector = application.inspector();
    let mut positions = PositionsLog::default();
    catch_up(&mut positions, &names, &mut inspector)?;
    let layout = positions.layout.clone().unwrap_or_default();
    let only_reads = false;
    let mut starts = OpenLetters::find_as(application, report, bar, only_reads)?.starts;

    let mut router = Some(Router::new(kafka, &names, &layout, &topics));
    if let Closing::Drop(seen) = closing {
        router = None;
        starts.truncate(seen.starts.len());
        for (start, seen) in starts.iter_mut().zip(&seen.starts) {
            start.offset_range.end = start.offset_range.end.min(seen.offset_range.end);
        }
    }

    let mut sender = Sender {
        kafka,
        names: &names,
        producer,
        open_producer: &open_producer,
        inspector: &mut inspector,
        positions,
        filter,
        router,
        report,
        bar,
    };
    let sent = starts.iter().try_for_each(|start| sender.send_partition(start));
    if sent.is_err() {
        // The first error is the one to report. Kafka ends the transaction by itself if this does not.
        let _ = sender.producer.abort();
    }
    sent
}

fn catch_up(positions: &mut PositionsLog, names: &ReplayNames, inspector: &mut dyn Inspect) -> Result<()> {
    /// Each try waits a second.
    const TRIES: usize = 30;
    for _ in 0..TRIES {
        if inspector.catch_up(positions)? {
            return Ok(());
        }
    }
    bail!("a transaction in {} stays undecided; try again", names.positions_topic)
}

/// The writing side of a replay.
struct Sender<'a, 'r> {
    kafka: &'a Kafka,
    names: &'a ReplayNames,
    producer: KafkaProducer,
    /// Makes a producer with the same topics and transactional id.
    open_producer: &'a dyn Fn() -> kafka::Result<KafkaProducer>,
    inspector: &'a mut dyn Inspect,
    /// It has the layout by which the dead letters are routed.
    positions: PositionsLog,
    filter: &'a Filter,
    /// With none, the letters are dropped.
    router: Option<Router<'a>>,
    report: &'a mut Report<'r>,
    bar: &'a ProgressBar,
}

/// The replay of one partition of the dead-letter topic.
struct PartitionReplay {
    partition: i32,
    /// The progress that was last committed.
    committed: Progress,
    /// The parts for which this replay has deferred some dead letter.
    deferred_parts: BTreeSet<String>,
    /// No letter before this stays open, as far as the replay has got.
    first_open: i64,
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

impl Sender<'_, '_> {
    fn send_partition(&mut self, start: &PartitionStart) -> Result<()> {
        let mut replay = PartitionReplay {
            partition: start.partition,
            committed: start.progress.clone(),
            deferred_parts: BTreeSet::new(),
            first_open: start.offset_range.end,
        };
        // The progress is stored before anything is sent. Even an aborted batch leaves offsets in a replay topic,
        // which must not pass for a lost position.
        self.commit(&mut replay, &mut [], 0)?;

        let due = start.progress.first_due()..start.offset_range.end;
        let mut batch = Batch::default();
        scan(self.kafka, &self.names.dead_letter_topic, &[(start.partition, due)], self.bar, |partition, incoming| {
            if let Some(letter) = Letter::read(partition, incoming).filter(|it| start.progress.is_open(it.facts())) {
                self.add_letter(&letter, start, &mut replay, &mut batch)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;

        self.commit(&mut replay, &mut batch.letters, start.offset_range.end)?;
        self.forget_what_is_closed(&replay, start.offset_range.end)
    }

    /// Adds an open letter to the batch if the filter picks it, and commits the batch if it is then full.
    fn add_letter(
        &mut self,
        letter: &Letter,
        start: &PartitionStart,
        replay: &mut PartitionReplay,
        batch: &mut Batch,
    ) -> Result<()> {
        if !self.filter.picks(letter.facts()) {
            replay.first_open = replay.first_open.min(letter.offset);
            return Ok(());
        }

        let disposition = self.router.as_ref().map_or(Ok(Disposition::Drop), |router| router.route(letter, start))?;
        let letter = RoutedLetter { offset: letter.offset, part: letter.part().into(), disposition };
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

    /// Only at the `end` is it known which letters stay open. What is stored about the others can then go.
    fn forget_what_is_closed(&mut self, replay: &PartitionReplay, end: i64) -> Result<()> {
        let mut progress = replay.committed.clone();
        let of_filter = progress.of_filter(self.filter);
        if of_filter.offset <= end {
            of_filter.retain_parts(|part| replay.deferred_parts.contains(part));
        }
        progress.forget_before(replay.first_open);

        if progress != replay.committed {
            self.run_transaction(replay.partition, &progress, &[])?;
        }
        Ok(())
    }

    /// `letters` are all that are due before `next_offset`. If Kafka refuses one, halving finds it, and it is deferred.
    fn commit(&mut self, replay: &mut PartitionReplay, letters: &mut [RoutedLetter], next_offset: i64) -> Result<()> {
        let progress = progress_after(&replay.committed, self.filter, letters, next_offset);
        let all = [&progress].into_iter().chain(progress.filtered.iter().map(|(_, progress)| progress));
        ensure!(
            all.map(|it| it.deferred_letters.len() + it.deferred_parts.len()).sum::<usize>() <= MAX_DEFERRED_LETTERS,
            "over {MAX_DEFERRED_LETTERS} letters would be left out; mend their cause, or drop them with `weir dead-letters --drop`"
        );
        ensure!(
            progress.filtered.len() <= MAX_FILTERS,
            "{MAX_FILTERS} filters have closed letters since the oldest that is open; replay or drop with no filter first"
        );

        let reason = match self.run_transaction(replay.partition, &progress, letters) {
            Ok(()) => {
                replay.committed = progress;
                for letter in letters.iter() {
                    self.report.add(replay.partition, letter);
                    if matches!(letter.disposition, Disposition::DeferPart { .. } | Disposition::DeferLetter { .. }) {
                        replay.first_open = replay.first_open.min(letter.offset);
                    }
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
        let offset = GroupOffset { offset: progress.offset, committed_by: CommittedBy::None };
        self.kafka.commit_with_offsets(&mut self.producer, group, &[((dead_letter_topic.clone(), partition), offset)])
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
fn progress_after(committed: &Progress, filter: &Filter, letters: &[RoutedLetter], next_offset: i64) -> Progress {
    let mut progress = committed.clone();
    // A filter that picks nothing is not worth storing.
    if letters.is_empty() && !filter.picks_all() {
        return progress;
    }

    let of_filter = progress.of_filter(filter);
    for RoutedLetter { offset, part, disposition } in letters {
        match disposition {
            Disposition::Send(_) | Disposition::Drop | Disposition::GiveUp { .. } => of_filter.settle(*offset, part),
            Disposition::DeferPart { .. } => of_filter.defer_part(*offset, part),
            Disposition::DeferLetter { .. } => of_filter.defer_letter(*offset, part),
        }
    }
    of_filter.advance_to(next_offset);
    progress
}
