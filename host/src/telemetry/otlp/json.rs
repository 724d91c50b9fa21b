//! Serializes requests as OTLP/JSON.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use serde::Serialize;
use serde_json::Value;

use crate::telemetry::value::non_finite_name;

/// A request that can be sent as OTLP/JSON. Its serde form is nearly that, and each implementation mends the rest.
pub trait ToJson {
    fn to_json(&self) -> Vec<u8>;
}

impl ToJson for ExportMetricsServiceRequest {
    /// The numbers of metrics are all finite. But serde writes a histogram's absent `min` and `max` as null,
    /// for which the Collector refuses the whole request.
    fn to_json(&self) -> Vec<u8> {
        let mut tree = serde_json::to_value(self).unwrap_or_default();
        remove_nulls(&mut tree);
        tree.to_string().into_bytes()
    }
}

impl ToJson for ExportLogsServiceRequest {
    fn to_json(&self) -> Vec<u8> {
        let scopes = self.resource_logs.iter().flat_map(|service| &service.scope_logs);
        let records = scopes.flat_map(|scope| &scope.log_records);
        serialize_naming_non_finite(self, records.flat_map(|record| &record.attributes))
    }
}

impl ToJson for ExportTraceServiceRequest {
    fn to_json(&self) -> Vec<u8> {
        serialize_naming_non_finite(self, self.resource_spans.iter().flat_map(attributes_of))
    }
}

/// The attributes of a resource, and then those of its spans.
fn attributes_of(service: &ResourceSpans) -> impl Iterator<Item = &KeyValue> {
    let of_resource = service.resource.iter().flat_map(|resource| &resource.attributes);
    let spans = service.scope_spans.iter().flat_map(|scope| &scope.spans);
    of_resource.chain(spans.flat_map(|span| &span.attributes))
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

/// Serializes a request, and puts its name in the place of each NaN or infinity.
///
/// serde writes those as null, for which a collector refuses the whole request. `attributes` must be all that a
/// guest can set, in the order in which they are serialized.
fn serialize_naming_non_finite<'a>(
    request: &impl Serialize,
    attributes: impl Iterator<Item = &'a KeyValue>,
) -> Vec<u8> {
    // This cannot occur inside a string, where its quotes would be escaped.
    const NULL_DOUBLE: &str = r#"{"doubleValue":null}"#;

    let text = serde_json::to_string(request).unwrap_or_default();
    let mut mended = String::with_capacity(text.len());
    let mut unread = text.as_str();
    for name in attributes.filter_map(double_value).filter_map(non_finite_name) {
        let Some((before, after)) = unread.split_once(NULL_DOUBLE) else { break };
        mended.extend([before, r#"{"doubleValue":""#, name, r#""}"#]);
        unread = after;
    }
    mended.push_str(unread);
    mended.into_bytes()
}

fn double_value(attribute: &KeyValue) -> Option<f64> {
    match attribute.value.as_ref()?.value {
        Some(any_value::Value::DoubleValue(number)) => Some(number),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::resource::v1::Resource;
    use opentelemetry_proto::tonic::trace::v1::{ScopeSpans, Span};
    use serde_json::json;

    use super::*;
    use crate::telemetry::Value;
    use crate::telemetry::otlp::attribute;

    #[test]
    fn numbers_that_are_not_finite_get_their_names_in_their_places() {
        let real = |number| attribute("n".into(), Value::Real(number));
        let text = attribute("t".into(), Value::Text(r#"{"doubleValue":null}"#.into()));
        let span = Span { attributes: vec![text, real(f64::NAN), real(1.5), real(f64::INFINITY)], ..Span::default() };
        let service = ResourceSpans {
            resource: Some(Resource { attributes: vec![real(f64::NEG_INFINITY)], ..Resource::default() }),
            scope_spans: vec![ScopeSpans { spans: vec![span], ..ScopeSpans::default() }],
            ..ResourceSpans::default()
        };
        let written = ExportTraceServiceRequest { resource_spans: vec![service; 2] }.to_json();
        let written: serde_json::Value = serde_json::from_slice(&written).unwrap();
        for service in [0, 1].map(|index| &written["resourceSpans"][index]) {
            assert_eq!(service["resource"]["attributes"][0]["value"], json!({"doubleValue": "-Infinity"}));
            let attributes = service["scopeSpans"][0]["spans"][0]["attributes"].as_array().unwrap();
            assert_eq!(
                attributes.iter().map(|attribute| attribute["value"].clone()).collect::<serde_json::Value>(),
                json!([{"stringValue": r#"{"doubleValue":null}"#}, {"doubleValue": "NaN"}, {"doubleValue": 1.5}, {"doubleValue": "Infinity"}])
            );
        }
    }
}
