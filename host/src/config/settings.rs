//! Loads the config file into a [`Config`].

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;

use super::admin::AdminSettings;
use super::budgets::{self, BudgetLimits};
use super::converter::ConverterSettings;
use super::kafka::KafkaSettings;
use super::limits::{self, Limits};
use super::logging::{LogFormat, LogLevels};
use super::masker::MASK;
use super::names::name_segment;
use super::otlp::OtlpSettings;
use super::registry::RegistrySettings;
use super::registry_auth::KafkaLogin;
use super::secrets::Secrets;
use super::teams::{self, HostSettings, Teams};
use super::tracing::TraceSettings;
use super::variables::{self, Variables};
use super::{applications, credentials, endpoint, entries};
use crate::document::{Content, Fields, Invalid, Location, Node, Result, hocon};
use crate::message::Format;

const DEFAULT_FILE: &str = "conf/application.conf";
const DEFAULT_NAMESPACE: &str = "json-streams";
const DEFAULT_BACKGROUND_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_SHUTDOWN_GRACE: Duration = Duration::from_secs(20);
const DEFAULT_PROBATION: Duration = Duration::from_secs(30);
const DEFAULT_LAG_PER_INSTANCE: usize = 10_000;
const MAX_LAG_PER_INSTANCE: usize = 1_000_000_000;

const FORMATS: &[(&str, Format)] = &[("json", Format::Json), ("cbor-gzip", Format::CborGzip)];

/// The settings of a host, or of a command that talks to a cluster of hosts.
#[derive(Clone)]
pub struct Config {
    pub kafka: KafkaSettings,
    pub registry: RegistrySettings,
    pub namespace: String,
    pub environment: Option<String>,
    pub group_id_suffix: Option<String>,
    /// The id of this process among the hosts of a cluster.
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
    /// For all applications together.
    pub budgets: BudgetLimits,
    /// The memory that the whole process must stay within.
    pub host_memory: usize,
    pub teams: Arc<Teams>,
    /// The team for which a command acts. With none, it acts for the operator.
    pub team: Option<String>,
    pub secrets: Secrets,
    /// Entries that have no effect, for whoever loads the config to report.
    pub warnings: Vec<Invalid>,
    /// A manifest's `config:` parameter that this config lacks gets a stand-in value, and is not refused.
    /// This is for a deployer, who need not have the hosts' parameters.
    pub allows_stand_ins: bool,
    /// The broker is that of `weir dev`, for which `kafka` does not count.
    has_embedded_broker: bool,
    /// The whole file, for the entries that are looked up by application.
    root: Node,
}

