//! Groups the metrics that the host measures by what they read, since several often share their labels or their value.

use std::sync::Arc;

use super::metric::DeclaredMetric;
use crate::manifest::Direction;
use crate::message::FieldPath;

/// The metrics that are measured at one place, under the same labels.
pub(super) struct LabelGroup {
    pub from: Direction,
    pub labels: Vec<FieldPath>,
    pub by_value: Vec<ValueGroup>,
}

/// Those of them that have the same value.
pub(super) struct ValueGroup {
    pub value: Option<FieldPath>,
    pub metrics: Vec<Arc<DeclaredMetric>>,
}

/// It leaves out the metrics that a guest records.
pub(super) fn group(metrics: &[Arc<DeclaredMetric>]) -> Vec<LabelGroup> {
    let mut groups = Vec::new();
    for metric in metrics {
        let Some(measure) = &metric.declaration.measure else { continue };
        let same_labels = find_or_push(
            &mut groups,
            LabelGroup { from: measure.from, labels: measure.labels.clone(), by_value: Vec::new() },
            |a, b| a.from == b.from && a.labels == b.labels,
        );
        let same_value = find_or_push(
            &mut same_labels.by_value,
            ValueGroup { value: measure.value.clone(), metrics: Vec::new() },
            |a, b| a.value == b.value,
        );
        same_value.metrics.push(metric.clone());
    }
    groups
}

fn find_or_push<T>(items: &mut Vec<T>, new: T, is_same: impl Fn(&T, &T) -> bool) -> &mut T {
    let index = items.iter().position(|item| is_same(item, &new)).unwrap_or(items.len());
    if index == items.len() {
        items.push(new);
    }
    &mut items[index]
}
