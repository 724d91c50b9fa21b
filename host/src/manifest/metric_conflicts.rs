//! Refuses declared metrics that Prometheus would take for one another.

use std::collections::HashMap;

use super::metrics::Metric;
use super::model::{Manifest, Part};
use crate::document::{Invalid, Result};

const MAX_METRICS: usize = 50;

/// Checks the metrics of one application. Several parts may declare one metric, if they do so alike.
pub fn check_within(application: &str, parts: &[Part]) -> Result<()> {
    if let Some(extra) = metrics_of(parts).nth(MAX_METRICS) {
        return Err(extra.at.invalid(format_args!("an application has at most {MAX_METRICS} metrics")));
    }

    let mut by_name = HashMap::new();
    for metric in metrics_of(parts) {
        let first = by_name.entry(&metric.name).or_insert(metric);
        if first.kind != metric.kind || first.unit != metric.unit {
            return Err(metric.at.invalid(format_args!(
                "`{}` has another `type`, `unit` or `buckets` at {}; make them the same, or rename one",
                metric.name, first.at
            )));
        }
    }

    let owners = owners_by_prometheus_name(application, parts);
    for metric in metrics_of(parts) {
        for name in metric.prometheus_names(application) {
            if owners[&name].name != metric.name {
                return Err(collision(metric, &name, owners[&name]));
            }
        }
    }
    Ok(())
}

/// Checks the metrics of one application against those of another. `a.b_c` and `a_b.c` are one name in Prometheus.
pub fn check_between(manifest: &Manifest, other: &Manifest) -> Result<()> {
    if !manifest.has_metrics() {
        return Ok(());
    }
    let owners = owners_by_prometheus_name(&other.name, &other.parts);
    for metric in metrics_of(&manifest.parts) {
        for name in metric.prometheus_names(&manifest.name) {
            if let Some(owner) = owners.get(&name) {
                return Err(collision(metric, &name, owner));
            }
        }
    }
    Ok(())
}

fn metrics_of(parts: &[Part]) -> impl Iterator<Item = &Metric> {
    parts.iter().flat_map(|part| &part.metrics).map(|metric| &**metric)
}

/// For each name in Prometheus, the first metric that has it.
fn owners_by_prometheus_name<'m>(application: &str, parts: &'m [Part]) -> HashMap<String, &'m Metric> {
    let mut owners = HashMap::new();
    for metric in metrics_of(parts) {
        for name in metric.prometheus_names(application) {
            owners.entry(name).or_insert(metric);
        }
    }
    owners
}

fn collision(metric: &Metric, prometheus_name: &str, other: &Metric) -> Invalid {
    metric.at.invalid(format_args!(
        "`{}` would be {prometheus_name} in Prometheus, as `{}` at {} is; rename one",
        metric.name, other.name, other.at
    ))
}
