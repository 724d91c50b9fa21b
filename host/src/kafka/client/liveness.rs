//! Finds out whether a client that has met an error still reaches a broker.
//!
//! Quirk "Going back to the bootstrap servers has no back-off". That is turned off, so a client knows only the brokers
//! that it last heard of. If they come back at other addresses it must fail, and be made anew.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error_log::ClientErrorLog;
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::failure::Result;
use crate::kafka::ffi::{self, EventKind, NativeClient};

/// How long a client may try to connect again by itself.
const RECONNECT_TIME: Duration = Duration::from_secs(15);

/// Each consumer and each producer has one.
pub struct LivenessCheck {
    pub errors: Arc<ClientErrorLog>,
    /// The first error since the last check. librdkafka has no event for a connection that is back.
    first_error: Option<Instant>,
}

impl LivenessCheck {
    pub fn new(errors: Arc<ClientErrorLog>) -> Self {
        Self { errors, first_error: None }
    }

    /// As [`ClientErrorLog::report`].
    pub fn report(&mut self, event: EventKind) -> Result<()> {
        if matches!(event, EventKind::Error { .. }) && self.first_error.is_none() {
            self.first_error = Some(Instant::now());
        }
        self.errors.report(event)
    }

    /// Fails if the client has had time to connect again, and no broker answers it.
    pub fn check(&mut self, client: &impl NativeClient) -> Result<()> {
        let is_due = self.first_error.is_some_and(|time| time.elapsed() > RECONNECT_TIME);
        if !is_due {
            return Ok(());
        }
        self.first_error = None;
        if ffi::reaches_a_broker(client, REQUEST_TIMEOUT) { Ok(()) } else { Err(self.errors.unreachable()) }
    }
}
