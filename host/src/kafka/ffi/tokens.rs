//! Gives an OAUTHBEARER token to every client that is open.
//!
//! Quirk "The token callback sends no extensions and skips admin clients".

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rdkafka::bindings as sys;

use super::client::NativeClient;
use super::pointers::c_string;

/// librdkafka wants to be told a token's life, but uses it only to time that callback.
const NOMINAL_LIFE: Duration = Duration::from_secs(24 * 3600);

/// The clients that sign in with one token.
pub struct TokenHolders {
    /// Names and values by turns.
    extensions: Vec<CString>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<CString>,
    /// Each is kept alive here, so a token never meets a client that is being destroyed.
    clients: HashMap<u64, Arc<dyn NativeClient>>,
    next_id: u64,
}

/// A client's place among the holders, which it loses when this is dropped.
pub(super) struct Holding {
    holders: Arc<TokenHolders>,
    id: u64,
}

impl TokenHolders {
    pub fn new(extensions: &[(String, String)]) -> Self {
        let extensions = extensions.iter().flat_map(|(name, value)| [c_string(name), c_string(value)]).collect();
        Self { extensions, state: Mutex::default() }
    }

    /// Gives it to the clients that there are, and to those that come later.
    pub fn set_token(&self, token: &str) {
        let token = c_string(token);
        let mut state = self.state.lock();
        for client in state.clients.values() {
            self.give(&**client, &token);
        }
        state.token = Some(token);
    }

    pub(super) fn add(self: &Arc<Self>, client: Arc<dyn NativeClient>) -> Holding {
        let mut state = self.state.lock();
        if let Some(token) = &state.token {
            self.give(&*client, token);
        }
        let id = state.next_id;
        state.next_id += 1;
        state.clients.insert(id, client);
        Holding { holders: self.clone(), id }
    }

    /// The token and the extensions have been checked, so only a client with another mechanism refuses them.
    fn give(&self, client: &dyn NativeClient, token: &CString) {
        let expires = (SystemTime::now() + NOMINAL_LIFE).duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut extensions: Vec<_> = self.extensions.iter().map(|text| text.as_ptr()).collect();
        let mut error: [c_char; 256] = [0; 256];
        // SAFETY: the client is live, each array goes with its length, and librdkafka copies the texts.
        unsafe {
            sys::rd_kafka_oauthbearer_set_token(
                client.handle(),
                token.as_ptr(),
                expires.as_millis() as i64,
                c"weir".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                error.as_mut_ptr(),
                error.len(),
            );
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        let client = self.holders.state.lock().clients.remove(&self.id);
        // Destroying a client can hang, so that must not happen under the lock.
        drop(client);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use rdkafka::ClientConfig;
    use rdkafka::producer::BaseProducer;

    use super::*;

    #[test]
    fn clients_close_while_tokens_arrive_and_none_is_kept_open() {
        let holders = Arc::new(TokenHolders::new(&[("a".into(), "b".into())]));
        let mut config = ClientConfig::new();
        config.set("security.protocol", "SASL_PLAINTEXT").set("sasl.mechanism", "OAUTHBEARER");
        let is_done = AtomicBool::new(false);

        let still_open = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    holders.set_token("token");
                    std::thread::yield_now();
                }
            });
            let stays_open = || {
                let client = Arc::new(config.create::<BaseProducer>().unwrap());
                let watched = Arc::downgrade(&client);
                drop(holders.add(client));
                watched.upgrade().is_some()
            };
            let still_open = (0..20).filter(|_| stays_open()).count();
            is_done.store(true, SeqCst);
            still_open
        });
        assert_eq!(still_open, 0);
    }
}
