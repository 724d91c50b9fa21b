//! The kinds of telemetry that OTLP carries.

use std::fmt;

use crate::config::{Config, Endpoint};

/// A kind of telemetry. Each has an endpoint and a client of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Metrics,
    Logs,
    Spans,
}

impl Signal {
    pub const ALL: [Self; 3] = [Self::Metrics, Self::Logs, Self::Spans];

    /// Its name in log lines, and in the `signal` label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Metrics => "metrics",
            Self::Logs => "logs",
            Self::Spans => "spans",
        }
    }

    /// Where it is exported to, if it is.
    pub fn endpoint(self, config: &Config) -> Option<&Endpoint> {
        match self {
            Self::Metrics => config.otlp.metrics.as_ref(),
            Self::Logs => config.otlp.logs.as_ref(),
            Self::Spans => config.otlp.spans.as_ref(),
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
