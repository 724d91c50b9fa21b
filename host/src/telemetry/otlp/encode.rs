//! Metrics and logs as OTLP requests.

use std::sync::Arc;

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::logs::v1 as logs;
use opentelemetry_proto::tonic::metrics::v1::{self as metrics, metric::Data, number_data_point};
use opentelemetry_proto::tonic::resource::v1::Resource;

use crate::config::Config;
use crate::telemetry::{Instrument, Kind, LogRecord, Point, SERVICE, Value};

pub fn attribute(key: String, value: Value) -> KeyValue {
    KeyValue { key, value: Some(any(value)), ..Default::default() }
}

fn any(value: Value) -> AnyValue {
    let value = match value {
        Value::Text(text) => any_value::Value::StringValue(text),
        Value::Integer(number) => any_value::Value::IntValue(number),
        Value::Real(number) => any_value::Value::DoubleValue(number),
        Value::Boolean(truth) => any_value::Value::BoolValue(truth),
    };
    AnyValue { value: Some(value) }
}

fn text(key: &str, value: &str) -> KeyValue {
    attribute(key.into(), Value::Text(value.into()))
}

/// What the process says about itself.
pub struct Resources {
    instance: String,
    shared: Vec<KeyValue>,
}

impl Resources {
    pub fn new(config: &Config) -> Self {
        // `service.instance.id` would collide with `instance` in Prometheus, which then loses the metric.
        let is_ours = |name: &str| {
            ["service.name", "service.namespace", "service.version", "service.instance.id"].contains(&name)
        };
        let given =
            config.otlp.resource.iter().filter(|(name, _)| !is_ours(name)).map(|(name, value)| text(name, value));
        Self {
            instance: config.instance.clone(),
            shared: given.chain([text("service.namespace", &config.namespace)]).collect(),
        }
    }

    fn resource(&self, service: &str, version: &str) -> Option<Resource> {
        let own = [text("service.name", service), text("service.version", version)];
        Some(Resource { attributes: [&self.shared[..], &own].concat(), ..Default::default() })
    }

    pub fn metrics(&self, points: &[Point]) -> ExportMetricsServiceRequest {
        let scope = metrics::ScopeMetrics {
            scope: Some(InstrumentationScope {
                name: "weir".into(),
                version: crate::VERSION.into(),
                ..Default::default()
            }),
            metrics: points.chunk_by(|a, b| a.instrument.name == b.instrument.name).map(metric).collect(),
            ..Default::default()
        };
        let resource = self.resource(SERVICE, crate::VERSION);
        ExportMetricsServiceRequest {
            resource_metrics: vec![metrics::ResourceMetrics {
                resource,
                scope_metrics: vec![scope],
                ..Default::default()
            }],
        }
    }

    pub fn logs(&self, records: &[Arc<LogRecord>]) -> ExportLogsServiceRequest {
        let of_one_speaker = |records: &[Arc<LogRecord>]| {
            let speaker = &records[0].speaker;
            let scope = logs::ScopeLogs {
                scope: Some(InstrumentationScope { name: speaker.logger.clone(), ..Default::default() }),
                log_records: records.iter().map(|record| self.log(record)).collect(),
                ..Default::default()
            };
            let resource = match &speaker.application {
                Some((name, version)) => self.resource(name, version),
                None => self.resource(SERVICE, crate::VERSION),
            };
            logs::ResourceLogs { resource, scope_logs: vec![scope], ..Default::default() }
        };
        ExportLogsServiceRequest {
            resource_logs: records.chunk_by(|a, b| a.speaker == b.speaker).map(of_one_speaker).collect(),
        }
    }

    fn log(&self, record: &LogRecord) -> logs::LogRecord {
        let mut attributes: Vec<_> =
            record.attributes.iter().cloned().map(|(name, value)| attribute(name, value)).collect();
        attributes.extend(record.speaker.application.as_ref().map(|(name, _)| text("application", name)));
        attributes.extend(record.speaker.part.as_ref().map(|part| text("part", part)));
        attributes.push(text("instance", &self.instance));
        let trace_id = record.corr.map(|corr| corr.trace_id());
        logs::LogRecord {
            time_unix_nano: record.nanos,
            observed_time_unix_nano: record.nanos,
            severity_number: record.level.severity(),
            severity_text: record.level.name().into(),
            body: Some(any(Value::Text(record.text.clone()))),
            attributes,
            trace_id: trace_id.map(Vec::from).unwrap_or_default(),
            span_id: trace_id.map(|id| id[..8].to_vec()).filter(|id| *id != [0; 8]).unwrap_or_default(),
            ..Default::default()
        }
    }
}

/// The points are all of one instrument.
fn metric(points: &[Point]) -> metrics::Metric {
    let instrument = points[0].instrument;
    let attributes = |point: &Point| point.labels.iter().map(|(name, value)| text(name, value)).collect();
    let number = |point: &Point| metrics::NumberDataPoint {
        attributes: attributes(point),
        start_time_unix_nano: point.start_nanos,
        time_unix_nano: point.nanos,
        value: Some(match instrument.unit {
            "s" => number_data_point::Value::AsDouble(instrument.scaled(point.value)),
            _ => number_data_point::Value::AsInt(point.value as i64),
        }),
        ..Default::default()
    };
    let histogram = |point: &Point| metrics::HistogramDataPoint {
        attributes: attributes(point),
        start_time_unix_nano: point.start_nanos,
        time_unix_nano: point.nanos,
        count: point.buckets.iter().sum(),
        sum: Some(instrument.scaled(point.value)),
        bucket_counts: point.buckets.clone(),
        explicit_bounds: Instrument::BOUNDS.into(),
        ..Default::default()
    };
    let aggregation_temporality = metrics::AggregationTemporality::Cumulative.into();
    let data = match instrument.kind {
        Kind::Counter => Data::Sum(metrics::Sum {
            data_points: points.iter().map(number).collect(),
            aggregation_temporality,
            is_monotonic: true,
        }),
        Kind::Gauge => Data::Gauge(metrics::Gauge { data_points: points.iter().map(number).collect() }),
        Kind::Histogram => Data::Histogram(metrics::Histogram {
            data_points: points.iter().map(histogram).collect(),
            aggregation_temporality,
        }),
    };
    metrics::Metric {
        name: instrument.name.into(),
        description: instrument.description.into(),
        unit: instrument.unit.into(),
        data: Some(data),
        ..Default::default()
    }
}
