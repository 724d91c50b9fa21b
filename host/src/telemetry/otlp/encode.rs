//! Builds the OTLP requests for metrics and logs.

use std::sync::Arc;

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::logs::v1 as logs;
use opentelemetry_proto::tonic::metrics::v1::{self as metrics, exemplar, metric::Data, number_data_point};
use opentelemetry_proto::tonic::resource::v1::Resource;

use crate::config::Config;
use crate::telemetry::declared::{ENVIRONMENT_ATTRIBUTE, OVERFLOW_LABEL};
use crate::telemetry::{Exemplar, InstrumentKind, LogRecord, Number, Point, SERVICE, TEAM, Value};

/// The config cannot set these attributes of a resource. weir sets the first three itself. `service.instance.id`
/// would collide with the `instance` label in Prometheus, which then loses the metric.
const RESERVED_RESOURCE_ATTRIBUTES: [&str; 4] =
    ["service.name", "service.namespace", "service.version", "service.instance.id"];
/// The attributes of a resource that tell one host from another. A declared metric has none of them, so that its
/// series stay the same when another host takes over.
const HOST_ATTRIBUTE_PREFIXES: [&str; 8] =
    ["host.", "os.", "process.", "container.", "k8s.pod.", "k8s.node.", "k8s.replicaset.", "cloud.availability_zone"];

/// An attribute in OTLP's form.
pub fn attribute(key: String, value: Value) -> KeyValue {
    KeyValue { key, value: Some(any_value(value)), ..Default::default() }
}

fn text_attribute(key: &str, value: &str) -> KeyValue {
    attribute(key.into(), Value::Text(value.into()))
}

/// Names a resource's team, by which a collector can route it. A resource with no team stays as it is.
pub(super) fn with_team(mut resource: Resource, team: Option<&str>) -> Resource {
    if let Some(team) = team {
        resource.attributes.retain(|attribute| attribute.key != TEAM);
        resource.attributes.push(text_attribute(TEAM, team));
    }
    resource
}

fn any_value(value: Value) -> AnyValue {
    let value = match value {
        Value::Text(text) => any_value::Value::StringValue(text),
        Value::Integer(number) => any_value::Value::IntValue(number),
        Value::Real(number) => any_value::Value::DoubleValue(number),
        Value::Boolean(truth) => any_value::Value::BoolValue(truth),
    };
    AnyValue { value: Some(value) }
}

/// Builds requests, and adds to them what the process says about itself.
pub struct Encoder {
    instance: String,
    /// The attributes that every resource has.
    common_attributes: Vec<KeyValue>,
    declared_resource: Resource,
}

impl Encoder {
    pub fn new(config: &Config) -> Self {
        let mut common_attributes = Vec::new();
        for (name, value) in &config.otlp.resource {
            if !RESERVED_RESOURCE_ATTRIBUTES.contains(&name.as_str()) {
                common_attributes.push(text_attribute(name, value));
            }
        }
        common_attributes.push(text_attribute("service.namespace", &config.namespace));
        let declared_resource = declared_resource(&common_attributes, config);
        Self { instance: config.instance.clone(), common_attributes, declared_resource }
    }

    fn resource(&self, service: &str, version: &str) -> Resource {
        let mut attributes = self.common_attributes.clone();
        attributes.push(text_attribute("service.name", service));
        attributes.push(text_attribute("service.version", version));
        Resource { attributes, ..Default::default() }
    }

    /// `points` must be ordered by team, and then by instrument.
    pub fn metrics(&self, points: &[Point]) -> ExportMetricsServiceRequest {
        let by_resource = points.chunk_by(|a, b| {
            a.instrument.is_declared() == b.instrument.is_declared() && a.label(TEAM) == b.label(TEAM)
        });
        ExportMetricsServiceRequest {
            resource_metrics: by_resource.map(|points| self.resource_metrics(points)).collect(),
        }
    }

    /// The points are of one team, and all of declared metrics or all of weir's own.
    fn resource_metrics(&self, points: &[Point]) -> metrics::ResourceMetrics {
        // A version would become a label, and an upgrade of weir would then split a declared metric's series.
        let (resource, version) = if points[0].instrument.is_declared() {
            (self.declared_resource.clone(), "")
        } else {
            (self.resource(SERVICE, crate::VERSION), crate::VERSION)
        };

        let resource = with_team(resource, points[0].label(TEAM));
        let scope = InstrumentationScope { name: "weir".into(), version: version.into(), ..Default::default() };
        let by_instrument = points.chunk_by(|a, b| a.instrument.name == b.instrument.name);
        let scope_metrics = metrics::ScopeMetrics {
            scope: Some(scope),
            metrics: by_instrument.map(metric).collect(),
            ..Default::default()
        };
        metrics::ResourceMetrics { resource: Some(resource), scope_metrics: vec![scope_metrics], ..Default::default() }
    }

    pub fn logs(&self, records: &[Arc<LogRecord>]) -> ExportLogsServiceRequest {
        let by_source = records.chunk_by(|a, b| a.source == b.source);
        ExportLogsServiceRequest { resource_logs: by_source.map(|records| self.resource_logs(records)).collect() }
    }

