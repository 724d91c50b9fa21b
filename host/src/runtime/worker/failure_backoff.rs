//! Notices that nearly every record fails, and has the worker sleep so that other applications get the CPU.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::message::TopicId;
use crate::runtime::probation::FailureRate;

/// The worker sleeps this many times as long as it has worked on failing records.
const SLEEP_FACTOR: u32 = 3;
const MIN_SLEEP: Duration = Duration::from_millis(100);
const MAX_SLEEP: Duration = Duration::from_secs(5);
/// With no further failure, a topic counts as failing for this long.
const FAILING_EXPIRY: Duration = Duration::from_secs(60);

/// The failure rates of a worker's topics, and the sleep that follows from them.
#[derive(Default)]
pub struct FailureBackoff {
    /// The rates are kept by topic, since a first stage may pass all that a second fails.
    rates: BTreeMap<TopicId, FailureRate>,
    failing: Option<FailingTopic>,
    /// The sleep that is due, if any, before it is brought within its bounds.
    sleep_due: Option<Duration>,
}

/// A topic of which nearly every record fails.
struct FailingTopic {
    topic: TopicId,
    last_failure: Instant,
}

impl FailureBackoff {
    /// Notes a batch of `count` records. `failed_indexes` has those that failed, some perhaps twice.
    pub fn note_batch(&mut self, topic: TopicId, count: usize, failed_indexes: &[usize], work_time: Range<Instant>) {
        let failed = BTreeSet::from_iter(failed_indexes).len();
        let nearly_all_fail = self.rates.entry(topic).or_default().add(count, failed);

        if !nearly_all_fail {
            if self.failing.as_ref().is_some_and(|failing| failing.topic == topic) {
                self.failing = None;
            }
        } else if failed > 0 {
            self.failing = Some(FailingTopic { topic, last_failure: work_time.end });
            let sleep = SLEEP_FACTOR * (work_time.end - work_time.start);
            self.sleep_due = Some(self.sleep_due.unwrap_or_default() + sleep);
        }
    }

    pub fn is_failing(&self, now: Instant) -> bool {
        self.failing.as_ref().is_some_and(|failing| now < failing.last_failure + FAILING_EXPIRY)
    }

    pub fn is_sleep_due(&self) -> bool {
        self.sleep_due.is_some()
    }

    /// How long the worker must sleep now, if at all.
    pub fn take_sleep(&mut self) -> Option<Duration> {
        let sleep = self.sleep_due.take()?;
        Some(sleep.clamp(MIN_SLEEP, MAX_SLEEP))
    }
}
