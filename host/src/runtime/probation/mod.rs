//! Judges a new revision by how it does on the same records as the previous one.
//!
//! A revision fails its probation if it traps on a record that the previous one passes, or if it rejects nearly every
//! record and the previous one accepts most of those.
//!
//! - `failure_rate` notices that nearly every record is rejected.
//! - `after_restart` compares the two revisions in dry runs, which is the only way after a change of graph.
//!
//! After a swap the previous revision can simply take over, which `runtime/active_revision.rs` does.

mod after_restart;
mod failure_rate;

pub use after_restart::RestartProbation;
pub use failure_rate::{FailureRate, FailureRates, REJECTS_NEARLY_ALL, previous_accepts_most};
