//! Leaves a little time between two fetches over one connection.
//!
//! Quirk "A consumer fetches again at once".
//! Under steady traffic each fetch then brings a few records, and wakes several threads for them. `fetch.min.bytes`
//! would hold back a lone record too. So `build.rs` has the linker send librdkafka's own call for a fetch through here.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

/// From the start of one fetch to that of the next. A fetch that has had to wait for its records adds nothing to that,
/// and in a backlog it allows for 250 MB a second.
const MIN_FETCH_INTERVAL: Duration = Duration::from_millis(4);

thread_local! {
    /// Each connection has a thread.
    static LAST_FETCH: Cell<Option<Instant>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn __real_rd_kafka_broker_fetch_toppars(broker: *mut c_void, now: i64) -> c_int;
}

/// librdkafka holds no lock here, and has no fetch under way on this connection.
///
/// # Safety
/// As for librdkafka's own: `broker` is live, and this is its thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rd_kafka_broker_fetch_toppars(broker: *mut c_void, now: i64) -> c_int {
    if let Some(last_fetch) = LAST_FETCH.get() {
        std::thread::sleep(MIN_FETCH_INTERVAL.saturating_sub(last_fetch.elapsed()));
    }
    LAST_FETCH.set(Some(Instant::now()));
    // SAFETY: the caller's promise.
    unsafe { __real_rd_kafka_broker_fetch_toppars(broker, now) }
}
