//! `logLevel`, `log.*` and `logFormat`: which log records are written, and in what form.

use std::collections::HashMap;

use crate::document::{Fields, Node, Result};

/// Java's log levels, as JSON Streams has them. `Off` is only ever a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Finest,
    Finer,
    Fine,
    Config,
    Info,
    Warning,
    Severe,
    Off,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finest => "FINEST",
            Self::Finer => "FINER",
            Self::Fine => "FINE",
            Self::Config => "CONFIG",
            Self::Info => "INFO",
            Self::Warning => "WARNING",
            Self::Severe => "SEVERE",
            Self::Off => "OFF",
        }
    }

    /// OpenTelemetry's severity number for the level.
    pub fn severity(self) -> i32 {
        match self {
            Self::Finest => 1,
            Self::Finer => 5,
            Self::Fine => 6,
            Self::Config => 7,
            Self::Info => 9,
            Self::Warning => 13,
            Self::Severe => 17,
            Self::Off => 0,
        }
    }

    fn read(node: &Node) -> Result<Self> {
        node.parsed("one of SEVERE, WARNING, INFO, CONFIG, FINE, FINER, FINEST, OFF, ALL", Self::parse)
    }

    /// Takes any case, and the names that other logging libraries use.
    pub fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_uppercase().as_str() {
            "FINEST" | "TRACE" | "ALL" => Some(Self::Finest),
            "FINER" => Some(Self::Finer),
            "FINE" | "DEBUG" => Some(Self::Fine),
            "CONFIG" => Some(Self::Config),
            "INFO" => Some(Self::Info),
            "WARNING" | "WARN" => Some(Self::Warning),
            "SEVERE" | "ERROR" => Some(Self::Severe),
            "OFF" => Some(Self::Off),
            _ => None,
        }
    }
}

/// The form of the log records on standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    pub(super) fn read(node: &Node) -> Result<Self> {
        node.one_of(&[("text", Self::Text), ("json", Self::Json)])
    }
}

/// The threshold of every logger.
#[derive(Clone, Debug)]
pub struct LogLevels {
    /// For a logger to which no entry of `by_logger` applies.
    root: Level,
    by_logger: HashMap<String, Level>,
}

impl LogLevels {
    /// Gives every logger the same threshold.
    pub fn all(level: Level) -> Self {
        Self { root: level, by_logger: HashMap::new() }
    }

    pub(super) fn read(config: &Fields) -> Result<Self> {
        // This refuses a `log` that is not an object.
        config.optional("log", Node::entries)?;

        let mut levels = Self::all(config.optional("logLevel", Level::read)?.unwrap_or(Level::Info));
        if let Some(loggers) = config.node("log") {
            for (logger, node) in loggers.leaves() {
                levels.by_logger.insert(logger, Level::read(node)?);
            }
        }
        Ok(levels)
    }

    /// The logger's own level, or else that of the nearest name that it extends with a dot.
    pub fn of(&self, logger: &str) -> Level {
        let mut name = logger;
        loop {
            if let Some(&level) = self.by_logger.get(name) {
                return level;
            }
            let Some((parent, _)) = name.rsplit_once('.') else { return self.root };
            name = parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::load;

    #[test]
    fn levels_are_inherited_along_the_dots() {
        let text = r#"
            log.net.pincette { json.streams { leader = "finest" } }
            log.net.pincette.json.streams = "WARN"
            log."net.pincette.mongo.streams" = ALL
            log.orders = ${?LEVEL}
            logLevel = off"#;
        let levels = load(text, &[("LEVEL", "Debug")]).unwrap().log_levels;
        let loggers = ["net.pincette.json.streams.leader", "net.pincette.json.streams.build", "orders", "orders2"];
        assert_eq!(loggers.map(|name| levels.of(name)), [Level::Finest, Level::Warning, Level::Fine, Level::Off]);
    }

    #[test]
    fn an_unknown_level_is_refused() {
        assert!(load("\nlog.orders = LOUD", &[]).err().unwrap().starts_with("2: expected one of SEVERE"));
    }
}
