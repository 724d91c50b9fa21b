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
    /// When its next record was first seen not to be behind an open transaction, or when it was sought.
    readable_since: Option<Instant>,
    was_sought: bool,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Wait,
    Undecided,
    Seek,
    Reconnect,
}

impl Suspect {
    fn new((partition, next): (Partition, i64), now: Instant) -> Self {
        Self { partition, next, since: now, readable_since: None, was_sought: false }
    }

    /// Time behind a transaction is not held against the consumer.
    fn judge(&mut self, stable_end: i64, patience: Duration, now: Instant) -> Verdict {
        if stable_end <= self.next {
            return if now > self.since + USUAL_TRANSACTION { Verdict::Undecided } else { Verdict::Wait };
        }
        if now < *self.readable_since.get_or_insert(now) + patience {
            return Verdict::Wait;
        }
        (self.since, self.readable_since) = (now, Some(now));
        if std::mem::replace(&mut self.was_sought, true) { Verdict::Reconnect } else { Verdict::Seek }
    }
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
        let Some(mut suspect) = watchdog.suspect.take().filter(|own| behind.contains(&(own.partition, own.next)))
        else {
            match behind.first() {
                Some(&first) => watchdog.suspect = Some(Suspect::new(first, now)),
                None => (watchdog.patience, watchdog.trouble) = (FIRST_PATIENCE, None),
            }
            return Ok(None);
        };
        // Until a poll has left nothing behind, its records may only be waiting their turn.
        if watchdog.emptied > Some(suspect.since) {
            let stable_end = self.ask(|broker| broker.stable_end(suspect.partition));
            // Others get an answer, so if this consumer gets none, a seek will not help.
            suspect.was_sought |= stable_end.is_err();
            let verdict = suspect.judge(stable_end.unwrap_or(i64::MAX), self.carried.watchdog.patience, now);
            self.remedy(&suspect, verdict)?;
        }
        self.carried.watchdog.suspect = Some(suspect);
        Ok(None)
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
        let offset_ranges = self.ask(|broker| broker.inspector().offset_ranges(&places))?;
        Ok(silent
            .into_iter()
            .zip(offset_ranges)
            .filter(|((_, next), extent)| *next < extent.end)
            .map(|(own, _)| own)
            .collect())
    }

    fn remedy(&mut self, suspect: &Suspect, verdict: Verdict) -> Result<()> {
        let place = self.describe(suspect.partition);
        let unread = format!("{place} has records from offset {}, and the consumer does not get them", suspect.next);
        let watchdog = &mut self.carried.watchdog;
        match verdict {
            Verdict::Wait => Ok(()),
            Verdict::Undecided => {
                watchdog.trouble = Some(format!("{place} has records behind an undecided transaction; {FIND_HANGING}"));
                Ok(())
            }
            Verdict::Seek => {
                watchdog.trouble = Some(unread);
                self.seek(&[suspect.partition])
            }
            Verdict::Reconnect => {
                watchdog.trouble = Some(unread.clone());
                watchdog.patience = (2 * watchdog.patience).min(LONGEST_PATIENCE);
                self.reconnect(unread)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::TopicId;

    /// Judges a partition whose next offset is 7, at each of these seconds and with each stable end.
    fn verdicts<const N: usize>(looks: [(u64, i64); N]) -> [Verdict; N] {
        let began = Instant::now();
        let mut suspect = Suspect::new((Partition { topic: TopicId(0), number: 0 }, 7), began);
        looks.map(|(second, stable_end)| suspect.judge(stable_end, FIRST_PATIENCE, began + Duration::from_secs(second)))
    }

    #[test]
    fn an_unread_partition_is_sought_and_then_gets_a_new_consumer() {
        use Verdict::{Reconnect, Seek, Wait};
        assert_eq!(verdicts([(5, 9), (10, 9), (15, 9), (20, 9), (25, 9)]), [Wait, Wait, Seek, Wait, Reconnect]);
    }

    #[test]
    fn the_consumer_gets_its_full_time_after_a_long_transaction() {
        use Verdict::{Seek, Undecided, Wait};
        assert_eq!(verdicts([(5, 7), (30, 7), (35, 9), (40, 9), (45, 9)]), [Wait, Wait, Wait, Wait, Seek]);
        assert_eq!(verdicts([(60, 7), (65, 7), (70, 9)]), [Wait, Undecided, Wait]);
    }
}
