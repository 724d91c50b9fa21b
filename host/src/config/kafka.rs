//! `kafka.*`: librdkafka's settings, and the Java client's translated into them.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::document::{Invalid, Node, Result, suggestion};

/// Other names for a setting, Java's or librdkafka's own, and the one that weir uses.
/// Given two names for one setting, librdkafka would take either.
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
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("message.send.max.retries", "retries"),
    ("auto.commit.enable", "enable.auto.commit"),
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
        let mut effective = Vec::new();
        for (full_name, node) in section.leaves() {
            let named = |error: Invalid| error.at.invalid(format_args!("`kafka.{full_name}`: {}", error.message));
            if let Some(reason) = settings.set(&full_name, node, section).map_err(named)? {
                warnings.push(node.invalid(format_args!("`kafka.{full_name}` has no effect: {reason}")));
            } else {
                effective.push((full_name, node));
            }
        }
        for (full_name, node) in effective {
            warnings.extend(settings.check_protocol(&full_name, node)?);
        }
        Ok(settings)
    }

    /// A login or a certificate is used only under the right `security.protocol`. Gives a warning if it is another.
    fn check_protocol(&self, full_name: &str, node: &Node) -> Result<Option<Invalid>> {
        let (own, name) = match full_name.split_once('.') {
            Some(("consumer", name)) => (&self.consumer, name),
            Some(("producer", name)) => (&self.producer, name),
            _ => (&self.common, full_name),
        };
        let (purpose, protocols) = match name.split_once('.') {
            // Templates have these whether they use TLS or not.
            _ if name == "ssl.endpoint.identification.algorithm" || node.text().is_ok_and(|text| text.is_empty()) => {
                return Ok(None);
            }
            Some(("sasl", _)) => ("a login", ["SASL_SSL", "SASL_PLAINTEXT"]),
            Some(("ssl", _)) => ("TLS", ["SSL", "SASL_SSL"]),
            _ => return Ok(None),
        };
        let need = format!("{purpose} needs `kafka.security.protocol` to be {}", protocols.join(" or "));
        let protocol = own.get("security.protocol").or(self.common.get("security.protocol"));
        match protocol.map(|protocol| protocol.to_uppercase()).as_deref() {
            None => Err(node.invalid(format_args!("`kafka.{full_name}`: {need}; to do without, set it to PLAINTEXT"))),
            Some(protocol) if protocol == "PLAINTEXT" || protocols.contains(&protocol) => Ok(None),
            Some(_) => Ok(Some(node.invalid(format_args!("`kafka.{full_name}` has no effect: {need}")))),
        }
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
            "sasl.mechanism" if value.eq_ignore_ascii_case("OAUTHBEARER") => {
                return Err(
                    node.invalid("weir has no token for OAUTHBEARER; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
                );
            }
            "ssl.ca.pem" | "ssl.certificate.pem" | "ssl.key.pem" if !value.is_empty() => {
                put(name, &pem_in_lines(&value).ok_or_else(|| node.invalid("it is not in the PEM format"))?)?;
            }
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

/// Java's client takes any white space in PEM, and OpenSSL only line ends. The parser's error could quote a key.
fn pem_in_lines(text: &str) -> Option<String> {
    let blocks = pem::parse_many(text).ok().filter(|blocks| !blocks.is_empty())?;
    Some(pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)))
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
            security.protocol = SASL_SSL
            sasl.jaas.config = "a.b.ScramLoginModule required username='ann' password=\"x y\";"
        }"#;
        let config = load(text, &[]).unwrap();
        let common: Vec<_> = config.kafka.common.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(
            common,
            [
                "bootstrap.servers=a:1,b:2",
                "queue.buffering.max.kbytes=2",
                "sasl.password=x y",
                "sasl.username=ann",
                "security.protocol=SASL_SSL"
            ]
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
            ("sasl.mechanism = OAUTHBEARER", "no token for OAUTHBEARER"),
            ("producer.sasl.mechanisms = OAUTHBEARER", "no token for OAUTHBEARER"),
            ("ssl.truststore.certificates = MIIB", "not in the PEM format"),
            ("sasl.username = ann", "`kafka.security.protocol` to be SASL_SSL or SASL_PLAINTEXT"),
            ("consumer.ssl.ca.location = ca.crt", "`kafka.security.protocol` to be SSL or SASL_SSL"),
        ] {
            let error = load(&format!("kafka.{line}"), &[]).err().unwrap();
            assert!(
                error.starts_with(&format!("1: `kafka.{}`", line.split(' ').next().unwrap())) && error.contains(advice),
                "{error}"
            );
        }
    }

    #[test]
    fn a_security_setting_that_the_protocol_does_not_use_gets_a_warning_unless_that_is_plaintext() {
        for (protocol, unused) in [
            ("PLAINTEXT", None),
            ("sasl_ssl", None),
            ("SSL", Some("kafka.sasl.username")),
            ("SASL_PLAINTEXT", Some("kafka.ssl.ca.location")),
        ] {
            let text = format!("kafka {{ sasl.username = ann, ssl.ca.location = a, security.protocol = {protocol} }}");
            let warnings = load(&text, &[]).unwrap().warnings;
            let named: Vec<_> = warnings.iter().filter_map(|warning| warning.message.split('`').nth(1)).collect();
            assert_eq!(named, Vec::from_iter(unused), "{protocol}");
        }
    }

    #[test]
    fn pem_is_read_with_any_white_space_for_its_line_ends() {
        let random = &mut fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let block = |random: &mut fastrand::Rng| {
                pem::Pem::new("CERTIFICATE", (0..random.usize(1..300)).map(|_| random.u8(..)).collect::<Vec<_>>())
            };
            let blocks: Vec<_> = (0..random.usize(1..4)).map(|_| block(random)).collect();
            let lines = pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF));
            let space = random.choice([" ", "   ", "\t", "\r\n", "\n  ", ""]).unwrap();
            assert_eq!(pem_in_lines(&lines.replace('\n', space)), Some(lines), "{space:?}");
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
