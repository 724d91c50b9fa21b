//! Changes what the cluster runs, and finds out whether every instance has followed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::chunks::fetch_bundle;
use super::client::ControlClient;
use super::plan::DeploymentPlan;
use super::records::{self, Author, ChunkKey, Deployment, DeploymentAck, DeploymentKey, Key, StoredFile, Version};
use super::state::Instance;
use crate::budgets::Budgets;
use crate::config::Config;
use crate::layout::{Change, Layout};
use crate::manifest::{Bundle, Manifest};
use crate::parts::Topology;
use crate::runtime::State;
use crate::telemetry::clock;
use crate::{document, kafka};

/// How many versions a deployment lists: the one that runs, and those that can be rolled back to.
const KEPT_VERSIONS: usize = 5;

/// Deploys through one control topic.
pub struct Deployer {
    client: ControlClient,
}

/// The version that a rollback would go back to, and the plan for that.
pub struct RollbackPlan {
    pub version: String,
    pub plan: DeploymentPlan,
}

/// How far the sending of a version's files has come.
pub struct UploadProgress {
    pub sent_bytes: usize,
    pub total_bytes: usize,
}

/// A deployment that is in the control topic, and that the instances have yet to follow.
pub struct Rollout {
    application: String,
    revision: u64,
    deployment: Deployment,
}

/// What came of a [`Rollout`].
pub struct RolloutResult {
    pub revision: u64,
    /// A deletion has none.
    pub version: Option<String>,
    /// How many live instances follow deployments.
    pub followers: usize,
    /// Which instances have not followed, and why.
    pub problems: Vec<String>,
}

/// An application's history, divided as a rollback would divide it.
struct RollbackVersions<'a> {
    withdrawn: &'a [Version],
    /// There is at least one, and the first would run.
    remaining: &'a [Version],
}

/// A piece of a file that has to be sent.
struct Chunk<'a> {
    key: ChunkKey,
    content: &'a [u8],
}

impl Deployer {
    pub fn new(client: ControlClient) -> Self {
        Self { client }
    }

    pub fn plan(&self, config: &Config, manifest: &Manifest) -> DeploymentPlan {
        let plan = DeploymentPlan::make(&self.client.topic.kafka, config, manifest, self.is_deployed(&manifest.name));
        // The layout alone would allow a swap in these two cases.
        let is_swap = matches!(plan, DeploymentPlan::Change(Change::Swap));
        if is_swap && (self.has_stopped(&manifest.name) || self.changes_topology(config, manifest)) {
            return DeploymentPlan::Change(Change::Restart { drain: Vec::new(), layout: Layout::of(manifest) });
        }
        plan
    }

    /// Whether the application has stopped on some instance.
    fn has_stopped(&self, application: &str) -> bool {
        let instances = self.client.state.live_instances(clock::millis());
        let mut statuses = instances.filter_map(|instance| instance.heartbeat.applications.get(application));
        statuses.any(|status| status.state == State::Stopped)
    }

    /// Whether workers need other clients for this manifest than for the deployed one, as they do for a new `onGap`.
    /// If the deployed one does not load here, the plan from the layout stands.
    fn changes_topology(&self, config: &Config, manifest: &Manifest) -> bool {
        let application = &manifest.name;
        let Some(version) = self.history(application).first() else { return false };
        let fetched = self.fetch(config, application, version);
        let Ok(Ok(bundle)) = fetched else { return false };
        let Ok(deployed) = bundle.load(Path::new(application), config) else { return false };
        Topology::new(&deployed, config) != Topology::new(manifest, config)
    }

    pub fn plan_rollback(&self, config: &Config, application: &str) -> Result<RollbackPlan> {
        let target = &self.rollback_versions(application)?.remaining[0];
        let version = target.version.clone();

        let fetched = self.fetch(config, application, target)?;
        if let Err(damage) = &fetched
            && damage.limit.is_none()
        {
            return Ok(RollbackPlan { version, plan: DeploymentPlan::refusal(damage.to_string()) });
        }
        let plan = match fetched.and_then(|bundle| bundle.load(Path::new(application), config)) {
            Ok(manifest) => self.plan(config, &manifest),
            // The hosts may have other limits and parameters.
            Err(error) => DeploymentPlan::Unknown { reason: format!("it does not load with this config: {error}") },
        };
        Ok(RollbackPlan { version, plan })
    }

