//! A service that produces or consumes records, and traces that with the official OpenTelemetry SDK.
//!
//! The SDK makes the ids, and writes and reads the headers. Its spans go to the Collector of `make services`.

use std::collections::HashMap;

use opentelemetry::baggage::BaggageExt;
use opentelemetry::propagation::{TextMapCompositePropagator, TextMapPropagator};
use opentelemetry::trace::{Link, SpanContext, SpanKind, TraceContextExt, TraceId, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::{BaggagePropagator, TraceContextPropagator};
use opentelemetry_sdk::trace::{
    SamplingDecision, SamplingResult, SdkTracerProvider, ShouldSample, SpanData, SpanExporter,
};
use prost::Message;

use crate::kafka::Record;
use crate::net::http;

/// The `tracestate` of every trace that a [`Service`] starts.
pub const TRACE_STATE: &str = "shop=eu:7,cdn=a1b2";
/// The one member of the `baggage` that a [`Service`] sends.
pub const BAGGAGE: (&str, &str) = ("tenant", "Acme & Sons");

pub struct Service {
    provider: SdkTracerProvider,
    propagator: TextMapCompositePropagator,
}

impl Service {
    /// A service that samples every trace that it starts.
    pub fn new(name: &str) -> Self {
        Self::deciding(name, SamplingDecision::RecordAndSample)
    }

    /// A service that samples no trace that it starts.
    pub fn unsampled(name: &str) -> Self {
        Self::deciding(name, SamplingDecision::Drop)
    }

    fn deciding(name: &str, decision: SamplingDecision) -> Self {
        let resource = Resource::builder_empty().with_service_name(name.to_owned()).build();
        let provider = SdkTracerProvider::builder()
            .with_sampler(RootSampler(decision))
            .with_simple_exporter(Exporter(resource))
            .build();
        let propagator = TextMapCompositePropagator::new(vec![
            Box::new(TraceContextPropagator::new()),
            Box::new(BaggagePropagator::new()),
        ]);
        Self { provider, propagator }
    }

    /// Starts a trace with the span `send`, and returns the record with that span's context in its headers.
    pub fn produce(&self, record: impl Into<Record>) -> Record {
        let baggage = Context::new().with_baggage([KeyValue::new(BAGGAGE.0, BAGGAGE.1)]);
        let context = self.make_span("send", SpanKind::Producer, &baggage);
        let mut headers = HashMap::new();
        self.propagator.inject_context(&context, &mut headers);

        let mut record = record.into();
        record.headers.extend(headers.into_iter().map(|(name, value)| (name.into(), Some(value.into()))));
        record
    }

    /// Makes the span `process` below the one that the record's headers name, and returns its context.
    pub fn consume(&self, record: &Record) -> Context {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let headers: HashMap<_, _> =
            record.headers.iter().map(|(name, value)| (text(name), text(value.as_ref().unwrap()))).collect();
        let parent = self.propagator.extract_with_context(&Context::new(), &headers);
        self.make_span("process", SpanKind::Consumer, &parent)
    }

    fn make_span(&self, name: &'static str, kind: SpanKind, parent: &Context) -> Context {
        let tracer = self.provider.tracer("tests");
        let context = parent.with_span(tracer.span_builder(name).with_kind(kind).start_with_context(&tracer, parent));
        context.span().end();
        context
    }
}

/// Decides for a new trace, and otherwise follows the parent. Only a sampler can give a new trace a `tracestate`.
#[derive(Clone, Debug)]
struct RootSampler(SamplingDecision);

impl ShouldSample for RootSampler {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        _: TraceId,
        _: &str,
        _: &SpanKind,
        _: &[KeyValue],
        _: &[Link],
    ) -> SamplingResult {
        let parent = parent.map(|context| context.span().span_context().clone()).filter(SpanContext::is_valid);
        let (decision, trace_state) = match parent {
            None => (self.0.clone(), TRACE_STATE.parse().unwrap()),
            Some(parent) if parent.is_sampled() => (SamplingDecision::RecordAndSample, parent.trace_state().clone()),
            Some(parent) => (SamplingDecision::Drop, parent.trace_state().clone()),
        };
        SamplingResult { decision, attributes: Vec::new(), trace_state }
    }
}

/// Posts each span as OTLP, with the encoder that `opentelemetry-otlp` uses.
#[derive(Debug)]
struct Exporter(Resource);

impl SpanExporter for Exporter {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        let resource_spans = group_spans_by_resource_and_scope(spans, &(&self.0).into());
        let request = http()
            .post("http://127.0.0.1:4318/v1/traces")
            .header("content-type", "application/x-protobuf")
            .body(ExportTraceServiceRequest { resource_spans }.encode_to_vec());
        request.send().unwrap().error_for_status().unwrap();
        Ok(())
    }
}