impl Config {
    /// Reads `file`, or else the default file if there is one.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let default_file = Path::new(DEFAULT_FILE);
        let file = match file {
            None if default_file.exists() => Some(default_file),
            given => given,
        };
        Self::load_with(file, &variables::of_process())
    }

    /// With no file, every entry has its default.
    pub fn load_with(file: Option<&Path>, variables: &Variables) -> Result<Self> {
        let parsed = match file {
            Some(file) => hocon::parse(file, "log", variables.clone(), Limits::default().file_size)?,
            None => hocon::Parsed {
                root: Node { content: Content::Map(Vec::new()), at: Location::whole("the default config") },
                substituted: Default::default(),
            },
        };
        // The secrets are found first, because an error quotes the value that it refuses.
        let secrets = Secrets::in_config(&parsed.root, variables);
        Self::read(&parsed, variables, secrets.clone()).map_err(|error| secrets.mask_error(error))
    }

    fn read(parsed: &hocon::Parsed, variables: &Variables, secrets: Secrets) -> Result<Self> {
        let root = &parsed.root;
        let fields = Fields::lenient(root)?;
        let mut warnings = entries::check(root, &parsed.substituted)?;

        let kafka = KafkaSettings::read(fields.node("kafka"), variables, &mut warnings)?;
        let kafka_login = KafkaLogin { properties: &kafka.common, token: kafka.token_login.as_ref() };
        let registry = RegistrySettings::read(fields.node("kafka"), kafka_login, &mut warnings)?;
        let admin = AdminSettings::read(&section(root, "admin")?)?;

        let limit_fields = section(root, "limits")?;
        let host_memory = budgets::host_memory(&limit_fields)?;
        let host = HostSettings {
            kafka_section: fields.node("kafka"),
            kafka: &kafka,
            registry: &registry,
            limits: Limits::for_host(host_memory).overridden_by(&limit_fields)?,
            budgets: BudgetLimits::of_host(&limit_fields, host_memory)?,
            token: admin.token.as_deref(),
            variables,
        };

        let config = Self {
            teams: Arc::new(Teams::read(fields.node("teams"), &host, &mut warnings)?),
            team: fields.optional("team", teams::own_name)?,
            limits: host.limits,
            budgets: host.budgets,
            host_memory,
            registry,
            kafka,
            namespace: fields.optional("namespace", name_segment)?.flatten().unwrap_or(DEFAULT_NAMESPACE.into()),
            environment: fields.optional("environment", name_segment)?.flatten(),
            group_id_suffix: fields.optional("groupIdSuffix", name_segment)?.flatten(),
            instance: instance_id(variables),
            serialisation: fields.optional("serialisation", |node| node.one_of(FORMATS))?.unwrap_or(Format::Json),
            data_directory: data_directory(&fields, variables)?,
            background_interval: fields
                .optional("backgroundInterval", Node::positive_duration)?
                .unwrap_or(DEFAULT_BACKGROUND_INTERVAL),
            shutdown_grace: fields
                .optional("shutdownGrace", Node::positive_duration)?
                .unwrap_or(DEFAULT_SHUTDOWN_GRACE),
            probation: fields.optional("probation", Node::duration)?.unwrap_or(DEFAULT_PROBATION),
            lag_per_instance: lag_per_instance(&section(root, "autoscaling")?)?,
            admin,
            otlp: OtlpSettings::read(&section(root, "otlp")?, variables, &mut warnings)?,
            traces: TraceSettings::read(&fields, applications::read_percentages(fields.node("applications"))?)?,
            converter: ConverterSettings::read(&section(root, "converter")?)?,
            log_levels: LogLevels::read(&fields)?,
            log_format: fields.optional("logFormat", LogFormat::read)?.unwrap_or(LogFormat::Text),
            secrets,
            warnings,
            allows_stand_ins: false,
            has_embedded_broker: false,
            root: root.clone(),
        };

        // An application's limits are read when it loads, but a fault in them should show now.
        for (application, _) in fields.optional("applications", Node::entries)?.unwrap_or_default() {
            config.limits_of(application)?;
        }
        Ok(config)
    }

    /// The most that the host allows an application.
    pub fn limits_of(&self, application: &str) -> Result<Limits> {
        let usual = self.teams.owner_of(application).map_or(self.limits, |team| team.limits);
        match self.root.find(&format!("applications.{application}.limits")) {
            Some(node) => usual.overridden_by(&Fields::strict(node, limits::APPLICATION_ENTRIES)?),
            None => Ok(usual),
        }
    }

    /// The settings with which a team's applications reach Kafka and the registry, or with none the operator's.
    pub fn clients_of(&self, team: Option<&str>) -> (&KafkaSettings, &RegistrySettings) {
        match team.and_then(|name| self.teams.get(name)) {
            Some(team) => (&team.kafka, &team.registry),
            None => (&self.kafka, &self.registry),
        }
    }

    /// Where those settings stand.
    pub fn kafka_location(&self, team: Option<&str>) -> &Location {
        self.location(&team.map_or("kafka".into(), |team| format!("teams.{team}")))
    }

    /// The settings with which an application reaches Kafka and the registry.
    pub fn clients_for(&self, application: &str) -> (&KafkaSettings, &RegistrySettings) {
        self.clients_of(self.teams.team_of(application))
    }

    /// Says why an application may not run from a host's files. Under `weir dev` any may.
    pub fn check_name_for_files(&self, application: &str) -> std::result::Result<(), String> {
        if self.has_embedded_broker { Ok(()) } else { self.teams.check_name(application, None) }
    }

    /// Where an entry stands, or else the file.
    pub fn location(&self, entry: &str) -> &Location {
        &self.root.find(entry).unwrap_or(&self.root).at
    }

    /// The value of an application's `config:<path>` parameter: its own, its team's, or else the shared one.
    pub fn parameter(&self, application: &str, path: &str) -> Option<&Node> {
        self.parameter_scopes(application).iter().find_map(|scope| self.root.find(scope)?.find(path))
    }

    /// Where an application's parameters are looked for, in order.
    pub fn parameter_scopes(&self, application: &str) -> Vec<String> {
        let of_team = self.teams.team_of(application).map(|team| format!("teams.{team}.shared"));
        [format!("applications.{application}")].into_iter().chain(of_team).chain(["shared".into()]).collect()
    }

    /// What the names of weir's own topics, groups and transactions start with, before a dot.
    pub fn prefix(&self) -> String {
        self.with_environment(&format!("weir.{}", self.namespace))
    }

    pub fn consumer_group(&self, application: &str) -> String {
        match &self.group_id_suffix {
            Some(suffix) => format!("{application}-{suffix}"),
            None => application.to_owned(),
        }
    }

    /// Adds the environment to a name, if there is one.
    pub fn with_environment(&self, name: &str) -> String {
        match &self.environment {
            Some(environment) => format!("{name}-{environment}"),
            None => name.to_owned(),
        }
    }

    /// The entries that were given and the limits in force, with every secret masked.
    pub fn describe(&self) -> serde_json::Value {
        let mut description = serde_json::Map::new();
        for (path, node) in self.root.leaves() {
            let value = shown_value(&path, node);
            description.insert(path, value);
        }
        for limit in limits::CONFIGURABLE {
            description.insert(limit.to_string(), self.limits.value_of(limit).into());
        }
        description.insert("limits.hostMemory".into(), self.host_memory.into());
        description.insert("limits.totalMemory".into(), self.budgets.total_memory.into());
        description.insert("namespace".into(), self.namespace.clone().into());
        description.insert("dataDirectory".into(), self.data_directory.display().to_string().into());
        description.into()
    }
}

