//! The `spans` interface, which only the converter may import.

use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;
use wasmtime::Result;

use crate::sandbox::effects::StagedSpan;
use crate::sandbox::host_state::HostState;
use crate::sandbox::span_sources::SpanSources;
use crate::sandbox::wit::spans::SpanKind;
use crate::sandbox::wit::{self, Attribute};
use crate::telemetry::otlp::{Span, attribute};

impl wit::spans::Host for HostState {
    fn emit(&mut self, input: u32, span: wit::spans::Span) -> Result<()> {
        self.check_input(input)?;
        if let Err(reason) = check(&span) {
            self.fail_input(input, reason);
            return Ok(());
        }

        let span = encode(span, &mut self.span_sources);
        self.limiter.charge_output(span.size() + size_of::<Span>())?;
        self.effects.spans.push(StagedSpan { input: input as usize, span });
        Ok(())
    }
}

fn check(span: &wit::spans::Span) -> Result<(), &'static str> {
    if span.trace_id == (0, 0) || span.span_id == 0 || span.parent_span_id == Some(0) {
        return Err("a span has an id of zero");
    }
    if span.end_time < span.start_time {
        return Err("a span ends before it starts");
    }
    Ok(())
}

fn encode(span: wit::spans::Span, sources: &mut SpanSources) -> Span {
    let source = sources.intern(span.resource, span.scope_name, span.scope_version);

    let (trace_id_high, trace_id_low) = span.trace_id;
    let attributes = span.attributes.into_iter().map(|Attribute { name, value }| attribute(name, value.into()));
    let message = otlp::Span {
        trace_id: [trace_id_high.to_be_bytes(), trace_id_low.to_be_bytes()].concat(),
        span_id: span.span_id.to_be_bytes().into(),
        parent_span_id: span.parent_span_id.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
        name: span.name,
        kind: otlp_kind(span.kind).into(),
        start_time_unix_nano: span.start_time,
        end_time_unix_nano: span.end_time,
        attributes: attributes.collect(),
        status: span.error.map(|message| otlp::Status { message, code: otlp::status::StatusCode::Error.into() }),
        ..Default::default()
    };
    Span { source, encoded: message.encode_to_vec().into() }
}

fn otlp_kind(kind: SpanKind) -> otlp::span::SpanKind {
    match kind {
        SpanKind::Internal => otlp::span::SpanKind::Internal,
        SpanKind::Server => otlp::span::SpanKind::Server,
        SpanKind::Client => otlp::span::SpanKind::Client,
        SpanKind::Producer => otlp::span::SpanKind::Producer,
        SpanKind::Consumer => otlp::span::SpanKind::Consumer,
    }
}
