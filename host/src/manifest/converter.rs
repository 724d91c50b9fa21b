//! The converter's manifest, which comes from the host's config and from no file of a user's.

use serde_json::json;

use super::*;
use crate::message::FieldPath;

/// The converter's name as an application.
pub const CONVERTER: &str = "traces";

/// The converter, if the config asks for one.
pub fn converter(files: &dyn Files, config: &Config) -> Result<Option<Manifest>> {
    let is_wanted = config.converter.enabled && config.otlp.spans.is_some();
    let Some(topic) = config.traces.topic.clone().filter(|_| is_wanted) else { return Ok(None) };
    let limits = config.limits_of(CONVERTER)?;
    let (code, at) = match &config.converter.component {
        None => (Code::StockConverter, Location::whole("the stock converter")),
        Some(crate::config::ConverterComponent { path, at }) => {
            let bytes = files.read(path, limits.component_size, Limit::ComponentSize);
            let bytes = bytes.map_err(|error| at.unreadable(path.display(), &error))?;
            (Code::Component { file: path.display().to_string(), bytes }, at.clone())
        }
    };
    let settings = json!({"retentionMillis": config.converter.retention.as_millis() as u64});
    let shown = json!({"application": CONVERTER, "fromTopic": topic, "settings": settings});
    let stream = Stream {
        logic: Some(GuestSpec { code, settings, at: at.clone() }),
        routes: Vec::new(),
        stateful: true,
        key_by: FieldPath::parse("traceId").ok(),
        privileged: true,
    };
    let part = Part {
        name: "spans".into(),
        at: at.clone(),
        kind: Kind::Stream(stream),
        inputs: vec![Input { source: Source::Topic(topic), at: at.clone() }],
        to_topic: None,
        to_string: false,
        on_error: OnError::Skip,
        state_version: None,
        renamed_from: None,
    };
    Ok(Some(Manifest {
        name: CONVERTER.into(),
        version: crate::VERSION.into(),
        at,
        group: format!("{}.{CONVERTER}", config.prefix()),
        traced: false,
        exactly_once: true,
        start_at_latest: false,
        skips_gaps: true,
        limits,
        parts: vec![part],
        secrets: config.secrets.clone(),
        shown,
        has_stand_ins: false,
    }))
}
