//! Reads a part's `metrics`.

use std::sync::Arc;

use super::names::field_path;
use super::prometheus;
use crate::config::Config;
use crate::document::{Fields, Location, Node, Result};
use crate::message::FieldPath;

/// What the exported names of declared metrics start with.
pub const DECLARED_PREFIX: &str = "app.";

const FIELDS: &[&str] = &["type", "from", "value", "labels", "buckets", "unit", "description"];
const MAX_NAME_LENGTH: usize = 64;
const MAX_LABELS: usize = 16;
const MAX_BUCKETS: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;

/// The labels that weir, a Collector or Prometheus sets, as Prometheus spells them.
const HOST_LABELS: [&str; 12] = [
    "application",
    "part",
    "instance",
    "team",
    "job",
    "le",
    "quantile",
    "service_name",
    "service_namespace",
    "service_version",
    "service_instance_id",
    "deployment_environment_name",
];
const HOST_LABEL_PREFIXES: [&str; 3] = ["otel_", "exported_", "profile_frame_"];

/// A metric that a part declares.
#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    pub at: Location,
    pub kind: MetricKind,
    pub unit: String,
    pub description: String,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// With none, the guest records it.
    pub measure: Option<Measure>,
}

/// How a metric's values add up.
#[derive(Clone, Debug, PartialEq)]
pub enum MetricKind {
    Counter,
    /// It has the upper bounds of the buckets, which rise. One more bucket has the rest.
    Histogram(Vec<f64>),
}

/// What the host reads from each message, for a metric that has `from`.
#[derive(Clone, Debug)]
pub struct Measure {
    pub from: Direction,
    /// With none, the value is 1.
    pub value: Option<FieldPath>,
    /// One for each of the metric's labels.
    pub labels: Vec<FieldPath>,
}

/// A value of `from`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    In,
    Out,
}

impl Metric {
    /// The name that it has in OTLP.
    pub fn exported_name(&self, application: &str) -> String {
        format!("{DECLARED_PREFIX}{application}.{}", self.name)
    }

    /// The names of its family and its samples in Prometheus.
    pub(super) fn prometheus_names(&self, application: &str) -> Vec<String> {
        let is_counter = self.kind == MetricKind::Counter;
        let family = prometheus::family_name(&self.exported_name(application), &self.unit, is_counter);
        let suffixes: &[_] = if is_counter { &["_total"] } else { &["", "_bucket", "_sum", "_count"] };
        suffixes.iter().map(|suffix| format!("{family}{suffix}")).collect()
    }
}

/// `has_guest` says whether the part has a guest that could record a metric.
pub fn read_metrics(node: &Node, has_guest: bool, config: &Config) -> Result<Vec<Arc<Metric>>> {
    let mut metrics = Vec::new();
    for (name, declaration) in node.entries()? {
        check_name("a metric", name, declaration)?;
        let metric = read_metric(name, declaration, config)?;
        if metric.measure.is_none() && !has_guest {
            return Err(declaration.invalid(format_args!(
                "the part has no guest to record `{name}`; write `from: in` or `from: out` to have it measured"
            )));
        }
        metrics.push(Arc::new(metric));
    }
    Ok(metrics)
}

fn read_metric(name: &str, node: &Node, config: &Config) -> Result<Metric> {
    let fields = Fields::strict(node, FIELDS)?;
    let from = fields.optional("from", |node| node.one_of(&[("in", Direction::In), ("out", Direction::Out)]))?;
    if from.is_none()
        && let Some(value) = fields.node("value")
    {
        return Err(value.invalid("`value` needs `from: in` or `from: out`; without that, the guest gives the value"));
    }

    let labels = fields.optional("labels", |node| read_labels(node, from.is_some(), config))?.unwrap_or_default();
    let (names, paths): (Vec<_>, Vec<_>) = labels.into_iter().unzip();
    let value = fields.optional("value", field_path)?;
    let is_short = |text: &str| text.len() <= MAX_DESCRIPTION_BYTES;
    let description = fields.optional("description", |node| node.checked_string("at most 1,024 bytes", is_short))?;

    Ok(Metric {
        name: name.into(),
        at: node.at.clone(),
        kind: read_kind(&fields)?,
        unit: fields.optional("unit", read_unit)?.unwrap_or_default(),
        description: description.unwrap_or_default(),
        labels: names,
        measure: from.map(|from| Measure { from, value, labels: paths.into_iter().flatten().collect() }),
    })
}

