//! What all of a process's Kafka clients share: their settings, and a way to ask the cluster.

use std::sync::{Arc, OnceLock};

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::BaseConsumer;
use rdkafka::producer::BaseProducer;

use super::Result;
use super::admin::{Lease, SharedAdmin};
use super::source::limit_unpacked;
use super::troubles::Troubles;
use crate::config::{Config, KafkaSettings};
use crate::telemetry::Logger;

/// For a consumer that has no share of `limits.kafkaBuffers`.
const USUAL_FETCH_BYTES: usize = 2 << 20;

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
        let admin = SharedAdmin::new(admin_config(&config.kafka), troubles.clone())?;
        // The other half is for what waits to be written.
        limit_unpacked(config.limits.kafka_buffers / 2);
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

    /// Fails while no broker has answered.
    pub fn connect(&self) -> Result<()> {
        self.is_embedded().map(drop)
    }

    /// The topic that event traces go to on this cluster when the config names none.
    pub fn default_traces_topic(&self) -> Result<Option<&'static str>> {
        Ok(self.is_embedded()?.then_some(super::DEV_TRACES_TOPIC))
    }

    /// Whether the broker is librdkafka's mock, which has no transactions and no administration.
    /// It fails while no broker answers.
    pub(super) fn is_embedded(&self) -> Result<bool> {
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
        Ok(consumer_config(&self.settings, self.is_embedded()?, group, defaults))
    }

    pub(super) fn producer_config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        producer_config(&self.settings, defaults)
    }
}

/// Finds what is wrong with certificates, keys, mechanisms and settings that contradict each other.
/// It makes a client of each kind that knows no broker.
pub fn check_settings(config: &Config) -> Result<()> {
    let settings = &config.kafka;
    producer_config(settings, &[]).remove("bootstrap.servers").create::<BaseProducer>()?;
    for mut config in [admin_config(settings), consumer_config(settings, false, "", &[])] {
        config.remove("bootstrap.servers").remove("group.id").create::<BaseConsumer>()?;
    }
    Ok(())
}

/// Has a consumer fetch about so many bytes at a time, and only while it has fewer in its queue.
pub(super) fn fetch_settings(bytes: usize) -> [(&'static str, String); 3] {
    [
        ("fetch.max.bytes", bytes.to_string()),
        ("queued.max.messages.kbytes", (bytes >> 10).to_string()),
        // The bytes count only values, and a record takes memory beside its value.
        ("queued.min.messages", (bytes / 128).to_string()),
    ]
}

fn consumer_config(
    settings: &KafkaSettings,
    is_embedded: bool,
    group: &str,
    defaults: &[(&str, &str)],
) -> ClientConfig {
    let shared = [
        ("session.timeout.ms", "10000"),
        ("heartbeat.interval.ms", "2000"),
        ("group.protocol", if is_embedded { "consumer" } else { "classic" }),
        // The mock waits this out even when a record arrives.
        ("fetch.wait.max.ms", if is_embedded { "10" } else { "500" }),
        // The default stalls for a second whenever the buffer has been full.
        ("fetch.queue.backoff.ms", "2"),
        ("fetch.error.backoff.ms", "100"),
        // A batch that was damaged on its way fails the consumer, and the next one fetches it again.
        ("check.crcs", "true"),
    ];
    let buffers = fetch_settings(USUAL_FETCH_BYTES);
    let buffers = buffers.each_ref().map(|(name, value)| (*name, value.as_str()));
    let mut config = client_config(settings, &[&shared[..], &buffers, defaults].concat(), Some(&settings.consumer));
    free_fetch_size(&mut config);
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
    config
}

fn producer_config(settings: &KafkaSettings, defaults: &[(&str, &str)]) -> ClientConfig {
    let mut config = client_config(settings, defaults, Some(&settings.producer));
    config.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
    config
}

fn admin_config(settings: &KafkaSettings) -> ClientConfig {
    let mut config = client_config(settings, &[], None);
    free_fetch_size(&mut config);
    config
}

/// `message.max.bytes` limits only what is written, but librdkafka refuses a consumer that fetches less at a time.
fn free_fetch_size(config: &mut ClientConfig) {
    let fetch_bytes = config.get("fetch.max.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(usize::MAX);
    config.set("message.max.bytes", fetch_bytes.clamp(1000, 1_000_000).to_string());
}

/// Whether the config or the environment says which authorities to trust.
fn names_authorities(config: &ClientConfig) -> bool {
    let is_set = |variable: &str| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    config.get("ssl.ca.location").or(config.get("ssl.ca.pem")).is_some()
        || is_set("SSL_CERT_FILE")
        || is_set("SSL_CERT_DIR")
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
    if !names_authorities(&config) {
        // The OpenSSL that is linked in does not know where this system keeps its certificates.
        config.set("ssl.ca.location", "probe");
    }
    config.set("allow.auto.create.topics", "false");
    config.set_log_level(if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
    config
}
