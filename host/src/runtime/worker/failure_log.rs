//! Reports the failures of periodic work, which the worker survives and tries again.

use super::context::WorkerContext;
use crate::telemetry::{Series, instruments};

/// Counts each failure of one periodic job, and logs each new cause.
pub struct FailureLog {
    /// What the job does, to follow "cannot" in a sentence.
    action: &'static str,
    failures: Series,
    last_cause: Option<String>,
}

impl FailureLog {
    /// `label` is the job's value of the metric's `task` label.
    pub fn new(context: &WorkerContext, label: &str, action: &'static str) -> Self {
        let labels = [("application", &*context.topology.application), ("task", label)];
        let failures = context.metrics.series(&instruments::HOUSEKEEPING_FAILURES, &labels);
        Self { action, failures, last_cause: None }
    }

    pub fn note_success(&mut self) {
        self.last_cause = None;
    }

    pub fn note_failure(&mut self, cause: String, context: &WorkerContext) {
        self.failures.add(1);
        if self.last_cause.as_ref() != Some(&cause) {
            let application = &context.topology.application;
            context.logger.warning(format_args!("{application} cannot {}, and tries again: {cause}", self.action));
        }
        self.last_cause = Some(cause);
    }
}
