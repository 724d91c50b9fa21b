//! Holds one team's workers to its cores. A worker takes a turn for each batch.
//!
//! A team that has used more than it has earned gets no turn until that is made good. And only about as many of its
//! workers have a turn at once as it has cores, since the kernel would share the CPU by threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A team can save up its cores for this many seconds, and owe them for this many.
const MAX_SAVED_SECONDS: f64 = 0.2;
const MAX_OWED_SECONDS: f64 = 60.0;
/// A team gets a turn this often whatever it owes, since even idle clients may use all of a small budget.
const MAX_TIME_WITHOUT_TURN: Duration = Duration::from_secs(30);
/// A team counts as busy for this long after a turn.
const BUSY_TIME: Duration = Duration::from_secs(1);
/// The turns are limited for [`CROWDED_TIME`] after the team has used this much of its cores.
const CROWDED_SHARE: f64 = 0.4;
const CROWDED_TIME: Duration = Duration::from_secs(2);
/// The part of a team's cores that its clients' threads take, beside those that have a turn.
const CORES_FOR_CLIENTS: f64 = 0.25;
/// A team that is not held back is thought to want this many times what it uses, so that it can speed up.
const HEADROOM: f64 = 1.25;
/// The weight of the latest measurement in a team's use.
const SMOOTHING: f64 = 0.5;

/// The cores that a team may use for now.
#[derive(Clone)]
pub(super) struct Quota {
    pub cores: f64,
    /// Why it has no more, for the applications' status.
    pub reason: Arc<str>,
}

/// One team's gate. The default one is always open.
#[derive(Default)]
pub struct CpuGate {
    /// While it is off, turns cost nothing and are not counted.
    is_on: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    quota: Option<Quota>,
    /// The CPU seconds that it has earned and not used. It is negative if it has used more.
    credit: f64,
    /// The cores that it has lately used.
    used: f64,
    crowded_until: Option<Instant>,
    /// How many turns are under way.
    running: usize,
    /// The workers that wait for a turn, in order.
    waiting: VecDeque<Thread>,
    last_turn: Option<Instant>,
}

/// A worker's place in the queue, and then its turn. Dropping it ends either.
pub struct Turn {
    /// It is `None` for a gate that is off.
    gate: Option<Arc<CpuGate>>,
    has_begun: bool,
}

impl CpuGate {
    /// Puts the calling thread in the queue. It must [`wait`](Turn::wait) before it works.
    #[inline]
    pub fn queue(self: &Arc<Self>) -> Turn {
        if !self.is_on.load(Relaxed) {
            return Turn { gate: None, has_begun: true };
        }
        self.state.lock().waiting.push_back(std::thread::current());
        Turn { gate: Some(self.clone()), has_begun: false }
    }

    /// Why the team is held back, if it has a quota.
    pub fn reason(&self) -> Option<Arc<str>> {
        self.state.lock().quota.as_ref().map(|quota| quota.reason.clone())
    }

    /// Whether a thread of the team that takes no turns should rest.
    pub fn is_overdrawn(&self) -> bool {
        self.is_on.load(Relaxed) && self.state.lock().credit < 0.0
    }

    /// Notes that a thread which takes no turns has work, so that the team counts as busy.
    pub fn note_work(&self) {
        if self.is_on.load(Relaxed) {
            self.state.lock().last_turn = Some(Instant::now());
        }
    }

    /// Charges the CPU time that the team has used in `elapsed`. Gives the cores that it wants, if it is busy.
    pub(super) fn charge(&self, cpu_time: Duration, elapsed: Duration, now: Instant) -> Option<f64> {
        let mut state = self.state.lock();
        state.used += SMOOTHING * (cpu_time.div_duration_f64(elapsed) - state.used);
        if let Some(Quota { cores, .. }) = state.quota {
            let credit = state.credit + cores * elapsed.as_secs_f64() - cpu_time.as_secs_f64();
            state.credit = credit.clamp(-cores * MAX_OWED_SECONDS, cores * MAX_SAVED_SECONDS);
            if state.credit < 0.0 || state.used >= CROWDED_SHARE * cores {
                state.crowded_until = Some(now + CROWDED_TIME);
            }
        }

        if !state.waiting.is_empty() && state.is_crowded(now) {
            return Some(f64::INFINITY);
        }
        let is_busy = state.running > 0 || state.last_turn.is_some_and(|turn| now < turn + BUSY_TIME);
        is_busy.then_some(HEADROOM * state.used)
    }

    pub(super) fn set_quota(&self, is_on: bool, quota: Option<Quota>) {
        self.is_on.store(is_on, Relaxed);
        let mut state = self.state.lock();
        if quota.is_none() {
            (state.credit, state.crowded_until) = (0.0, None);
        }
        state.quota = quota;
        state.wake_next();
    }
}

impl State {
    fn is_crowded(&self, now: Instant) -> bool {
        self.crowded_until.is_some_and(|until| now < until)
    }

    fn has_room(&self) -> bool {
        let Some(Quota { cores, .. }) = self.quota else { return true };
        let now = Instant::now();
        if self.credit < 0.0 {
            return self.running == 0 && self.last_turn.is_none_or(|turn| now > turn + MAX_TIME_WITHOUT_TURN);
        }
        !self.is_crowded(now) || self.running == 0 || (self.running as f64) < cores - CORES_FOR_CLIENTS
    }

    /// Only the first is woken, and wakes the next in its turn.
    fn wake_next(&self) {
        if let Some(first) = self.waiting.front()
            && self.has_room()
        {
            first.unpark();
        }
    }
}

impl Turn {
    /// Waits for at most about `timeout`. Says whether the turn has begun.
    #[inline]
    pub fn wait(&mut self, timeout: Duration) -> bool {
        self.has_begun || self.try_begin() || {
            std::thread::park_timeout(timeout);
            self.try_begin()
        }
    }

    fn try_begin(&mut self) -> bool {
        let Some(gate) = &self.gate else { return true };
        let mut state = gate.state.lock();
        let is_first = state.waiting.front().is_some_and(|first| first.id() == std::thread::current().id());
        if is_first && state.has_room() {
            state.waiting.pop_front();
            state.running += 1;
            state.last_turn = Some(Instant::now());
            state.wake_next();
            self.has_begun = true;
        }
        self.has_begun
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(gate) = &self.gate else { return };
        let mut state = gate.state.lock();
        if self.has_begun {
            state.running -= 1;
            state.last_turn = Some(Instant::now());
        } else {
            state.waiting.retain(|thread| thread.id() != std::thread::current().id());
        }
        state.wake_next();
    }
}
