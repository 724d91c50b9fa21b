//! What all Kafka clients of the host, or of one team, share: their settings, login and log, and one admin client.

use std::sync::{Arc, OnceLock};

use rdkafka::ClientConfig;

use super::backend::{self, Backend};
use super::client::config::{self, DEFAULT_FETCH_BYTES, Defaults};
use super::client::{ClientFactory, KafkaConsumer, SharedAdmin};
use super::failure::Result;
use super::ffi;
use crate::config::{Config, KafkaSettings};
use crate::telemetry::Logger;

/// A Kafka cluster, as one user reaches it.
pub struct Kafka {
    pub settings: KafkaSettings,
    /// What the names of weir's own groups start with.
    pub(super) prefix: String,
    pub(super) factory: Arc<ClientFactory>,
    pub(super) admin: SharedAdmin,
    backend: OnceLock<Box<dyn Backend>>,
}

impl Kafka {
    /// Fails only on settings that cannot work. It does not wait for a broker.
    pub fn new(config: &Config, logger: Logger) -> Result<Arc<Self>> {
        Self::with_settings(&config.kafka, config, logger)
    }

    /// As [`new`](Self::new), with a team's settings in place of the host's.
    pub fn with_settings(settings: &KafkaSettings, config: &Config, logger: Logger) -> Result<Arc<Self>> {
        let factory = Arc::new(ClientFactory::new(settings, logger)?);
        let admin = SharedAdmin::new(config::admin(settings), factory.clone())
            .map_err(|failure| config::name_unreadable_file(settings, failure))?;

        // The other half is for what waits to be written.
        ffi::limit_unpacked_bytes(config.limits.kafka_buffers / 2);
        ffi::limit_batch_bytes(config.host_memory / 8);
        Ok(Arc::new(Self {
            settings: settings.clone(),
            prefix: config.prefix(),
            factory,
            admin,
            backend: OnceLock::new(),
        }))
    }

    /// Fails until a broker has answered once.
    pub fn connect(&self) -> Result<()> {
        self.backend()?;
        Ok(())
    }

    /// Says why the clients have no token, if they need one.
    pub fn token_problem(&self) -> Option<String> {
        self.factory.errors.token_problem()
    }

    /// The first call that succeeds waits for a broker.
    pub(super) fn backend(&self) -> Result<&dyn Backend> {
        if let Some(backend) = self.backend.get() {
            return Ok(&**backend);
        }
        if let Some(tokens) = &self.factory.tokens {
            tokens.await_first_attempt();
        }
        let backend = backend::detect(&self.admin.lease(), &self.settings)?;
        Ok(&**self.backend.get_or_init(|| backend))
    }

    /// The topic that has the event traces when the config names none.
    pub fn default_traces_topic(&self) -> Result<Option<&'static str>> {
        Ok(self.backend()?.default_traces_topic())
    }

    /// Logs the shared admin client's errors. Its queues grow until this is called.
    pub fn serve_events(&self) {
        self.admin.lease().serve_events();
    }

    pub(super) fn consumer_config(&self, group: &str, fetch_bytes: usize, defaults: &Defaults) -> Result<ClientConfig> {
        let defaults = [self.backend()?.consumer_defaults(), defaults].concat();
        Ok(config::consumer(&self.settings, group, fetch_bytes, &defaults))
    }

    /// For any consumer but a worker's. It is no static member, since that id belongs to a worker.
    pub(super) fn standalone_config(&self, group: &str, defaults: &Defaults) -> Result<ClientConfig> {
        let mut config = self.consumer_config(group, DEFAULT_FETCH_BYTES, defaults)?;
        config.remove("group.instance.id");
        Ok(config)
    }

    /// A consumer that joins no group and commits nothing. A topic's id is its index in `topics`.
    pub(super) fn groupless_consumer(&self, topics: Vec<Arc<str>>, defaults: &Defaults) -> Result<KafkaConsumer> {
        Ok(KafkaConsumer::new(&self.groupless_config(defaults)?, topics, &self.factory)?.without_group())
    }

    pub(super) fn groupless_config(&self, defaults: &Defaults) -> Result<ClientConfig> {
        // librdkafka assigns partitions only to a consumer that names some group.
        self.standalone_config(&format!("{}.reader", self.prefix), defaults)
    }
}
