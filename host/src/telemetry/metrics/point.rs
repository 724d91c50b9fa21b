//! What is read from a series, for an export or a scrape.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::instrument::Instrument;
use super::number::Number;
use crate::message::SpanRef;

/// The names and values of a series' labels.
pub type Labels = Vec<(Cow<'static, str>, String)>;
/// The latest exemplar of each bucket that has one, by the bucket's index.
pub type Exemplars = BTreeMap<usize, Exemplar>;

/// A series at one moment. OpenTelemetry calls this a data point.
#[derive(Debug)]
pub struct Point {
    pub instrument: Arc<Instrument>,
    pub labels: Labels,
    /// When the series began, in nanoseconds since the epoch.
    pub start_nanos: u64,
    /// When it was read.
    pub nanos: u64,
    /// A counter's or a histogram's sum, or a gauge's value, in the instrument's unit.
    pub value: Number,
    /// A histogram's count for each bucket alone, not cumulative.
    pub buckets: Vec<u64>,
    pub exemplars: Exemplars,
}

/// One traced message's value in a histogram. Its JSON is part of a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exemplar {
    pub value: f64,
    /// When it was observed, since the epoch.
    pub nanos: u64,
    pub span: SpanRef,
}

impl Point {
    pub fn label(&self, name: &str) -> Option<&str> {
        find_label(&self.labels, name)
    }

    /// Roughly the bytes of its labels, its two times and its numbers.
    pub(super) fn size(&self) -> usize {
        let labels: usize = self.labels.iter().map(|(name, value)| name.len() + value.len()).sum();
        labels + size_of::<u64>() * (3 + self.buckets.len())
    }

    /// The same point with nothing counted.
    pub(super) fn zeroed(self) -> Self {
        let value = match self.value {
            Number::Whole(_) => Number::Whole(0),
            Number::Real(_) => Number::Real(0.0),
        };
        Self { value, buckets: vec![0; self.buckets.len()], exemplars: Exemplars::new(), ..self }
    }
}

pub(super) fn find_label<'a>(labels: &'a Labels, wanted: &str) -> Option<&'a str> {
    let (_, value) = labels.iter().find(|(name, _)| *name == wanted)?;
    Some(value)
}
