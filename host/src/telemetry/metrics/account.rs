//! What an application costs: the CPU time of its threads, and the bytes that its Kafka clients move.
//!
//! A thread works for at most one account. Clients and threads that it makes work for the same.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::series::Series;
use crate::telemetry::thread_clock::ThreadClock;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Account>>> = const { RefCell::new(None) };
}

/// The meters of one application. It lasts for as long as a thread or a client works for it.
pub struct Account {
    pub bytes_read: Series,
    pub bytes_written: Series,
    cpu_time: Series,
    threads: Mutex<Threads>,
}

/// The threads that work for an account.
#[derive(Default)]
struct Threads {
    /// Each clock, with its time when it was last read.
    clocks: Vec<(ThreadClock, Duration)>,
    /// What they have used since [`Account::take_cpu_time`] was last called.
    untaken: Duration,
}

/// Takes a thread out of its account, also after a panic.
struct Membership(Arc<Account>, ThreadClock);

impl Account {
    pub(super) fn new(cpu_time: Series, bytes_read: Series, bytes_written: Series) -> Self {
        Self { bytes_read, bytes_written, cpu_time, threads: Mutex::default() }
    }

    /// The account for which this thread works.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Does the work of a thread that has no account yet for this one.
    pub fn run<T>(self: Arc<Self>, work: impl FnOnce() -> T) -> T {
        let clock = ThreadClock::of_this_thread();
        self.threads.lock().clocks.push((clock, clock.read()));
        CURRENT.set(Some(self.clone()));
        let _membership = Membership(self, clock);
        work()
    }

    /// Wraps the work of a new thread, so that it counts for the account of the thread that calls this.
    pub fn inherited_by<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
        let account = Self::current();
        move || match account {
            Some(account) => account.run(work),
            None => work(),
        }
    }

    /// Makes something that other applications share, so that its threads count for none.
    pub fn excluding<T>(make: impl FnOnce() -> T) -> T {
        let account = CURRENT.take();
        let made = make();
        CURRENT.set(account);
        made
    }

    /// The CPU time that its threads have used since the last call.
    pub fn take_cpu_time(&self) -> Duration {
        self.update();
        std::mem::take(&mut self.threads.lock().untaken)
    }

    /// Brings `weir.cpu.time` up to date.
    pub(super) fn update(&self) {
        self.update_where(&mut self.threads.lock(), |_| true);
    }

    fn update_where(&self, threads: &mut Threads, is_wanted: impl Fn(ThreadClock) -> bool) {
        let mut used = Duration::ZERO;
        for (clock, last_time) in threads.clocks.iter_mut().filter(|(clock, _)| is_wanted(*clock)) {
            let time = clock.read().max(*last_time);
            used += time - std::mem::replace(last_time, time);
        }
        threads.untaken += used;
        self.cpu_time.record(used);
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let Self(account, own_clock) = self;
        let mut threads = account.threads.lock();
        account.update_where(&mut threads, |clock| clock == *own_clock);
        threads.clocks.retain(|(clock, _)| clock != own_clock);
        CURRENT.set(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::thread_cpu_time;

    fn burn(time: Duration) {
        let end = thread_cpu_time() + time;
        while thread_cpu_time() < end {}
    }

    #[test]
    fn an_account_has_the_time_of_its_threads_and_of_those_that_they_start() {
        const STEP: Duration = Duration::from_millis(40);
        let account = Arc::new(Account::new(Series::default(), Series::default(), Series::default()));
        burn(STEP);
        account.clone().run(|| {
            burn(STEP);
            std::thread::spawn(Account::inherited_by(|| burn(STEP))).join().unwrap();
            Account::excluding(|| std::thread::spawn(Account::inherited_by(|| burn(STEP)))).join().unwrap();
        });
        burn(STEP);

        let used = account.take_cpu_time();
        assert!((2 * STEP..3 * STEP).contains(&used), "{used:?}");
        assert_eq!(account.cpu_time.get(), used.as_nanos() as u64);
        assert_eq!(account.take_cpu_time(), Duration::ZERO);
    }
}
