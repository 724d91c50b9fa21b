//! Groups the metrics that the host measures by what they read, since several often share their labels or their value.

use std::sync::Arc;

use super::metric::DeclaredMetric;
use crate::manifest::Direction;
use crate::message::{PathId, PathSet};

/// The metrics that the host measures at one place.
#[derive(Default)]
pub(super) struct MetricGroups {
    /// All the fields that they read.
    pub paths: PathSet,
    pub by_labels: Vec<LabelGroup>,
}

/// Those of them that have the same labels.
pub(super) struct LabelGroup {
    pub labels: Vec<PathId>,
    pub by_value: Vec<ValueGroup>,
}

/// Those that have the same value too.
pub(super) struct ValueGroup {
    pub value: Option<PathId>,
    pub metrics: Vec<Arc<DeclaredMetric>>,
}

impl MetricGroups {
    pub fn new(metrics: &[Arc<DeclaredMetric>], from: Direction) -> Self {
        let mut groups = Self::default();
        for metric in metrics {
            let Some(measure) = metric.declaration.measure.as_ref().filter(|measure| measure.from == from) else {
                continue;
            };
            let labels = measure.labels.iter().map(|path| groups.paths.insert(path)).collect();
            let value = measure.value.as_ref().map(|path| groups.paths.insert(path));

            let new = LabelGroup { labels, by_value: Vec::new() };
            let same_labels = find_or_push(&mut groups.by_labels, new, |a, b| a.labels == b.labels);
            let new = ValueGroup { value, metrics: Vec::new() };
            let same_value = find_or_push(&mut same_labels.by_value, new, |a, b| a.value == b.value);
            same_value.metrics.push(metric.clone());
        }
        groups
    }
}

fn find_or_push<T>(items: &mut Vec<T>, new: T, is_same: impl Fn(&T, &T) -> bool) -> &mut T {
    let index = items.iter().position(|item| is_same(item, &new)).unwrap_or(items.len());
    if index == items.len() {
        items.push(new);
    }
    &mut items[index]
}