    /// Sends the files that the cluster lacks, and only then the record that puts them in force.
    pub fn deploy(
        &mut self,
        manifest: &Manifest,
        bundle: &Bundle,
        on_progress: impl FnMut(UploadProgress),
    ) -> Result<Rollout> {
        let version = version_of(manifest, bundle);
        let chunks = self.chunks_to_send(&manifest.name, bundle, &version);
        self.upload(chunks, on_progress)?;

        // Another deploy may have come meanwhile.
        self.client.read_what_has_arrived()?;
        let earlier = self.history(&manifest.name).iter().filter(|earlier| earlier.bundle != version.bundle);
        let versions = std::iter::once(&version).chain(earlier).take(KEPT_VERSIONS).cloned().collect();
        self.publish(&manifest.name, versions, Vec::new())
    }

    /// Goes back one version, or undoes a deletion.
    pub fn roll_back(&mut self, application: &str) -> Result<Rollout> {
        let RollbackVersions { withdrawn, remaining } = self.rollback_versions(application)?;
        self.publish(application, remaining.to_vec(), withdrawn.to_vec())
    }

    pub fn delete(&mut self, application: &str) -> Result<Rollout> {
        ensure!(self.is_deployed(application), not_deployed(application));
        let withdrawn = self.history(application).to_vec();
        self.publish(application, Vec::new(), withdrawn)
    }

    /// Waits until every live instance has answered, or another deployment has replaced this one, or `timeout` ends.
    pub fn await_rollout(&mut self, rollout: Rollout, timeout: Duration) -> Result<RolloutResult> {
        let deadline = Instant::now() + timeout;
        let mut is_read_back = false;
        loop {
            self.client.poll()?;
            let is_late = Instant::now() >= deadline;

            if let Some(current) = self.client.state.current_deployment(&rollout.application)
                && current.key.revision >= rollout.revision
            {
                if current.deployment.id != rollout.deployment.id {
                    return Ok(rollout.replaced_by(current.deployment));
                }
                is_read_back = true;
            }

            let live = self.client.state.live_instances(clock::millis());
            let followers: Vec<_> = live.filter(|instance| instance.heartbeat.follows_deployments).collect();
            // An instance that joined just before the deployment shows only once the deployment itself is read.
            let have_all_answered = is_read_back && followers.iter().all(|instance| rollout.ack_of(instance).is_some());
            if have_all_answered || is_late {
                return Ok(rollout.result_on(&followers, timeout));
            }
        }
    }

