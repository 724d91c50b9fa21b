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

use super::allowances::MACHINE_CORES;
use crate::telemetry::thread_cpu_time;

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
/// A team with no quota has so many turns for each core, so that the next team does not find many batches under way.
const TURNS_PER_FREE_CORE: f64 = 2.0;
/// A team that is not held back is thought to want this many times what it uses, so that it can speed up.
const HEADROOM: f64 = 1.25;
/// Turns that are shorter than this together say little about a team's slowdown.
const NEGLIGIBLE_TIME: Duration = Duration::from_millis(5);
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
    /// How long its latest turns have lasted, and how much of that they had a core.
    turn_time: Duration,
    turn_cpu_time: Duration,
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
    /// The time and the thread's CPU time, once the turn has begun.
    began: Option<(Instant, Duration)>,
}

impl CpuGate {
    /// Puts the calling thread in the queue. It must [`wait`](Turn::wait) before it works.
    #[inline]
    pub fn queue(self: &Arc<Self>) -> Turn {
        if !self.is_on.load(Relaxed) {
            return Turn { gate: None, began: None };
        }
        self.state.lock().waiting.push_back(std::thread::current());
        Turn { gate: Some(self.clone()), began: None }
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
        }
        if state.credit < 0.0
            || state.used >= CROWDED_SHARE * state.quota.as_ref().map_or(*MACHINE_CORES, |it| it.cores)
        {
            state.crowded_until = Some(now + CROWDED_TIME);
        }
        let slowdown = state.take_slowdown();

        if !state.waiting.is_empty() && state.is_crowded(now) {
            return Some(f64::INFINITY);
        }
        let is_busy = state.running > 0 || state.last_turn.is_some_and(|turn| now < turn + BUSY_TIME);
        is_busy.then_some(HEADROOM * slowdown * state.used)
    }

    pub(super) fn set_quota(&self, is_on: bool, quota: Option<Quota>) {
        self.is_on.store(is_on, Relaxed);
        let mut state = self.state.lock();
        if quota.is_none() {
            state.credit = 0.0;
        }
        state.quota = quota;
        state.wake_next();
    }
}

impl State {
    fn is_crowded(&self, now: Instant) -> bool {
        self.crowded_until.is_some_and(|until| now < until)
    }

    /// How many times longer its turns last than they would with a core to themselves.
    ///
    /// A team that the kernel starves uses little, which must not count as wanting little.
    fn take_slowdown(&mut self) -> f64 {
        let slowdown = (self.turn_time + NEGLIGIBLE_TIME).div_duration_f64(self.turn_cpu_time + NEGLIGIBLE_TIME);
        self.turn_time = self.turn_time.mul_f64(1.0 - SMOOTHING);
        self.turn_cpu_time = self.turn_cpu_time.mul_f64(1.0 - SMOOTHING);
        slowdown.max(1.0)
    }

    fn has_room(&self) -> bool {
        let now = Instant::now();
        let Some(Quota { cores, .. }) = self.quota else {
            return !self.is_crowded(now) || (self.running as f64) < TURNS_PER_FREE_CORE * *MACHINE_CORES;
        };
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
        self.gate.is_none() || self.began.is_some() || self.try_begin() || {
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
            self.began = Some((Instant::now(), thread_cpu_time()));
        }
        self.began.is_some()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(gate) = &self.gate else { return };
        let spent = self.began.map(|(at, cpu_time)| (at.elapsed(), thread_cpu_time().saturating_sub(cpu_time)));
        let mut state = gate.state.lock();
        if let Some((time, cpu_time)) = spent {
            state.turn_time += time;
            state.turn_cpu_time += cpu_time;
            state.running -= 1;
            state.last_turn = Some(Instant::now());
        } else {
            state.waiting.retain(|thread| thread.id() != std::thread::current().id());
        }
        state.wake_next();
    }
}
