//! The privileged `spans` interface.

use std::sync::Arc;

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as trace;
use prost::Message;
use wasmtime::component::LinkerInstance;
use wasmtime::{Result, StoreContextMut};

use super::staging::Host;
use super::wit;
use crate::telemetry::otlp::{Span, attribute};

const REMEMBERED_SOURCES: usize = 128;

type Source = Arc<(Resource, InstrumentationScope)>;

/// The services and scopes that spans were lately sent for, so that their spans can share one.
#[derive(Default)]
pub struct Sources(Vec<(Vec<wit::Attribute>, Source)>);

impl Sources {
    fn find(&mut self, resource: Vec<wit::Attribute>, name: String, version: String) -> Source {
        let is_same =
            |(given, source): &&(_, Source)| *given == resource && source.1.name == name && source.1.version == version;
        if let Some((_, source)) = self.0.iter().rfind(is_same) {
            return source.clone();
        }
        if self.0.len() == REMEMBERED_SOURCES {
            self.0.remove(0);
        }
        let attributes = resource.iter().map(|given| attribute(given.name.clone(), (&given.value).into())).collect();
        let scope = InstrumentationScope { name, version, ..Default::default() };
        let source = Arc::new((Resource { attributes, ..Default::default() }, scope));
        self.0.push((resource, source.clone()));
        source
    }
}

pub fn add_to(mut spans: LinkerInstance<Host>) -> Result<()> {
    spans.func_wrap("emit", |mut cx: StoreContextMut<Host>, (input, span): (u32, wit::Span)| {
        let host = cx.data_mut();
        host.input(input)?;
        if span.trace_id == (0, 0) || span.span_id == 0 || span.parent_span_id == Some(0) {
            host.fail(input, "a span has an id of zero");
        } else if span.end_time < span.start_time {
            host.fail(input, "a span ends before it starts");
        } else {
            let span = convert(span, &mut host.span_sources);
            host.meter.spend_output(span.size() + size_of::<Span>())?;
            host.reply.spans.push((input as usize, span));
        }
        Ok(())
    })
}

fn convert(span: wit::Span, sources: &mut Sources) -> Span {
    let failed = |message| trace::Status { message, code: trace::status::StatusCode::Error.into() };
    Span {
        source: sources.find(span.resource, span.scope_name, span.scope_version),
        encoded: trace::Span {
            trace_id: [span.trace_id.0.to_be_bytes(), span.trace_id.1.to_be_bytes()].concat(),
            span_id: span.span_id.to_be_bytes().into(),
            parent_span_id: span.parent_span_id.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            name: span.name,
            kind: span.kind as i32 + 1,
            start_time_unix_nano: span.start_time,
            end_time_unix_nano: span.end_time,
            attributes: span
                .attributes
                .into_iter()
                .map(Into::into)
                .map(|(name, value)| attribute(name, value))
                .collect(),
            status: span.error.map(failed),
            ..Default::default()
        }
        .encode_to_vec()
        .into(),
    }
}
