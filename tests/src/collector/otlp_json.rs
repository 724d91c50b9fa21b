//! Takes the nesting out of OTLP/JSON.

use serde_json::{Map, Value};

/// The spans, log records or metrics of an export request.
///
/// Each gets its `scope`, and its resource's attributes as `resource`. Those and its own `attributes` are plain
/// objects.
pub fn flatten(request: &Value) -> Vec<Value> {
    let mut items = Vec::new();
    for by_resource in children(request) {
        for by_scope in children(by_resource) {
            for item in children(by_scope) {
                let mut item = item.clone();
                item["resource"] = plain_attributes(&by_resource["resource"]["attributes"]);
                item["scope"] = by_scope["scope"].clone();
                item["attributes"] = plain_attributes(&item["attributes"]);
                items.push(item);
            }
        }
    }
    items
}

/// The data points of a metric. Each has plain `attributes`, and the metric's other fields under `metric`.
pub(super) fn data_points(mut metric: Value) -> Vec<Value> {
    let kind = ["sum", "gauge", "histogram"].into_iter().find(|kind| metric.get(kind).is_some()).unwrap();
    let mut points: Vec<Value> = serde_json::from_value(metric[kind]["dataPoints"].take()).unwrap();
    for point in &mut points {
        point["attributes"] = plain_attributes(&point["attributes"]);
        point["metric"] = metric.clone();
    }
    points
}

/// The elements of an object's arrays. Each level of a request has one array, whose name differs by signal.
fn children(parent: &Value) -> impl Iterator<Item = &Value> {
    parent.as_object().unwrap().values().filter_map(Value::as_array).flatten()
}

/// Turns `[{"key": "a", "value": {"stringValue": "b"}}]` into `{"a": "b"}`.
fn plain_attributes(attributes: &Value) -> Value {
    let mut plain = Map::new();
    for attribute in attributes.as_array().into_iter().flatten() {
        let key = attribute["key"].as_str().unwrap();
        let value = attribute["value"].as_object().unwrap().values().next();
        plain.insert(key.to_owned(), value.cloned().unwrap_or_default());
    }
    plain.into()
}
