//! `weir diff`: runs two versions of an application on the same real records, and says what changes.
//!
//! It writes nothing but scratch files in the data directory, so its memory does not grow with the records.
//!
//! 1. `sample` reads the records into a `spool`, which gives them back in the order of their times.
//! 2. Each `version` is loaded so that it can neither write nor differ from itself.
//! 3. `play` takes the records through both, and keeps the `outcomes` of each input.
//! 4. `compare` finds what differs between two outcomes, and the `report` adds that up.
//! 5. `save` makes a test case of the first inputs that differ.

mod compare;
mod outcomes;
mod play;
mod report;
mod sample;
mod save;
mod spool;
mod version;

use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;

pub use self::compare::{Difference, Verdict};
pub use self::report::{Example, Report};
pub use self::sample::Extent;
pub use self::save::{SavedCase, check_is_free};
use self::version::Version;
use crate::cluster::DeploymentPlan;
use crate::config::Config;
use crate::kafka::Kafka;
use crate::manifest::Manifest;
use crate::message::FieldPath;
use crate::operations::table_rows;
use crate::registry::Registry;
use crate::sandbox::Sandbox;
use crate::tables::Scratch;
use crate::telemetry::{Telemetry, clock};

/// What to compare, and on what.
pub struct Request<'a> {
    pub old: Manifest,
    pub new: Manifest,
    pub plan: DeploymentPlan,
    pub extent: Extent,
    pub ignored: &'a [FieldPath],
    pub save_in: Option<&'a Path>,
}

pub fn run(kafka: &Kafka, mut config: Config, request: Request, bar: &ProgressBar) -> Result<Report> {
    let Request { old, new, plan, extent, ignored, save_in } = request;
    // Span ids follow the graph, so headers would differ where no message does.
    config.traces.topic = None;

    let scratch = Scratch::new(&config.data_directory)?;
    let sample = sample::read(kafka, &[&old, &new], extent, &scratch, bar)?;
    let times = sample.spool.times().unwrap_or(clock::millis()..=clock::millis());

    bar.set_message("compiling");
    let mut sandbox = Sandbox::configured(&config, Telemetry::silent(&config).runtime_logger())?;
    sandbox.repeatable_from = Some(*times.start());
    let registry = Registry::read_only(config.clients_for(&new.name).1);
    let load = |manifest| Version::load(manifest, &config, &sandbox, registry.as_ref(), &scratch, &times);
    let versions = [load(old)?, load(new)?];
    table_rows::load(kafka, &versions.each_ref().map(|version| &version.tables), bar)?;

    bar.set_message("comparing");
    let mut report = Report::new(&versions, &sample, &plan);
    let is_complete = play::compare(&versions, &sample.spool, &scratch, bar, |input, outcomes| {
        report.add(input, compare::compare(&versions, outcomes, ignored)?, &versions);
        Ok(())
    })?;
    report.finish(&versions, is_complete);

    if let Some(folder) = save_in.filter(|_| report.has_differences()) {
        report.saved = Some(save::save(folder, &versions, &sample.spool, &report.first_differing, &config, &sandbox)?);
    }
    Ok(report)
}
