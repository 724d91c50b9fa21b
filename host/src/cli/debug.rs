//! `weir debug`: changes one application's log level and sampling on every instance, for a while.

use anyhow::Result;

use super::arguments::DebugOptions;
use super::process::print_notice;
use super::setup;
use crate::cluster::DebugRequest;
use crate::config::Config;
use crate::telemetry::clock;

pub fn run(config: &Config, DebugOptions { application, log, sample, time, off, wait }: &DebugOptions) -> Result<()> {
    let mut client = setup::control_client(config)?;
    let since = clock::millis();
    let request = DebugRequest {
        log_level: log.map(|level| level.name().into()),
        sample_percentage: *sample,
        since,
        until: if *off { since } else { since + time.as_millis() as i64 },
    };

    let instances = setup::count_instances(client.debug(application, &request, wait.timeout)?);
    if *off {
        print_notice(format_args!("{application} has its usual settings on {instances}."));
    } else {
        print_notice(format_args!("{application} is debugged on {instances}: {request}."));
    }
    Ok(())
}
