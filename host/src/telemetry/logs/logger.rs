//! Named loggers, and the registry that makes them and sets their levels.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use super::filter::{Filter, Filters};
use super::record::{LogRecord, LogSource};
use super::sinks::LogSinks;
use super::size_limit::RecordBudget;
use crate::config::{Config, Level, Limits, LogFormat, Secrets};
use crate::limit::Limit;
use crate::manifest::Manifest;
use crate::message::TracePosition;
use crate::telemetry::clock;
use crate::telemetry::metrics::{Metrics, Series, TEAM};
use crate::telemetry::value::Value;

const MAX_ATTRIBUTES: usize = 128;
/// The host sets these attributes, so a guest's of the same names are left out.
const RESERVED_ATTRIBUTES: [&str; 3] = ["application", "part", "instance"];

/// The process's log. It makes loggers, and holds the records that they have written.
pub struct Logs {
    /// The secrets and limits of the runtime's own loggers.
    secrets: RwLock<Secrets>,
    limits: Limits,
    metrics: Arc<Metrics>,
    filters: Mutex<Filters>,
    sinks: LogSinks,
}

impl Logs {
    /// With no `stderr_format`, nothing goes to standard error.
    pub(in crate::telemetry) fn new(config: &Config, stderr_format: Option<LogFormat>, metrics: Arc<Metrics>) -> Self {
        Self {
            secrets: RwLock::new(config.secrets.clone()),
            limits: config.limits,
            filters: Mutex::new(Filters::new(config.log_levels.clone())),
            sinks: LogSinks::new(config, stderr_format, &metrics),
            metrics,
        }
    }

    /// The secrets of the host's config.
    pub(in crate::telemetry) fn secrets(&self) -> Secrets {
        self.secrets.read().clone()
    }

    /// Changes the levels and the secrets, also for the loggers that exist.
    pub(in crate::telemetry) fn configure(&self, config: &Config) {
        self.filters.lock().set_levels(config.log_levels.clone());
        *self.secrets.write() = config.secrets.clone();
    }

    pub(in crate::telemetry) fn set_for_debugging(&self, levels: BTreeMap<String, Level>) {
        self.filters.lock().set_for_debugging(levels);
    }

    pub(in crate::telemetry) fn runtime_logger(self: &Arc<Self>) -> Logger {
        self.host_logger(LogSource::runtime())
    }

    /// A logger below the runtime's, such as `leader`.
    pub fn child_logger(self: &Arc<Self>, name: &str) -> Logger {
        self.child_logger_of_team(name, None)
    }

    /// The same, for its lines about a team.
    pub fn child_logger_of_team(self: &Arc<Self>, name: &str, team: Option<&str>) -> Logger {
        self.host_logger(LogSource { team: team.map(String::from), ..LogSource::runtime_child(name) })
    }

    /// The runtime's logger, for its lines about a team, or with none about the operator's own affairs.
    pub fn about_team(self: &Arc<Self>, team: Option<&str>) -> Logger {
        self.host_logger(LogSource { team: team.map(String::from), ..LogSource::runtime() })
    }

    /// The runtime's logger, for its lines about an application of which it may know only the name.
    pub fn about_name(self: &Arc<Self>, application: &str) -> Logger {
        let team = self.metrics.owners.teams().team_of(application).map(String::from);
        self.host_logger(LogSource { about: Some(application.into()), team, ..LogSource::runtime() })
    }

    /// The runtime's logger, or the one of this name below it, for its lines about an application that is loaded.
    pub fn about(self: &Arc<Self>, manifest: &Manifest, child: Option<&str>) -> Logger {
        let runtime = child.map_or_else(LogSource::runtime, LogSource::runtime_child);
        let source = LogSource { about: Some(manifest.name.clone()), team: manifest.team.clone(), ..runtime };
        self.host_logger(source).for_manifest(manifest)
    }

    /// The logger of an application, or of one of its parts.
    pub fn application_logger(self: &Arc<Self>, manifest: &Manifest, part: Option<&str>) -> Logger {
        self.logger(LogSource::of_application(manifest, part), manifest.limits).for_manifest(manifest)
    }

    fn host_logger(self: &Arc<Self>, source: LogSource) -> Logger {
        // A resolved manifest is logged whole, so a record may be as large as a file.
        self.logger(source, Limits { log_record: self.limits.file_size, ..self.limits })
    }

    fn logger(self: &Arc<Self>, source: LogSource, limits: Limits) -> Logger {
        let mut filters = self.filters.lock();
        let filter = filters.get_or_create(&source.logger);
        let rate_filter = match (&source.application, &source.team) {
            (Some(_), _) => Some(filter.clone()),
            // A team can have the runtime write many lines, which must not push out those of others.
            (None, Some(team)) => Some(filters.get_or_create(&format!("{TEAM}/{team}"))),
            (None, None) => None,
        };
        Logger {
            logs: self.clone(),
            application_filter: source.application_name().map(|name| filters.get_or_create(name)),
            filter,
            rate_filter,
            source: Arc::new(source),
            secrets: None,
            limits,
            size: Series::default(),
        }
    }

