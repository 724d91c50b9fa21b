//! What is read from a series, for an export or a scrape.

use super::instrument::Instrument;

/// The names and values of a series' labels.
pub type Labels = Vec<(&'static str, String)>;

/// A series at one moment. OpenTelemetry calls this a data point.
#[derive(Debug)]
pub struct Point {
    pub instrument: &'static Instrument,
    pub labels: Labels,
    /// When the series began, in nanoseconds since the epoch.
    pub start_nanos: u64,
    /// When it was read.
    pub nanos: u64,
    /// [`Instrument::scaled`] converts this to the instrument's unit.
    pub value: u64,
    /// A histogram's count for each bucket alone, not cumulative.
    pub buckets: Vec<u64>,
}

impl Point {
    pub fn label(&self, name: &str) -> Option<&str> {
        find_label(&self.labels, name)
    }
}

pub(super) fn find_label<'a>(labels: &'a Labels, wanted: &str) -> Option<&'a str> {
    let (_, value) = labels.iter().find(|(name, _)| *name == wanted)?;
    Some(value)
}
