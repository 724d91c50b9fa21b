//! An application's test cases: messages go in, and what comes out is checked. They use the real parts and no broker.
//!
//! - `discovery` finds the folders that are cases. `case` reads one, with its `files`, its `script` and its `topics`.
//! - `play` takes a case through a runner that stands in for a worker. `clock` says at what time.
//! - What is `observed` is checked by each `expectation` of the script, and at the end by `compare`.
//! - `update` writes it into the case's files.
//! - `metrics` does the reading and the comparing for declared metrics.
//! - `records` takes inputs and outputs through their topics' formats.

mod case;
mod clock;
mod compare;
mod discovery;
mod expectation;
mod files;
mod metrics;
mod observed;
mod play;
mod records;

mod script;
#[cfg(test)]
mod tests;
mod topics;
mod update;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use self::case::Case;
pub use self::clock::time_to_close;
pub use self::compare::normalize;
use self::discovery::{SCRIPT_FILES, find_file};
pub use self::discovery::{case_name, cases, folder_of_cases};
use self::play::{Played, play};
use crate::config::{Config, Level, LogLevels, SamplerKind};
use crate::manifest::Manifest;
use crate::parts::CompiledApplication;
use crate::sandbox::Sandbox;
use crate::telemetry::Telemetry;

/// The config under which cases run: everything is traced and logged, and nothing leaves the process.
pub fn configure(mut config: Config) -> Config {
    config.traces.topic.get_or_insert_with(|| "weir.test.traces".into());
    config.traces.percentage = 100;
    config.traces.percentage_by_application.clear();
    config.traces.sampler = SamplerKind::Exact;
    config.log_levels = LogLevels::all(Level::Finest);
    config.otlp.metrics = None;
    config.otlp.logs = None;
    config.otlp.spans = None;
    config
}

/// Runs the case in `folder`. Returns `None` if it passes, and otherwise a report for a person to read.
pub fn run(folder: &Path, manifest: Manifest, config: &Config, sandbox: &Sandbox) -> Result<Option<String>> {
    let (case, compiled, telemetry) = load(folder, manifest, config, sandbox)?;
    case.check_expects_something()?;
    let Played { observed, failed_step, hint } = play(&case, &compiled, &telemetry)?;

    let mut report = String::new();
    report.extend(observed.stop_reason.iter().map(|reason| format!("The application stopped: {reason}\n")));
    match failed_step {
        // The rest of the script has not run, so the other checks would only add noise.
        Some(failure) => report += &failure,
        None => report.extend(compare::problems(&case.expected, &observed, &compiled.topology)),
    }
    if report.is_empty() {
        return Ok(None);
    }

    report.extend(hint);
    if !observed.logs.is_empty() {
        report += "It logged:\n";
        report.extend(observed.logs.iter().map(|line| format!("  {line}\n")));
    }
    Ok(Some(report))
}

/// Writes the expected files of the case in `folder` from what comes out, and says what it has done.
///
/// It writes nothing if the case does not get to its end.
pub fn update(folder: &Path, manifest: Manifest, config: &Config, sandbox: &Sandbox) -> Result<Vec<String>> {
    let (case, compiled, telemetry) = load(folder, manifest, config, sandbox)?;
    let Played { observed, failed_step, .. } = play(&case, &compiled, &telemetry)?;
    if failed_step.is_some() || observed.stop_reason.is_some() {
        return Ok(vec!["nothing is written, since the case does not get to its end".into()]);
    }
    update::update(&case, &observed, &compiled, config)
}

/// Each case gets an application and telemetry of its own, so that it counts from zero.
fn load(
    folder: &Path,
    mut manifest: Manifest,
    config: &Config,
    sandbox: &Sandbox,
) -> Result<(Case, Arc<CompiledApplication>, Telemetry)> {
    if find_file(folder, SCRIPT_FILES).is_some() {
        // The rate is by the system's clock, on which a script's day takes a moment.
        manifest.limits.log_rate = usize::MAX;
    }
    let telemetry = Telemetry::silent(config);
    let compiled = CompiledApplication::load_offline(manifest, config, sandbox, &telemetry)?;
    Ok((Case::read(folder, &compiled, config)?, compiled, telemetry))
}
