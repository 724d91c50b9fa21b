//! The host's configuration, checked whole when it is read.

mod admin;
mod kafka;
mod limits;
mod logging;
mod masker;
mod otlp;
mod secrets;
mod tracing;
mod unknown;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use admin::AdminSettings;
pub use kafka::KafkaSettings;
pub use limits::Limits;
pub use logging::{Level, LogFormat, LogLevels};
pub use masker::MASK;
pub use otlp::{Endpoint, OtlpSettings, Protocol};
pub use secrets::Secrets;
pub use tracing::{ConverterSettings, SamplerKind, TraceSettings};

use crate::document::{Content, Fields, Invalid, Location, Node, Result, hocon};
use crate::message::Format;

const DEFAULT_FILE: &str = "conf/application.conf";

const ENTRIES: &[&str] = &[
    "admin",
    "applications",
    "autoscaling",
    "backgroundInterval",
    "converter",
    "dataDirectory",
    "environment",
    "groupIdSuffix",
    "kafka",
    "limits",
    "log",
    "logFormat",
    "logLevel",
    "namespace",
    "otlp",
    "probation",
    "serialisation",
    "shared",
    "shutdownGrace",
    "traceRedact",
    "traceSamplePercentage",
    "traceSampler",
    "tracesTopic",
];

/// The process's environment variables.
pub type Variables = HashMap<String, String>;

#[derive(Clone)]
pub struct Config {
    pub kafka: KafkaSettings,
    pub namespace: String,
    pub environment: Option<String>,
    pub group_id_suffix: Option<String>,
    /// This process among the hosts of a cluster.
    pub instance: String,
    pub serialisation: Format,
    pub data_directory: PathBuf,
    pub background_interval: Duration,
    pub shutdown_grace: Duration,
    /// How long a new revision may be rolled back, from its first record.
    pub probation: Duration,
    /// The lag that calls for one more instance.
    pub lag_per_instance: u64,
    pub admin: AdminSettings,
    pub otlp: OtlpSettings,
    pub traces: TraceSettings,
    pub converter: ConverterSettings,
    pub log_levels: LogLevels,
    pub log_format: LogFormat,
    pub limits: Limits,
    pub secrets: Secrets,
    /// Entries that have no effect, for whoever loads the config to report.
    pub warnings: Vec<Invalid>,
    /// For a deployer, who need not have the hosts' `config:` parameters.
    pub allows_stand_ins: bool,
    root: Node,
}

impl Config {
    /// Reads `file`, or else the default file if there is one.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::load_with(file.or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists())), &variables.collect())
    }

    pub fn load_with(file: Option<&Path>, variables: &Variables) -> Result<Self> {
        let parsed = match file {
            Some(file) => hocon::parse(file, "log", variables.clone(), Limits::default().file_size)?,
            None => hocon::Parsed {
                root: Node { content: Content::Map(Vec::new()), at: Location::whole("the default config") },
                substituted: Default::default(),
            },
        };
        let secrets = Secrets::in_config(&parsed.root, variables);
        Self::read(parsed, variables, secrets.clone()).map_err(|error| secrets.mask_error(error))
    }

    fn read(
        hocon::Parsed { root, substituted }: hocon::Parsed,
        variables: &Variables,
        secrets: Secrets,
    ) -> Result<Self> {
        let fields = Fields::lenient(&root)?;
        let mut warnings = unknown::check(&root, &substituted)?;
        let formats = [("json", Format::Json), ("cbor-gzip", Format::CborGzip)];
        let config = Self {
            kafka: KafkaSettings::read(fields.node("kafka"), &mut warnings)?,
            namespace: fields.optional("namespace", name_piece)?.flatten().unwrap_or_else(|| "json-streams".into()),
            environment: fields.optional("environment", name_piece)?.flatten(),
            group_id_suffix: fields.optional("groupIdSuffix", name_piece)?.flatten(),
            instance: variable(variables, "INSTANCE").map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned),
            serialisation: fields.optional("serialisation", |node| node.one_of(&formats))?.unwrap_or(Format::Json),
            data_directory: fields
                .optional("dataDirectory", Node::text)?
                .map_or_else(|| state_folder(variables), PathBuf::from),
            background_interval: fields
                .optional("backgroundInterval", Node::positive_duration)?
                .unwrap_or(Duration::from_secs(5)),
            shutdown_grace: fields
                .optional("shutdownGrace", Node::positive_duration)?
                .unwrap_or(Duration::from_secs(20)),
            probation: fields.optional("probation", Node::duration)?.unwrap_or(Duration::from_secs(30)),
            lag_per_instance: section(&root, "autoscaling")?
                .optional("lagPerInstance", |node| node.integer(1..=1_000_000_000))?
                .unwrap_or(10_000) as u64,
            admin: AdminSettings::read(&section(&root, "admin")?)?,
            otlp: OtlpSettings::read(&section(&root, "otlp")?, variables, &mut warnings)?,
            traces: TraceSettings::read(&fields)?,
            converter: ConverterSettings::read(&section(&root, "converter")?)?,
            log_levels: LogLevels::read(&fields)?,
            log_format: fields.optional("logFormat", LogFormat::read)?.unwrap_or(LogFormat::Text),
            limits: Limits::default().with(&section(&root, "limits")?)?,
            secrets,
            warnings,
            allows_stand_ins: false,
            root: root.clone(),
        };
        for (application, _) in fields.optional("applications", Node::entries)?.unwrap_or_default() {
            config.limits_of(application)?;
        }
        Ok(config)
    }

    /// The most that the host allows an application.
    pub fn limits_of(&self, application: &str) -> Result<Limits> {
        match self.root.find(&format!("applications.{application}.limits")) {
            Some(own) => self.limits.with(&Fields::strict(own, limits::APPLICATION_ENTRIES)?),
            None => Ok(self.limits),
        }
    }

    /// Where an entry stands, or else the file.
    pub fn location(&self, entry: &str) -> &Location {
        &self.root.find(entry).unwrap_or(&self.root).at
    }

    /// The value of an application's `config:<path>` parameter.
    pub fn parameter(&self, application: &str, path: &str) -> Option<&Node> {
        let below = |scope: &str| self.root.find(scope)?.find(path);
        below(&format!("applications.{application}")).or_else(|| below("shared"))
    }

    /// What the names of weir's own topics, groups and transactions start with, before a dot.
    pub fn prefix(&self) -> String {
        self.with_environment(&format!("weir.{}", self.namespace))
    }

    pub fn with_environment(&self, name: &str) -> String {
        self.environment.as_ref().map_or_else(|| name.to_owned(), |environment| format!("{name}-{environment}"))
    }

    /// The entries that were given and the limits in force, with every secret masked.
    pub fn describe(&self) -> serde_json::Value {
        let given = self.root.leaves().into_iter().map(|(path, node)| {
            // A helper for substitutions may hold anything.
            let is_known = path.split('.').next().is_some_and(|name| ENTRIES.contains(&name));
            let shown = match path.as_str() {
                _ if !is_known || secrets::is_hidden(&path) => MASK.into(),
                "otlp.grpc" | "otlp.http" => node.text().ok().and_then(otlp::origin).unwrap_or(MASK.into()).into(),
                _ => node.to_json(),
            };
            (path, shown)
        });
        let limits = self.limits.entries().map(|(name, value)| (format!("limits.{name}"), value.into()));
        let identity =
            [("namespace", self.namespace.clone()), ("dataDirectory", self.data_directory.display().to_string())];
        given.chain(limits).chain(identity.map(|(name, value)| (name.to_owned(), value.into()))).collect()
    }
}

