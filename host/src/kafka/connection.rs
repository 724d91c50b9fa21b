//! What all of a process's Kafka clients share: their settings, and a way to ask the cluster.

use std::sync::{Arc, OnceLock};

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

use super::Result;
use super::admin::{Lease, SharedAdmin};
use super::troubles::Troubles;
use crate::config::{Config, KafkaSettings};
use crate::telemetry::Logger;

pub struct Kafka {
    pub(super) settings: KafkaSettings,
    /// What weir's own groups start with.
    pub(super) prefix: String,
    pub(super) troubles: Arc<Troubles>,
    admin: SharedAdmin,
    is_embedded: OnceLock<bool>,
}

impl Kafka {
    /// Fails only on settings that cannot work. It does not wait for a broker.
    pub fn new(config: &Config, logger: Logger) -> Result<Arc<Self>> {
        let troubles = Arc::new(Troubles::new(logger, config.kafka.brokers().into()));
        let admin = SharedAdmin::new(client_config(&config.kafka, &[], None), troubles.clone())?;
        Ok(Arc::new(Self {
            settings: config.kafka.clone(),
            prefix: config.prefix(),
            troubles,
            admin,
            is_embedded: OnceLock::new(),
        }))
    }

    pub(super) fn admin(&self) -> Lease {
        self.admin.lease()
    }

    /// Whether the broker is librdkafka's mock, which has no transactions and no administration.
    /// It fails while no broker answers.
    pub fn is_embedded(&self) -> Result<bool> {
        if let Some(&known) = self.is_embedded.get() {
            return Ok(known);
        }
        let admin = self.admin();
        let id = admin.cluster_id().ok_or_else(|| admin.unreachable())?;
        Ok(*self.is_embedded.get_or_init(|| id.starts_with("mockCluster")))
    }

    /// Logs what the shared clients have to say. Their queues grow until this is called.
    pub fn serve_events(&self) {
        self.admin().serve_events();
    }

    pub(super) fn consumer_config(&self, group: &str, defaults: &[(&str, &str)]) -> Result<ClientConfig> {
        let is_embedded = self.is_embedded()?;
        let shared = [
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "2000"),
            ("group.protocol", if is_embedded { "consumer" } else { "classic" }),
            // The mock waits this out even when a record arrives.
            ("fetch.wait.max.ms", if is_embedded { "10" } else { "500" }),
            // The default stalls for a second whenever the buffer has been full.
            ("fetch.queue.backoff.ms", "2"),
            ("fetch.error.backoff.ms", "100"),
        ];
        let mut config = client_config(&self.settings, &[&shared, defaults].concat(), Some(&self.settings.consumer));
        if config.get("group.protocol") == Some("classic") {
            config.set("partition.assignment.strategy", "cooperative-sticky");
        } else {
            config.remove("session.timeout.ms").remove("heartbeat.interval.ms");
        }
        config.set("group.id", group).set("enable.auto.commit", "false").set("enable.auto.offset.store", "false");
        config
            .set("auto.offset.reset", "earliest")
            .set("isolation.level", "read_committed")
            .set("enable.partition.eof", "true");
        Ok(config)
    }

    pub(super) fn producer_config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = client_config(&self.settings, defaults, Some(&self.settings.producer));
        config.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        config
    }
}

/// Finds what is wrong with certificates, keys and mechanisms, with a client that knows no broker.
pub fn check_settings(config: &Config) -> Result<()> {
    let mut alone = client_config(&config.kafka, &[], Some(&config.kafka.producer));
    Ok(alone.remove("bootstrap.servers").create::<rdkafka::producer::BaseProducer>().map(drop)?)
}

fn client_config(
    settings: &KafkaSettings,
    defaults: &[(&str, &str)],
    own: Option<&std::collections::BTreeMap<String, String>>,
) -> ClientConfig {
    let shared = [
        ("client.id", "weir"),
        ("socket.nagle.disable", "true"),
        ("socket.keepalive.enable", "true"),
        // A client leaves half of this between its first connections.
        ("reconnect.backoff.ms", "20"),
        ("reconnect.backoff.max.ms", "2000"),
        // librdkafka's way back to the bootstrap servers has no back-off, and starts a thread for each try.
        // Clients that hear from no broker are made anew instead.
        ("metadata.recovery.strategy", "none"),
        // New partitions are found this soon.
        ("topic.metadata.refresh.interval.ms", "10000"),
        ("topic.metadata.propagation.max.ms", "10000"),
        ("enable.metrics.push", "false"),
    ];
    let given =
        settings.common.iter().chain(own.into_iter().flatten()).map(|(name, value)| (name.as_str(), value.as_str()));
    let mut config = ClientConfig::new();
    for (name, value) in shared.into_iter().chain(defaults.iter().copied()).chain(given) {
        config.set(name, value);
    }
    config.set("allow.auto.create.topics", "false");
    config.set_log_level(if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
    config
}
