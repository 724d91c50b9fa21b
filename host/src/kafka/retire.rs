//! Ends clients on threads of their own. With a request under way, librdkafka may take for ever to end one.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use super::{Failure, PATIENCE, Result};

/// Long enough to leave a group that is rebalancing, so that a successor need not wait for a session to time out.
const ENDING_TIME: Duration = PATIENCE.saturating_mul(2);
/// Past this many, no client is made, so that those that never end cannot pile up.
const MAX_ENDING: usize = 256;

static ENDING: AtomicUsize = AtomicUsize::new(0);

/// Holds a client, and waits only so long for it to end.
pub struct Retiring<T: Send + 'static> {
    /// It is there until the drop.
    client: Option<T>,
    wait: Duration,
}

impl<T: Send + 'static> Retiring<T> {
    pub(super) fn new(make: impl FnOnce() -> Result<T>) -> Result<Self> {
        match ENDING.load(SeqCst) {
            ..MAX_ENDING => Ok(Self { client: Some(make()?), wait: ENDING_TIME }),
            count => Err(Failure::Broken(format!("{count} Kafka clients have not ended; if that lasts, restart weir"))),
        }
    }
}

impl<T: Send + 'static> Deref for Retiring<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.client.as_ref().expect("only the drop takes it")
    }
}

impl<T: Send + 'static> DerefMut for Retiring<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.client.as_mut().expect("only the drop takes it")
    }
}

impl<T: Send + 'static> Drop for Retiring<T> {
    fn drop(&mut self) {
        let (alive, ended) = mpsc::channel::<()>();
        ENDING.fetch_add(1, SeqCst);
        // A tuple's fields are dropped in order.
        retire((self.client.take(), Counted, alive));
        let _ = ended.recv_timeout(self.wait);
    }
}

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        ENDING.fetch_sub(1, SeqCst);
    }
}

/// Drops a client that has failed, and does not wait at all.
pub(super) fn retire(client: impl Send + 'static) {
    // If no thread starts, it is dropped here.
    let _ = std::thread::Builder::new().name("retiring".into()).spawn(move || drop(client));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It ends once it may, and says so.
    struct Client {
        may_end: mpsc::Receiver<()>,
        has_ended: mpsc::Sender<()>,
    }

    impl Drop for Client {
        fn drop(&mut self) {
            self.may_end.recv().unwrap();
            self.has_ended.send(()).unwrap();
        }
    }

    #[test]
    fn a_drop_waits_for_a_client_that_ends_and_leaves_behind_one_that_hangs() {
        let start = |wait| {
            let ((release, may_end), (has_ended, ended)) = (mpsc::channel(), mpsc::channel());
            (Retiring { client: Some(Client { may_end, has_ended }), wait }, release, ended)
        };

        let (client, release, ended) = start(Duration::from_secs(600));
        release.send(()).unwrap();
        drop(client);
        assert!(ended.try_recv().is_ok());

        let (client, release, ended) = start(Duration::from_millis(10));
        drop(client);
        assert!(ended.try_recv().is_err());
        release.send(()).unwrap();
        ended.recv().unwrap();
    }
}
