//! Reads the fields that say how an application's messages are traced.

use super::names::field_path;
use crate::config::{Config, TraceDetail, TraceSource};
use crate::document::{Fields, Node, Result};
use crate::message::FieldPath;

const HEADER_PREFIX: &str = "header:";

/// How an application's messages are traced.
#[derive(Clone, Debug)]
pub struct Tracing {
    /// Its parts write event traces.
    pub is_on: bool,
    /// Where a trace id may come from. The first that a message has decides.
    pub sources: Vec<TraceSource>,
    pub detail: TraceDetail,
    pub correlation: Correlation,
}

/// Where the source `corr` finds a message's correlation value.
#[derive(Clone, Debug)]
pub enum Correlation {
    /// In `_corr`, where only a UUID counts.
    Corr,
    Field(FieldPath),
    Header(String),
}

impl Tracing {
    /// For an application that traces nothing.
    pub(super) fn off() -> Self {
        Self {
            is_on: false,
            sources: vec![TraceSource::Corr],
            detail: TraceDetail::Basic,
            correlation: Correlation::Corr,
        }
    }

    /// `manifest` is the top level. What it leaves out is as the config says.
    pub(super) fn read(manifest: &Fields, config: &Config) -> Result<Self> {
        let own_sources = manifest.optional("traceContext", TraceSource::read_list)?;
        if let Some(correlation) = manifest.node("correlation")
            && own_sources.as_ref().is_some_and(|sources| !sources.contains(&TraceSource::Corr))
        {
            return Err(correlation.invalid("`correlation` has no effect unless `traceContext` lists `corr`"));
        }

        Ok(Self {
            is_on: manifest.optional("trace", Node::boolean)?.unwrap_or(true),
            sources: own_sources.unwrap_or_else(|| config.traces.sources.clone()),
            detail: manifest.optional("traceDetail", TraceDetail::read)?.unwrap_or(config.traces.detail),
            correlation: manifest.optional("correlation", read_correlation)?.unwrap_or(Correlation::Corr),
        })
    }
}

fn read_correlation(node: &Node) -> Result<Correlation> {
    match node.text()?.strip_prefix(HEADER_PREFIX).map(str::trim) {
        Some("") => Err(node.invalid("the header needs a name, as in `correlation: header:x-request-id`")),
        Some(name) => Ok(Correlation::Header(name.into())),
        None => field_path(node).map(Correlation::Field),
    }
}