fn read_kind(fields: &Fields) -> Result<MetricKind> {
    let is_histogram = fields.required("type", |node| node.one_of(&[("counter", false), ("histogram", true)]))?;
    match (is_histogram, fields.node("buckets")) {
        (true, _) => {
            Ok(MetricKind::Histogram(fields.optional("buckets", read_buckets)?.unwrap_or_else(default_buckets)))
        }
        (false, Some(buckets)) => Err(buckets.invalid("`buckets` needs `type: histogram`")),
        (false, None) => Ok(MetricKind::Counter),
    }
}

/// The bounds that OpenTelemetry's SDKs give a histogram.
fn default_buckets() -> Vec<f64> {
    [0, 5, 10, 25, 50, 75, 100, 250, 500, 750, 1000, 2500, 5000, 7500, 10000].map(f64::from).into()
}

fn read_buckets(list: &Node) -> Result<Vec<f64>> {
    let items = list.list()?;
    if !(1..=MAX_BUCKETS).contains(&items.len()) {
        return Err(list.invalid(format_args!("a histogram has 1 to {MAX_BUCKETS} `buckets`")));
    }

    let mut bounds: Vec<f64> = Vec::new();
    for item in items {
        let bound = item.parsed("a number", |text| text.parse().ok().filter(|bound: &f64| bound.is_finite()))?;
        if let Some(previous) = bounds.last().filter(|previous| **previous >= bound) {
            return Err(item.invalid(format_args!("`buckets` must rise, but {bound} follows {previous}")));
        }
        bounds.push(bound);
    }
    Ok(bounds)
}

fn read_unit(node: &Node) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_/%{}".contains(&byte);
    let is_unit = |text: &str| text.len() < MAX_NAME_LENGTH && text.bytes().all(is_allowed);
    node.checked_string("a unit such as s, By, EUR, km/h or {order}", is_unit)
}

/// Gives each label's name, with its field if the host measures the metric.
fn read_labels(node: &Node, is_measured: bool, config: &Config) -> Result<Vec<(String, Option<FieldPath>)>> {
    let written: Vec<(&str, &Node)> = match (is_measured, node.entries(), node.list()) {
        (true, Ok(entries), _) => entries.iter().map(|(name, path)| (name.as_str(), path)).collect(),
        (false, _, Ok(names)) => names.iter().map(|name| Ok((name.text()?, name))).collect::<Result<_>>()?,
        (true, ..) => return Err(node.invalid("with `from`, each label has a field: `labels: { country: $country }`")),
        (false, ..) => return Err(node.invalid("without `from`, the guest gives the values: `labels: [country]`")),
    };
    if written.len() > MAX_LABELS {
        return Err(node.invalid(format_args!("a metric has at most {MAX_LABELS} labels")));
    }

    let mut labels: Vec<(String, _)> = Vec::new();
    for (name, node) in written {
        check_label(name, node, config)?;
        let is_same = |other: &str| prometheus::label_name(other) == prometheus::label_name(name);
        if let Some((other, _)) = labels.iter().find(|(other, _)| is_same(other)) {
            return Err(node.invalid(format_args!("`{name}` and `{other}` are one label in Prometheus; rename one")));
        }
        labels.push((name.into(), is_measured.then(|| field_path(node)).transpose()?));
    }
    Ok(labels)
}

fn check_label(name: &str, node: &Node, config: &Config) -> Result<()> {
    check_name("a label", name, node)?;

    let spelled = prometheus::label_name(name);
    // A Collector may turn the resource's attributes into labels.
    let is_of_resource = config.otlp.resource.iter().any(|(name, _)| prometheus::label_name(name) == spelled);
    let has_host_prefix = HOST_LABEL_PREFIXES.iter().any(|prefix| spelled.starts_with(prefix));
    if HOST_LABELS.contains(&spelled.as_str()) || has_host_prefix || is_of_resource {
        return Err(node.invalid(format_args!("the label `{name}` would take the host's `{spelled}`; rename it")));
    }
    Ok(())
}

/// `what` says what the name is of.
fn check_name(what: &str, name: &str, node: &Node) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    let starts_with_letter = name.starts_with(|first: char| first.is_ascii_alphabetic());
    if starts_with_letter && name.len() <= MAX_NAME_LENGTH && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(node.invalid(format_args!(
        "{name:?} cannot name {what}; start with a letter, and use up to {MAX_NAME_LENGTH} letters, digits, `_`, `.` and `-`"
    )))
}
