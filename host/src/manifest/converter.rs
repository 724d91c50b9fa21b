//! The converter's manifest, which comes from the host's config and from no file of a user's.

use serde_json::json;

use super::files::Files;
use super::from_config::FromConfig;
use super::model::{Code, GuestSpec, Input, KeySource, Kind, Manifest, OnError, Part, Source, Stream, Tombstones};
use super::names::CONVERTER;
use super::tracing::Tracing;
use crate::config::{Config, ConverterComponent, Limits};
use crate::document::{Location, Result};
use crate::limit::Limit;
use crate::message::FieldPath;

/// Gives nothing unless the converter is enabled, and has both traces to read and a collector for its spans.
pub fn converter(files: &dyn Files, config: &Config) -> Result<Option<Manifest>> {
    if !config.converter.enabled || config.otlp.spans.is_none() {
        return Ok(None);
    }
    let Some(topic) = &config.traces.topic else { return Ok(None) };

    let limits = config.limits_of(CONVERTER)?;
    let guest = guest(files, config, limits)?;
    Ok(Some(Manifest {
        name: CONVERTER.into(),
        version: crate::VERSION.into(),
        at: guest.at.clone(),
        group: format!("{}.{CONVERTER}", config.prefix()),
        team: None,
        from_config: FromConfig::new(CONVERTER, config, Vec::new()),
        tracing: Tracing::off(),
        exactly_once: true,
        start_at_latest: false,
        skips_gaps: true,
        limits,
        secrets: config.secrets.clone(),
        shown: json!({"application": CONVERTER, "fromTopic": topic, "settings": guest.settings}),
        parts: vec![only_part(guest, topic)],
        topics: Vec::new(),
        has_stand_ins: false,
    }))
}

fn guest(files: &dyn Files, config: &Config, limits: Limits) -> Result<GuestSpec> {
    let settings = json!({"retentionMillis": config.converter.retention.as_millis() as u64});
    let Some(ConverterComponent { path, at }) = &config.converter.component else {
        return Ok(GuestSpec { code: Code::StockConverter, settings, at: Location::whole("the stock converter") });
    };
    let bytes = files
        .read(path, limits.component_size, Limit::ComponentSize)
        .map_err(|error| at.unreadable(path.display(), &error))?;
    Ok(GuestSpec { code: Code::Component { file: path.display().to_string(), bytes }, settings, at: at.clone() })
}

fn only_part(guest: GuestSpec, traces_topic: &str) -> Part {
    let at = guest.at.clone();
    let stream = Stream {
        logic: Some(guest),
        routes: Vec::new(),
        stateful: true,
        key_by: FieldPath::parse("traceId").ok().map(KeySource::Field),
        tombstones: Tombstones::Pass,
        privileged: true,
        section: None,
    };
    let input = Input { source: Source::Topic(traces_topic.into()), time: None, at: at.clone() };
    Part { inputs: vec![input], ..Part::built_in("spans", at, Kind::Stream(stream), OnError::Skip) }
}
