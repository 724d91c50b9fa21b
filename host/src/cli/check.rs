//! `weir check`: all that a host does before it needs a broker.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::process::print_notice;
use super::{resources, setup};
use crate::budgets::Need;
use crate::config::Config;
use crate::document::Invalid;
use crate::formats::Formats;
use crate::manifest::{self, Bundle, Disk, Manifest, Recorder};
use crate::parts::CompiledApplication;
use crate::registry::Registry;
use crate::sandbox::Sandbox;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::Exporters;
use crate::{kafka, sign_in};

/// An application that has passed the checks, with the files that it was loaded from.
pub struct CheckedApplication {
    pub compiled: Arc<CompiledApplication>,
    pub bundle: Bundle,
}

pub fn run(config: &Config, paths: &[PathBuf], lists_topics: bool) -> Result<()> {
    let telemetry = setup::telemetry(config);
    let sandbox = Sandbox::configured(config, telemetry.runtime_logger())?;
    for team in [None].into_iter().chain(config.teams.iter().map(|team| Some(team.name.as_str()))) {
        let (kafka, registry) = config.clients_of(team);
        sign_in::check_kafka(kafka)?;
        sign_in::check_registry(registry)?;
        kafka::check_settings(kafka).map_err(|failure| config.kafka_location(team).invalid(failure))?;
    }
    Exporters::check(config, &telemetry, setup::async_runtime()?.handle())
        .map_err(|error| config.location("otlp").invalid(format_args!("{error:#}")))?;

    let checked = check_applications(config, &telemetry, &sandbox, paths)?;
    let mut applications: Vec<_> = checked.into_iter().map(|application| application.compiled).collect();
    // The converter is the operator's.
    if let Some(manifest) = manifest::converter(&Disk, config)?.filter(|_| config.team.is_none()) {
        let converter = CompiledApplication::load_offline(manifest, config, &sandbox, &telemetry)?;
        converter.start()?;
        applications.push(converter);
    }

    for application in &applications {
        print_summary(&application.manifest);
    }
    if lists_topics {
        resources::print(config, &applications)?;
    }
    Ok(())
}

/// Loads the applications under `paths`, checks them against each other, and starts their guests once.
pub fn check_applications(
    config: &Config,
    telemetry: &Telemetry,
    sandbox: &Sandbox,
    paths: &[PathBuf],
) -> Result<Vec<CheckedApplication>> {
    let mut checked: Vec<CheckedApplication> = Vec::new();
    let mut reservations = Vec::new();
    for path in setup::find_applications(paths, config)? {
        let files = Recorder::new(|_: &Path| {});
        let manifest = manifest::load(&path, &files, config)?;
        check_owner(config, &manifest)?;
        let one_more = Need { applications: 1, bytes: 0 };
        let reserved = sandbox.budgets.room.reserve(manifest.team.as_deref(), one_more, None);
        reservations.push(reserved.map_err(|exceeded| exceeded.at(&manifest.at))?);
        manifest::check_against(&manifest, checked.iter().map(|other| &other.compiled.manifest))?;

        // The registry is not asked, but its settings say how subjects are named.
        if let Some(registry) = Registry::new(config.clients_for(&manifest.name).1) {
            Formats::new(&manifest, Some(&registry)).map_err(|error| manifest.secrets.mask_error(error))?;
        }
        let compiled = CompiledApplication::load_offline(manifest, config, sandbox, telemetry)?;
        // A guest might refuse a stand-in in its settings.
        if !compiled.manifest.has_stand_ins {
            compiled.start()?;
        }
        checked.push(CheckedApplication { compiled, bundle: files.into_bundle(&path.file) });
    }
    Ok(checked)
}

/// Refuses a name that is not one of the team for which the command acts, as far as this config can tell.
fn check_owner(config: &Config, manifest: &Manifest) -> Result<(), Invalid> {
    let team = config.team.as_deref();
    // A deployer's config need not have the team, nor so the names that it lists.
    if team.is_some_and(|team| config.teams.get(team).is_none()) && manifest.team.is_none() {
        return Ok(());
    }
    config.teams.check_name(&manifest.name, team).map_err(|problem| manifest.at.invalid(problem))
}

fn print_summary(manifest: &Manifest) {
    let guarantee = if manifest.exactly_once { "exactly-once" } else { "at-least-once" };
    let parts: Vec<_> = manifest.written_names().collect();
    print_notice(format_args!(
        "{} {} is sound: {guarantee}, with {}",
        manifest.name,
        manifest.version,
        parts.join(", ")
    ));
}
