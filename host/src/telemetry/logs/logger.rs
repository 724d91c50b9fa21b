//! Named loggers, and the registry that makes them and sets their levels.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::rate_limit::TokenBucket;
use super::record::{LogRecord, LogSource};
use super::sinks::LogSinks;
use super::size_limit::RecordBudget;
use crate::config::{Config, Level, Limits, LogFormat, LogLevels, Secrets};
use crate::limit::Limit;
use crate::message::TracePosition;
use crate::telemetry::clock;
use crate::telemetry::metrics::Metrics;
use crate::telemetry::value::Value;

const MAX_ATTRIBUTES: usize = 128;
/// The host sets these attributes, so a guest's of the same names are left out.
const RESERVED_ATTRIBUTES: [&str; 3] = ["application", "part", "instance"];

/// The process's log. It makes loggers, and holds the records that they have written.
pub struct Logs {
    /// The secrets and limits of the runtime's own loggers.
    secrets: Secrets,
    limits: Limits,
    metrics: Arc<Metrics>,
    filters: Mutex<Filters>,
    sinks: LogSinks,
}

/// The configured levels, and the filter of each logger name that has been used.
struct Filters {
    levels: LogLevels,
    by_logger: HashMap<String, Arc<Filter>>,
}

/// Decides which records are written. All loggers of one name share it.
struct Filter {
    /// The least [`Level`] that is written.
    min_level: AtomicU8,
    rate_limit: Mutex<TokenBucket>,
    /// The same rate applies to the event traces of failures that the sampler had dropped.
    failure_rate_limit: Mutex<TokenBucket>,
}

impl Filters {
    fn get_or_create(&mut self, logger: &str) -> Arc<Filter> {
        let filter = self.by_logger.entry(logger.to_owned()).or_insert_with(|| {
            let min_level = AtomicU8::new(self.levels.of(logger) as u8);
            let bucket = || Mutex::new(TokenBucket::full());
            Arc::new(Filter { min_level, rate_limit: bucket(), failure_rate_limit: bucket() })
        });
        filter.clone()
    }
}

impl Logs {
    /// With no `stderr_format`, nothing goes to standard error.
    pub(in crate::telemetry) fn new(config: &Config, stderr_format: Option<LogFormat>, metrics: Arc<Metrics>) -> Self {
        Self {
            secrets: config.secrets.clone(),
            limits: config.limits,
            filters: Mutex::new(Filters { levels: config.log_levels.clone(), by_logger: HashMap::new() }),
            sinks: LogSinks::new(config, stderr_format, &metrics),
            metrics,
        }
    }

    /// The secrets of the host's config.
    pub(in crate::telemetry) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Changes the levels, also of the loggers that exist.
    pub(in crate::telemetry) fn set_levels(&self, levels: LogLevels) {
        let mut filters = self.filters.lock();
        for (logger, filter) in &filters.by_logger {
            filter.min_level.store(levels.of(logger) as u8, Relaxed);
        }
        filters.levels = levels;
    }

    pub(in crate::telemetry) fn runtime_logger(self: &Arc<Self>) -> Logger {
        self.host_logger(LogSource::runtime())
    }

    /// A logger below the runtime's, such as `leader`.
    pub fn child_logger(self: &Arc<Self>, name: &str) -> Logger {
        self.host_logger(LogSource::runtime_child(name))
    }

    fn host_logger(self: &Arc<Self>, source: LogSource) -> Logger {
        // A resolved manifest is logged whole, so a record may be as large as a file.
        let limits = Limits { log_record: self.limits.file_size, ..self.limits };
        self.logger(source, self.secrets.clone(), limits)
    }

    pub(in crate::telemetry) fn logger(
        self: &Arc<Self>,
        source: LogSource,
        secrets: Secrets,
        limits: Limits,
    ) -> Logger {
        let filter = self.filters.lock().get_or_create(&source.logger);
        Logger { logs: self.clone(), filter, source: Arc::new(source), secrets, limits }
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
    source: Arc<LogSource>,
    secrets: Secrets,
    limits: Limits,
}

impl Logger {
    /// Makes this logger mask an application's secrets, which include the host's.
    pub fn masking(self, secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..self }
    }

    /// Masks the secrets that this logger would.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.secrets.mask(text)
    }

    /// Whether records of this level are written.
    pub fn is_on(&self, level: Level) -> bool {
        level as u8 >= self.filter.min_level.load(Relaxed)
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

        let mut budget = RecordBudget::new(self.limits.log_record, &self.secrets);
        let text = budget.fit(&text.to_string()).unwrap_or_default();
        let attributes = attributes
            .into_iter()
            .filter(|(name, _)| !RESERVED_ATTRIBUTES.contains(&name.as_str()))
            .take(MAX_ATTRIBUTES)
            .map_while(|(name, value)| budget.fit_attribute(&name, value))
            .collect();
        if budget.was_exceeded() {
            self.limit_exceeded(Limit::LogRecord);
        }

        let record = LogRecord { nanos: clock::nanos(), level, source: self.source.clone(), text, trace, attributes };
        self.logs.sinks.write(record);
    }

    /// Says whether one more record may be written, and reports it if not. The runtime's loggers have no limit.
    fn apply_rate_limit(&self) -> bool {
        if self.source.application.is_none() {
            return true;
        }
        let rate = self.limits.log_rate as f64;
        let now = Instant::now();
        let mut bucket = self.filter.rate_limit.lock();
        if bucket.try_take(rate, now) {
            return true;
        }

        // The bucket stays locked, so that exactly one thread sees the first drop.
        self.logs.metrics.dropped("logs", "rate").add(1);
        let times_exceeded = self.limit_exceeded(Limit::LogRate);
        if times_exceeded == 1 {
            let name = &self.source.logger;
            let text = format!("{name} logs more than {rate} records a second (limits.logRate); the rest are dropped");
            self.logs.runtime_logger().warning(text);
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
        let application = self.source.application_name().unwrap_or_default();
        let series = self.logs.metrics.limit_exceeded(application, self.source.part.as_deref(), limit);
        series.add(1);
        series.get()
    }
}
