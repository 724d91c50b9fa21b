//! `weir run`: a host with its state on disk.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::host::Host;
use super::setup;
use crate::cluster::ApplicationSource;
use crate::config::Config;
use crate::state::Disk;

pub fn run(config: Config, config_file: Option<PathBuf>, paths: Vec<PathBuf>) -> Result<()> {
    if config.team.is_some() {
        return Err(config
            .location("team")
            .invalid("a host serves every team, so it takes no `team` and no --team")
            .into());
    }

    let runtime = setup::async_runtime()?;
    let tables = Arc::new(Disk::new(&config.data_directory));
    let source = if paths.is_empty() { ApplicationSource::Deployments } else { ApplicationSource::Files };
    let host = Host::new(config, tables, source, runtime)?;

    let services = &host.supervisor.services;
    if let Some(address) = services.config().admin.listen {
        let bound = host.admin.listen(address, runtime.handle())?;
        let logger = services.telemetry.runtime_logger();
        logger.info(format_args!("the console, /metrics, /healthz and /readyz are on http://{bound}"));
    }
    host.serve(config_file, paths, |_| Ok(()))
}
