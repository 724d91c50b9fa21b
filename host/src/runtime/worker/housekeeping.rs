//! The schedule of what a worker does by the clock. `run_loop/housekeeping.rs` does the work.

use std::time::{Duration, Instant};

use super::context::WorkerContext;
use super::failure_log::FailureLog;
use super::trimmer::Trimmer;
use crate::kafka::Failure;

pub const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
pub const CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// A worker that has had no record for [`LONG_IDLE_TIME`] checks less often. Its checks are most of what it costs.
pub const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(20);
pub const LONG_IDLE_TIME: Duration = Duration::from_secs(60);
/// A request that gets no answer holds up the worker, so it is not soon made again.
pub const CHECK_INTERVAL_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// When each periodic job is next due, and what it remembers from the last time.
pub struct Housekeeping {
    /// When expired state is next deleted.
    pub sweep_due: Instant,
    pub trimmer: Trimmer,
    /// When the topics, the group's owner and the consumer's progress are next checked.
    pub check_due: Instant,
    /// This is set by each assignment, since another application may have joined the group in the same rebalance.
    pub must_check_group_owner: bool,
    pub check_failures: FailureLog,
}

/// How a periodic check went that found nothing wrong. One that does find something fails instead.
pub enum CheckOutcome {
    Passed,
    /// Kafka did not answer, so the check is made again later.
    Unanswered(Failure),
}

impl Housekeeping {
    pub fn new(context: &WorkerContext, now: Instant) -> Self {
        Self {
            sweep_due: now + SWEEP_INTERVAL,
            trimmer: Trimmer::new(context, now),
            check_due: now + CHECK_INTERVAL,
            must_check_group_owner: false,
            check_failures: FailureLog::new(context, "check", "check on its topics"),
        }
    }
}
