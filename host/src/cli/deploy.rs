//! `weir deploy`, `rollback` and `delete`: each changes what the cluster runs, and waits for the instances to follow.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::check::{CheckedApplication, check_applications};
use super::on_call_arguments::{DeleteOptions, OutputOptions};
use super::process::{confirm, print_notice, progress_bar};
use super::setup;
use crate::cluster::{ControlClient, ControlTopic, Deployer, DeploymentPlan, Rollout, RolloutResult};
use crate::config::Config;
use crate::layout::Change;
use crate::manifest::{Bundle, Manifest};
use crate::operations::purge::Purge;
use crate::sandbox::Sandbox;
use crate::telemetry::{Telemetry, printable};

/// What `--json` prints of a change. Every field's name is a public promise.
#[derive(Serialize)]
struct Outcome {
    application: String,
    revision: u64,
    /// A deletion has none.
    version: Option<String>,
    instances: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    purged: Option<Purge>,
}

/// Nothing changes unless every application passes the checks, and no plan is a refusal.
pub fn deploy(mut config: Config, paths: &[PathBuf], timeout: Duration, output: OutputOptions) -> Result<()> {
    config.allows_stand_ins = true;
    // Connecting logs the config's warnings, so this does not.
    let telemetry = Telemetry::new(&config);
    let sandbox = Sandbox::configured(&config, telemetry.runtime_logger())?;
    let applications = check_applications(&config, &telemetry, &sandbox, paths)?;
    for CheckedApplication { compiled, bundle } in &applications {
        // This is how a host will read it, which has no other files.
        bundle.load_application(Some(&compiled.manifest.name), Path::new(&compiled.manifest.name), &config)?;
    }

    let mut deployer = Deployer::new(ControlClient::create(&ControlTopic::new(setup::connect(&config)?, &config))?);
    for application in &applications {
        let manifest = &application.compiled.manifest;
        announce_plan(&manifest.name, &manifest.version, &deployer.client.plan(&config, manifest))?;
    }
    let mut outcomes = Vec::new();
    for CheckedApplication { compiled, bundle } in &applications {
        let rollout = deploy_with_progress_bar(&mut deployer, &compiled.manifest, bundle)?;
        outcomes.push(report(&mut deployer, &compiled.manifest.name, rollout, timeout)?);
    }
    output.print(&outcomes)
}

pub fn roll_back(
    mut config: Config,
    application: &str,
    revision: Option<u64>,
    timeout: Duration,
    output: OutputOptions,
) -> Result<()> {
    config.allows_stand_ins = true;
    let mut deployer = Deployer::new(setup::control_client(&config)?);

    let plan = deployer.plan_rollback(&config, application, revision)?;
    announce_plan(application, &plan.version, &plan.plan)?;

    let rollout = deployer.roll_back(application, plan)?;
    output.print(&report(&mut deployer, application, rollout, timeout)?)
}

pub fn delete(config: &Config, options: &DeleteOptions) -> Result<()> {
    if options.purge {
        return purge(config, options);
    }
    let mut deployer = Deployer::new(setup::control_client(config)?);
    let rollout = deployer.delete(&options.application)?;
    options.output.print(&report(&mut deployer, &options.application, rollout, options.wait.timeout)?)
}

/// Each step can be done again, so an interrupted purge goes on where it was.
fn purge(config: &Config, DeleteOptions { application, yes, wait, output, .. }: &DeleteOptions) -> Result<()> {
    let kafka = setup::connect(config)?;
    let mut deployer = Deployer::new(ControlClient::connect(&ControlTopic::new(kafka.clone(), config))?);
    deployer.client.require_deployments(application)?;
    confirm(&describe_purge(application, &Purge::plan(&kafka, config, &deployer.client, application)?), *yes)?;

    deployer.client.catch_up()?;
    if deployer.client.is_deployed(application) {
        let rollout = deployer.delete(application)?;
        report(&mut deployer, application, rollout, wait.timeout)?;
    }

    // Until it stopped, it may have made more topics.
    let purge = Purge::plan(&kafka, config, &deployer.client, application)?;
    purge.apply(&kafka, wait.timeout, &progress_bar("purging"))?;
    deployer.client.forget_pause(application)?;

    let rollout = deployer.purge(application)?;
    let outcome = await_rollout(&mut deployer, application, rollout, wait.timeout)?;
    let instances = setup::count_instances(outcome.instances);
    print_notice(format_args!(
        "{application} is purged from Kafka and from {instances}, as revision {}.",
        outcome.revision
    ));
    output.print(&Outcome { purged: Some(purge), ..outcome })
}

fn describe_purge(application: &str, Purge { topics, groups, .. }: &Purge) -> String {
    let mut text = format!("This deletes {application} with its state, its dead letters and its offsets, for good:\n");
    text.extend(topics.iter().map(|topic| format!("  topic {topic}\n")));
    text.extend(groups.iter().map(|group| format!("  group {group}\n")));
    text + "  its local state on every instance"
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

/// Waits for a rollout, and prints what came of it.
fn report(deployer: &mut Deployer, application: &str, rollout: Rollout, timeout: Duration) -> Result<Outcome> {
    let outcome = await_rollout(deployer, application, rollout, timeout)?;
    let (change, revision) = (describe_change(application, outcome.version.as_deref()), outcome.revision);
    print_notice(match outcome.instances {
        0 => format!(
            "{change} is recorded as revision {revision}. No instance follows deployments yet; \
             start one with `weir run`."
        ),
        count => format!("{change} is in force on {}, as revision {revision}.", setup::count_instances(count)),
    });
    if outcome.version.is_some() && deployer.client.is_paused(application) {
        print_notice(format_args!("{application} stays paused until `weir resume {application}`."));
    }
    Ok(outcome)
}

/// Fails if some instance has not followed.
fn await_rollout(deployer: &mut Deployer, application: &str, rollout: Rollout, timeout: Duration) -> Result<Outcome> {
    let _bar = progress_bar("waiting for the instances");
    let RolloutResult { revision, version, followers, problems } = deployer.await_rollout(rollout, timeout)?;
    let change = describe_change(application, version.as_deref());
    ensure!(problems.is_empty(), "{change} (revision {revision}) is not in force everywhere:\n{}", problems.join("\n"));
    Ok(Outcome { application: application.into(), revision, version, instances: followers, purged: None })
}

fn describe_change(application: &str, version: Option<&str>) -> String {
    match version {
        Some(version) => format!("{application} {version}"),
        None => format!("the deletion of {application}"),
    }
}
