//! The CPU time of threads.

#![allow(unsafe_code)]

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The CPU time of the calling thread.
#[inline]
pub fn thread_cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// One thread's CPU clock, which any other thread may read.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ThreadClock(libc::clockid_t);

impl ThreadClock {
    pub fn of_this_thread() -> Self {
        let mut id = 0;
        // SAFETY: the thread is live, and `id` can be written. For its own thread the call cannot fail.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) };
        Self(id)
    }

    /// Gives zero once the thread has ended.
    pub fn read(self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` can be written, and the kernel checks the id.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}
