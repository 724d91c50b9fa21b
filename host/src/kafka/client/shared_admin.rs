//! The admin client that all of one user's work shares. One that has failed is replaced.
//!
//! Quirk "An admin client keeps stale leaders", and the addresses that it knew when it failed.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientConfig;

use super::admin::Admin;
use super::close::{TimedClose, close_in_background};
use super::factory::ClientFactory;
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::failure::Result;
use crate::telemetry::Account;

/// A client is kept at least this long, so that a fault that lasts does not cost a new one for each request.
const MIN_AGE: Duration = Duration::from_millis(2500);
/// A lease that lasts this long has timed out. It is a little less than the timeout, since a timer may go off early.
const TIMED_OUT_AFTER: Duration = REQUEST_TIMEOUT.saturating_sub(Duration::from_millis(100));

pub struct SharedAdmin {
    config: ClientConfig,
    factory: Arc<ClientFactory>,
    current: Mutex<CurrentAdmin>,
}

struct CurrentAdmin {
    admin: Arc<TimedClose<Admin>>,
    made: Instant,
}

/// The use of the shared client for one request.
pub struct AdminLease {
    admin: Arc<TimedClose<Admin>>,
    began: Instant,
}

impl CurrentAdmin {
    fn new(config: &ClientConfig, factory: &ClientFactory) -> Result<Self> {
        let admin = Account::excluding(|| TimedClose::new(|| Admin::new(config, factory)))?;
        Ok(Self { admin: Arc::new(admin), made: Instant::now() })
    }
}

impl SharedAdmin {
    pub fn new(config: ClientConfig, factory: Arc<ClientFactory>) -> Result<Self> {
        let current = Mutex::new(CurrentAdmin::new(&config, &factory)?);
        Ok(Self { config, factory, current })
    }

    pub fn lease(&self) -> AdminLease {
        let mut current = self.current.lock();
        let mut replaced = None;
        if current.admin.has_failed()
            && current.made.elapsed() > MIN_AGE
            && let Ok(new) = CurrentAdmin::new(&self.config, &self.factory)
        {
            replaced = Some(std::mem::replace(&mut *current, new));
        }
        let admin = current.admin.clone();
        drop(current);

        if let Some(replaced) = replaced {
            close_in_background(replaced);
        }
        AdminLease { admin, began: Instant::now() }
    }
}

impl AdminLease {
    /// Keeps the client open past the lease, for a request that nobody waits for.
    pub(super) fn keep_open(&self) -> Arc<TimedClose<Admin>> {
        self.admin.clone()
    }
}

impl Deref for AdminLease {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.admin
    }
}

impl Drop for AdminLease {
    fn drop(&mut self) {
        if self.began.elapsed() > TIMED_OUT_AFTER {
            self.admin.serve_events();
            self.admin.mark_failed();
        }
    }
}
