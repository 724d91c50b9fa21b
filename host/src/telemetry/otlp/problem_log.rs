//! Logs what goes wrong with the export of one signal.
//!
//! A problem is logged only when it starts or changes its kind. Each line is itself a log record to export, so
//! a line for every failure would never end.

use parking_lot::Mutex;

use super::signal::Signal;
use crate::config::Secrets;
use crate::telemetry::{Logger, cut};

const MAX_REASON_BYTES: usize = 1024;

/// What is wrong with an export.
#[derive(Clone, Copy, PartialEq)]
pub enum ProblemKind {
    /// The collector cannot be reached, or is busy. The request is tried again.
    Unavailable,
    /// The credentials, the address or the protocol are wrong. The request is tried again.
    Misconfigured,
    /// The collector refused items for good.
    Refused,
    /// The collector accepted the items, with a warning.
    Warning,
}

/// The latest thing that went wrong.
struct Problem {
    kind: ProblemKind,
    /// Its description, on one line and with no secret.
    line: String,
}

/// The current problem of one client, if it has one.
pub struct ProblemLog {
    signal: Signal,
    logger: Logger,
    /// A collector's message may quote the request, with its headers.
    secrets: Secrets,
    current: Mutex<Option<Problem>>,
}

impl ProblemLog {
    pub fn new(signal: Signal, logger: Logger, secrets: Secrets) -> Self {
        Self { signal, logger, secrets, current: Mutex::default() }
    }

    /// Records a problem. `summary` is in weir's words, and `reason` in the collector's or the transport's.
    pub fn report(&self, kind: ProblemKind, summary: &str, reason: &str) {
        // The reason is masked before it is cut, or half a secret could stay.
        let masked = self.secrets.mask(reason);
        let shortened = cut(&masked, MAX_REASON_BYTES);
        let words: Vec<_> = shortened.split_whitespace().collect();
        let line = format!("{summary}: {}", words.join(" "));

        let previous = self.current.lock().replace(Problem { kind, line: line.clone() });
        if previous.is_none_or(|previous| previous.kind != kind) {
            self.logger.warning(line);
        }
    }

    /// Records that a request went through without any problem.
    pub fn report_success(&self) {
        let mut current = self.current.lock();
        if current.is_some() {
            *current = None;
            self.logger.info(format_args!("exports {} again", self.signal));
        }
    }

    /// Why a request is being tried again, if one is.
    pub fn retry_reason(&self) -> Option<String> {
        let current = self.current.lock();
        let problem = current.as_ref()?;
        match problem.kind {
            ProblemKind::Unavailable | ProblemKind::Misconfigured => Some(problem.line.clone()),
            ProblemKind::Refused | ProblemKind::Warning => None,
        }
    }
}
