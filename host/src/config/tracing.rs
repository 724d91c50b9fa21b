use std::path::PathBuf;
use std::time::Duration;

use super::topic_name;
use crate::document::{Fields, Location, Node, Result};
use crate::message::FieldPath;

pub(super) const CONVERTER_ENTRIES: &[&str] = &["component", "enabled", "retention"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SamplerKind {
    Exact,
    JsonStreams,
}

#[derive(Clone, Debug)]
pub struct TraceSettings {
    pub topic: Option<String>,
    pub percentage: u8,
    pub sampler: SamplerKind,
    pub redact: Vec<FieldPath>,
}

impl TraceSettings {
    pub(super) fn read(config: &Fields) -> Result<Self> {
        let samplers = [("exact", SamplerKind::Exact), ("json-streams", SamplerKind::JsonStreams)];
        let path = |node: &Node| FieldPath::parse(node.text()?).map_err(|error| node.invalid(error));
        Ok(Self {
            topic: config.optional("tracesTopic", topic_name)?,
            percentage: config.optional("traceSamplePercentage", |node| node.integer(1..=100))?.unwrap_or(100) as u8,
            sampler: config.optional("traceSampler", |node| node.one_of(&samplers))?.unwrap_or(SamplerKind::Exact),
            redact: config.optional("traceRedact", |node| node.list()?.iter().map(path).collect())?.unwrap_or_default(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct ConverterSettings {
    pub enabled: bool,
    /// A guest in place of the stock one, and where the config names it.
    pub component: Option<(PathBuf, Location)>,
    pub retention: Duration,
}

impl ConverterSettings {
    pub(super) fn read(fields: &Fields) -> Result<Self> {
        const THIRTY_DAYS: Duration = Duration::from_secs(30 * 24 * 3600);
        Ok(Self {
            enabled: fields.optional("enabled", Node::boolean)?.unwrap_or(true),
            component: fields.optional("component", |node| Ok((node.text()?.into(), node.at.clone())))?,
            retention: fields.optional("retention", Node::positive_duration)?.unwrap_or(THIRTY_DAYS),
        })
    }
}
