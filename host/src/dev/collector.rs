//! An OTLP receiver that keeps the spans of the latest traces.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::{Span, status};
use parking_lot::Mutex;
use prost::Message;
use tokio::runtime::Handle;

use crate::admin::traces::{Details, Event, Link};
use crate::config::Endpoint;
use crate::message::{SpanId, SpanRef, TraceId};

/// While this many traces are held, new ones are dropped.
const MAX_TRACES: usize = 200;
/// A trace's spans beyond this many are dropped.
const MAX_SPANS_PER_TRACE: usize = 100;
const MAX_REQUEST_BYTES: usize = 20 << 20;
/// Nothing marks the end of a trace, so it counts as finished when no span has come for this long.
const FINISHED_AFTER: Duration = Duration::from_secs(1);

/// The spans of one trace that have come so far.
struct Trace {
    id: TraceId,
    events: Vec<Event>,
    last_span_at: Instant,
}

/// The traces that the HTTP handler fills and the report empties, oldest first.
type SharedTraces = Arc<Mutex<VecDeque<Trace>>>;

/// A trace that is ready to be shown.
pub struct FinishedTrace {
    pub id: TraceId,
    /// The events, in the order of their times.
    pub events: Vec<Event>,
}

/// A collector on a free port of the loopback address, which takes spans over OTLP/HTTP.
pub struct Collector {
    /// Where the host should send its spans.
    pub endpoint: Endpoint,
    traces: SharedTraces,
}

impl Collector {
    pub fn start(runtime: &Handle) -> Result<Self> {
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let endpoint = Endpoint::new(format!("http://{}/v1/traces", listener.local_addr()?).parse()?);
        let traces = SharedTraces::default();
        let routes = axum::Router::new()
            .route("/v1/traces", axum::routing::post(receive))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(traces.clone());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { endpoint, traces })
    }

    /// Removes all the finished traces, and returns the one with the most events.
    pub fn take_longest_finished(&self) -> Option<FinishedTrace> {
        let mut traces = self.traces.lock();
        let (finished, unfinished): (VecDeque<_>, _) =
            traces.drain(..).partition(|trace| trace.last_span_at.elapsed() >= FINISHED_AFTER);
        *traces = unfinished;

        let mut longest = finished.into_iter().max_by_key(|trace| trace.events.len())?;
        longest.events.sort_by_key(|event| event.nanos);
        forget_made_up_ids(longest.id, &mut longest.events);
        Some(FinishedTrace { id: longest.id, events: longest.events })
    }
}

async fn receive(State(traces): State<SharedTraces>, body: Bytes) -> StatusCode {
    let Ok(request) = ExportTraceServiceRequest::decode(body) else { return StatusCode::BAD_REQUEST };
    let mut traces = traces.lock();
    for resource_spans in request.resource_spans {
        let resource = resource_spans.resource.unwrap_or_default();
        let application = attribute_text(&resource.attributes, "service.name").unwrap_or_default();
        for span in resource_spans.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            add_span(&mut traces, &application, span);
        }
    }
    StatusCode::OK
}

fn add_span(traces: &mut VecDeque<Trace>, application: &str, span: Span) {
    let Some(id) = trace_id(&span.trace_id) else { return };
    let event = to_event(application, span);

    // A span with any other parent may be the first, below another service's. One below the converter's own root
    // is not: its trace was dropped or taken already, and would be shown in part.
    let may_be_first = event.parent_span_id.is_none() || event.parent_span_id != id.root_span_id();
    if may_be_first && traces.len() < MAX_TRACES && traces.iter().all(|trace| trace.id != id) {
        traces.push_back(Trace { id, events: Vec::new(), last_span_at: Instant::now() });
    }

    let takes_span = |trace: &&mut Trace| trace.id == id && trace.events.len() < MAX_SPANS_PER_TRACE;
    let Some(trace) = traces.iter_mut().rfind(takes_span) else { return };
    trace.last_span_at = Instant::now();
    trace.events.push(event);
}

/// The converter hangs all events without ids below the first. That says nothing of their way, so it is not drawn.
fn forget_made_up_ids(id: TraceId, events: &mut [Event]) {
    let root = id.root_span_id();
    for event in events.iter_mut().filter(|event| event.parent_span_id.or(event.span_id) == root) {
        event.span_id = None;
    }
}

fn to_event(application: &str, span: Span) -> Event {
    let links = span.links.iter().filter_map(|link| {
        Some(Link(SpanRef { trace_id: trace_id(&link.trace_id)?, span_id: span_id(&link.span_id)? }))
    });
    Event {
        span_id: span_id(&span.span_id),
        parent_span_id: span_id(&span.parent_span_id),
        links: links.collect(),
        details: Details::read(|name| attribute_text(&span.attributes, name)),
        nanos: span.start_time_unix_nano,
        application: application.to_owned(),
        is_failure: span.status.is_some_and(|status| status.code() == status::StatusCode::Error),
        payload: attribute_text(&span.attributes, "payload"),
        name: span.name,
        ..Event::default()
    }
}

fn trace_id(bytes: &[u8]) -> Option<TraceId> {
    TraceId::from_bytes(bytes.try_into().ok()?)
}

fn span_id(bytes: &[u8]) -> Option<SpanId> {
    SpanId::new(u64::from_be_bytes(bytes.try_into().ok()?))
}

fn attribute_text(attributes: &[KeyValue], key: &str) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.key == key)?;
    match &attribute.value.as_ref()?.value {
        Some(any_value::Value::StringValue(text)) => Some(text.clone()),
        Some(any_value::Value::IntValue(number)) => Some(number.to_string()),
        _ => None,
    }
}
