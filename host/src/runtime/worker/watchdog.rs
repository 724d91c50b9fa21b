//! Notices a partition that is assigned, has records, and is not read. The consumer would wait for one in silence.

use std::time::{Duration, Instant};

use super::Worker;
use crate::kafka::{Batch, Broker, Failure, Result};
use crate::message::Partition;
use crate::runtime::admission::FIND_HANGING;

const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PATIENCE: Duration = Duration::from_secs(160);
/// Other programs keep a transaction open for this long as a matter of course.
const USUAL_TRANSACTION: Duration = Duration::from_secs(60);
/// With no record for this long, a worker has nothing to do.
const IDLE_TIME: Duration = Duration::from_secs(3);

pub struct Watchdog {
    /// It doubles with each remedy, since a remedy gives up a fetch that may only be slow.
    patience: Duration,
    suspect: Option<Suspect>,
    /// When a poll last left nothing behind, and when one last gave a record.
    emptied: Option<Instant>,
    worked: Option<Instant>,
    /// It outlasts a new connection, until the partitions are seen to be read.
    trouble: Option<String>,
}

struct Suspect {
    partition: Partition,
    next: i64,
    since: Instant,
    was_sought: bool,
}

impl Default for Watchdog {
    fn default() -> Self {
        Self { patience: FIRST_PATIENCE, suspect: None, emptied: None, worked: None, trouble: None }
    }
}

impl Watchdog {
    pub fn start_over(&mut self, now: Instant) {
        (self.suspect, self.worked) = (None, Some(now));
    }

    pub fn note_poll(&mut self, batches: &[Batch], now: Instant) {
        let records = || batches.iter().flat_map(|batch| &batch.records);
        // A full poll may have left another partition's records in the queue.
        if records().nth(100).is_none() && records().map(|incoming| incoming.record.size()).sum::<usize>() < 1 << 20 {
            self.emptied = Some(now);
        }
        if records().next().is_some() {
            self.worked = Some(now);
        }
    }

    pub fn is_idle(&self, now: Instant) -> bool {
        self.worked.is_none_or(|worked| now > worked + IDLE_TIME)
    }

    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_deref()
    }
}

impl<B: Broker> Worker<B> {
    /// Fails if the consumer must be made anew. Gives the failure if it cannot find out.
    pub(super) fn watch(&mut self) -> Result<Option<Failure>> {
        let behind = match self.find_silent_with_lag() {
            Ok(behind) => behind,
            Err(failure) => return Ok(Some(failure)),
        };
        let (now, watchdog) = (self.broker.now().instant, &mut self.carried.watchdog);
        let Some(suspect) = watchdog.suspect.take().filter(|own| behind.contains(&(own.partition, own.next))) else {
            match behind.first() {
                Some(&(partition, next)) => {
                    watchdog.suspect = Some(Suspect { partition, next, since: now, was_sought: false })
                }
                None => (watchdog.patience, watchdog.trouble) = (FIRST_PATIENCE, None),
            }
            return Ok(None);
        };
        let is_overdue = now > suspect.since + watchdog.patience && watchdog.emptied > Some(suspect.since);
        if !is_overdue {
            watchdog.suspect = Some(suspect);
            return Ok(None);
        }
        match self.ask(|broker| broker.stable_end(suspect.partition)) {
            Ok(stable_end) => self.remedy(suspect, stable_end).map(|()| None),
            // Others get an answer, so this consumer is at fault.
            Err(_) => self.remedy(Suspect { was_sought: true, ..suspect }, i64::MAX).map(|()| None),
        }
    }

    /// The partitions that have given nothing lately and are not at their end, each with its next offset.
    fn find_silent_with_lag(&mut self) -> Result<Vec<(Partition, i64)>> {
        let now = self.broker.now().instant;
        let silent = self
            .tasks
            .iter()
            .filter(|(_, task)| !task.is_paused && task.fetched.is_none_or(|fetched| now > fetched + IDLE_TIME));
        let silent: Vec<_> = silent.map(|(partition, task)| (*partition, task.next)).collect();
        let places: Vec<_> = silent.iter().map(|(partition, _)| self.around.topology.place(*partition)).collect();
        let extents = self.ask(|broker| broker.inspector().extents(&places))?;
        Ok(silent
            .into_iter()
            .zip(extents)
            .filter(|((_, next), extent)| *next < extent.end)
            .map(|(own, _)| own)
            .collect())
    }

    fn remedy(&mut self, mut suspect: Suspect, stable_end: i64) -> Result<()> {
        let (now, place) = (self.broker.now().instant, self.describe(suspect.partition));
        let (partition, watchdog) = (suspect.partition, &mut self.carried.watchdog);
        if stable_end <= suspect.next {
            if now > suspect.since + USUAL_TRANSACTION {
                watchdog.trouble = Some(format!("{place} has records behind an undecided transaction; {FIND_HANGING}"));
            }
            watchdog.suspect = Some(suspect);
            return Ok(());
        }
        let trouble = format!("{place} has records from offset {}, and the consumer does not get them", suspect.next);
        watchdog.trouble = Some(trouble.clone());
        if std::mem::replace(&mut suspect.was_sought, true) {
            watchdog.patience = (2 * watchdog.patience).min(LONGEST_PATIENCE);
            return self.reconnect(trouble);
        }
        watchdog.suspect = Some(Suspect { since: now, ..suspect });
        self.seek(&[partition])
    }
}
