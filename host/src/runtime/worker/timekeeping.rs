//! When a worker next looks for idle partitions and sends marks. `run_loop/marks.rs` does the work.

use std::time::{Duration, Instant};

use crate::message::Outgoing;

/// How often a worker looks whether its source partitions are read to their ends.
pub const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The least time between two marks of a task. Each goes to every partition of a topic.
const MIN_MARK_INTERVAL: Duration = Duration::from_millis(200);
/// Marks are sent so often even if they say nothing new, since a task that has just started knows none.
const MAX_MARK_INTERVAL: Duration = Duration::from_secs(1);

/// What a worker remembers of its work on time.
pub struct Timekeeping {
    pub idle_check_due: Instant,
    /// When the latest check that got its answer began.
    pub idle_checked_at: Instant,
    /// Whether some task had more due than there was time for.
    pub has_due_work: bool,
    /// For how long timers have held records back, since the last time that nothing was due.
    pub timers_ahead_for: Duration,
    marks_made_at: Instant,
    marks_sent_at: Instant,
    sent_marks: Vec<Outgoing>,
}

impl Timekeeping {
    pub fn new(now: Instant) -> Self {
        Self {
            idle_check_due: now,
            idle_checked_at: now,
            has_due_work: false,
            timers_ahead_for: Duration::ZERO,
            marks_made_at: now,
            marks_sent_at: now,
            sent_marks: Vec::new(),
        }
    }

    pub fn wants_marks(&self, now: Instant) -> bool {
        now >= self.marks_made_at + MIN_MARK_INTERVAL
    }

    /// Gives the marks back if they are to be sent.
    pub fn keep_if_news(&mut self, marks: Vec<Outgoing>, now: Instant) -> Option<Vec<Outgoing>> {
        self.marks_made_at = now;
        let records = marks.iter().map(|mark| &mark.record);
        let is_known = records.eq(self.sent_marks.iter().map(|mark| &mark.record));
        if marks.is_empty() || (is_known && now < self.marks_sent_at + MAX_MARK_INTERVAL) {
            return None;
        }
        self.marks_sent_at = now;
        self.sent_marks.clone_from(&marks);
        Some(marks)
    }
}
