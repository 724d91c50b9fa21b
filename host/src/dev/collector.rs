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
use parking_lot::Mutex;
use prost::Message;
use tokio::runtime::Handle;

use crate::admin::traces::Event;
use crate::config::Endpoint;

const MAX_TRACES: usize = 200;
const MAX_SPANS: usize = 100;
/// A trace has no end, so it counts as finished when nothing has come for this long.
const QUIET: Duration = Duration::from_secs(1);

struct Trace {
    id: Vec<u8>,
    events: Vec<Event>,
    heard: Instant,
}

type Traces = Arc<Mutex<VecDeque<Trace>>>;

pub struct Collector {
    pub endpoint: Endpoint,
    traces: Traces,
}

impl Collector {
    pub fn start(runtime: &Handle) -> Result<Self> {
        let (listener, traces) = (runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?, Traces::default());
        let endpoint = Endpoint::new(format!("http://{}/v1/traces", listener.local_addr()?).parse()?);
        let routes = axum::Router::new()
            .route("/v1/traces", axum::routing::post(receive))
            .layer(DefaultBodyLimit::max(20 << 20));
        runtime.spawn(axum::serve(listener, routes.with_state(traces.clone())).into_future());
        Ok(Self { endpoint, traces })
    }

    /// Takes the finished traces, and gives the id and the events of the longest.
    pub fn take_finished(&self) -> Option<(String, Vec<Event>)> {
        let mut traces = self.traces.lock();
        let (finished, open): (VecDeque<_>, _) = traces.drain(..).partition(|trace| trace.heard.elapsed() >= QUIET);
        *traces = open;
        let mut longest = finished.into_iter().max_by_key(|trace| trace.events.len())?;
        longest.events.sort_by_key(|event| event.nanos);
        Some((uuid::Uuid::from_slice(&longest.id).ok()?.to_string(), longest.events))
    }
}

async fn receive(State(traces): State<Traces>, body: Bytes) -> StatusCode {
    let Ok(request) = ExportTraceServiceRequest::decode(body) else { return StatusCode::BAD_REQUEST };
    let mut traces = traces.lock();
    for service in request.resource_spans {
        let application = text(&service.resource.unwrap_or_default().attributes, "service.name").unwrap_or_default();
        for span in service.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            // A trace whose root is gone from here would be shown in part.
            if span.parent_span_id.is_empty() && traces.len() < MAX_TRACES {
                traces.push_back(Trace { id: span.trace_id.clone(), events: Vec::new(), heard: Instant::now() });
            }
            let Some(trace) =
                traces.iter_mut().rfind(|trace| trace.id == span.trace_id && trace.events.len() < MAX_SPANS)
            else {
                continue;
            };
            trace.heard = Instant::now();
            trace.events.push(Event {
                nanos: span.start_time_unix_nano,
                application: application.clone(),
                is_failure: span.status.is_some_and(|status| status.code == 2),
                payload: text(&span.attributes, "payload"),
                name: span.name,
                ..Event::default()
            });
        }
    }
    StatusCode::OK
}

fn text(attributes: &[KeyValue], key: &str) -> Option<String> {
    match attributes.iter().find(|attribute| attribute.key == key)?.value.as_ref()?.value.as_ref()? {
        any_value::Value::StringValue(text) => Some(text.clone()),
        _ => None,
    }
}
