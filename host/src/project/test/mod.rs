//! An application's test cases: messages go in, and what comes out is checked. They use the real parts and no broker.
//!
//! `discovery` finds the folders that are cases, and `case` reads one. `runner` sends its inputs through the
//! application, and `compare` sets what came out against what the case expects. `metrics` does the reading and the
//! comparing for declared metrics. `records` takes inputs and outputs through their topics' formats.

mod case;
mod compare;
mod discovery;
mod metrics;
mod records;
mod runner;

use std::path::Path;

use anyhow::Result;

use self::case::Case;
pub use self::discovery::cases;
use crate::config::{Config, Level, LogLevels, SamplerKind};
use crate::manifest::Manifest;
use crate::parts::CompiledApplication;
use crate::sandbox::Sandbox;
use crate::telemetry::Telemetry;

/// The config under which cases run: everything is traced and logged, and nothing leaves the process.
pub fn configure(mut config: Config) -> Config {
    config.traces.topic.get_or_insert_with(|| "weir.test.traces".into());
    config.traces.percentage = 100;
    config.traces.sampler = SamplerKind::Exact;
    config.log_levels = LogLevels::all(Level::Finest);
    config.otlp.metrics = None;
    config.otlp.logs = None;
    config.otlp.spans = None;
    config
}

/// Runs the case in `folder`. Returns `None` if it passes, and otherwise a report for a person to read.
pub fn run(folder: &Path, manifest: Manifest, config: &Config, sandbox: &Sandbox) -> Result<Option<String>> {
    let telemetry = Telemetry::silent(config);
    let compiled = CompiledApplication::load_offline(manifest, config, sandbox, &telemetry)?;
    let case = Case::read(folder, &compiled, config)?;
    let observed = runner::run(&compiled, &case.inputs, &telemetry)?;

    let problems = compare::problems(&case.expected, &observed, &compiled.topology);
    if problems.is_empty() {
        return Ok(None);
    }
    let mut report = problems.concat();
    if !observed.logs.is_empty() {
        report += "It logged:\n";
        for line in &observed.logs {
            report += &format!("  {line}\n");
        }
    }
    Ok(Some(report))
}
