//! The converter's spans, whose delivery a commit waits for.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::client::Client;
use super::json::ToJson;

#[derive(Clone, Debug)]
pub struct Span {
    /// Spans of one service and scope share it, and are grouped by its address.
    pub source: Arc<(Resource, InstrumentationScope)>,
    /// As protobuf, which is smaller to hold and is made only once.
    pub encoded: Bytes,
}

impl Span {
    pub fn size(&self) -> usize {
        self.encoded.len() + 8
    }
}

pub trait SpanSink: Send + Sync {
    fn submit(self: Arc<Self>, spans: Vec<Span>) -> Delivery;

    /// Why spans are not taken, if that is known. It is one line, with no secret.
    fn trouble(&self) -> Option<String> {
        None
    }
}

/// Spans on their way. Dropping it gives them up.
pub struct Delivery {
    done: mpsc::Receiver<()>,
    task: Option<AbortHandle>,
}

impl Delivery {
    /// One that ends when the sender of `done` says so.
    pub fn until(done: mpsc::Receiver<()>) -> Self {
        Self { done, task: None }
    }

    /// Whether the collector has accepted them all, or refused them for good.
    pub fn wait(&self, patience: Duration) -> bool {
        self.done.recv_timeout(patience).is_ok()
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.task.iter().for_each(AbortHandle::abort);
    }
}

pub struct SpanSender {
    client: Client,
    runtime: Handle,
}

impl SpanSender {
    pub(super) fn new(client: Client, runtime: Handle) -> Self {
        Self { client, runtime }
    }
}

impl SpanSink for SpanSender {
    fn submit(self: Arc<Self>, mut spans: Vec<Span>) -> Delivery {
        let (finished, done) = mpsc::channel();
        let task = self.runtime.clone().spawn(async move {
            spans.sort_by_key(|span| Arc::as_ptr(&span.source).addr());
            self.client.deliver(&spans, Span::size, request).await;
            let _ = finished.send(());
        });
        Delivery { done, task: Some(task.abort_handle()) }
    }

    fn trouble(&self) -> Option<String> {
        self.client.cause_of_waiting()
    }
}

/// On the wire this is an [`ExportTraceServiceRequest`].
#[derive(Message)]
struct Request {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, required, tag = "2")]
    scope_spans: ScopeSpans,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, required, tag = "1")]
    scope: InstrumentationScope,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    spans: Vec<Bytes>,
}

impl ToJson for Request {
    fn to_json(&self) -> Vec<u8> {
        ExportTraceServiceRequest::decode(&self.encode_to_vec()[..]).unwrap_or_default().to_json()
    }
}

fn request(spans: &[Span]) -> Request {
    let of_one_source = |spans: &[Span]| {
        let (resource, scope) = (*spans[0].source).clone();
        let spans = spans.iter().map(|span| span.encoded.clone()).collect();
        ResourceSpans { resource, scope_spans: ScopeSpans { scope, spans } }
    };
    Request { resource_spans: spans.chunk_by(|a, b| Arc::ptr_eq(&a.source, &b.source)).map(of_one_source).collect() }
}
