//! What a command can learn of an application from the control topic, with no write.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::chunks::fetch_bundle;
use super::client::ControlClient;
use super::plan::DeploymentPlan;
use super::records::{ApplicationStatus, Version};
use crate::budgets::Budgets;
use crate::config::Config;
use crate::layout::{Change, Layout};
use crate::manifest::{Bundle, Manifest};
use crate::parts::Topology;
use crate::runtime::State;
use crate::telemetry::clock;
use crate::{document, kafka};

/// One application on one live instance.
pub struct RunningApplication<'a> {
    pub instance: &'a str,
    pub name: &'a str,
    /// The instance has it from files of its own.
    pub is_from_files: bool,
    pub status: &'a ApplicationStatus,
}

impl ControlClient {
    /// What the hosts would do if this manifest were deployed.
    pub fn plan(&self, config: &Config, manifest: &Manifest) -> DeploymentPlan {
        let plan = DeploymentPlan::make(&self.topic.kafka, config, manifest, self.is_deployed(&manifest.name));

        // The layout alone would allow a swap in these two cases.
        let is_swap = matches!(plan, DeploymentPlan::Change(Change::Swap));
        if is_swap && (self.has_stopped(&manifest.name) || self.changes_topology(config, manifest)) {
            return DeploymentPlan::Change(Change::Restart { drain: Vec::new(), layout: Layout::of(manifest) });
        }
        plan
    }

    /// Loads the version that is in force: the one that hosts run, if they have refused a later one.
    pub fn deployed_manifest(&self, config: &Config, application: &str) -> Result<Manifest> {
        self.require_deployments(application)?;
        ensure!(self.is_deployed(application), "{application} has been deleted");

        let history = self.state.history_of(application);
        let running = self.running().filter(|it| it.name == application && !it.is_from_files);
        let revision = running.map(|it| it.status.revision).max();
        let running_version =
            history.iter().find(|it| Some(it.revision) == revision).and_then(|it| it.version.as_ref());
        let version = running_version.unwrap_or(&self.last_versions(application)[0]);
        Ok(self.fetch(config, application, version)??.load_application(
            Some(application),
            Path::new(application),
            config,
        )?)
    }

    /// Fails, and says why, unless the application has been deployed through this topic.
    pub fn require_deployments(&self, application: &str) -> Result<()> {
        self.require_known(application)?;
        if self.state.current_deployment(application).is_some() {
            return Ok(());
        }

        let running = self.running().find(|running| running.name == application);
        match running.map(|running| (running.is_from_files, &running.status.team)) {
            Some((true, _)) => bail!(
                "{application} runs from a host's files, and this is for deployed applications; \
                 see `weir deploy --help`"
            ),
            Some((false, Some(team))) if self.topic.team.is_none() => {
                bail!("{application} is deployed by the team {team}; give `--team {team}`")
            }
            _ => bail!("{application} is not deployed; `weir status` lists what is"),
        }
    }

    /// Every application on every live instance.
    pub fn running(&self) -> impl Iterator<Item = RunningApplication<'_>> {
        self.state.live_instances(clock::millis()).flat_map(|instance| {
            let is_from_files = !instance.heartbeat.follows_deployments;
            let applications = instance.heartbeat.applications.iter();
            applications.map(move |(name, status)| RunningApplication {
                instance: &instance.id,
                name,
                is_from_files,
                status,
            })
        })
    }

    pub fn is_deployed(&self, application: &str) -> bool {
        self.state.current_deployment(application).is_some_and(|current| !current.deployment.is_deletion())
    }

    pub(super) fn last_versions(&self, application: &str) -> &[Version] {
        self.state.current_deployment(application).map_or(&[], |current| current.deployment.last_versions())
    }

    pub(super) fn fetch(
        &self,
        config: &Config,
        application: &str,
        version: &Version,
    ) -> kafka::Result<document::Result<Bundle>> {
        let offsets_of = |file: &_| self.state.chunk_offsets_of(file);
        fetch_bundle(&self.topic, config, application, version, offsets_of, &Budgets::default().room)
    }

    /// Whether the application has stopped on some instance.
    fn has_stopped(&self, application: &str) -> bool {
        self.running().any(|running| running.name == application && running.status.state == State::Stopped)
    }

    /// Whether workers need other clients for this manifest than for the deployed one, as they do for a new `onGap`.
    /// If the deployed one does not load here, the plan from the layout stands.
    fn changes_topology(&self, config: &Config, manifest: &Manifest) -> bool {
        let deployed = self.deployed_manifest(config, &manifest.name);
        deployed
            .is_ok_and(|deployed| !Topology::new(&deployed, config).is_swappable_with(&Topology::new(manifest, config)))
    }
}
