//! Closes clients on threads of their own.
//!
//! Quirk "Closing can hang": with a request under way, librdkafka may take for ever to destroy a client.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::failure::{Failure, Result};

/// Long enough to leave a group that is rebalancing, so that a successor need not wait for a session to time out.
const CLOSE_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_mul(2);
/// While this many are closing no client is made, so that those that hang cannot pile up.
const MAX_CLOSING: usize = 256;

static CLOSING: AtomicUsize = AtomicUsize::new(0);

/// Holds a client. Dropping it closes the client, and waits only so long for that.
pub struct TimedClose<T: Send + 'static> {
    /// It is there until the drop.
    client: Option<T>,
    timeout: Duration,
}

impl<T: Send + 'static> TimedClose<T> {
    pub fn new(make_client: impl FnOnce() -> Result<T>) -> Result<Self> {
        let count = CLOSING.load(SeqCst);
        if count >= MAX_CLOSING {
            return Err(Failure::Broken(format!("{count} Kafka clients have not ended; if that lasts, restart weir")));
        }
        Ok(Self { client: Some(make_client()?), timeout: CLOSE_TIMEOUT })
    }
}

impl<T: Send + 'static> Deref for TimedClose<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.client.as_ref().expect("only the drop takes it")
    }
}

impl<T: Send + 'static> DerefMut for TimedClose<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.client.as_mut().expect("only the drop takes it")
    }
}

impl<T: Send + 'static> Drop for TimedClose<T> {
    fn drop(&mut self) {
        let (sender, closed) = mpsc::channel();
        // A tuple's fields are dropped in order, so the token goes once the client has closed.
        close_in_background((self.client.take(), ClosingToken::new(sender)));
        // Nothing is sent. The wait ends when the sender is dropped.
        let _ = closed.recv_timeout(self.timeout);
    }
}

/// Counts a client as closing for as long as it lives.
struct ClosingToken {
    _sender: mpsc::Sender<()>,
}

impl ClosingToken {
    fn new(sender: mpsc::Sender<()>) -> Self {
        CLOSING.fetch_add(1, SeqCst);
        Self { _sender: sender }
    }
}

impl Drop for ClosingToken {
    fn drop(&mut self) {
        CLOSING.fetch_sub(1, SeqCst);
    }
}

/// Closes a client that has failed, and does not wait at all.
pub fn close_in_background(client: impl Send + 'static) {
    // If no thread starts, the client is dropped here.
    let _ = std::thread::Builder::new().name("closing".into()).spawn(move || drop(client));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It closes once it may, and says so.
    struct SlowClient {
        may_close: mpsc::Receiver<()>,
        has_closed: mpsc::Sender<()>,
    }

    impl Drop for SlowClient {
        fn drop(&mut self) {
            self.may_close.recv().unwrap();
            self.has_closed.send(()).unwrap();
        }
    }

    #[test]
    fn a_drop_waits_for_a_client_that_closes_and_leaves_behind_one_that_hangs() {
        let start = |timeout| {
            let (allow, may_close) = mpsc::channel();
            let (has_closed, closed) = mpsc::channel();
            (TimedClose { client: Some(SlowClient { may_close, has_closed }), timeout }, allow, closed)
        };

        let (client, allow, closed) = start(Duration::from_secs(600));
        allow.send(()).unwrap();
        drop(client);
        assert!(closed.try_recv().is_ok());

        let (client, allow, closed) = start(Duration::from_millis(10));
        drop(client);
        assert!(closed.try_recv().is_err());
        allow.send(()).unwrap();
        closed.recv().unwrap();
    }
}
