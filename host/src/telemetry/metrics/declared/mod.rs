//! The metrics that manifests declare. Their totals are state, so a value takes this way:
//!
//! 1. A part's `meter` reads its `amount` and its labels from a message or from a guest's call, for one `metric`.
//! 2. It waits among the `measurements` of its batch, and then of its worker's pending commit.
//! 3. The commit's transaction writes those to a topic with one partition, in the `format` of this folder.
//! 4. The task that has that partition adds them to the totals in its store (`parts/totals.rs`).
//! 5. Once that is committed too, the task hands the new totals to the `export`.
//!
//! So only one task knows which series there are, and only its host exports them.

mod amount;
mod export;
mod format;
mod groups;
mod measurements;
mod meter;
mod metric;

pub(super) use export::ExportedTotals;
pub use export::{ENVIRONMENT_ATTRIBUTE, OVERFLOW_LABEL, TotalsExport};
pub use format::{Increments, LabelValues, MetricId, SeriesTotal, Total};
pub use measurements::{Measurement, Measurements};
pub use meter::{Meter, Reading};
pub use metric::DeclaredMetric;
