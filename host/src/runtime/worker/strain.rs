//! Notices that nearly every record fails, and has the worker rest so that its neighbours get the CPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::message::TopicId;
use crate::runtime::probation::FailureRate;

const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// With no further failure, the verdict lapses after this.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Strain {
    /// By topic, since a first stage may pass all that a second fails.
    recent: BTreeMap<TopicId, FailureRate>,
    /// The topic that is failing, and when that last showed.
    failing: Option<(TopicId, Instant)>,
    owed: Duration,
}

impl Strain {
    /// `failed` has the places of the failed records in a batch of `count`, some perhaps twice.
    pub fn note(&mut self, topic: TopicId, count: usize, failed: &[usize], worked: Range<Instant>) {
        let failed = failed.iter().collect::<std::collections::BTreeSet<_>>().len();
        let is_failing = self.recent.entry(topic).or_default().add(count, failed);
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