    fn chunks_to_send<'b>(&self, application: &str, bundle: &'b Bundle, version: &Version) -> Vec<Chunk<'b>> {
        // The leader may be about to remove a chunk that nothing refers to.
        let referenced = self.client.state.referenced_digests();
        // What some instance refused may be damaged in the topic.
        let may_be_damaged = self.client.state.acks_for(application).any(|ack| ack.refusal.is_some());

        let mut chunks = Vec::new();
        for (path, bytes) in &bundle.files {
            let file = &version.files[path];
            let can_reuse = !may_be_damaged && referenced.contains(file.digest.as_str());
            for (key, content) in file.chunks(bytes) {
                let is_stored = can_reuse && self.client.state.chunk_offsets.contains_key(&key);
                if !is_stored {
                    chunks.push(Chunk { key, content });
                }
            }
        }
        chunks
    }

    fn upload(&mut self, chunks: Vec<Chunk>, mut on_progress: impl FnMut(UploadProgress)) -> Result<()> {
        let total_bytes = chunks.iter().map(|chunk| chunk.content.len()).sum();
        let mut sent_bytes = 0;
        for Chunk { key, content } in chunks {
            self.client.writer.put(&Key::Chunk(key), records::encode_chunk(content))?;
            self.client.writer.flush()?;
            sent_bytes += content.len();
            on_progress(UploadProgress { sent_bytes, total_bytes });
        }
        Ok(())
    }

    fn fetch(&self, config: &Config, application: &str, version: &Version) -> kafka::Result<document::Result<Bundle>> {
        let ControlClient { topic, state, .. } = &self.client;
        fetch_bundle(topic, config, application, version, |file| state.chunk_offsets_of(file), &Budgets::default().room)
    }

    fn is_deployed(&self, application: &str) -> bool {
        self.client.state.current_deployment(application).is_some_and(|current| !current.deployment.is_deletion())
    }

    fn history(&self, application: &str) -> &[Version] {
        match self.client.state.current_deployment(application) {
            Some(current) => current.deployment.history(),
            None => &[],
        }
    }

    fn rollback_versions(&self, application: &str) -> Result<RollbackVersions<'_>> {
        let history = self.history(application);
        ensure!(!history.is_empty(), not_deployed(application));

        // Undoing a deletion takes no version out.
        let withdrawn_count = if self.is_deployed(application) { 1 } else { 0 };
        let (withdrawn, remaining) = history.split_at(withdrawn_count);
        ensure!(
            !remaining.is_empty(),
            "{application} has no earlier version; deploy one, or use `weir delete {application}`"
        );
        Ok(RollbackVersions { withdrawn, remaining })
    }

    /// Writes the application's next revision, and waits until Kafka has it.
    fn publish(&mut self, application: &str, versions: Vec<Version>, withdrawn: Vec<Version>) -> Result<Rollout> {
        let revision = match self.client.state.current_deployment(application) {
            Some(current) => current.key.revision + 1,
            // An application that moves into a team goes on from the revision that it has.
            None if self.client.topic.team.is_some() => {
                let statuses = self.client.state.statuses_of(application, clock::millis());
                statuses.iter().map(|(_, status)| status.revision).max().unwrap_or(0) + 1
            }
            None => 1,
        };
        let key = DeploymentKey { application: application.into(), revision, author: Author::Person };
        let deployment = Deployment { id: uuid::Uuid::new_v4().to_string(), versions, withdrawn, cause: None };
        self.client.put(&Key::Deployment(key), &deployment)?;
        Ok(Rollout { application: application.into(), revision, deployment })
    }
}

impl Rollout {
    /// The instance's answer, if it is to this deployment.
    fn ack_of<'i>(&self, instance: &'i Instance) -> Option<&'i DeploymentAck> {
        instance.heartbeat.acks.get(&self.application).filter(|ack| ack.deployment_id == self.deployment.id)
    }

    fn replaced_by(&self, other: &Deployment) -> RolloutResult {
        let problem = other.cause.clone().unwrap_or_else(|| "another deploy has taken its place".into());
        RolloutResult { revision: self.revision, version: self.version(), followers: 0, problems: vec![problem] }
    }

    fn result_on(&self, followers: &[&Instance], timeout: Duration) -> RolloutResult {
        let mut problems = Vec::new();
        for instance in followers {
            let id = &instance.id;
            match self.ack_of(instance) {
                Some(DeploymentAck { refusal: None, .. }) => {}
                Some(DeploymentAck { refusal: Some(refusal), .. }) => {
                    problems.push(format!("instance {id} refuses it: {refusal}"))
                }
                None => problems.push(format!(
                    "instance {id} has not answered in {timeout:?}; `weir status` shows whether it follows later"
                )),
            }
        }
        RolloutResult { revision: self.revision, version: self.version(), followers: followers.len(), problems }
    }

    fn version(&self) -> Option<String> {
        self.deployment.versions.first().map(|version| version.version.clone())
    }
}

fn version_of(manifest: &Manifest, bundle: &Bundle) -> Version {
    let mut files = BTreeMap::new();
    for (path, bytes) in &bundle.files {
        files.insert(path.clone(), StoredFile::of(bytes));
    }
    Version { version: manifest.version.clone(), bundle: bundle.digest(), manifest: bundle.manifest.clone(), files }
}

fn not_deployed(application: &str) -> String {
    format!("{application} is not deployed; `weir status` lists what is")
}
