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
#[derive(Debug, Default, PartialEq, Eq)]
pub struct LogSource {
    /// The logger's name, by which the config sets its level.
    pub logger: String,
    /// `None` for the runtime's own records.
    pub application: Option<ApplicationVersion>,
    pub part: Option<String>,
    /// The application that one of the runtime's own records is about.
    pub about: Option<String>,
    pub team: Option<String>,
}

/// An application's name and version, as its manifest has them.
#[derive(Debug, PartialEq, Eq)]
pub struct ApplicationVersion {
    pub name: String,
    pub version: String,
}

impl LogSource {
    pub(super) fn runtime() -> Self {
        Self { logger: RUNTIME_LOGGER.into(), ..Self::default() }
    }

    /// A part of the runtime that has a logger of its own, such as `leader`.
    pub(super) fn runtime_child(name: &str) -> Self {
        Self { logger: format!("{RUNTIME_LOGGER}.{name}"), ..Self::default() }
    }

    /// An application and all its parts share the logger that has its name.
    pub(in crate::telemetry) fn of_application(manifest: &Manifest, part: Option<&str>) -> Self {
        Self {
            logger: manifest.name.clone(),
            application: Some(ApplicationVersion { name: manifest.name.clone(), version: manifest.version.clone() }),
            part: part.map(String::from),
            about: None,
            team: manifest.team.clone(),
        }
    }

    /// The application that a record is from, or about.
    pub fn application_name(&self) -> Option<&str> {
        self.application.as_ref().map(|application| application.name.as_str()).or(self.about.as_deref())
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
    /// The bytes of its text and of its attributes' texts.
    pub(super) fn text_size(&self) -> usize {
        self.text.len() + self.attributes.iter().map(|(name, value)| name.len() + value.text_length()).sum::<usize>()
    }

    /// Roughly how many bytes it takes.
    pub(in crate::telemetry) fn size(&self) -> usize {
        RECORD_OVERHEAD + self.attributes.len() * ATTRIBUTE_OVERHEAD + self.text_size()
    }
}
