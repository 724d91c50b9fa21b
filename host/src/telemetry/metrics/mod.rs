//! Counters, gauges and histograms.
//!
//! An [`Instrument`] describes a metric. The registry, [`Metrics`], has a [`Series`] for each set of labels that an
//! instrument is used with, and reads them as [`Point`]s. Counts of messages wait in [`PendingCounts`] until their
//! batch is committed, which is why this is not the OpenTelemetry SDK. Their ages wait in [`PendingAges`].
//!
//! An [`Account`] meters the threads and the clients of one application, and `cost` finds the accounts and the teams.
//! The metrics that manifests declare take another way, which `declared` describes.

mod account;
mod ages;
mod cost;
pub mod declared;
mod instrument;
mod number;
mod pending;
mod point;
mod registry;
mod series;

pub use account::Account;
pub use ages::PendingAges;
pub use cost::TEAM;
pub use instrument::{Instrument, InstrumentKind};
pub use number::Number;
pub use pending::PendingCounts;
pub use point::{Exemplar, Point};
pub use registry::Metrics;
pub use series::{GaugeShare, Series};
