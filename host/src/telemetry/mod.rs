//! Who said what, and how it leaves the process: counters, event traces, logs and OTLP.

pub mod clock;
mod event_trace;
pub mod instruments;
mod log_text;
mod logs;
mod metrics;
pub mod otlp;
mod sampler;
pub mod stderr;
mod voice;

use std::sync::Arc;

pub use event_trace::EventTraces;
pub use log_text::{cut, printable};
pub use logs::{LogRecord, LogSource, Logger, Logs, Value};
pub use metrics::{GaugeShare, Instrument, Kind, Metrics, PendingCounts, Point, Series};
pub use sampler::Sampler;
pub use voice::{GuestSubparts, PartTelemetry, Subpart, check_subpart};

use crate::config::{Config, LogFormat};

/// The value of `profile.frame.type`, and the service that the runtime's own telemetry comes from.
pub const SERVICE: &str = "json-streams";

/// The process's telemetry.
#[derive(Clone)]
pub struct Telemetry {
    pub metrics: Arc<Metrics>,
    pub logs: Arc<Logs>,
    pub sampler: Arc<Sampler>,
}

impl Telemetry {
    pub fn new(config: &Config) -> Self {
        let telemetry = Self::with_format(config, Some(config.log_format));
        let logger = telemetry.runtime_logger();
        clock::on_step_back(move |step| {
            logger.warning(format_args!("the system's clock went back by {step:.0?}, and weir's time follows it"))
        });
        telemetry
    }

    /// One whose logs are kept and not written.
    pub fn silent(config: &Config) -> Self {
        Self::with_format(config, None)
    }

    fn with_format(config: &Config, format: Option<LogFormat>) -> Self {
        let metrics = Arc::new(Metrics::new(&config.instance));
        let sampler = Arc::new(Sampler::new(config.traces.sampler, config.traces.percentage));
        Self { logs: Arc::new(Logs::new(config, format, metrics.clone())), metrics, sampler }
    }

    /// Takes over the entries that may change while the process runs.
    pub fn reconfigure(&self, config: &Config) {
        self.logs.set_levels(config.log_levels.clone());
        self.sampler.set_percentage(config.traces.percentage);
    }

    /// The logger of the runtime's own messages.
    pub fn runtime_logger(&self) -> Logger {
        self.logs.own("")
    }
}
