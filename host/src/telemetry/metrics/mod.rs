//! Counters, gauges and histograms.
//!
//! An [`Instrument`] describes a metric. The registry, [`Metrics`], has a [`Series`] for each set of labels that an
//! instrument is used with, and reads them as [`Point`]s. Counts of messages wait in [`PendingCounts`] until their
//! batch is committed, which is why this is not the OpenTelemetry SDK. Their ages wait in [`PendingAges`].
//!
//! The metrics that manifests declare take another way, which `declared` describes.

mod ages;
pub mod declared;
mod instrument;
mod number;
mod pending;
mod point;
mod registry;
mod series;

pub use ages::PendingAges;
pub use instrument::{Instrument, InstrumentKind};
pub use number::Number;
pub use pending::PendingCounts;
pub use point::{Exemplar, Point};
pub use registry::Metrics;
pub use series::{GaugeShare, Series};
