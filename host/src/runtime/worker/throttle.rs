//! A worker's turn on its team's CPU, and how long it has rested. `run_loop/await_turn.rs` does the waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::budgets::Turn;

/// A worker counts as throttled for this long after a rest.
const THROTTLED_TIME: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Throttle {
    /// The turn for the next batch, once it has begun.
    pub turn: Option<Turn>,
    /// How long it has waited for turns since it last polled.
    pub rested: Duration,
    /// When it last rested, and why.
    last_rest: Option<(Instant, Arc<str>)>,
}

impl Throttle {
    /// Says whether the worker has only now become throttled.
    pub fn note_rest(&mut self, reason: Arc<str>, now: Instant) -> bool {
        let was_throttled = self.reason(now).is_some();
        self.last_rest = Some((now, reason));
        !was_throttled
    }

    /// Why the worker is throttled, if it is.
    pub fn reason(&self, now: Instant) -> Option<&str> {
        let (at, reason) = self.last_rest.as_ref()?;
        (now < *at + THROTTLED_TIME).then_some(reason)
    }
}
