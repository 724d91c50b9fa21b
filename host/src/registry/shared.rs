//! What all applications of a process share of the registry: its connections, and the schemas that were read.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::api::Api;
use super::error::RegistryError;
use crate::config::RegistrySettings;
use crate::schema::{FrameSchema, SchemaId};

const MAX_CACHE_BYTES: u64 = 64 << 20;
/// A parsed schema is taken to need so many times the size of its text, and [`SCHEMA_OVERHEAD_BYTES`] more.
const BYTES_PER_TEXT_BYTE: u64 = 16;
const SCHEMA_OVERHEAD_BYTES: u64 = 32 << 10;
const TYPICAL_CACHED_SCHEMAS: usize = 1000;
/// Room for the parsers, which recurse.
const THREAD_STACK_BYTES: usize = 8 << 20;
/// How long a failed request is not made again.
pub(super) const RETRY_DELAY: Duration = Duration::from_secs(1);
/// How long a new version waits to hear whether its schemas are taken. Other deployments wait meanwhile.
const DEPLOY_PATIENCE: Duration = Duration::from_secs(3);
/// After one version has waited in vain, no other does for this long.
const SLOW_TIME: Duration = Duration::from_secs(15);

/// A schema registry.
pub struct Registry {
    pub settings: RegistrySettings,
    pub(super) api: Api,
    cache: Mutex<Cache<SchemaId, CachedSchema, ByteWeighter>>,
    slow_until: Mutex<Instant>,
}

#[derive(Clone)]
struct CachedSchema {
    schema: Arc<FrameSchema>,
    text_bytes: usize,
}

/// Weighs a schema by the memory that it is taken to need.
#[derive(Clone)]
struct ByteWeighter;

impl Weighter<SchemaId, CachedSchema> for ByteWeighter {
    fn weight(&self, _: &SchemaId, cached: &CachedSchema) -> u64 {
        SCHEMA_OVERHEAD_BYTES + BYTES_PER_TEXT_BYTE * cached.text_bytes as u64
    }
}

impl Registry {
    /// Gives none if the settings name no registry. It connects only when it is first asked something.
    pub fn new(settings: &RegistrySettings) -> Option<Arc<Self>> {
        if settings.urls.is_empty() {
            return None;
        }
        Some(Arc::new(Self {
            settings: settings.clone(),
            api: Api::new(settings),
            cache: Mutex::new(Cache::with_weighter(TYPICAL_CACHED_SCHEMAS, MAX_CACHE_BYTES, ByteWeighter)),
            slow_until: Mutex::new(Instant::now()),
        }))
    }

    /// Calls `wait` with the deadline for a new version's schemas. That is now if the registry has just been too slow,
    /// so that many versions together wait no longer than one.
    pub fn with_deploy_patience<T>(&self, wait: impl FnOnce(Instant) -> T) -> T {
        let began = Instant::now();
        if began < *self.slow_until.lock() {
            return wait(began);
        }
        let outcome = wait(began + DEPLOY_PATIENCE);
        if began.elapsed() >= DEPLOY_PATIENCE {
            *self.slow_until.lock() = Instant::now() + SLOW_TIME;
        }
        outcome
    }

    pub(super) fn cached(&self, id: SchemaId) -> Option<Arc<FrameSchema>> {
        self.cache.lock().get(&id).map(|cached| cached.schema.clone())
    }

    /// Asks for a schema, and puts it in the cache. It blocks.
    pub(super) fn fetch(&self, id: SchemaId) -> Result<(), RegistryError> {
        let fetched = self.api.by_id(id)?;
        let schema = FrameSchema::parse(fetched.schema_type, &fetched.source).map_err(|error| {
            RegistryError::refused(format_args!("has a schema with the id {id} that weir cannot use: {error}"))
        })?;
        self.cache.lock().insert(id, CachedSchema { schema: Arc::new(schema), text_bytes: fetched.bytes });
        Ok(())
    }
}

/// Runs `request` on a thread of its own, and gives its outcome to `on_outcome` there.
pub(super) fn in_background<T>(
    request: impl FnOnce() -> Result<T, RegistryError> + Send + 'static,
    on_outcome: impl FnOnce(Result<T, RegistryError>) + Send + 'static,
) -> Result<(), RegistryError> {
    let run = move || {
        // Whoever waits must get an outcome, even if a parser has a bug.
        let outcome = catch_unwind(AssertUnwindSafe(request));
        on_outcome(outcome.unwrap_or_else(|_| Err(RegistryError::refused("has a schema that weir fails on"))));
    };
    match std::thread::Builder::new().name("registry".into()).stack_size(THREAD_STACK_BYTES).spawn(run) {
        Ok(_) => Ok(()),
        Err(error) => Err(RegistryError::unavailable(format_args!("cannot be asked, for lack of a thread: {error}"))),
    }
}
