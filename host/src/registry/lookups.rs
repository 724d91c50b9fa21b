//! Finds the schemas that one application's records name, at a bounded rate of requests.
//!
//! Each application has its own, so that one with a flood of unknown ids does not use up another's requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::error::RegistryError;
use super::shared::{RETRY_DELAY, Registry, in_background};
use crate::schema::{FrameSchema, SchemaId};

/// The least time from one lookup to the next.
const LOOKUP_INTERVAL: Duration = Duration::from_millis(20);
const MAX_OPEN_LOOKUPS: usize = 4;
/// How long a failure is remembered. It is short, since a schema may be registered a moment later.
const FAILURE_LIFETIME: Duration = Duration::from_secs(5);

/// One application's way to the schemas of the registry. Its workers share it.
pub struct Lookups {
    pub registry: Arc<Registry>,
    state: Mutex<State>,
    has_outcome: Condvar,
}

struct State {
    open: Vec<SchemaId>,
    /// The rate of lookups and their lifetime bound them.
    failures: HashMap<SchemaId, FailedLookup>,
    next_lookup_at: Instant,
}

struct FailedLookup {
    error: RegistryError,
    at: Instant,
}

impl Lookups {
    pub fn new(registry: Arc<Registry>) -> Arc<Self> {
        let state = State { open: Vec::new(), failures: HashMap::new(), next_lookup_at: Instant::now() };
        Arc::new(Self { registry, state: Mutex::new(state), has_outcome: Condvar::new() })
    }

    /// Waits for the registry until the deadline at most. The lookup then goes on, so a later call can succeed.
    pub fn find(self: &Arc<Self>, id: SchemaId, deadline: Instant) -> Result<Arc<FrameSchema>, RegistryError> {
        let mut state = self.state.lock();
        loop {
            if let Some(schema) = self.registry.cached(id) {
                return Ok(schema);
            }
            if let Some(error) = state.fresh_failure(id) {
                return Err(error);
            }
            if !state.open.contains(&id) && state.open.len() < MAX_OPEN_LOOKUPS {
                self.begin(id, &mut state)?;
            }
            if self.has_outcome.wait_until(&mut state, deadline).timed_out() {
                return Err(state.reason_to_wait(id));
            }
        }
    }

    fn begin(self: &Arc<Self>, id: SchemaId, state: &mut State) -> Result<(), RegistryError> {
        let begins_at = state.next_lookup_at.max(Instant::now());
        let registry = self.registry.clone();
        let request = move || {
            std::thread::sleep(begins_at.saturating_duration_since(Instant::now()));
            registry.fetch(id)
        };
        let lookups = self.clone();
        in_background(request, move |outcome| lookups.end(id, outcome))?;

        state.next_lookup_at = begins_at + LOOKUP_INTERVAL;
        state.open.push(id);
        Ok(())
    }

    fn end(&self, id: SchemaId, outcome: Result<(), RegistryError>) {
        let mut state = self.state.lock();
        state.open.retain(|open| *open != id);
        state.failures.retain(|failed_id, failed| *failed_id != id && failed.at.elapsed() < FAILURE_LIFETIME);
        if let Err(error) = outcome {
            state.failures.insert(id, FailedLookup { error, at: Instant::now() });
        }
        self.has_outcome.notify_all();
    }
}

impl State {
    /// The error of a lookup that is not to be made again yet.
    fn fresh_failure(&self, id: SchemaId) -> Option<RegistryError> {
        let FailedLookup { error, at } = self.failures.get(&id)?;
        let holds_for = match error {
            RegistryError::Unavailable(_) => RETRY_DELAY,
            RegistryError::Refused(_) => FAILURE_LIFETIME,
        };
        if at.elapsed() < holds_for { Some(error.clone()) } else { None }
    }

    /// While a lookup is made again, the reason stays the same, so that an outage is logged once.
    fn reason_to_wait(&self, id: SchemaId) -> RegistryError {
        match self.failures.get(&id) {
            Some(FailedLookup { error: error @ RegistryError::Unavailable(_), .. }) => error.clone(),
            _ => RegistryError::no_answer_yet(),
        }
    }
}
