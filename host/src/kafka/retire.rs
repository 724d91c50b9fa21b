//! Ends clients that have failed. With a request under way, librdkafka may take for ever to do that.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Past this many, the caller waits, so that clients that never end cannot pile up.
const MOST_ENDING: usize = 32;

static ENDING: AtomicUsize = AtomicUsize::new(0);

struct Place;

impl Drop for Place {
    fn drop(&mut self) {
        ENDING.fetch_sub(1, SeqCst);
    }
}

/// Drops it on a thread of its own.
pub(super) fn retire(client: impl Send + 'static) {
    let has_room = ENDING.fetch_add(1, SeqCst) < MOST_ENDING;
    let ending = (client, Place);
    if has_room {
        // If no thread starts, it is dropped here.
        let _ = std::thread::Builder::new().name("retiring".into()).spawn(move || drop(ending));
    }
}
