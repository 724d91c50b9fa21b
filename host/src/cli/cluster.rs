//! `weir deploy`, `rollback`, `delete` and `status`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::cluster::{ControlTopic, Deployer, DeploymentPlan, Overview, RollbackPlan, RolloutResult};
use crate::config::Config;
use crate::dev::table;
use crate::layout::Change;
use crate::sandbox::Sandbox;
use crate::telemetry::printable;

pub fn deploy(mut config: Config, paths: &[PathBuf], patience: Duration) -> Result<()> {
    config.allows_stand_ins = true;
    let telemetry = crate::telemetry::Telemetry::new(&config);
    let sandbox = Sandbox::new(&config.data_directory, telemetry.runtime_logger())?;
    let loaded = super::check::load_all(&config, &telemetry, &sandbox, paths)?;
    // As a host will read it, which has no other files.
    loaded
        .iter()
        .try_for_each(|(compiled, bundle)| bundle.load(Path::new(&compiled.manifest.name), &config).map(drop))?;

    let mut deployer = connect(&config)?;
    for application in loaded.iter().map(|(compiled, _)| &compiled.manifest) {
        announce(&application.name, &application.version, &deployer.plan(&config, application))?;
    }
    for (compiled, bundle) in &loaded {
        let name = &compiled.manifest.name;
        let style = ProgressStyle::with_template("{prefix} {bar:30} {bytes} of {total_bytes}")?;
        let bar = ProgressBar::new(0).with_style(style).with_prefix(name.clone());
        let change = deployer.deploy(&compiled.manifest, bundle, |progress| {
            bar.set_length(progress.total_bytes as u64);
            bar.set_position(progress.sent_bytes as u64);
        });
        bar.finish_and_clear();
        report(name, deployer.await_rollout(change?, patience)?)?;
    }
    Ok(())
}

pub fn roll_back(mut config: Config, application: &str, patience: Duration) -> Result<()> {
    config.allows_stand_ins = true;
    let mut deployer = connect(&config)?;
    let RollbackPlan { version, plan } = deployer.plan_rollback(&config, application)?;
    announce(application, &version, &plan)?;
    let change = deployer.roll_back(application)?;
    report(application, deployer.await_rollout(change, patience)?)
}

pub fn delete(config: &Config, application: &str, patience: Duration) -> Result<()> {
    let mut deployer = connect(config)?;
    let change = deployer.delete(application)?;
    report(application, deployer.await_rollout(change, patience)?)
}

fn connect(config: &Config) -> Result<Deployer> {
    Deployer::connect(&ControlTopic::new(super::connect(config)?, config))
}

/// Prints a plan, or fails if it is a refusal.
fn announce(name: &str, version: &str, plan: &DeploymentPlan) -> Result<()> {
    if let DeploymentPlan::Change(Change::Refuse(reason)) = plan {
        bail!("{name} {version} is refused, and nothing has changed: {reason}");
    }
    super::tell(printable(&format!("The plan for {name} {version}: {plan}.")));
    Ok(())
}

fn report(name: &str, RolloutResult { revision, version, followers, problems }: RolloutResult) -> Result<()> {
    let what =
        version.as_ref().map_or_else(|| format!("the deletion of {name}"), |version| format!("{name} {version}"));
    ensure!(problems.is_empty(), "{what} (revision {revision}) is not in force everywhere:\n{}", problems.join("\n"));
    super::tell(match followers {
        0 => format!(
            "{what} is recorded as revision {revision}. No instance follows deployments yet; start one with `weir run`."
        ),
        1 => format!("{what} is in force on 1 instance, as revision {revision}."),
        _ => format!("{what} is in force on {followers} instances, as revision {revision}."),
    });
    Ok(())
}

pub fn status(config: &Config, as_json: bool) -> Result<()> {
    let overview = Overview::of(&ControlTopic::new(super::connect(config)?, config).snapshot()?);
    let mut out = std::io::stdout();
    if as_json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&overview)?)?);
    }
    let Overview { leader, instances, applications } = overview;
    if instances.is_empty() {
        super::tell(format_args!("No instance of {} is live; start one with `weir run`.", config.prefix()));
    } else {
        let mut rows = vec![["INSTANCE", "ROLE", "WEIR", "RUNS", "LAST HEARD"].map(String::from)];
        for instance in instances {
            let role = if leader.as_ref() == Some(&instance.id) { "leader" } else { "member" };
            rows.push([instance.id, role.into(), instance.version, instance.runs.into(), instance.last_heard]);
        }
        writeln!(out, "{}", table(&rows))?;
    }
    if !applications.is_empty() {
        let mut rows =
            vec![["APPLICATION", "VERSION", "REVISION", "STATE", "INSTANCES", "LAG", "LAST ERROR"].map(String::from)];
        for own in applications {
            let lag = own.lag.map_or_else(|| "-".into(), |lag| lag.to_string());
            rows.push([
                own.name,
                own.version,
                own.revision.to_string(),
                own.state,
                own.instances.to_string(),
                lag,
                own.last_error.unwrap_or_default(),
            ]);
        }
        write!(out, "{}", table(&rows))?;
    }
    Ok(())
}
