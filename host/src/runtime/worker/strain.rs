//! Notices that nearly every record fails, and has the worker rest so that its neighbours get the CPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::message::TopicId;

const FEWEST_RECORDS: usize = 20;
const WINDOW_RECORDS: usize = 100;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// With no further failure, the verdict lapses after this.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Strain {
    /// Recent records, and how many of them failed. By topic, since a first stage may pass all that a second fails.
    recent: BTreeMap<TopicId, (usize, usize)>,
    /// The topic that is failing, and when that last showed.
    failing: Option<(TopicId, Instant)>,
    owed: Duration,
}

impl Strain {
    /// `failed` has the places of the failed records in a batch of `count`, some perhaps twice.
    pub fn note(&mut self, topic: TopicId, count: usize, failed: &[usize], worked: Range<Instant>) {
        let failed = failed.iter().collect::<std::collections::BTreeSet<_>>().len();
        let (seen, bad) = self.recent.entry(topic).or_default();
        (*seen, *bad) = (*seen + count, *bad + failed);
        let is_failing = *seen >= FEWEST_RECORDS && *bad * 10 >= *seen * 9;
        if *seen > WINDOW_RECORDS {
            (*seen, *bad) = (WINDOW_RECORDS, *bad * WINDOW_RECORDS / *seen);
        }
        if is_failing && failed > 0 {
            self.failing = Some((topic, worked.end));
            self.owed += 3 * (worked.end - worked.start) + Duration::from_nanos(1);
        } else if !is_failing {
            self.failing.take_if(|(own, _)| *own == topic);
        }
    }

    pub fn is_failing(&self, now: Instant) -> bool {
        self.failing.is_some_and(|(_, shown)| now < shown + MEMORY)
    }

    pub fn wants_rest(&self) -> bool {
        !self.owed.is_zero()
    }

    pub fn take_rest(&mut self) -> Option<Duration> {
        self.wants_rest().then(|| std::mem::take(&mut self.owed).clamp(SHORTEST_REST, LONGEST_REST))
    }
}
