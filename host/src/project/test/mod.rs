//! Test cases: messages in, and what must come out, with the production parts and no broker.

mod case;
mod compare;
mod layout;
mod world;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use self::case::Case;
pub use self::layout::cases;
use crate::config::{Config, Level, LogLevels, SamplerKind};
use crate::manifest::Manifest;
use crate::parts::CompiledApplication;
use crate::sandbox::Sandbox;
use crate::telemetry::Telemetry;

/// The config under which cases run: everything is traced, and nothing leaves the process.
pub fn configure(mut config: Config) -> Config {
    config.traces.topic.get_or_insert_with(|| "weir.test.traces".into());
    (config.traces.percentage, config.traces.sampler) = (100, SamplerKind::Exact);
    (config.otlp.metrics, config.otlp.logs, config.otlp.spans) = (None, None, None);
    config.log_levels = LogLevels::all(Level::Finest);
    config
}

/// Gives what is wrong, for a person to read. With nothing, the case passes.
pub fn run(folder: &Path, application: Manifest, config: &Config, sandbox: &Sandbox) -> Result<Option<String>> {
    let telemetry = Telemetry::silent(config);
    let compiled: Arc<CompiledApplication> = CompiledApplication::load(application, config, sandbox, &telemetry)?;
    let case = Case::read(folder, &compiled.topology, config)?;
    let seen = world::play(&compiled, &case.inputs, &telemetry)?;
    let problems = compare::problems(&case, &seen, &compiled.topology);
    let log: String = seen.logs.iter().map(|line| format!("  {line}\n")).collect();
    Ok((!problems.is_empty()).then(|| problems.concat() + if log.is_empty() { "" } else { "It logged:\n" } + &log))
}
