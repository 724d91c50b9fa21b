//! Sends the letters of one partition, each batch in one transaction with the progress that it makes.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, bail, ensure};

use super::progress::Progress;
use super::routing::{Entry, Fate, Router};
use super::start::{Start, read_progress};
use super::{Names, Report};
use crate::kafka::{self, Failure, Inspect, Kafka, KafkaProducer};
use crate::layout::PositionsLog;
use crate::message::{Outgoing, TopicId};

/// The sink's first topic.
const POSITIONS: TopicId = TopicId(0);
/// A batch ends at either. Hosts wait for its transaction when they read their positions.
const BATCH_LETTERS: usize = 2000;
const BATCH_BYTES: usize = 512 << 10;
/// Their offsets must fit in one record.
const MAX_KEPT_LETTERS: usize = 10_000;

pub struct Sender<'a> {
    pub kafka: &'a Kafka,
    pub names: &'a Names,
    pub sink: KafkaProducer,
    pub open_sink: &'a dyn Fn() -> kafka::Result<KafkaProducer>,
    pub inspector: &'a mut dyn Inspect,
    /// It has the layout by which letters are routed.
    pub stored: PositionsLog,
    pub report: &'a mut Report,
}

impl Sender<'_> {
    pub fn send_partition(&mut self, start: &Start, router: &Router) -> Result<()> {
        let (kafka, names, partition) = (self.kafka, self.names, start.partition);
        let mut progress = start.progress.clone();
        // Even an aborted batch leaves offsets in a replay topic, which must not pass for a lost position.
        self.commit(partition, &mut progress, &mut [], 0)?;

        let (mut batch, mut bytes, mut kept_parts) = (Vec::new(), 0, BTreeSet::new());
        let mut take = |incoming| -> Result<()> {
            let Some(entry) = router.route(incoming, start)? else { return Ok(()) };
            match &entry.fate {
                Fate::Send(outgoing) => bytes += outgoing.record.size(),
                Fate::KeepPart(_) => _ = kept_parts.insert(entry.part.clone()),
                Fate::KeepLetter(_) | Fate::GiveUp(_) => {}
            }
            let reached = entry.offset + 1;
            batch.push(entry);
            if batch.len() >= BATCH_LETTERS || bytes >= BATCH_BYTES {
                self.commit(partition, &mut progress, &mut batch, reached)?;
                (batch, bytes) = (Vec::new(), 0);
            }
            Ok(())
        };
        let mut outcome = Ok(());
        kafka.scan(
            &names.dead_letters,
            &[(partition, start.progress.first_due()..start.extent.end)],
            |_, incoming| {
                outcome = take(incoming);
                if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            },
        )?;
        outcome?;

        self.commit(partition, &mut progress, &mut batch, start.extent.end)?;
        let before = progress.clone();
        progress.retain_parts(|part| kept_parts.contains(part));
        if progress != before {
            self.transact(partition, &progress, &[])?;
        }
        Ok(())
    }

    /// `entries` are all the letters that are due before `reached`. If Kafka refuses one, halving finds it.
    fn commit(&mut self, partition: i32, progress: &mut Progress, entries: &mut [Entry], reached: i64) -> Result<()> {
        let next = advanced(progress, entries, reached);
        ensure!(
            next.letters.len() + next.parts.len() <= MAX_KEPT_LETTERS,
            "over {MAX_KEPT_LETTERS} letters would be left out; mend their cause, or delete them from {}",
            self.names.dead_letters
        );
        let reason = match self.transact(partition, &next, entries) {
            Ok(()) => {
                *progress = next;
                entries.iter().for_each(|entry| self.report.add(partition, entry));
                return self.check_layout(entries);
            }
            Err(Failure::Refused { topic, refusal }) if topic != POSITIONS && !entries.is_empty() => refusal.reason,
            // A batch of several that is too large for its topic blames none of them.
            Err(Failure::Aborted(reason)) if entries.len() > 1 => reason,
            Err(failure) => return Err(failure.into()),
        };
        self.start_over(partition, progress)?;
        if let [entry] = entries {
            let advice = "its replay topic's max.message.bytes, and limits.messageSize, must have room for it";
            entry.fate = Fate::KeepLetter(format!("{reason}; {advice}"));
            return self.commit(partition, progress, entries, reached);
        }
        let (first, second) = entries.split_at_mut(entries.len() / 2);
        self.commit(partition, progress, first, second[0].offset)?;
        self.commit(partition, progress, second, reached)
    }

    /// After a refused batch librdkafka's sequence numbers no longer fit the broker's, so the producer is replaced.
    fn start_over(&mut self, partition: i32, progress: &Progress) -> Result<()> {
        self.sink.abort()?;
        self.sink = (self.open_sink)()?;
        // The new one has fenced any replay that began in between, which may have sent letters.
        let stored = read_progress(&self.names.positions, self.inspector)?;
        ensure!(stored.get(&partition) == Some(progress), "another replay has sent letters meanwhile; replay again");
        Ok(())
    }

    fn transact(&mut self, partition: i32, progress: &Progress, entries: &[Entry]) -> kafka::Result<()> {
        for entry in entries {
            if let Fate::Send(outgoing) = &entry.fate {
                self.sink.send(outgoing)?;
            }
        }
        // A refused letter must be heard of first, for a broker without transactions keeps what follows it.
        self.sink.flush()?;
        let record = progress.record(partition).map_err(|error| Failure::Fatal(error.to_string()))?;
        self.sink.send(&Outgoing { topic: POSITIONS, partition: Some(0), record })?;
        let Names { group, dead_letters, .. } = self.names;
        self.kafka.set_bookmark(&mut self.sink, group, dead_letters, partition, progress.offset)
    }

    /// A host drains a replay topic before its part goes, but cannot know of letters that are about to come.
    fn check_layout(&mut self, committed: &[Entry]) -> Result<()> {
        let generation = |stored: &PositionsLog| stored.layout.as_ref().map(|layout| layout.generation);
        let before = generation(&self.stored);
        self.inspector.catch_up(&mut self.stored)?;
        if generation(&self.stored) == before {
            return Ok(());
        }
        let is_sent = |entry: &&Entry| matches!(entry.fate, Fate::Send(_));
        let is_gone = |part: &&str| self.stored.layout.as_ref().is_none_or(|layout| !layout.parts.contains_key(*part));
        let gone: BTreeSet<_> = committed.iter().filter(is_sent).map(|entry| &*entry.part).filter(is_gone).collect();
        let stranded =
            gone.iter().map(|part| format!("\nThe last letters of `{part}` may lie unread in its replay topic."));
        bail!("the application's graph has changed meanwhile; replay again for the rest{}", String::from_iter(stranded))
    }
}

fn advanced(progress: &Progress, entries: &[Entry], reached: i64) -> Progress {
    let mut next = progress.clone();
    for Entry { offset, part, fate } in entries {
        match fate {
            Fate::Send(_) | Fate::GiveUp(_) => next.settle(*offset, part),
            Fate::KeepPart(_) => next.keep_part(*offset, part),
            Fate::KeepLetter(_) => next.keep_letter(*offset, part),
        }
    }
    next.reach(reached);
    next
}
