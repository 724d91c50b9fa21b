//! `converter.*`: the built-in application that turns event traces into spans.

use std::path::PathBuf;
use std::time::Duration;

use crate::document::{Fields, Location, Node, Result};

pub(super) const ENTRIES: &[&str] = &["component", "enabled", "retention"];

const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

/// Whether the converter runs, and with which guest.
#[derive(Clone, Debug)]
pub struct ConverterSettings {
    pub enabled: bool,
    /// With none, the stock guest runs.
    pub component: Option<ConverterComponent>,
    /// How long the converter remembers a trace's root after its last event.
    pub retention: Duration,
}

/// A guest that takes the place of the stock converter.
#[derive(Clone, Debug)]
pub struct ConverterComponent {
    pub path: PathBuf,
    /// Where the config names it.
    pub at: Location,
}

impl ConverterSettings {
    pub(super) fn read(fields: &Fields) -> Result<Self> {
        Ok(Self {
            enabled: fields.optional("enabled", Node::boolean)?.unwrap_or(true),
            component: fields.optional("component", ConverterComponent::read)?,
            retention: fields.optional("retention", Node::positive_duration)?.unwrap_or(DEFAULT_RETENTION),
        })
    }
}

impl ConverterComponent {
    fn read(node: &Node) -> Result<Self> {
        Ok(Self { path: node.text()?.into(), at: node.at.clone() })
    }
}