// Changing what was read.
impl Config {
    /// Points the host's clients, and every team's, at these brokers.
    pub fn set_brokers(&mut self, brokers: &str) {
        self.change_clients(|kafka, _| kafka.set_brokers(brokers));
    }

    pub fn set_registry(&mut self, urls: &[Url]) {
        self.change_clients(|_, registry| registry.urls = urls.into());
    }

    /// Drops all of `kafka` but the registry's entries, for a broker that has no logins.
    pub fn use_embedded_broker(&mut self, address: &str) {
        self.has_embedded_broker = true;
        self.change_clients(|kafka, _| *kafka = KafkaSettings::for_broker(address));
    }

    /// This config, with those entries of `new` that may change while a host runs.
    pub fn updated_from(&self, mut new: Self) -> Self {
        // Flags may have set these, and a host cannot move to another cluster.
        let (brokers, registry) = (new.kafka.brokers().to_owned(), new.registry.urls.clone());
        new.change_clients(|kafka, team_registry| {
            if kafka.brokers() == brokers {
                kafka.set_brokers(self.kafka.brokers());
            }
            if team_registry.urls == registry {
                team_registry.urls.clone_from(&self.registry.urls);
            }
        });
        if self.has_embedded_broker {
            new.use_embedded_broker(self.kafka.brokers());
        }

        let Self { kafka, registry, log_levels, limits, budgets, host_memory, teams, secrets, warnings, root, .. } =
            new;
        let TraceSettings { percentage, percentage_by_application, .. } = new.traces;
        Self {
            admin: AdminSettings { token: new.admin.token, ..self.admin.clone() },
            traces: TraceSettings { percentage, percentage_by_application, ..self.traces.clone() },
            kafka,
            registry,
            log_levels,
            limits,
            budgets,
            host_memory,
            teams,
            secrets,
            warnings,
            root,
            ..self.clone()
        }
    }

    fn change_clients(&mut self, change: impl Fn(&mut KafkaSettings, &mut RegistrySettings)) {
        change(&mut self.kafka, &mut self.registry);
        for team in &mut Arc::make_mut(&mut self.teams).0 {
            change(&mut team.kafka, &mut team.registry);
        }
    }
}

/// An object of the config, which may be absent.
fn section<'a>(root: &'a Node, name: &str) -> Result<Fields<'a>> {
    let section = Fields::lenient(root)?.optional(name, Fields::lenient)?;
    Ok(section.unwrap_or_else(|| Fields::none(&root.at)))
}

fn instance_id(variables: &Variables) -> String {
    match variables::get(variables, "INSTANCE") {
        Some(id) => id.to_owned(),
        None => uuid::Uuid::new_v4().to_string(),
    }
}

fn lag_per_instance(autoscaling: &Fields) -> Result<u64> {
    let lag = autoscaling.optional("lagPerInstance", |node| node.integer(1..=MAX_LAG_PER_INSTANCE))?;
    Ok(lag.unwrap_or(DEFAULT_LAG_PER_INSTANCE) as u64)
}

fn data_directory(fields: &Fields, variables: &Variables) -> Result<PathBuf> {
    if let Some(given) = fields.optional("dataDirectory", Node::text)? {
        return Ok(given.into());
    }
    let state_home = if let Some(state_home) = variables::get(variables, "XDG_STATE_HOME") {
        PathBuf::from(state_home)
    } else if let Some(home) = variables::get(variables, "HOME") {
        Path::new(home).join(".local/state")
    } else {
        std::env::temp_dir()
    };
    Ok(state_home.join("weir"))
}

/// What may be shown of an entry's value.
fn shown_value(path: &str, node: &Node) -> serde_json::Value {
    // An unknown entry is a helper for substitutions, and may hold anything.
    let is_known = path.split('.').next().is_some_and(|name| entries::TOP_LEVEL.contains(&name));
    if !is_known || credentials::is_hidden(path) {
        return MASK.into();
    }
    if matches!(path, "otlp.grpc" | "otlp.http") || is_token_endpoint(path, node) {
        let origin = node.text().ok().and_then(endpoint::origin_of);
        return origin.unwrap_or(MASK.into()).into();
    }
    node.to_json()
}

/// As with a collector, any part of its URL but the origin may hold a secret.
fn is_token_endpoint(path: &str, node: &Node) -> bool {
    path.ends_with(".endpoint.url") && node.text().is_ok_and(|url| !url.starts_with("file:"))
}
