//! The telemetry that the whole process shares.

use std::sync::Arc;

use super::clock;
use super::logs::{Logger, Logs};
use super::metrics::Metrics;
use super::tracing::Sampler;
use crate::config::{Config, LogFormat};

/// The process's metrics, logs and sampler. Clones share them.
#[derive(Clone)]
pub struct Telemetry {
    pub metrics: Arc<Metrics>,
    pub logs: Arc<Logs>,
    pub sampler: Arc<Sampler>,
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
        let sampler = Arc::new(Sampler::new(config.traces.sampler, config.traces.percentage));
        let logs = Arc::new(Logs::new(config, format, metrics.clone()));
        Self { metrics, logs, sampler }
    }

    /// Applies the config entries that may change while the process runs.
    pub fn reconfigure(&self, config: &Config) {
        self.logs.set_levels(config.log_levels.clone());
        self.sampler.set_percentage(config.traces.percentage);
    }

    /// The logger of the runtime's own messages.
    pub fn runtime_logger(&self) -> Logger {
        self.logs.runtime_logger()
    }
}