/// An object of the config, which may be absent.
fn section<'a>(root: &'a Node, name: &str) -> Result<Fields<'a>> {
    Ok(Fields::lenient(root)?.optional(name, Fields::lenient)?.unwrap_or_else(|| Fields::none(&root.at)))
}

/// Text that becomes part of topic and group names. Empty counts as unset.
fn name_piece(node: &Node) -> Result<Option<String>> {
    let fits = |text: &str| text.len() <= 48 && text.bytes().all(is_topic_character);
    let text = node.parsed("at most 48 letters, digits, dots, dashes and underscores", |text| {
        fits(text).then(|| text.to_owned())
    })?;
    Ok(Some(text).filter(|text| !text.is_empty()))
}

pub fn topic_name(node: &Node) -> Result<String> {
    node.parsed("a topic name of letters, digits, dots, dashes and underscores", |text| {
        is_topic_name(text).then(|| text.to_owned())
    })
}

pub fn is_topic_name(text: &str) -> bool {
    (1..=249).contains(&text.len()) && text.bytes().all(is_topic_character) && text != "." && text != ".."
}

fn is_topic_character(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
}

/// An empty variable counts as unset.
fn variable<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn state_folder(variables: &Variables) -> PathBuf {
    let home = || variable(variables, "HOME").map(|home| Path::new(home).join(".local/state"));
    variable(variables, "XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(home)
        .unwrap_or_else(std::env::temp_dir)
        .join("weir")
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn load(text: &str, variables: &[(&str, &str)]) -> std::result::Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Config::load_with(Some(file.path()), &variables)
            .map_err(|error| format!("{}: {}", error.at.line, error.message))
    }

    #[test]
    fn a_bad_value_is_quoted_with_its_line_and_what_would_work() {
        for (text, error) in [
            (
                "\ntraceSamplePercentage = 0",
                "2: `traceSamplePercentage`: expected a whole number from 1 to 100, found 0",
            ),
            ("serialisation = cbor", "1: `serialisation`: expected one of json, cbor-gzip, found \"cbor\""),
            ("shutdownGrace = soon", "1: `shutdownGrace`: expected a duration such as 500ms, 5s or 2h, found \"soon\""),
            ("applications.a.limits.memory = -1", "1: `memory`: expected a size such as 64KiB or 16MiB, found -1"),
            ("limits.messageSize = 901MiB", "1: `messageSize` may be at most 900MiB, as Kafka's clients go no further"),
        ] {
            assert_eq!(load(text, &[]).err().unwrap(), error);
        }
    }

    #[test]
    fn an_application_reads_its_own_values_and_then_the_shared_ones() {
        let config = load("shared { a = 1, b = 2 }\napplications.mine.a = 3\napplications.other.c = 4", &[]).unwrap();
        let read = |path| config.parameter("mine", path).map(|node| node.text().unwrap());
        assert_eq!([read("a"), read("b"), read("c"), read("other.c")], [Some("3"), Some("2"), None, None]);
    }

    #[test]
    fn the_description_hides_secrets() {
        let text = "kafka.security.protocol = PLAINTEXT\nkafka.sasl.password = pw\nshared.x = s\nmongodb.uri = \"mongodb://u:hunter2@h\"\notlp.headers.a = b";
        let config = load(text, &[]).unwrap();
        let shown = config.describe();
        assert_eq!([&shown["kafka.sasl.password"], &shown["shared.x"], &shown["otlp.headers.a"]], [MASK; 3]);
        assert!(!config.secrets.mask(&shown.to_string()).contains("hunter2"));
    }

    #[test]
    fn the_description_names_a_collector_by_its_origin() {
        let shown = load("mine = k-1234\notlp.http = \"http://u:p@h:1/t-1234?key=\"${mine}", &[]).unwrap().describe();
        assert_eq!([&shown["mine"], &shown["otlp.http"]], [MASK, "http://h:1"]);
    }
}
