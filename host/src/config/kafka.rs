//! `kafka.*`: librdkafka's settings, and the Java client's translated into them.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::document::{Invalid, Node, Result, suggestion};

/// Java's name, and librdkafka's for the same value.
const RENAMED: &[(&str, &str)] = &[
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.request.size", "message.max.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("compression.codec", "compression.type"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
];

/// The delivery guarantees rest on weir's own choice of these.
const OWNED: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "application.id",
    "auto.offset.reset",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "isolation.level",
    "partition.assignment.strategy",
    "partitioner",
    "partitioner.class",
    "transactional.id",
];

/// Java settings with no counterpart and no bearing on security.
const WITHOUT_EFFECT: &[&str] = &[
    "cache.max.bytes.buffering",
    "default.api.timeout.ms",
    "default.key.serde",
    "default.value.serde",
    "key.deserializer",
    "key.serializer",
    "max.block.ms",
    "max.poll.records",
    "max.task.idle.ms",
    "metric.reporters",
    "num.standby.replicas",
    "poll.ms",
    "state.dir",
    "statestore.cache.max.bytes",
    "topology.optimization",
    "value.deserializer",
    "value.serializer",
];

const OFTEN_USED: &[&str] = &[
    "bootstrap.servers",
    "commit.interval.ms",
    "compression.type",
    "linger.ms",
    "num.stream.threads",
    "replication.factor",
    "sasl.jaas.config",
    "sasl.mechanism",
    "sasl.password",
    "sasl.username",
    "security.protocol",
    "session.timeout.ms",
    "ssl.ca.location",
];

type Properties = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct KafkaSettings {
    /// For every client, under librdkafka's names.
    pub common: Properties,
    pub consumer: Properties,
    pub producer: Properties,
    /// Workers for each application.
    pub threads: usize,
    /// For the topics that weir creates. `None` leaves it to the broker.
    pub replication_factor: Option<i32>,
    pub commit_interval: Option<Duration>,
    /// The guarantee of an application that states none.
    pub exactly_once: bool,
}

impl KafkaSettings {
    /// A plain connection to one broker.
    pub fn for_broker(address: &str) -> Self {
        Self {
            common: [("bootstrap.servers".into(), address.into())].into(),
            consumer: Properties::new(),
            producer: Properties::new(),
            threads: 1,
            replication_factor: None,
            commit_interval: None,
            exactly_once: false,
        }
    }

    pub fn brokers(&self) -> &str {
        self.common.get("bootstrap.servers").map_or("", String::as_str)
    }

    pub(super) fn read(section: Option<&Node>, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let mut settings = Self::for_broker("localhost:9092");
        let Some(section) = section else { return Ok(settings) };
        section.entries()?;
        for (full_name, node) in section.leaves() {
            let named =
                |error: Invalid| Invalid { message: format!("`kafka.{full_name}`: {}", error.message), ..error };
            if let Some(reason) = settings.set(&full_name, node, section).map_err(named)? {
                warnings.push(node.invalid(format_args!("`kafka.{full_name}` has no effect: {reason}")));
            }
        }
        Ok(settings)
    }

    /// Gives the reason if the entry has no effect.
    fn set(&mut self, full_name: &str, node: &Node, section: &Node) -> Result<Option<&'static str>> {
        let (properties, name) = match full_name.split_once('.') {
            Some(("consumer", name)) => (&mut self.consumer, name),
            Some(("producer", name)) => (&mut self.producer, name),
            _ => (&mut self.common, full_name),
        };
        let name = RENAMED.iter().find(|(java, _)| *java == name).map_or(name, |(_, ours)| ours);
        let value = match node.list() {
            Ok(items) => items.iter().map(Node::text).collect::<Result<Vec<_>>>()?.join(","),
            Err(_) => node.string()?,
        };
        let store_is = |store: &str, kind: &str| {
            section
                .find(&format!("ssl.{store}.type"))
                .is_some_and(|node| node.text().is_ok_and(|text| text.eq_ignore_ascii_case(kind)))
        };
        let mut put = |name: &str, value: &str| {
            check(name, value).map_err(|problem| node.invalid(problem))?;
            properties.insert(name.into(), value.into());
            Ok(())
        };
        match name {
            "num.stream.threads" => self.threads = node.integer(1..=256)?,
            "replication.factor" if value == "-1" => self.replication_factor = None,
            "replication.factor" => self.replication_factor = Some(node.integer(1..=32)? as i32),
            "commit.interval.ms" => self.commit_interval = Some(node.duration()?),
            "processing.guarantee" => {
                self.exactly_once =
                    node.one_of(&[("at_least_once", false), ("exactly_once", true), ("exactly_once_v2", true)])?;
            }
            "acks" if value == "all" || value == "-1" => {}
            _ if OWNED.contains(&name) => return Ok(Some("weir sets it, because its guarantees depend on it")),
            _ if WITHOUT_EFFECT.contains(&name) => return Ok(Some("only the Java client has it")),
            "buffer.memory" => put("queue.buffering.max.kbytes", &node.size()?.div_ceil(1024).to_string())?,
            "socket.receive.buffer.bytes" | "socket.send.buffer.bytes" if value == "-1" => put(name, "0")?,
            "ssl.endpoint.identification.algorithm" if value.is_empty() => put(name, "none")?,
            "sasl.jaas.config" => {
                let module = value.split_whitespace().next().unwrap_or_default();
                let is_known = module.ends_with("PlainLoginModule") || module.ends_with("ScramLoginModule");
                let Some((user, password)) =
                    jaas_option(&value, "username").zip(jaas_option(&value, "password")).filter(|_| is_known)
                else {
                    return Err(node.invalid(
                        "only PlainLoginModule and ScramLoginModule work here, with a username and a password",
                    ));
                };
                put("sasl.username", &user)?;
                put("sasl.password", &password)?;
            }
            "ssl.truststore.location" if store_is("truststore", "PEM") => put("ssl.ca.location", &value)?,
            "ssl.truststore.location" | "ssl.truststore.password" => {
                return Err(node.invalid(
                    "a Java trust store cannot be read; export it with `keytool -list -rfc` and name that file in kafka.ssl.ca.location",
                ));
            }
            "ssl.keystore.location" if store_is("keystore", "PEM") => {
                put("ssl.certificate.location", &value)?;
                put("ssl.key.location", &value)?;
            }
            "ssl.keystore.type" if store_is("keystore", "PEM") || store_is("keystore", "PKCS12") => {}
            "ssl.truststore.type" if store_is("truststore", "PEM") => {}
            "ssl.keystore.type" | "ssl.truststore.type" => {
                return Err(node.invalid("use PEM, or PKCS12 for a key store; `keytool -importkeystore` converts"));
            }
            "ssl.protocol" => return Ok(Some("the newest version of TLS that both sides have is used")),
            "ssl.enabled.protocols" if value.contains("TLSv1.2") && value.contains("TLSv1.3") => {}
            "ssl.enabled.protocols" => {
                return Err(node.invalid("TLS 1.2 and 1.3 are always on; restrict them on the broker"));
            }
            _ => put(name, &value)?,
        }
        Ok(None)
    }
}

