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
/// The cache would not take a heavier schema, and the record that waits for that would wait for good.
const MAX_WEIGHT: u64 = MAX_CACHE_BYTES / 4 * 3;
/// A parsed schema is taken to need so many times the size of its text, and [`SCHEMA_OVERHEAD_BYTES`] more.
const BYTES_PER_TEXT_BYTE: usize = 16;
const SCHEMA_OVERHEAD_BYTES: usize = 32 << 10;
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
    /// The memory that it is taken to need.
    bytes: usize,
}

#[derive(Clone)]
struct ByteWeighter;

impl Weighter<SchemaId, CachedSchema> for ByteWeighter {
    fn weight(&self, _: &SchemaId, cached: &CachedSchema) -> u64 {
        MAX_WEIGHT.min(cached.bytes as u64)
    }
}

impl Registry {
    /// Gives none if the settings name no registry. It connects only when it is first asked something.
    pub fn new(settings: &RegistrySettings) -> Option<Arc<Self>> {
        Self::with_api(settings, Api::new(settings))
    }

    /// As [`new`](Self::new), but a schema that would be registered gets an id which only this process knows.
    pub fn read_only(settings: &RegistrySettings) -> Option<Arc<Self>> {
        let mut api = Api::new(settings);
        api.kept = Some(Mutex::default());
        Self::with_api(settings, api)
    }

    fn with_api(settings: &RegistrySettings, api: Api) -> Option<Arc<Self>> {
        if settings.urls.is_empty() {
            return None;
        }
        Some(Arc::new(Self {
            settings: settings.clone(),
            api,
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
        self.remember(id, schema, fetched.bytes);
        Ok(())
    }

    fn remember(&self, id: SchemaId, schema: FrameSchema, text_bytes: usize) {
        let bytes = SCHEMA_OVERHEAD_BYTES + BYTES_PER_TEXT_BYTE * text_bytes + schema.expanded_bytes();
        self.cache.lock().insert(id, CachedSchema { schema: Arc::new(schema), bytes });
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::tests::load;
    use crate::schema::{MAX_SCHEMA_BYTES, SchemaType, Source};

    /// Has a new cache remember a schema under `count` ids, and tells how many of them it keeps.
    fn kept(count: u32, schema_type: SchemaType, text: &str) -> usize {
        let config = load(r#"kafka.schema.registry.url = "http://127.0.0.1:9""#, &[]).unwrap();
        let registry = Registry::new(&config.registry).unwrap();
        let ids = || (0..count).map(SchemaId::Number);
        for id in ids() {
            registry.remember(id, FrameSchema::parse(schema_type, &Source::new(text)).unwrap(), text.len());
            assert!(registry.cached(id).is_some(), "the record that waits for a schema must get it");
        }
        ids().filter_map(|id| registry.cached(id)).count()
    }

    #[test]
    fn the_cache_keeps_many_small_schemas_and_few_large_ones() {
        assert_eq!(kept(1000, SchemaType::Avro, r#""int""#), 1000);
        assert!((1000..2048).contains(&kept(5000, SchemaType::Avro, r#""int""#)));
        assert!((1..=2).contains(&kept(5, SchemaType::Json, &" ".repeat(MAX_SCHEMA_BYTES))));
    }

    #[test]
    fn a_schema_that_is_far_larger_than_its_text_counts_as_large() {
        // Each has 10 MB of full names.
        let messages: String = (0..1000).map(|n| format!("message M{n} {{}}")).collect();
        assert!(kept(8, SchemaType::Protobuf, &format!("package {}; {messages}", "a".repeat(10_000))) <= 3);

        let heaviest = format!("package {}; {messages}{}", "a".repeat(16_700), " ".repeat(MAX_SCHEMA_BYTES - 40_000));
        assert_eq!(kept(2, SchemaType::Protobuf, &heaviest), 1);

        // Each has 3 MB of defaults.
        let record = |name, fields| json!({"type": "record", "name": name, "fields": fields});
        let wordy = record("Wordy", vec![json!({"name": "a", "type": "string", "default": "x".repeat(10_000)})]);
        let fields = (0..300).map(|n| json!({"name": format!("f{n}"), "type": "Wordy", "default": {}})).collect();
        assert!(kept(30, SchemaType::Avro, &json!([wordy, record("Many", fields)]).to_string()) <= 21);
    }
}
