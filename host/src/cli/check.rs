//! `weir check`: all that a host does before it needs a broker.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::cluster::ControlTopic;
use crate::config::Config;
use crate::kafka::wanted_settings;
use crate::manifest::{self, Bundle, Disk, Recorder};
use crate::parts::{CompiledApplication, Role};
use crate::sandbox::Sandbox;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::Exporters;

/// Loads the applications under `paths`, and starts their guests once.
pub fn load_all(
    config: &Config,
    telemetry: &Telemetry,
    sandbox: &Sandbox,
    paths: &[PathBuf],
) -> Result<Vec<(Arc<CompiledApplication>, Bundle)>> {
    let mut loaded: Vec<(Arc<CompiledApplication>, Bundle)> = Vec::new();
    for path in super::manifests(paths)? {
        let files = Recorder::new(|_: &Path| {});
        let application = manifest::load(&path, &files, config)?;
        manifest::check_against(&application, loaded.iter().map(|(compiled, _)| &compiled.manifest))?;
        let compiled = CompiledApplication::load(application, config, sandbox, telemetry)?;
        if !compiled.manifest.has_stand_ins {
            compiled.start()?;
        }
        loaded.push((compiled, files.into_bundle(&path)));
    }
    Ok(loaded)
}

pub fn run(config: &Config, paths: &[PathBuf], lists_topics: bool) -> Result<()> {
    let telemetry = super::telemetry(config);
    let sandbox = Sandbox::new(&config.data_directory, telemetry.runtime_logger())?;
    crate::kafka::check_settings(config).map_err(|failure| config.location("kafka").invalid(failure))?;
    Exporters::check(config, &telemetry, super::serve::runtime()?.handle())
        .map_err(|error| config.location("otlp").invalid(format_args!("{error:#}")))?;
    let mut applications: Vec<_> =
        load_all(config, &telemetry, &sandbox, paths)?.into_iter().map(|(compiled, _)| compiled).collect();
    if let Some(converter) = manifest::converter(&Disk, config)? {
        applications.push_mut(CompiledApplication::load(converter, config, &sandbox, &telemetry)?).start()?;
    }
    for application in applications.iter().map(|compiled| &compiled.manifest) {
        let guarantee = if application.exactly_once { "exactly-once" } else { "at-least-once" };
        let parts: Vec<_> = application.parts.iter().map(|part| part.name.as_str()).collect();
        super::tell(format_args!(
            "{} {} is sound: {guarantee}, with {}",
            application.name,
            application.version,
            parts.join(", ")
        ));
    }
    if lists_topics { list(config, &applications) } else { Ok(()) }
}

/// One resource a line: its kind, its name, the operations, and the settings of a topic that weir creates.
fn list(config: &Config, applications: &[Arc<CompiledApplication>]) -> Result<()> {
    let settings = |settings: &[(&str, &str)]| {
        settings.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
    };
    let mut rows = vec![
        ["topic".into(), ControlTopic::name_for(config), "read,write,create".into(), settings(ControlTopic::SETTINGS)],
        ["group".into(), format!("{}.*", config.prefix()), "read".into(), String::new()],
    ];
    for topology in applications.iter().map(|compiled| &compiled.topology) {
        rows.push(["group".into(), topology.group.clone(), "read".into(), String::new()]);
        rows.extend(
            topology
                .exactly_once
                .then(|| ["transactional-id".into(), format!("{}.*", topology.prefix), "write".into(), String::new()]),
        );
        for topic in &topology.topics {
            let bootstraps = topology.topics.iter().any(|other| matches!(other.role, Role::Changelog { earlier: Some((id, _)), .. } if topology.topic(id) == topic));
            let operations = [
                (
                    "read",
                    topic.is_read
                        || bootstraps
                        || matches!(topic.role, Role::Changelog { .. } | Role::DeadLetters | Role::Positions),
                ),
                ("write", topic.is_written || matches!(topic.role, Role::Replay { .. })),
                ("create", topic.role != Role::NamedComponent),
                ("delete", topic.role.is_in_transit()),
            ];
            let operations: Vec<_> =
                operations.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name)).collect();
            rows.push([
                "topic".into(),
                topic.name.to_string(),
                operations.join(","),
                settings(wanted_settings(&topic.role)),
            ]);
        }
    }
    rows.sort();
    rows.dedup();
    Ok(std::io::stdout().write_all(crate::dev::table(&rows).as_bytes())?)
}
