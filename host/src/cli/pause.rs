//! `weir pause` and `weir resume`.

use anyhow::{Result, bail};
use serde_json::json;

use super::on_call_arguments::PauseOptions;
use super::process::{print_notice, progress_bar};
use super::setup;
use crate::cluster::{ControlClient, ControlTopic};
use crate::config::Config;
use crate::runtime::State;

pub fn pause(config: &Config, PauseOptions { application, wait, output }: &PauseOptions) -> Result<()> {
    let mut client = setup::control_client(config)?;
    let bar = progress_bar("waiting for the instances to commit");
    let instances = client.pause(application, wait.timeout)?;
    drop(bar);

    print_notice(match instances {
        0 => format!("{application} is paused. No instance runs it now, and any that starts will wait."),
        count => format!("{application} is paused on {}.", setup::count_instances(count)),
    });
    output.print(&json!({ "application": application, "paused": true, "instances": instances }))
}

pub fn resume(config: &Config, PauseOptions { application, wait, output }: &PauseOptions) -> Result<()> {
    let kafka = setup::connect(config)?;
    let mut client = ControlClient::connect(&ControlTopic::new(kafka.clone(), config))?;
    client.require_known(application)?;

    // Hosts check this too, so a user who may not read the positions can go on.
    let positions = kafka.read_positions(&format!("{}.{application}", config.prefix())).ok().flatten();
    if let Some(command) = positions.and_then(|positions| positions.unfinished) {
        bail!("{application} stays paused: {}", command.describe(application));
    }

    let was_paused = client.is_paused(application);
    let bar = progress_bar("waiting for the instances");
    let instances = client.resume(application, wait.timeout)?;
    drop(bar);

    let paused = client.running().find(|it| it.name == application && it.status.state == State::Paused);
    let other_pause = paused.and_then(|running| running.status.detail.clone());
    if let Some(description) = other_pause {
        bail!("{application} is also {description}, and stays so until that is resumed too");
    }

    print_notice(match was_paused {
        true => format!("{application} is resumed on {}.", setup::count_instances(instances)),
        false => format!("{application} was not paused."),
    });
    output.print(&json!({ "application": application, "paused": false, "instances": instances }))
}
