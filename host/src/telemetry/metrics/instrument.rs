//! The description of a metric.

const NANOS_PER_SECOND: f64 = 1e9;

/// How an instrument's values add up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstrumentKind {
    Counter,
    Gauge,
    Histogram,
}

/// A metric as OpenTelemetry describes it.
#[derive(Debug)]
pub struct Instrument {
    pub kind: InstrumentKind,
    pub name: &'static str,
    /// A UCUM unit, such as `s`, `By` or `{record}`.
    pub unit: &'static str,
    pub description: &'static str,
}

impl Instrument {
    /// The upper bounds of a histogram's buckets, in seconds. One more bucket has the rest.
    pub const BUCKET_BOUNDS: [f64; 11] = [0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];

    /// Whether it measures time. Its series then hold nanoseconds. All others hold whole numbers of their unit.
    pub fn is_in_seconds(&self) -> bool {
        self.unit == "s"
    }

    /// Converts a series' value to the instrument's unit.
    pub fn scaled(&self, value: u64) -> f64 {
        if self.is_in_seconds() { value as f64 / NANOS_PER_SECOND } else { value as f64 }
    }
}
