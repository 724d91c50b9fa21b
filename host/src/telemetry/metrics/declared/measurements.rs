//! The values of declared metrics that wait for a commit, added up by series.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::amount::Amount;
use super::format::{Increments, LabelValues, Total};
use super::metric::DeclaredMetric;
use crate::message::SpanRef;
use crate::message::headers::take_field;
use crate::telemetry::clock;
use crate::telemetry::metrics::instrument::bucket_of;
use crate::telemetry::metrics::point::Exemplar;

/// Roughly what a series and each of its buckets take, in memory or in a record, besides the labels' values.
const SERIES_BYTES: usize = 256;
const BUCKET_BYTES: usize = 16;
/// A record ends with the series that takes it past this.
const RECORD_BYTES: usize = 64 << 10;

/// One value of one series.
pub struct Measurement<'a> {
    pub(super) metric: &'a Arc<DeclaredMetric>,
    /// The value of each of the metric's labels, as a field.
    pub(super) labels: &'a [u8],
    pub(super) amount: Amount,
}

/// What is to be added to the totals. Dropping it drops that.
#[derive(Debug, Default)]
pub struct Measurements {
    by_metric: Vec<(Arc<DeclaredMetric>, BySeries)>,
    size: usize,
}

/// The key has the labels, as a [`Measurement`] has them.
type BySeries = HashMap<Box<[u8]>, Total>;

impl Measurements {
    /// Roughly how many bytes they take.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// `span` is given for a message that is traced.
    #[inline]
    pub fn add(&mut self, Measurement { metric, labels, amount }: Measurement, span: Option<SpanRef>) {
        let add_to = |total: &mut Total| {
            total.sum = total.sum.saturating_add(amount.exact);
            let bucket = bucket_of(&metric.instrument.bounds, amount.real);
            let Some(count) = total.counts.get_mut(bucket) else { return };
            *count += 1;
            if let Some(span) = span {
                total.exemplars.insert(bucket, Exemplar { value: amount.real, nanos: clock::nanos(), span });
            }
        };

        let series = series_of(&mut self.by_metric, metric);
        if let Some(total) = series.get_mut(labels) {
            return add_to(total);
        }
        let mut total = Total { counts: vec![0; metric.instrument.bucket_count()], ..Total::default() };
        add_to(&mut total);
        self.size += series_size(labels, &total);
        series.insert(labels.into(), total);
    }

    pub fn merge(&mut self, later: Self) {
        for (metric, later_series) in later.by_metric {
            let series = series_of(&mut self.by_metric, &metric);
            for (labels, added) in later_series {
                if let Some(total) = series.get_mut(&labels) {
                    total.add(&added);
                } else {
                    self.size += series_size(&labels, &added);
                    series.insert(labels, added);
                }
            }
        }
    }

    /// The values of the records that take the measurements to the totals.
    pub fn into_values(self) -> Vec<Bytes> {
        let mut records: Vec<Increments> = Vec::new();
        for (metric, series) in self.by_metric {
            let mut bytes = RECORD_BYTES;
            for (labels, total) in series {
                if bytes >= RECORD_BYTES {
                    records.push(Increments::new(metric.id.clone()));
                    bytes = 0;
                }
                bytes += series_size(&labels, &total);
                let last = records.len() - 1;
                records[last].series.push((named_labels(&metric, &labels), total));
            }
        }
        records.iter().map(|increments| serde_json::to_vec(increments).unwrap_or_default().into()).collect()
    }
}

#[inline]
fn series_of<'m>(
    by_metric: &'m mut Vec<(Arc<DeclaredMetric>, BySeries)>,
    metric: &Arc<DeclaredMetric>,
) -> &'m mut BySeries {
    let index = by_metric.iter().position(|(known, _)| Arc::ptr_eq(known, metric)).unwrap_or_else(|| {
        by_metric.push((metric.clone(), BySeries::default()));
        by_metric.len() - 1
    });
    &mut by_metric[index].1
}

fn series_size(labels: &[u8], total: &Total) -> usize {
    SERIES_BYTES + labels.len() + total.counts.len() * BUCKET_BYTES
}

fn named_labels(metric: &DeclaredMetric, mut fields: &[u8]) -> LabelValues {
    let mut next_value = || String::from_utf8_lossy(take_field(&mut fields).flatten().unwrap_or_default()).into_owned();
    metric.declaration.labels.iter().map(|name| (name.clone(), next_value())).collect()
}
