//! The entries about event traces: where they go, which are sampled, and what is left out of them.

use super::names::topic_name;
use crate::document::{Fields, Node, Result};
use crate::message::FieldPath;

const SAMPLERS: &[(&str, SamplerKind)] = &[("exact", SamplerKind::Exact), ("json-streams", SamplerKind::JsonStreams)];

/// The formula that decides from a correlation id whether its trace is sampled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SamplerKind {
    /// It takes the percentage that was asked for.
    Exact,
    /// It takes the same ids as JSON Streams does.
    JsonStreams,
}

/// The settings of event traces.
#[derive(Clone, Debug)]
pub struct TraceSettings {
    /// With none, nothing is traced.
    pub topic: Option<String>,
    pub percentage: u8,
    pub sampler: SamplerKind,
    /// The fields that a trace's payload must not show.
    pub redact: Vec<FieldPath>,
}

impl TraceSettings {
    /// `config` is the top level, since these entries have no section of their own.
    pub(super) fn read(config: &Fields) -> Result<Self> {
        Ok(Self {
            topic: config.optional("tracesTopic", topic_name)?,
            percentage: config.optional("traceSamplePercentage", |node| node.integer(1..=100))?.unwrap_or(100) as u8,
            sampler: config.optional("traceSampler", |node| node.one_of(SAMPLERS))?.unwrap_or(SamplerKind::Exact),
            redact: config.optional("traceRedact", field_paths)?.unwrap_or_default(),
        })
    }
}

fn field_paths(list: &Node) -> Result<Vec<FieldPath>> {
    let mut paths = Vec::new();
    for item in list.list()? {
        paths.push(FieldPath::parse(item.text()?).map_err(|error| item.invalid(error))?);
    }
    Ok(paths)
}
