use std::collections::HashMap;

use crate::document::{Fields, Node, Result};

/// Java's levels, as JSON Streams has them. `Off` is only ever a threshold.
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
        ["FINEST", "FINER", "FINE", "CONFIG", "INFO", "WARNING", "SEVERE", "OFF"][self as usize]
    }

    /// OpenTelemetry's number for it.
    pub fn severity(self) -> i32 {
        [1, 5, 6, 7, 9, 13, 17, 0][self as usize]
    }

    fn read(node: &Node) -> Result<Self> {
        node.parsed("one of SEVERE, WARNING, INFO, CONFIG, FINE, FINER, FINEST, OFF, ALL", |text| {
            Some(match text.to_ascii_uppercase().as_str() {
                "FINEST" | "TRACE" | "ALL" => Self::Finest,
                "FINER" => Self::Finer,
                "FINE" | "DEBUG" => Self::Fine,
                "CONFIG" => Self::Config,
                "INFO" => Self::Info,
                "WARNING" | "WARN" => Self::Warning,
                "SEVERE" | "ERROR" => Self::Severe,
                "OFF" => Self::Off,
                _ => return None,
            })
        })
    }
}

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

#[derive(Clone, Debug)]
pub struct LogLevels {
    root: Level,
    by_logger: HashMap<String, Level>,
}

impl LogLevels {
    pub fn all(level: Level) -> Self {
        Self { root: level, by_logger: HashMap::new() }
    }

    pub(super) fn read(config: &Fields) -> Result<Self> {
        config.optional("log", Node::entries)?;
        let given = config.node("log").map(Node::leaves).unwrap_or_default();
        Ok(Self {
            root: config.optional("logLevel", Level::read)?.unwrap_or(Level::Info),
            by_logger: given.into_iter().map(|(name, node)| Ok((name, Level::read(node)?))).collect::<Result<_>>()?,
        })
    }

    /// The logger's own level, or else that of the nearest name that it extends with a dot.
    pub fn of(&self, logger: &str) -> Level {
        let mut names = std::iter::successors(Some(logger), |name| name.rsplit_once('.').map(|(outer, _)| outer));
        names.find_map(|name| self.by_logger.get(name).copied()).unwrap_or(self.root)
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
