//! Notices that nearly every record fails.

use std::collections::BTreeMap;

use crate::message::TopicId;
use crate::parts::DryRunOutcome;

/// "Nearly all" is this share of the recent records.
const NEARLY_ALL_PERCENT: usize = 90;
/// Fewer records than this tell nothing.
const MIN_RECORDS: usize = 20;
/// The counts are scaled down to this many records, so that old ones fade.
const WINDOW_RECORDS: usize = 100;

/// Why a revision is rolled back when [`previous_accepts_most`] says so.
pub const REJECTS_NEARLY_ALL: &str = "it rejects nearly every record, and the version before accepts them";

/// The recent records of one topic or part, and how many of them failed.
#[derive(Clone, Copy, Default)]
pub struct FailureRate {
    seen: usize,
    failed: usize,
}

/// A revision's failure rates. They are kept by topic and by part, since a filter or a first stage may hide that a part
/// fails all that it gets.
#[derive(Default)]
pub struct FailureRates {
    by_topic: BTreeMap<TopicId, FailureRate>,
    by_part: BTreeMap<usize, FailureRate>,
}

impl FailureRate {
    /// Adds some records. Returns whether nearly all recent ones have now failed.
    pub fn add(&mut self, seen: usize, failed: usize) -> bool {
        self.seen += seen;
        self.failed += failed;
        let nearly_all_fail = self.seen >= MIN_RECORDS && self.failed * 100 >= self.seen * NEARLY_ALL_PERCENT;

        if self.seen > WINDOW_RECORDS {
            self.failed = self.failed * WINDOW_RECORDS / self.seen;
            self.seen = WINDOW_RECORDS;
        }
        nearly_all_fail
    }
}

impl FailureRates {
    /// Adds a batch. Returns whether some of it failed at a topic or a part where nearly all records do. If so, the
    /// counts start again.
    pub fn add(&mut self, outcome: &DryRunOutcome) -> bool {
        let mut is_failing = false;
        for (topic, &(seen, failed)) in &outcome.records {
            let nearly_all_fail = self.by_topic.entry(*topic).or_default().add(seen, failed);
            if nearly_all_fail && failed > 0 {
                is_failing = true;
            }
        }
        for attempts in &outcome.attempts {
            let nearly_all_fail =
                self.by_part.entry(attempts.part).or_default().add(attempts.messages, attempts.failed);
            if nearly_all_fail && attempts.failed > 0 {
                is_failing = true;
            }
        }

        if is_failing {
            *self = Self::default();
        }
        is_failing
    }
}

/// Whether the previous revision accepts more than half of what the current one has failed.
pub fn previous_accepts_most(previous_failures: usize, current_failures: usize) -> bool {
    2 * previous_failures < current_failures
}
