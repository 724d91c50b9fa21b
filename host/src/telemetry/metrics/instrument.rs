//! The description of a metric.

use std::borrow::Cow;

use super::number::Number;
use crate::manifest::DECLARED_PREFIX;

const NANOS_PER_SECOND: u32 = 1_000_000_000;
/// The bounds for how long weir's own work takes, in seconds.
const DURATION_BOUNDS: &[f64] = &[0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];

/// How an instrument's values add up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstrumentKind {
    Counter,
    Gauge,
    Histogram,
}

/// A metric as OpenTelemetry describes it.
#[derive(Clone, Debug)]
pub struct Instrument {
    pub kind: InstrumentKind,
    pub name: Cow<'static, str>,
    /// A UCUM unit, such as `s`, `By` or `{record}`.
    pub unit: Cow<'static, str>,
    pub description: Cow<'static, str>,
    /// The upper bounds of a histogram's buckets. One more bucket has the rest.
    pub bounds: Cow<'static, [f64]>,
    /// A [`Series`](super::Series) holds whole numbers, of which so many make one unit.
    pub(in crate::telemetry) steps_per_unit: u32,
}

impl Instrument {
    /// One of weir's own. If it is in seconds, its series hold nanoseconds.
    pub(in crate::telemetry) const fn new(
        kind: InstrumentKind,
        name: &'static str,
        unit: &'static str,
        description: &'static str,
    ) -> Self {
        Self {
            kind,
            name: Cow::Borrowed(name),
            unit: Cow::Borrowed(unit),
            description: Cow::Borrowed(description),
            bounds: Cow::Borrowed(if matches!(kind, InstrumentKind::Histogram) { DURATION_BOUNDS } else { &[] }),
            steps_per_unit: if matches!(unit.as_bytes(), b"s") { NANOS_PER_SECOND } else { 1 },
        }
    }

    /// Whether a manifest has declared it.
    pub fn is_declared(&self) -> bool {
        self.name.starts_with(DECLARED_PREFIX)
    }

    pub(super) fn bucket_count(&self) -> usize {
        match self.kind {
            InstrumentKind::Histogram => self.bounds.len() + 1,
            InstrumentKind::Counter | InstrumentKind::Gauge => 0,
        }
    }

    /// Converts what a series holds to the instrument's unit.
    pub(super) fn in_unit(&self, steps: u64) -> Number {
        match self.steps_per_unit {
            1 => Number::Whole(steps),
            steps_per_unit => Number::Real(steps as f64 / f64::from(steps_per_unit)),
        }
    }
}

/// The index of a value's bucket. A bucket includes its upper bound.
#[inline]
pub(super) fn bucket_of(bounds: &[f64], value: f64) -> usize {
    bounds.partition_point(|&bound| bound < value)
}
