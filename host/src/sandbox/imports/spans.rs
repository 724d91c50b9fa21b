//! The `spans` interface, which only the converter may import.

use opentelemetry_proto::tonic::trace::v1 as otlp;
use prost::Message;
use wasmtime::Result;

use crate::sandbox::effects::StagedSpan;
use crate::sandbox::host_state::HostState;
use crate::sandbox::span_sources::SpanSources;
use crate::sandbox::wit::spans::{Link, SpanKind};
use crate::sandbox::wit::{self, Attribute};
use crate::telemetry::otlp::{Span, attribute};

/// OpenTelemetry's SDKs have the same limit by default.
const MAX_LINKS: usize = 128;

impl wit::spans::Host for HostState {
    fn emit(&mut self, input: u32, span: wit::spans::Span) -> Result<()> {
        self.emit_linked(input, span, Vec::new())
    }

    fn emit_linked(&mut self, input: u32, span: wit::spans::Span, links: Vec<Link>) -> Result<()> {
        self.check_input(input)?;
        if let Err(reason) = check(&span, &links) {
            self.fail_input(input, reason);
            return Ok(());
        }

        let span = encode(span, &links, &mut self.span_sources);
        self.limiter.charge_output(span.size() + size_of::<Span>())?;
        self.effects.spans.push(StagedSpan { input: input as usize, span });
        Ok(())
    }
}

fn check(span: &wit::spans::Span, links: &[Link]) -> Result<(), &'static str> {
    if span.trace_id == (0, 0) || span.span_id == 0 || span.parent_span_id == Some(0) {
        return Err("a span has an id of zero");
    }
    if links.iter().any(|link| link.trace_id == (0, 0) || link.span_id == 0) {
        return Err("a span's link has an id of zero");
    }
    if span.end_time < span.start_time {
        return Err("a span ends before it starts");
    }
    Ok(())
}

fn encode(span: wit::spans::Span, links: &[Link], sources: &mut SpanSources) -> Span {
    let source = sources.intern(span.resource, span.scope_name, span.scope_version);

    let attributes = span.attributes.into_iter().map(|Attribute { name, value }| attribute(name, value.into()));
    let message = otlp::Span {
        trace_id: trace_id_bytes(span.trace_id),
        span_id: span.span_id.to_be_bytes().into(),
        parent_span_id: span.parent_span_id.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
        name: span.name,
        kind: otlp_kind(span.kind).into(),
        start_time_unix_nano: span.start_time,
        end_time_unix_nano: span.end_time,
        attributes: attributes.collect(),
        links: links.iter().take(MAX_LINKS).map(otlp_link).collect(),
        dropped_links_count: links.len().saturating_sub(MAX_LINKS) as u32,
        status: span.error.map(|message| otlp::Status { message, code: otlp::status::StatusCode::Error.into() }),
        ..Default::default()
    };
    Span { source, encoded: message.encode_to_vec().into() }
}

fn trace_id_bytes((first_half, second_half): (u64, u64)) -> Vec<u8> {
    [first_half.to_be_bytes(), second_half.to_be_bytes()].concat()
}

fn otlp_link(link: &Link) -> otlp::span::Link {
    let span_id = link.span_id.to_be_bytes().into();
    otlp::span::Link { trace_id: trace_id_bytes(link.trace_id), span_id, ..Default::default() }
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
