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

use crate::admin::traces::Event;
use crate::config::Endpoint;

/// While this many traces are held, new ones are dropped.
const MAX_TRACES: usize = 200;
/// A trace's spans beyond this many are dropped.
const MAX_SPANS_PER_TRACE: usize = 100;
const MAX_REQUEST_BYTES: usize = 20 << 20;
/// Nothing marks the end of a trace, so it counts as finished when no span has come for this long.
const FINISHED_AFTER: Duration = Duration::from_secs(1);

/// The spans of one trace that have come so far.
struct Trace {
    id: Vec<u8>,
    events: Vec<Event>,
    last_span_at: Instant,
}

/// The traces that the HTTP handler fills and the report empties, oldest first.
type SharedTraces = Arc<Mutex<VecDeque<Trace>>>;

/// A trace that is ready to be shown.
pub struct FinishedTrace {
    /// The trace id, written as a UUID.
    pub id: String,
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
        let id = uuid::Uuid::from_slice(&longest.id).ok()?;
        Some(FinishedTrace { id: id.to_string(), events: longest.events })
    }
}

async fn receive(State(traces): State<SharedTraces>, body: Bytes) -> StatusCode {
    let Ok(request) = ExportTraceServiceRequest::decode(body) else { return StatusCode::BAD_REQUEST };
    let mut traces = traces.lock();
    for resource_spans in request.resource_spans {
        let resource = resource_spans.resource.unwrap_or_default();
        let application = string_attribute(&resource.attributes, "service.name").unwrap_or_default();
        for span in resource_spans.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            add_span(&mut traces, &application, span);
        }
    }
    StatusCode::OK
}

fn add_span(traces: &mut VecDeque<Trace>, application: &str, span: Span) {
    // Only a root begins a trace. A trace whose root was dropped or taken already would be shown in part.
    let is_root = span.parent_span_id.is_empty();
    if is_root && traces.len() < MAX_TRACES {
        traces.push_back(Trace { id: span.trace_id.clone(), events: Vec::new(), last_span_at: Instant::now() });
    }

    let takes_span = |trace: &Trace| trace.id == span.trace_id && trace.events.len() < MAX_SPANS_PER_TRACE;
    let Some(trace) = traces.iter_mut().rfind(|trace| takes_span(trace)) else { return };
    trace.last_span_at = Instant::now();
    trace.events.push(Event {
        nanos: span.start_time_unix_nano,
        application: application.to_owned(),
        is_failure: span.status.is_some_and(|status| status.code() == status::StatusCode::Error),
        payload: string_attribute(&span.attributes, "payload"),
        name: span.name,
        ..Event::default()
    });
}

fn string_attribute(attributes: &[KeyValue], key: &str) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.key == key)?;
    match &attribute.value.as_ref()?.value {
        Some(any_value::Value::StringValue(text)) => Some(text.clone()),
        _ => None,
    }
}