    /// The records are all from one source. An application is a service of its own.
    fn resource_logs(&self, records: &[Arc<LogRecord>]) -> logs::ResourceLogs {
        let source = &records[0].source;
        let resource = match &source.application {
            Some(application) => self.resource(&application.name, &application.version),
            None => self.resource(SERVICE, crate::VERSION),
        };
        let resource = with_team(resource, source.team.as_deref());
        let scope_logs = logs::ScopeLogs {
            scope: Some(InstrumentationScope { name: source.logger.clone(), ..Default::default() }),
            log_records: records.iter().map(|record| self.log_record(record)).collect(),
            ..Default::default()
        };
        logs::ResourceLogs { resource: Some(resource), scope_logs: vec![scope_logs], ..Default::default() }
    }

    fn log_record(&self, record: &LogRecord) -> logs::LogRecord {
        let mut encoded = logs::LogRecord {
            time_unix_nano: record.nanos,
            observed_time_unix_nano: record.nanos,
            severity_number: record.level.severity(),
            severity_text: record.level.name().into(),
            body: Some(any_value(Value::Text(record.text.clone()))),
            attributes: self.log_attributes(record),
            ..Default::default()
        };
        if let Some(trace) = record.trace {
            encoded.trace_id = trace.trace_id.to_bytes().into();
            encoded.span_id = trace.span().map(|span| span.span_id.to_bytes().into()).unwrap_or_default();
        }
        encoded
    }

    fn log_attributes(&self, record: &LogRecord) -> Vec<KeyValue> {
        let source = &record.source;
        let mut attributes: Vec<_> =
            record.attributes.iter().map(|(name, value)| attribute(name.clone(), value.clone())).collect();
        if let Some(application) = source.application_name() {
            attributes.push(text_attribute("application", application));
        }
        if let Some(team) = &source.team {
            attributes.push(text_attribute(TEAM, team));
        }
        if let Some(part) = &source.part {
            attributes.push(text_attribute("part", part));
        }
        attributes.push(text_attribute("instance", &self.instance));
        attributes
    }
}

fn declared_resource(common_attributes: &[KeyValue], config: &Config) -> Resource {
    let mut attributes = common_attributes.to_vec();
    attributes.retain(|attribute| !HOST_ATTRIBUTE_PREFIXES.iter().any(|prefix| attribute.key.starts_with(prefix)));
    attributes.push(text_attribute("service.name", SERVICE));

    if let Some(environment) = &config.environment
        && attributes.iter().all(|attribute| attribute.key != ENVIRONMENT_ATTRIBUTE)
    {
        attributes.push(text_attribute(ENVIRONMENT_ATTRIBUTE, environment));
    }
    Resource { attributes, ..Default::default() }
}

/// The points are all of one instrument.
fn metric(points: &[Point]) -> metrics::Metric {
    let instrument = &points[0].instrument;
    let aggregation_temporality = metrics::AggregationTemporality::Cumulative.into();
    let data = match instrument.kind {
        InstrumentKind::Counter => Data::Sum(metrics::Sum {
            data_points: points.iter().map(number_point).collect(),
            aggregation_temporality,
            is_monotonic: true,
        }),
        InstrumentKind::Gauge => Data::Gauge(metrics::Gauge { data_points: points.iter().map(number_point).collect() }),
        InstrumentKind::Histogram => Data::Histogram(metrics::Histogram {
            data_points: points.iter().map(histogram_point).collect(),
            aggregation_temporality,
        }),
    };
    metrics::Metric {
        name: instrument.name.to_string(),
        description: instrument.description.to_string(),
        unit: instrument.unit.to_string(),
        data: Some(data),
        ..Default::default()
    }
}

fn number_point(point: &Point) -> metrics::NumberDataPoint {
    let value = match point.value {
        Number::Whole(number) => number_data_point::Value::AsInt(number as i64),
        Number::Real(number) => number_data_point::Value::AsDouble(number),
    };
    metrics::NumberDataPoint {
        attributes: point_attributes(point),
        start_time_unix_nano: point.start_nanos,
        time_unix_nano: point.nanos,
        value: Some(value),
        ..Default::default()
    }
}

fn histogram_point(point: &Point) -> metrics::HistogramDataPoint {
    metrics::HistogramDataPoint {
        attributes: point_attributes(point),
        start_time_unix_nano: point.start_nanos,
        time_unix_nano: point.nanos,
        count: point.buckets.iter().sum(),
        sum: Some(point.value.as_f64()),
        bucket_counts: point.buckets.clone(),
        explicit_bounds: point.instrument.bounds.to_vec(),
        exemplars: point.exemplars.values().map(encode_exemplar).collect(),
        ..Default::default()
    }
}

fn encode_exemplar(exemplar: &Exemplar) -> metrics::Exemplar {
    metrics::Exemplar {
        time_unix_nano: exemplar.nanos,
        trace_id: exemplar.span.trace_id.to_bytes().into(),
        span_id: exemplar.span.span_id.to_bytes().into(),
        value: Some(exemplar::Value::AsDouble(exemplar.value)),
        ..Default::default()
    }
}

fn point_attributes(point: &Point) -> Vec<KeyValue> {
    let encode = |name: &str, value: &str| match name {
        OVERFLOW_LABEL => attribute(name.into(), Value::Boolean(true)),
        _ => text_attribute(name, value),
    };
    point.labels.iter().map(|(name, value)| encode(name, value)).collect()
}
