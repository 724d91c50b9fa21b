//! `kafka.*`: librdkafka's settings, and the Java client's translated into them.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::jaas::{self, Module};
use super::kafka_names::{JAVA_ONLY, OFTEN_USED, RENAMED, SET_BY_WEIR};
use super::login::{self, TokenLogin};
use super::options::Options;
use super::registry;
use super::tls::{self, TlsSettings};
use super::variables::Variables;
use crate::document::{Invalid, Node, Result, suggestion};
use crate::message::object::digest;

/// Each value of `processing.guarantee`, with whether it means exactly-once.
const GUARANTEES: &[(&str, bool)] = &[("at_least_once", false), ("exactly_once", true), ("exactly_once_v2", true)];

pub const DEFAULT_BROKER: &str = "localhost:9092";
const MAX_THREADS: usize = 256;
const MAX_REPLICATION_FACTOR: usize = 32;

/// Settings of a client, under librdkafka's names.
type Properties = BTreeMap<String, String>;

/// The settings of the Kafka clients, and those of Kafka Streams that weir honours.
#[derive(Clone)]
pub struct KafkaSettings {
    /// For every client.
    pub common: Properties,
    /// For consumers, in place of the common ones.
    pub consumer: Properties,
    /// For producers, in place of the common ones.
    pub producer: Properties,
    /// It is there if the mechanism takes a token.
    pub(super) token_login: Option<TokenLogin>,
    /// The stores that librdkafka cannot read by itself, for each of [`Clients`].
    stores: [TlsSettings; 3],
    /// The number of workers for each application.
    pub threads: usize,
    /// For the topics that weir creates. `None` leaves it to the broker.
    pub replication_factor: Option<i32>,
    pub commit_interval: Option<Duration>,
    /// The guarantee of an application that states none.
    pub exactly_once: bool,
    /// The digest of the section as it was written, the registry's entries included.
    pub digest: String,
}

/// The clients that an entry is for.
#[derive(Clone, Copy)]
pub enum Clients {
    All,
    Consumers,
    Producers,
}

/// What the entries that are only for these clients start with.
const PREFIXES: [(Clients, &str); 3] =
    [(Clients::All, ""), (Clients::Consumers, "consumer."), (Clients::Producers, "producer.")];

/// One value under `kafka`.
struct Entry<'a> {
    /// Its path below `kafka`.
    path: &'a str,
    clients: Clients,
    /// Its path without `consumer.` or `producer.`.
    name: &'a str,
    node: &'a Node,
}

impl<'a> Entry<'a> {
    fn new(path: &'a str, node: &'a Node) -> Self {
        let (clients, name) = match path.split_once('.') {
            Some(("consumer", name)) => (Clients::Consumers, name),
            Some(("producer", name)) => (Clients::Producers, name),
            _ => (Clients::All, path),
        };
        Self { path, clients, name, node }
    }

    /// The name that weir uses for the setting.
    fn canonical_name(&self) -> &'a str {
        match RENAMED.iter().find(|(alias, _)| *alias == self.name) {
            Some((_, canonical)) => canonical,
            None => self.name,
        }
    }

    /// A list becomes text with commas.
    fn value(&self) -> Result<String> {
        let Ok(items) = self.node.list() else { return self.node.string() };
        let items: Vec<_> = items.iter().map(Node::text).collect::<Result<_>>()?;
        Ok(items.join(","))
    }

    /// For an entry of a login with a token, which [`TokenLogin`] reads.
    fn check_is_for_all(&self) -> Result<()> {
        match self.clients {
            Clients::All => Ok(()),
            _ => Err(self.node.invalid(format_args!("one token serves every client, so write `kafka.{}`", self.name))),
        }
    }

    fn refusal(&self, problem: &str) -> Invalid {
        self.node.invalid(format_args!("`kafka.{}`: {problem}", self.path))
    }

    fn no_effect_warning(&self, reason: &str) -> Invalid {
        self.node.invalid(format_args!("`kafka.{}` has no effect: {reason}", self.path))
    }
}

