//! The librdkafka settings of each kind of client.
//!
//! They come in three layers: weir's defaults, then the user's `kafka.*` entries, then what weir's guarantees rest on.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::BaseConsumer;
use rdkafka::producer::BaseProducer;

use crate::config::{Clients, KafkaSettings, TlsSettings};
use crate::kafka::failure::{Failure, Result};
use crate::sign_in::Pems;

/// For a consumer that has no share of `limits.kafkaBuffers`.
pub const DEFAULT_FETCH_BYTES: usize = 2 << 20;
/// librdkafka's own.
const DEFAULT_TRANSACTION_TIMEOUT_MILLIS: u64 = 60_000;

/// The settings whose value is a path.
const FILE_SETTINGS: [&str; 4] =
    ["ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.crl.location"];
/// As `ssl.ca.location`, it has librdkafka try the usual places.
const PROBE: &str = "probe";

/// Settings that the user's entries override. Of two with one name, the later counts.
pub type Defaults<'a> = [(&'a str, &'a str)];

/// Finds what is wrong with certificates, keys, mechanisms and settings that contradict each other.
/// It makes a client of each kind that knows no broker.
pub fn check_settings(settings: &KafkaSettings) -> Result<()> {
    make_each_client(settings).map_err(|failure| name_unreadable_file(settings, failure))
}

fn make_each_client(settings: &KafkaSettings) -> Result<()> {
    let complete = |config, kind| with_stores(&config, settings.stores_of(kind));
    complete(producer(settings, &[]), Clients::Producers)?.remove("bootstrap.servers").create::<BaseProducer>()?;
    let consumer = consumer(settings, "", DEFAULT_FETCH_BYTES, &[]);
    for (config, kind) in [(admin(settings), Clients::All), (consumer, Clients::Consumers)] {
        complete(config, kind)?.remove("bootstrap.servers").remove("group.id").create::<BaseConsumer>()?;
    }
    Ok(())
}

/// Reads Java's stores, and adds what they hold as PEM.
pub fn with_stores(config: &ClientConfig, stores: &TlsSettings) -> Result<ClientConfig> {
    let Pems { authorities, identity } = Pems::read(stores).map_err(|invalid| Failure::Fatal(invalid.to_string()))?;
    let mut config = config.clone();
    if let Some(authorities) = authorities {
        config.remove("ssl.ca.location").set("ssl.ca.pem", authorities);
    }
    if let Some(identity) = identity {
        config.remove("ssl.certificate.location").set("ssl.certificate.pem", identity.certificates);
        config.remove("ssl.key.location").set("ssl.key.pem", identity.key);
    }
    Ok(config)
}

/// Improves on the failure to make a client. For a file that is missing, OpenSSL says only "BIO lib".
pub fn name_unreadable_file(settings: &KafkaSettings, failure: Failure) -> Failure {
    for (name, path) in settings.common.iter().chain(&settings.consumer).chain(&settings.producer) {
        let is_file = FILE_SETTINGS.contains(&name.as_str()) && !path.is_empty() && path != PROBE;
        if is_file && let Err(error) = std::fs::File::open(path) {
            return Failure::Fatal(format!("cannot read {path}, which the kafka.ssl.* settings name: {error}"));
        }
    }
    failure
}

/// The consumer fetches about `fetch_bytes` at a time, and only while it has fewer in its queue.
pub fn consumer(settings: &KafkaSettings, group: &str, fetch_bytes: usize, defaults: &Defaults) -> ClientConfig {
    let queued_kilobytes = (fetch_bytes >> 10).to_string();
    // The limit in bytes counts only values, and a record takes memory beside its value.
    let queued_records = (fetch_bytes / 128).to_string();
    let fetch_bytes = fetch_bytes.to_string();
    let consumer_defaults = [
        ("session.timeout.ms", "10000"),
        ("heartbeat.interval.ms", "2000"),
        ("group.protocol", "classic"),
        ("fetch.wait.max.ms", "500"),
        // The default stalls for a second whenever the buffer has been full.
        ("fetch.queue.backoff.ms", "2"),
        ("fetch.error.backoff.ms", "100"),
        // A batch that was damaged on its way fails the consumer, and the next one fetches it again.
        ("check.crcs", "true"),
        ("fetch.max.bytes", &fetch_bytes),
        ("queued.max.messages.kbytes", &queued_kilobytes),
        ("queued.min.messages", &queued_records),
    ];
    let mut config = any_client(settings, &[&consumer_defaults, defaults].concat(), &settings.consumer);

    allow_small_fetches(&mut config);
    if uses_classic_protocol(&config) {
        config.set("partition.assignment.strategy", "cooperative-sticky");
    } else {
        // With the newer protocol these are the broker's to set.
        config.remove("session.timeout.ms").remove("heartbeat.interval.ms");
    }
    config
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("auto.offset.reset", "earliest")
        .set("isolation.level", "read_committed")
        .set("enable.partition.eof", "true");
    config
}

