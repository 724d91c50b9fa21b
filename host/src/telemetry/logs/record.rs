//! A log record, and where it comes from.

use std::sync::Arc;

use crate::config::Level;
use crate::manifest::Manifest;
use crate::message::TracePosition;
use crate::telemetry::value::Value;

/// The name of the runtime's own logger, as JSON Streams has it.
const RUNTIME_LOGGER: &str = "net.pincette.json.streams";

/// Roughly what a record and an attribute take beyond their text, in memory or in a request.
const RECORD_OVERHEAD: usize = 512;
const ATTRIBUTE_OVERHEAD: usize = 64;

/// Who a record comes from.
#[derive(Debug, PartialEq, Eq)]
pub struct LogSource {
    /// The logger's name, by which the config sets its level.
    pub logger: String,
    /// `None` for the runtime's own records.
    pub application: Option<ApplicationVersion>,
    pub part: Option<String>,
}

/// An application's name and version, as its manifest has them.
#[derive(Debug, PartialEq, Eq)]
pub struct ApplicationVersion {
    pub name: String,
    pub version: String,
}

impl LogSource {
    pub(super) fn runtime() -> Self {
        Self { logger: RUNTIME_LOGGER.into(), application: None, part: None }
    }

    /// A part of the runtime that has a logger of its own, such as `leader`.
    pub(super) fn runtime_child(name: &str) -> Self {
        Self { logger: format!("{RUNTIME_LOGGER}.{name}"), application: None, part: None }
    }

    /// All parts of an application share the logger that has its name.
    pub(in crate::telemetry) fn of_part(manifest: &Manifest, part: &str) -> Self {
        let application = ApplicationVersion { name: manifest.name.clone(), version: manifest.version.clone() };
        Self { logger: manifest.name.clone(), application: Some(application), part: Some(part.into()) }
    }

    pub fn application_name(&self) -> Option<&str> {
        let application = self.application.as_ref()?;
        Some(&application.name)
    }
}

/// One entry of the log. Its secrets are masked, and it is within the size limit.
#[derive(Debug)]
pub struct LogRecord {
    /// When it was made, in nanoseconds since the epoch.
    pub nanos: u64,
    pub level: Level,
    pub source: Arc<LogSource>,
    pub text: String,
    /// Where the message that it is about is in its trace.
    pub trace: Option<TracePosition>,
    pub attributes: Vec<(String, Value)>,
}

impl LogRecord {
    /// Roughly how many bytes it takes.
    pub(in crate::telemetry) fn size(&self) -> usize {
        let attributes = self.attributes.iter();
        let attribute_sizes = attributes.map(|(name, value)| ATTRIBUTE_OVERHEAD + name.len() + value.text_length());
        RECORD_OVERHEAD + self.text.len() + attribute_sizes.sum::<usize>()
    }
}