/// What came of an entry that was not refused.
enum Outcome {
    Applied,
    Ignored { reason: &'static str },
}

impl KafkaSettings {
    /// A plain connection to one broker.
    pub fn for_broker(address: &str) -> Self {
        Self {
            common: [("bootstrap.servers".into(), address.into())].into(),
            consumer: Properties::new(),
            producer: Properties::new(),
            token_login: None,
            stores: Default::default(),
            threads: 1,
            replication_factor: None,
            commit_interval: None,
            exactly_once: false,
            digest: String::new(),
        }
    }

    pub fn brokers(&self) -> &str {
        self.common.get("bootstrap.servers").map(String::as_str).unwrap_or_default()
    }

    pub(super) fn set_brokers(&mut self, brokers: &str) {
        self.common.insert("bootstrap.servers".into(), brokers.into());
    }

    /// Gives nothing if no client signs in with a token.
    pub fn token_login_in_use(&self) -> Option<&TokenLogin> {
        let uses_sasl = |clients| self.security_protocol(clients).is_some_and(|protocol| protocol.starts_with("SASL"));
        self.token_login.as_ref().filter(|_| PREFIXES.iter().any(|&(clients, _)| uses_sasl(clients)))
    }

    /// The stores of [`Clients::All`] are those of admin clients.
    pub fn stores_of(&self, clients: Clients) -> &TlsSettings {
        &self.stores[clients as usize]
    }

    pub(super) fn read(section: Option<&Node>, variables: &Variables, warnings: &mut Vec<Invalid>) -> Result<Self> {
        let mut settings = Self::for_broker(DEFAULT_BROKER);
        let Some(section) = section else { return Ok(settings) };
        // This refuses a `kafka` that is not an object.
        section.entries()?;
        let mut written: Vec<_> = section.leaves().iter().map(|(path, node)| (path.clone(), node.to_json())).collect();
        written.sort_by(|(a, _), (b, _)| a.cmp(b));
        settings.digest = digest(serde_json::json!(written).to_string().as_bytes());

        let options = Options::in_section(Some(section));
        let leaves = section.leaves();
        let mut applied = Vec::new();
        for (path, node) in leaves.iter().filter(|(path, _)| !registry::is_registry_entry(path)) {
            let entry = Entry::new(path, node);
            match settings.apply(&entry, &options) {
                Ok(Outcome::Applied) => applied.push(entry),
                Ok(Outcome::Ignored { reason }) => warnings.push(entry.no_effect_warning(reason)),
                Err(error) => return Err(entry.refusal(&error.message)),
            }
        }

        // The protocol is known only once every entry is read.
        for entry in applied {
            settings.check_protocol(&entry, warnings)?;
        }
        settings.token_login = TokenLogin::read(&options, variables, warnings)?;
        for (clients, prefix) in PREFIXES {
            if settings.security_protocol(clients).is_some_and(|protocol| protocol.ends_with("SSL")) {
                settings.stores[clients as usize] = TlsSettings::read_java_stores(&ssl_options(&options, prefix));
            }
        }
        Ok(settings)
    }