pub fn uses_classic_protocol(consumer: &ClientConfig) -> bool {
    consumer.get("group.protocol") == Some("classic")
}

pub fn producer(settings: &KafkaSettings, defaults: &Defaults) -> ClientConfig {
    let mut config = any_client(settings, defaults, &settings.producer);
    config.set("enable.idempotence", "true");
    // The Java client's partitioner, so that a key goes where other producers put it.
    config.set("partitioner", "murmur2_random");
    config
}

pub fn make_transactional(producer: &mut ClientConfig, id: &str) {
    producer.set("transactional.id", id);

    // A producer that was left behind in a commit ends only when one of its connections does.
    if producer.get("connections.max.idle.ms").is_none() {
        producer.set("connections.max.idle.ms", "60000");
    }

    // Quirk "Timeouts may not be longer than the transaction's". librdkafka derives those that are not set.
    let allowed = 1..=transaction_timeout_millis(producer);
    for name in ["message.timeout.ms", "socket.timeout.ms"] {
        let is_allowed = number(producer, name).is_some_and(|millis| allowed.contains(&millis));
        if !is_allowed {
            producer.remove(name);
        }
    }
}

pub fn transaction_timeout_millis(producer: &ClientConfig) -> u64 {
    number(producer, "transaction.timeout.ms").unwrap_or(DEFAULT_TRANSACTION_TIMEOUT_MILLIS)
}

pub fn admin(settings: &KafkaSettings) -> ClientConfig {
    let mut config = any_client(settings, &[], &BTreeMap::new());
    allow_small_fetches(&mut config);
    config
}

/// A setting's value, if it is set to a number.
pub fn number<T: std::str::FromStr>(config: &ClientConfig, name: &str) -> Option<T> {
    config.get(name)?.parse().ok()
}

/// Quirk "The limit on writing binds consumers too".
fn allow_small_fetches(config: &mut ClientConfig) {
    let fetch_bytes = number(config, "fetch.max.bytes").unwrap_or(usize::MAX);
    // The bounds are librdkafka's minimum and its default.
    config.set("message.max.bytes", fetch_bytes.clamp(1000, 1_000_000).to_string());
}

/// `for_this_kind` has the user's entries for consumers, or those for producers.
fn any_client(settings: &KafkaSettings, defaults: &Defaults, for_this_kind: &BTreeMap<String, String>) -> ClientConfig {
    const COMMON_DEFAULTS: &Defaults = &[
        ("client.id", "weir"),
        ("socket.nagle.disable", "true"),
        ("socket.keepalive.enable", "true"),
        // A client leaves half of this between its first connections.
        ("reconnect.backoff.ms", "20"),
        ("reconnect.backoff.max.ms", "2000"),
        // Quirk "Going back to the bootstrap servers has no back-off".
        ("metadata.recovery.strategy", "none"),
        // New partitions are found this soon.
        ("topic.metadata.refresh.interval.ms", "10000"),
        ("topic.metadata.propagation.max.ms", "10000"),
        ("enable.metrics.push", "false"),
    ];
    let mut config = ClientConfig::new();
    for &(name, value) in COMMON_DEFAULTS.iter().chain(defaults) {
        config.set(name, value);
    }
    for (name, value) in settings.common.iter().chain(for_this_kind) {
        config.set(name, value);
    }

    if !names_certificate_authorities(&config) {
        // Quirk "The bundled OpenSSL does not know the system's certificates".
        config.set("ssl.ca.location", PROBE);
    }
    config.set("allow.auto.create.topics", "false");
    config.set_log_level(if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
    config
}

/// Whether the config or the environment says which authorities to trust.
fn names_certificate_authorities(config: &ClientConfig) -> bool {
    let is_in_config = |name| config.get(name).is_some();
    let is_in_environment = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    is_in_config("ssl.ca.location")
        || is_in_config("ssl.ca.pem")
        || is_in_environment("SSL_CERT_FILE")
        || is_in_environment("SSL_CERT_DIR")
}