    /// Takes the oldest records that wait for OTLP, up to about `bytes`.
    pub(in crate::telemetry) fn take_for_export(&self, bytes: usize) -> Vec<Arc<LogRecord>> {
        self.sinks.take_for_export(bytes)
    }

    /// The latest records, oldest first.
    pub fn recent(&self) -> Vec<Arc<LogRecord>> {
        self.sinks.recent()
    }
}

/// Writes log records in the name of the runtime or of one part.
#[derive(Clone)]
pub struct Logger {
    logs: Arc<Logs>,
    filter: Arc<Filter>,
    application_filter: Option<Arc<Filter>>,
    /// Whose rate limit applies, if any does.
    rate_filter: Option<Arc<Filter>>,
    source: Arc<LogSource>,
    /// With none, it masks those of the host's config as that is now.
    secrets: Option<Secrets>,
    limits: Limits,
    /// Counts the bytes that it writes.
    size: Series,
}

impl Logger {
    /// Makes this logger mask an application's secrets, which include the host's, and count towards its cost.
    fn for_manifest(self, manifest: &Manifest) -> Self {
        let size = self.logs.metrics.telemetry_size(&manifest.name, "logs");
        Self { secrets: Some(manifest.secrets.clone()), size, ..self }
    }

    /// Masks the secrets that this logger would.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.secrets().mask(text)
    }

    fn secrets(&self) -> Cow<'_, Secrets> {
        self.secrets.as_ref().map_or_else(|| Cow::Owned(self.logs.secrets()), Cow::Borrowed)
    }

    /// Whether records of this level are written.
    pub fn is_on(&self, level: Level) -> bool {
        self.filter.passes(level, self.application_filter.as_deref())
    }

    pub fn severe(&self, text: impl Display) {
        self.log(Level::Severe, None, text, Vec::new());
    }

    pub fn warning(&self, text: impl Display) {
        self.log(Level::Warning, None, text, Vec::new());
    }

    pub fn info(&self, text: impl Display) {
        self.log(Level::Info, None, text, Vec::new());
    }

    pub fn fine(&self, text: impl Display) {
        self.log(Level::Fine, None, text, Vec::new());
    }

    pub fn finest(&self, text: impl Display) {
        self.log(Level::Finest, None, text, Vec::new());
    }

    /// Writes a record, unless its level or the rate limit drops it. `text` is formatted only if it is written.
    pub fn log(
        &self,
        level: Level,
        trace: Option<TracePosition>,
        text: impl Display,
        attributes: Vec<(String, Value)>,
    ) {
        if !self.is_on(level) {
            return;
        }
        let is_within_rate = self.apply_rate_limit();
        if !is_within_rate {
            return;
        }

        let secrets = self.secrets();
        let mut budget = RecordBudget::new(self.limits.log_record, &secrets);
        let text = budget.fit(&text.to_string()).unwrap_or_default();
        let attributes = attributes
            .into_iter()
            .filter(|(name, _)| !RESERVED_ATTRIBUTES.contains(&name.as_str()))
            .filter(|(name, _)| name != TEAM || self.source.team.is_none())
            .take(MAX_ATTRIBUTES)
            .map_while(|(name, value)| budget.fit_attribute(&name, value))
            .collect();
        if budget.was_exceeded() {
            self.limit_exceeded(Limit::LogRecord);
        }

        let record = LogRecord { nanos: clock::nanos(), level, source: self.source.clone(), text, trace, attributes };
        self.size.add(record.text_size() as u64);
        self.logs.sinks.write(record);
    }

    /// Says whether one more record may be written, and reports it if not.
    fn apply_rate_limit(&self) -> bool {
        let Some(filter) = &self.rate_filter else { return true };

        let rate = self.limits.log_rate as f64;
        let now = Instant::now();
        let mut bucket = filter.rate_limit.lock();
        if bucket.try_take(rate, now) {
            return true;
        }

        // The bucket stays locked, so that exactly one thread sees the first drop.
        self.logs.metrics.dropped("logs", "rate").add(1);
        if self.source.application.is_some() && self.limit_exceeded(Limit::LogRate) == 1 {
            let name = &self.source.logger;
            let text = format!("{name} logs more than {rate} records a second (limits.logRate); the rest are dropped");
            self.logs.about_name(name).warning(text);
        }
        false
    }

    /// Says whether one more failure that the sampler had dropped may be traced, and counts it if not.
    pub(in crate::telemetry) fn may_trace_failure(&self) -> bool {
        let is_within_rate =
            self.filter.failure_rate_limit.lock().try_take(self.limits.log_rate as f64, Instant::now());
        if !is_within_rate {
            self.logs.metrics.dropped("traces", "rate").add(1);
        }
        is_within_rate
    }

    /// Counts that this logger's part has exceeded a limit, and says how often it has.
    pub fn limit_exceeded(&self, limit: Limit) -> u64 {
        let application = self.source.application.as_ref().map_or("", |application| &application.name);
        let series = self.logs.metrics.limit_exceeded(application, self.source.part.as_deref(), limit);
        series.add(1);
        series.get()
    }
}