    /// `options` is the whole of `kafka`, since a store's type decides what its location means.
    fn apply(&mut self, entry: &Entry, options: &Options) -> Result<Outcome> {
        let node = entry.node;
        let name = entry.canonical_name();
        let value = entry.value()?;
        match name {
            "num.stream.threads" => self.threads = node.integer(1..=MAX_THREADS)?,
            "replication.factor" if value == "-1" => self.replication_factor = None,
            "replication.factor" => self.replication_factor = Some(node.integer(1..=MAX_REPLICATION_FACTOR)? as i32),
            "commit.interval.ms" => self.commit_interval = Some(node.duration()?),
            "processing.guarantee" => self.exactly_once = node.one_of(GUARANTEES)?,

            "bootstrap.servers" if value.split(',').all(|broker| broker.trim().is_empty()) => {
                return Err(node.invalid("it names no broker; write host:port"));
            }

            // This is what weir sets anyway.
            "acks" if value == "all" || value == "-1" => {}
            _ if SET_BY_WEIR.contains(&name) => {
                return Ok(Outcome::Ignored { reason: "weir sets it, because its guarantees depend on it" });
            }
            _ if JAVA_ONLY.contains(&name) => return Ok(Outcome::Ignored { reason: "only the Java client has it" }),
            "ssl.protocol" => {
                return Ok(Outcome::Ignored { reason: "the newest version of TLS that both sides have is used" });
            }

            _ if login::is_tuning_entry(name) => {
                return Ok(Outcome::Ignored { reason: "weir renews a token after half of its life" });
            }
            _ if login::is_token_entry(name) => entry.check_is_for_all()?,

            "buffer.memory" => {
                let kibibytes = node.size()?.div_ceil(1024);
                self.set(entry, "queue.buffering.max.kbytes", &kibibytes.to_string())?;
            }
            // Java's client asks for the system's default with -1, and librdkafka with 0.
            "socket.receive.buffer.bytes" | "socket.send.buffer.bytes" if value == "-1" => {
                self.set(entry, name, "0")?
            }
            _ if name.starts_with("sasl.") => self.apply_sasl(entry, name, &value)?,
            _ if name.starts_with("ssl.") => self.apply_ssl(entry, name, &value, options)?,
            _ => self.set(entry, name, &value)?,
        }
        Ok(Outcome::Applied)
    }

    fn apply_sasl(&mut self, entry: &Entry, name: &str, value: &str) -> Result<()> {
        let refuse = |problem| Err(entry.node.invalid(problem));
        match name {
            "sasl.mechanism" if login::takes_token(value) => {
                entry.check_is_for_all()?;
                self.set(entry, name, login::OAUTHBEARER)
            }
            "sasl.jaas.config" => match (jaas::module(value), jaas::option(value, "username")) {
                (Some(Module::OAuthBearer | Module::MskIam), _) => entry.check_is_for_all(),
                (Some(Module::Password), Some(username)) if let Some(password) = jaas::option(value, "password") => {
                    self.set(entry, "sasl.username", &username)?;
                    self.set(entry, "sasl.password", &password)
                }
                (Some(Module::Password), _) => refuse("it needs a username and a password"),
                (None, _) => refuse(
                    "only PlainLoginModule, ScramLoginModule, OAuthBearerLoginModule and IAMLoginModule work here",
                ),
            },
            _ if name.starts_with("sasl.oauthbearer.") && name != "sasl.oauthbearer.config" => {
                refuse("weir has no such setting; it gets a token with a client's id and secret, or from a file")
            }
            _ => self.set(entry, name, value),
        }
    }

    fn apply_ssl(&mut self, entry: &Entry, name: &str, value: &str, options: &Options) -> Result<()> {
        let refuse = |problem| Err(entry.node.invalid(problem));
        let (_, prefix) = PREFIXES[entry.clients as usize];
        let is_pem = |store| tls::is_pem(&ssl_options(options, prefix), store);
        match name {
            "ssl.endpoint.identification.algorithm" if value.is_empty() => self.set(entry, name, "none"),
            "ssl.ca.pem" | "ssl.certificate.pem" | "ssl.key.pem" if !value.is_empty() => match pem_in_lines(value) {
                Some(pem) => self.set(entry, name, &pem),
                None => refuse("it is not in the PEM format"),
            },

            "ssl.truststore.location" if is_pem("truststore") => self.set(entry, "ssl.ca.location", value),
            "ssl.keystore.location" if is_pem("keystore") => {
                self.set(entry, "ssl.certificate.location", value)?;
                self.set(entry, "ssl.key.location", value)
            }
            // These are read into `stores`.
            "ssl.truststore.location" | "ssl.truststore.password" => Ok(()),
            "ssl.keystore.location" | "ssl.keystore.password" => Ok(()),

            "ssl.keystore.type" | "ssl.truststore.type" => tls::check_store_type(value).or_else(refuse),
            "ssl.enabled.protocols" => tls::check_versions(value).or_else(refuse),
            _ => self.set(entry, name, value),
        }
    }

