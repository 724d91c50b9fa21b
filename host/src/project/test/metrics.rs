//! What a case expects of the declared metrics, and what those came to.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::document::{Fields, Node, Result, suggestion};
use crate::manifest::MetricKind;
use crate::parts::CompiledApplication;
use crate::telemetry::declared::{DeclaredMetric, LabelValues, MetricId, OVERFLOW_LABEL, Total};

const COUNTER_FIELDS: &[&str] = &["name", "part", "labels", "value"];
const HISTOGRAM_FIELDS: &[&str] = &["name", "part", "labels", "count", "sum", "buckets"];

/// The total of each series. The one for what is past `limits.series` has no labels.
pub type SeenTotals = BTreeMap<(MetricId, Option<LabelValues>), Total>;

/// One entry of `metrics` in `expected.yaml`.
pub struct ExpectedSeries {
    metric: MetricId,
    labels: Option<LabelValues>,
    /// Those of `value`, `count`, `sum` and `buckets` that the entry has.
    numbers: BTreeMap<&'static str, Value>,
}

pub fn read(list: &Node, compiled: &CompiledApplication) -> Result<Vec<ExpectedSeries>> {
    list.list()?.iter().map(|entry| read_series(entry, compiled)).collect()
}

fn read_series(entry: &Node, compiled: &CompiledApplication) -> Result<ExpectedSeries> {
    let metric = find_metric(entry, compiled)?;
    let is_counter = metric.declaration.kind == MetricKind::Counter;
    let fields = Fields::strict(entry, if is_counter { COUNTER_FIELDS } else { HISTOGRAM_FIELDS })?;

    let mut numbers = BTreeMap::new();
    for name in ["value", "count", "sum"] {
        numbers.extend(fields.optional(name, read_number)?.map(|number| (name, number)));
    }
    let buckets = fields.optional("buckets", |list| list.list()?.iter().map(read_number).collect())?;
    numbers.extend(buckets.map(|buckets| ("buckets", buckets)));
    if numbers.is_empty() {
        let wanted = if is_counter { "its `value`" } else { "its `count`, `sum` or `buckets`" };
        return Err(entry.invalid(format_args!("say what is expected of `{}`: {wanted}", metric.id.name)));
    }

    Ok(ExpectedSeries { metric: metric.id.clone(), labels: read_labels(&fields, metric)?, numbers })
}

fn find_metric<'c>(entry: &Node, compiled: &'c CompiledApplication) -> Result<&'c DeclaredMetric> {
    let fields = Fields::lenient(entry)?;
    let name = fields.required("name", Node::text)?;
    let part = fields.optional("part", Node::text)?;

    let is_meant = |id: &MetricId| id.name == name && part.is_none_or(|part| id.part == part);
    let mut found = compiled.metrics.iter().filter(|metric| is_meant(&metric.id));
    match (found.next(), found.next(), part) {
        (Some(metric), None, _) => Ok(metric),
        (Some(_), Some(_), _) => {
            Err(entry.invalid(format_args!("several parts declare `{name}`; say which in `part`")))
        }
        (None, _, Some(part)) => Err(entry.invalid(format_args!("no part `{part}` declares a metric `{name}`"))),
        (None, _, None) => {
            let advice = suggestion(name, compiled.metrics.iter().map(|metric| metric.id.name.as_str()));
            Err(entry.invalid(format_args!("no part declares a metric `{name}`{}", advice.unwrap_or_default())))
        }
    }
}

/// A label that the entry leaves out is empty.
fn read_labels(fields: &Fields, metric: &DeclaredMetric) -> Result<Option<LabelValues>> {
    let declared = &metric.declaration.labels;
    let known: Vec<_> = declared.iter().map(String::as_str).chain([OVERFLOW_LABEL]).collect();
    let given = fields.optional("labels", |node| Fields::strict(node, &known))?;

    let mut labels = LabelValues::new();
    for name in declared {
        let value = given.as_ref().map(|given| given.optional(name, Node::string)).transpose()?;
        labels.insert(name.clone(), value.flatten().unwrap_or_default());
    }
    let is_overflow = given.is_some_and(|given| given.node(OVERFLOW_LABEL).is_some());
    Ok(if is_overflow { None } else { Some(labels) })
}

fn read_number(node: &Node) -> Result<Value> {
    node.parsed("a number", |text| text.parse().ok().filter(|number: &f64| number.is_finite())).map(Value::from)
}

/// Gives the expected and the seen series in a form for a diff.
///
/// Only the metrics that the case names count, but all of their series do. A series that never began has zeroes.
pub fn side_by_side(expected: &[ExpectedSeries], seen: &SeenTotals) -> (Vec<Value>, Vec<Value>) {
    let mut unexpected = seen.clone();
    unexpected.retain(|(metric, _), _| expected.iter().any(|series| series.metric == *metric));

    let mut expected_lines = Vec::new();
    let mut seen_lines = Vec::new();
    for ExpectedSeries { metric, labels, numbers } in expected {
        let total = unexpected.remove(&(metric.clone(), labels.clone())).unwrap_or_default();
        let seen_numbers = numbers.keys().map(|&name| (name, number_of(&total, name)));
        expected_lines.push(describe(metric, labels, numbers.clone()));
        seen_lines.push(describe(metric, labels, seen_numbers));
    }

    for ((metric, labels), total) in unexpected {
        let names: &[_] = if total.counts.is_empty() { &["value"] } else { &["count", "sum"] };
        seen_lines.push(describe(&metric, &labels, names.iter().map(|&name| (name, number_of(&total, name)))));
    }
    (expected_lines, seen_lines)
}

fn number_of(total: &Total, name: &str) -> Value {
    match name {
        "count" => json!(total.counts.iter().sum::<u64>() as f64),
        "buckets" => total.counts.iter().map(|&count| json!(count as f64)).collect(),
        _ => json!(total.real_sum()),
    }
}

fn describe(
    metric: &MetricId,
    labels: &Option<LabelValues>,
    numbers: impl IntoIterator<Item = (&'static str, Value)>,
) -> Value {
    let labels = labels.as_ref().map_or(json!({OVERFLOW_LABEL: true}), |labels| json!(labels));
    let identity = [("name", json!(metric.name)), ("part", json!(metric.part)), ("labels", labels)];
    identity.into_iter().chain(numbers).collect()
}
