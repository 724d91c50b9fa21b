//! The converter's spans, whose delivery a commit waits for.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{InstrumentationScope, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::client::Client;
use super::encode::with_team;
use super::json::ToJson;
use crate::config::Teams;
use crate::telemetry::Metrics;

/// What a span takes in a request beyond its own bytes, for its field's tag and length.
const SPAN_OVERHEAD: usize = 8;

/// The service and the instrumentation scope in whose name a span is sent.
#[derive(Debug)]
pub struct SpanSource {
    pub resource: Resource,
    pub scope: InstrumentationScope,
}

impl SpanSource {
    /// For a span of weir's own, that is its application.
    fn service(&self) -> Option<&str> {
        let service = self.resource.attributes.iter().find(|attribute| attribute.key == "service.name")?;
        match service.value.as_ref()?.value.as_ref()? {
            any_value::Value::StringValue(name) => Some(name),
            _ => None,
        }
    }
}

/// A finished span that waits to be sent.
#[derive(Clone, Debug)]
pub struct Span {
    /// Spans of one service and scope share their source, and are grouped by its address.
    pub source: Arc<SpanSource>,
    /// The span as protobuf, which is smaller to hold and need not be encoded again for each request.
    pub encoded: Bytes,
}

impl Span {
    /// Roughly how many bytes it takes in a request.
    pub fn size(&self) -> usize {
        self.encoded.len() + SPAN_OVERHEAD
    }
}

/// Where workers send spans: a collector, or a model of one in tests.
pub trait SpanSink: Send + Sync {
    /// Starts to deliver the spans, and returns at once.
    fn submit(self: Arc<Self>, spans: Vec<Span>) -> Delivery;

    /// Why spans are not being accepted, if that is known. It is one line, with no secret.
    fn retry_reason(&self) -> Option<String> {
        None
    }
}

/// Spans on their way to a collector. Dropping it gives them up.
pub struct Delivery {
    done: mpsc::Receiver<()>,
    task: Option<AbortHandle>,
}

impl Delivery {
    /// Makes a delivery that ends when `done` gets a message.
    pub fn until(done: mpsc::Receiver<()>) -> Self {
        Self { done, task: None }
    }

    /// Waits for up to `timeout`, and says whether the collector has accepted each span or refused it for good.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.done.recv_timeout(timeout).is_ok()
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}

/// The [`SpanSink`] that sends to a collector over OTLP.
pub struct SpanSender {
    client: Client,
    runtime: Handle,
    /// It knows the teams.
    metrics: Arc<Metrics>,
}

impl SpanSender {
    pub(super) fn new(client: Client, runtime: Handle, metrics: Arc<Metrics>) -> Self {
        Self { client, runtime, metrics }
    }
}

impl SpanSink for SpanSender {
    fn submit(self: Arc<Self>, mut spans: Vec<Span>) -> Delivery {
        let (finished, done) = mpsc::channel();
        let task = self.runtime.clone().spawn(async move {
            spans.sort_by_key(|span| Arc::as_ptr(&span.source).addr());
            let teams = self.metrics.owners.teams();
            self.client.deliver(&spans, Span::size, |spans| build_request(spans, &teams)).await;
            let _ = finished.send(());
        });
        Delivery { done, task: Some(task.abort_handle()) }
    }

    fn retry_reason(&self) -> Option<String> {
        self.client.retry_reason()
    }
}

/// On the wire this is an [`ExportTraceServiceRequest`], but it takes spans that are encoded already.
#[derive(Message)]
struct Request {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

/// OTLP's message of this name, with exactly one scope.
#[derive(Message)]
struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, required, tag = "2")]
    scope_spans: ScopeSpans,
}

/// OTLP's message of this name. On the wire, a field of bytes is the same as one with a nested message.
#[derive(Message)]
struct ScopeSpans {
    #[prost(message, required, tag = "1")]
    scope: InstrumentationScope,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    spans: Vec<Bytes>,
}

impl ToJson for Request {
    fn to_json(&self) -> Vec<u8> {
        let protobuf = self.encode_to_vec();
        let decoded = ExportTraceServiceRequest::decode(&protobuf[..]).unwrap_or_default();
        decoded.to_json()
    }
}

fn build_request(spans: &[Span], teams: &Teams) -> Request {
    let by_source = spans.chunk_by(|a, b| Arc::ptr_eq(&a.source, &b.source));
    Request { resource_spans: by_source.map(|spans| resource_spans(spans, teams)).collect() }
}

/// The spans all have one source.
fn resource_spans(spans: &[Span], teams: &Teams) -> ResourceSpans {
    let source = &spans[0].source;
    let encoded = spans.iter().map(|span| span.encoded.clone()).collect();
    ResourceSpans {
        resource: with_team(source.resource.clone(), source.service().and_then(|name| teams.team_of(name))),
        scope_spans: ScopeSpans { scope: source.scope.clone(), spans: encoded },
    }
}
