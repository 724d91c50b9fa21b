//! `weir deploy`, `rollback` and `delete`: each changes what the cluster runs, and waits for the instances to follow.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::check::{CheckedApplication, check_applications};
use super::process::print_notice;
use super::setup;
use crate::cluster::{Deployer, DeploymentPlan, RollbackPlan, Rollout, RolloutResult};
use crate::config::Config;
use crate::layout::Change;
use crate::manifest::{Bundle, Manifest};
use crate::sandbox::Sandbox;
use crate::telemetry::{Telemetry, printable};

/// Nothing changes unless every application passes the checks, and no plan is a refusal.
pub fn deploy(mut config: Config, paths: &[PathBuf], timeout: Duration) -> Result<()> {
    config.allows_stand_ins = true;
    // Connecting logs the config's warnings, so this does not.
    let telemetry = Telemetry::new(&config);
    let sandbox = Sandbox::configured(&config, telemetry.runtime_logger())?;
    let applications = check_applications(&config, &telemetry, &sandbox, paths)?;
    for CheckedApplication { compiled, bundle } in &applications {
        // This is how a host will read it, which has no other files.
        bundle.load(Path::new(&compiled.manifest.name), &config)?;
    }

    let mut deployer = connect(&config)?;
    for application in &applications {
        let manifest = &application.compiled.manifest;
        announce_plan(&manifest.name, &manifest.version, &deployer.plan(&config, manifest))?;
    }
    for CheckedApplication { compiled, bundle } in &applications {
        let rollout = deploy_with_progress_bar(&mut deployer, &compiled.manifest, bundle)?;
        report(&compiled.manifest.name, deployer.await_rollout(rollout, timeout)?)?;
    }
    Ok(())
}

pub fn roll_back(mut config: Config, application: &str, timeout: Duration) -> Result<()> {
    config.allows_stand_ins = true;
    let mut deployer = connect(&config)?;
    let RollbackPlan { version, plan } = deployer.plan_rollback(&config, application)?;
    announce_plan(application, &version, &plan)?;

    let rollout = deployer.roll_back(application)?;
    report(application, deployer.await_rollout(rollout, timeout)?)
}

pub fn delete(config: &Config, application: &str, timeout: Duration) -> Result<()> {
    let mut deployer = connect(config)?;
    let rollout = deployer.delete(application)?;
    report(application, deployer.await_rollout(rollout, timeout)?)
}

fn connect(config: &Config) -> Result<Deployer> {
    setup::control_client(config).map(Deployer::new)
}

fn deploy_with_progress_bar(deployer: &mut Deployer, manifest: &Manifest, bundle: &Bundle) -> Result<Rollout> {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {bytes} of {total_bytes}")?;
    let bar = ProgressBar::new(0).with_style(style).with_prefix(manifest.name.clone());
    let rollout = deployer.deploy(manifest, bundle, |progress| {
        bar.set_length(progress.total_bytes as u64);
        bar.set_position(progress.sent_bytes as u64);
    });
    bar.finish_and_clear();
    rollout
}

/// Prints a plan, or fails if it is a refusal.
fn announce_plan(application: &str, version: &str, plan: &DeploymentPlan) -> Result<()> {
    if let DeploymentPlan::Change(Change::Refuse(reason)) = plan {
        bail!("{application} {version} is refused, and nothing has changed: {reason}");
    }
    print_notice(printable(&format!("The plan for {application} {version}: {plan}.")));
    Ok(())
}

/// Prints what came of a rollout, or fails if some instance has not followed.
fn report(application: &str, RolloutResult { revision, version, followers, problems }: RolloutResult) -> Result<()> {
    let change = match version {
        Some(version) => format!("{application} {version}"),
        None => format!("the deletion of {application}"),
    };
    ensure!(problems.is_empty(), "{change} (revision {revision}) is not in force everywhere:\n{}", problems.join("\n"));

    let notice = match followers {
        0 => format!(
            "{change} is recorded as revision {revision}. No instance follows deployments yet; start one with `weir run`."
        ),
        _ => format!("{change} is in force on {}, as revision {revision}.", setup::count_instances(followers)),
    };
    print_notice(notice);
    Ok(())
}