    /// Sets one of librdkafka's properties for the clients that `entry` is for.
    fn set(&mut self, entry: &Entry, name: &str, value: &str) -> Result<()> {
        check_with_librdkafka(name, value).map_err(|problem| entry.node.invalid(problem))?;
        let properties = match entry.clients {
            Clients::All => &mut self.common,
            Clients::Consumers => &mut self.consumer,
            Clients::Producers => &mut self.producer,
        };
        properties.insert(name.into(), value.into());
        Ok(())
    }

    /// A login or a certificate is used only under the right `security.protocol`.
    ///
    /// With no protocol such an entry is refused. With another one it gets a warning, unless that is PLAINTEXT.
    fn check_protocol(&self, entry: &Entry, warnings: &mut Vec<Invalid>) -> Result<()> {
        // Templates have these whether they use TLS or not.
        if entry.name == "ssl.endpoint.identification.algorithm" || entry.node.text().is_ok_and(str::is_empty) {
            return Ok(());
        }
        let (purpose, protocols) = match entry.name.split_once('.') {
            Some(("sasl", _)) => ("a login", ["SASL_SSL", "SASL_PLAINTEXT"]),
            Some(("ssl", _)) => ("TLS", ["SSL", "SASL_SSL"]),
            _ => return Ok(()),
        };

        let need = format!("{purpose} needs `kafka.security.protocol` to be {}", protocols.join(" or "));
        let Some(protocol) = self.security_protocol(entry.clients) else {
            return Err(entry.refusal(&format!("{need}; to do without, set it to PLAINTEXT")));
        };
        if protocol != "PLAINTEXT" && !protocols.contains(&protocol.as_str()) {
            warnings.push(entry.no_effect_warning(&need));
        }
        Ok(())
    }

    /// Whether the broker may know some client by a name.
    pub fn signs_in(&self) -> bool {
        self.security_protocols().any(|protocol| protocol != "PLAINTEXT")
    }

    /// That of each kind of client, in upper case.
    pub(super) fn security_protocols(&self) -> impl Iterator<Item = String> {
        PREFIXES.iter().map(|&(clients, _)| self.security_protocol(clients).unwrap_or("PLAINTEXT".into()))
    }

    /// In upper case.
    fn security_protocol(&self, clients: Clients) -> Option<String> {
        let specific = match clients {
            Clients::All => &self.common,
            Clients::Consumers => &self.consumer,
            Clients::Producers => &self.producer,
        };
        let protocol = specific.get("security.protocol").or(self.common.get("security.protocol"))?;
        Some(protocol.to_uppercase())
    }
}

/// The `ssl.*` settings in force for the clients with this prefix.
fn ssl_options(options: &Options, prefix: &str) -> Options {
    options.overridden_by(options.under(prefix)).under("ssl.")
}

/// Lets librdkafka judge a setting now, so that what it objects to gets a file and a line.
fn check_with_librdkafka(name: &str, value: &str) -> std::result::Result<(), String> {
    match rdkafka::ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            let known = OFTEN_USED.iter().copied().chain(RENAMED.iter().map(|(alias, _)| *alias));
            let advice = suggestion(name, known).unwrap_or_default();
            Err(format!("weir's Kafka client, librdkafka, has no such setting{advice}"))
        }
        Err(KafkaError::ClientConfig(_, problem, ..)) => Err(problem),
        Err(other) => Err(other.to_string()),
    }
}

/// Rewrites PEM with line ends, which OpenSSL needs where Java's client takes any white space.
///
/// The parser's error is dropped, because it could quote a key.
fn pem_in_lines(text: &str) -> Option<String> {
    let blocks = pem::parse_many(text).ok()?;
    if blocks.is_empty() {
        return None;
    }
    Some(pem::encode_many_config(&blocks, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)))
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
            ("ssl.truststore.type = JCEKS", "use JKS, PKCS12 or PEM"),
            ("sasl.jaas.config = \"x.Krb5LoginModule required;\"", "only PlainLoginModule, "),
            ("ssl.enabled.protocols = TLSv1.3", "on the broker"),
            ("bootstrap.server = x", "did you mean `bootstrap.servers`?"),
            ("security.protocol = TLS", "Invalid value"),
            ("producer.sasl.mechanisms = OAUTHBEARER", "one token serves every client"),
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
}
