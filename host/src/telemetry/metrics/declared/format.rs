//! What is stored of declared metrics. The JSON of these types is a format that docs/formats.md describes.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::amount::to_real;
use crate::telemetry::metrics::point::Exemplars;

/// The values of a series' labels, by their names.
pub type LabelValues = BTreeMap<String, String>;

/// Tells one declared metric of an application from the others, and from earlier ones of its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MetricId {
    pub part: String,
    pub name: String,
    /// A hash of its type, unit, buckets and labels' names. A total means nothing once one of those has changed.
    pub shape: String,
}

/// What some values add up to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Total {
    #[serde(with = "rust_decimal::serde::str")]
    pub sum: Decimal,
    /// A histogram's count for each bucket.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<u64>,
    #[serde(default, skip_serializing_if = "Exemplars::is_empty")]
    pub exemplars: Exemplars,
}

/// What one commit adds to some series of one metric. It is the value of a record.
#[derive(Debug, Serialize, Deserialize)]
pub struct Increments {
    format: u32,
    pub metric: MetricId,
    pub series: Vec<(LabelValues, Total)>,
}

/// One series with all that it has counted. It is the value of an entry in the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SeriesTotal {
    pub metric: MetricId,
    /// The series that takes what is past `limits.series` has none.
    pub labels: Option<LabelValues>,
    /// When the series began, since the epoch.
    pub start_nanos: u64,
    pub total: Total,
}

impl MetricId {
    /// Whether the two are one metric, perhaps under two names of its part.
    pub fn has_name_and_shape_of(&self, other: &Self) -> bool {
        self.name == other.name && self.shape == other.shape
    }
}

impl Total {
    /// The float that is nearest to its sum.
    pub fn real_sum(&self) -> f64 {
        to_real(self.sum)
    }

    /// Adds a later total, whose exemplars replace this one's.
    pub fn add(&mut self, later: &Self) {
        self.sum = self.sum.saturating_add(later.sum);
        self.counts.resize(self.counts.len().max(later.counts.len()), 0);
        for (count, added) in self.counts.iter_mut().zip(&later.counts) {
            *count = count.saturating_add(*added);
        }
        self.exemplars.extend(&later.exemplars);
    }
}

impl Increments {
    const FORMAT: u32 = 1;

    pub fn new(metric: MetricId) -> Self {
        Self { format: Self::FORMAT, metric, series: Vec::new() }
    }

    /// Gives none for a value that is damaged, or of another format.
    pub fn decode(value: &[u8]) -> Option<Self> {
        serde_json::from_slice(value).ok().filter(|increments: &Self| increments.format == Self::FORMAT)
    }
}