/// Lets librdkafka judge a setting now, so that its verdict gets a file and a line.
fn check(name: &str, value: &str) -> std::result::Result<(), String> {
    match rdkafka::ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(rdkafka::error::KafkaError::ClientConfig(rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            let known = OFTEN_USED.iter().copied().chain(RENAMED.iter().map(|(java, _)| *java));
            Err(format!(
                "weir's Kafka client, librdkafka, has no such setting{}",
                suggestion(name, known).unwrap_or_default()
            ))
        }
        Err(rdkafka::error::KafkaError::ClientConfig(_, problem, ..)) => Err(problem),
        Err(other) => Err(other.to_string()),
    }
}

/// The value of `name="value"` in a JAAS string. Either kind of quote will do, or none.
pub(super) fn jaas_option(jaas: &str, wanted: &str) -> Option<String> {
    let mut rest = jaas;
    loop {
        let (before, after) = rest.split_once('=')?;
        let mut characters = after.trim_start().chars();
        let mut value = String::new();
        match characters.next()? {
            quote @ ('"' | '\'') => loop {
                match characters.next()? {
                    '\\' => value.push(characters.next()?),
                    character if character == quote => break,
                    character => value.push(character),
                }
            },
            first => {
                value.push(first);
                value.extend(
                    characters.by_ref().take_while(|&character| character != ';' && !character.is_whitespace()),
                );
            }
        }
        if before.split_whitespace().last() == Some(wanted) {
            return Some(value);
        }
        rest = characters.as_str();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::load;

    #[test]
    fn java_names_are_translated() {
        let text = r#"kafka {
            bootstrap.servers = ["a:1", "b:2"]
            "buffer.memory" = 2048
            consumer.fetch.max.wait.ms = 5
            num.stream.threads = 3
            max.poll.records = 10
            sasl.jaas.config = "a.b.ScramLoginModule required username='ann' password=\"x y\";"
        }"#;
        let config = load(text, &[]).unwrap();
        let common: Vec<_> = config.kafka.common.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(
            common,
            ["bootstrap.servers=a:1,b:2", "queue.buffering.max.kbytes=2", "sasl.password=x y", "sasl.username=ann"]
        );
        assert_eq!((config.kafka.consumer["fetch.wait.max.ms"].as_str(), config.kafka.threads), ("5", 3));
        assert_eq!(config.warnings[0].message, "`kafka.max.poll.records` has no effect: only the Java client has it");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (line, advice) in [
            ("ssl.truststore.location = a.jks", "kafka.ssl.ca.location"),
            ("sasl.jaas.config = \"x.Krb5LoginModule required;\"", "only PlainLoginModule"),
            ("ssl.enabled.protocols = TLSv1.3", "on the broker"),
            ("bootstrap.server = x", "did you mean `bootstrap.servers`?"),
            ("security.protocol = TLS", "Invalid value"),
        ] {
            let error = load(&format!("kafka.{line}"), &[]).err().unwrap();
            assert!(
                error.starts_with(&format!("1: `kafka.{}`", line.split(' ').next().unwrap())) && error.contains(advice),
                "{error}"
            );
        }
    }

    #[test]
    fn any_quoted_jaas_password_is_read_back() {
        let random = &mut fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let password: String = (0..random.usize(..12))
                .map(|_| random.choice(['=', '"', '\\', ';', ' ', '\'', 'é']).unwrap())
                .collect();
            let quoted = password.replace('\\', "\\\\").replace('"', "\\\"");
            let jaas = format!("M required username=\"password=no\" password = \"{quoted}\";");
            assert_eq!(jaas_option(&jaas, "password"), Some(password));
        }
    }
}
