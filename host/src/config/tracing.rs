//! The entries about event traces: where they go, where their ids come from, which are sampled, and what they show.

use std::collections::BTreeMap;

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

/// Where a message's trace id may come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceSource {
    /// Its `_corr`, or what the manifest's `correlation` names.
    Corr,
    /// Its `traceparent` header.
    W3c,
    /// Its record's place in Kafka, which every message has.
    New,
}

impl TraceSource {
    /// Reads a value of `traceContext`.
    pub fn read_list(list: &Node) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for item in list.list()? {
            let source = item.one_of(&[("corr", Self::Corr), ("w3c", Self::W3c), ("new", Self::New)])?;
            if sources.contains(&source) {
                return Err(item.invalid(format_args!("`{}` is listed twice", item.text()?)));
            }
            if sources.contains(&Self::New) {
                return Err(item.invalid("`new` gives every message a trace, so it must come last"));
            }
            sources.push(source);
        }
        if sources.is_empty() {
            return Err(list.invalid("`traceContext` is empty; list some of w3c, corr and new"));
        }
        Ok(sources)
    }
}

/// How much event traces say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceDetail {
    /// What JSON Streams' do.
    Basic,
    /// Also where each message came from, and what became of it.
    Full,
}

impl TraceDetail {
    pub fn read(node: &Node) -> Result<Self> {
        node.one_of(&[("basic", Self::Basic), ("full", Self::Full)])
    }
}

/// The settings of event traces.
#[derive(Clone, Debug)]
pub struct TraceSettings {
    /// With none, nothing is traced.
    pub topic: Option<String>,
    pub percentage: u8,
    /// For the applications that have their own.
    pub percentage_by_application: BTreeMap<String, u8>,
    pub sampler: SamplerKind,
    /// The fields that a trace's payload must not show.
    pub redact: Vec<FieldPath>,
    /// A manifest may set its own of this and the next.
    pub sources: Vec<TraceSource>,
    pub detail: TraceDetail,
}

impl TraceSettings {
    /// `config` is the top level, since these entries have no section of their own.
    pub(super) fn read(config: &Fields, percentage_by_application: BTreeMap<String, u8>) -> Result<Self> {
        Ok(Self {
            topic: config.optional("tracesTopic", topic_name)?,
            percentage: config.optional("traceSamplePercentage", read_percentage)?.unwrap_or(100),
            percentage_by_application,
            sampler: config.optional("traceSampler", |node| node.one_of(SAMPLERS))?.unwrap_or(SamplerKind::Exact),
            redact: config.optional("traceRedact", field_paths)?.unwrap_or_default(),
            sources: config.optional("traceContext", TraceSource::read_list)?.unwrap_or(vec![TraceSource::Corr]),
            detail: config.optional("traceDetail", TraceDetail::read)?.unwrap_or(TraceDetail::Basic),
        })
    }
}

pub(super) fn read_percentage(node: &Node) -> Result<u8> {
    Ok(node.integer(1..=100)? as u8)
}

fn field_paths(list: &Node) -> Result<Vec<FieldPath>> {
    let mut paths = Vec::new();
    for item in list.list()? {
        paths.push(FieldPath::parse(item.text()?).map_err(|error| item.invalid(error))?);
    }
    Ok(paths)
}
