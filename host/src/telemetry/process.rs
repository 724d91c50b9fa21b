//! The telemetry that the whole process shares.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::clock;
use super::logs::{Logger, Logs};
use super::metrics::Metrics;
use super::tracing::Samplers;
use crate::config::{Config, Level, LogFormat};

/// The process's metrics, logs and samplers. Clones share them.
#[derive(Clone)]
pub struct Telemetry {
    pub metrics: Arc<Metrics>,
    pub logs: Arc<Logs>,
    pub samplers: Arc<Samplers>,
}

/// What `weir debug` changes about one application.
#[derive(Clone, Copy, PartialEq)]
pub struct DebugSettings {
    pub log_level: Option<Level>,
    pub sample_percentage: Option<u8>,
}

impl Telemetry {
    /// Makes telemetry that writes its log to standard error.
    pub fn new(config: &Config) -> Self {
        let telemetry = Self::with_stderr_format(config, Some(config.log_format));
        let logger = telemetry.runtime_logger();
        clock::on_step_back(move |step| {
            logger.warning(format_args!("the system's clock went back by {step:.0?}, and weir's time follows it"))
        });
        telemetry
    }

    /// Makes telemetry that keeps its log records, and writes none to standard error.
    pub fn silent(config: &Config) -> Self {
        Self::with_stderr_format(config, None)
    }

    fn with_stderr_format(config: &Config, format: Option<LogFormat>) -> Self {
        let metrics = Arc::new(Metrics::new(&config.instance));
        metrics.owners.set_teams(config.teams.clone());
        let samplers = Arc::new(Samplers::new(&config.traces));
        let logs = Arc::new(Logs::new(config, format, metrics.clone()));
        Self { metrics, logs, samplers }
    }

    /// Applies the config entries that may change while the process runs.
    pub fn reconfigure(&self, config: &Config) {
        self.metrics.owners.set_teams(config.teams.clone());
        self.logs.configure(config);
        self.samplers.configure(&config.traces);
    }

    /// Puts these settings in force, by application, and ends all others.
    pub fn debug(&self, settings: &BTreeMap<String, DebugSettings>) {
        let levels = settings.iter().filter_map(|(name, it)| Some((name.clone(), it.log_level?)));
        self.logs.set_for_debugging(levels.collect());
        let percentages = settings.iter().filter_map(|(name, it)| Some((name.clone(), it.sample_percentage?)));
        self.samplers.set_for_debugging(percentages.collect());
    }

    /// The logger of the runtime's own messages.
    pub fn runtime_logger(&self) -> Logger {
        self.logs.runtime_logger()
    }
}
