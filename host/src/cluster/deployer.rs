//! Changes what the cluster runs, and finds out whether every instance has followed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::client::ControlClient;
use super::plan::DeploymentPlan;
use super::records::{
    self, Action, Author, ChunkKey, Deployment, DeploymentAck, DeploymentKey, Key, StoredFile, Version,
};
use super::signature::Signature;
use super::state::Instance;
use crate::config::Config;
use crate::manifest::{Bundle, Manifest};
use crate::telemetry::clock;

/// How many versions a deployment lists: the one that runs, and those that can be rolled back to.
const KEPT_VERSIONS: usize = 5;

/// Deploys through one control topic.
pub struct Deployer {
    pub client: ControlClient,
}

/// The version that a rollback would go back to, and the plan for that.
pub struct RollbackPlan {
    pub version: String,
    pub plan: DeploymentPlan,
    withdrawn: Vec<Version>,
    /// There is at least one, and the first would run.
    remaining: Vec<Version>,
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

/// A piece of a file that has to be sent.
struct Chunk<'a> {
    key: ChunkKey,
    content: &'a [u8],
}

impl Deployer {
    pub fn new(client: ControlClient) -> Self {
        Self { client }
    }

    /// With no `revision`, it goes back one version or undoes a deletion.
    pub fn plan_rollback(&self, config: &Config, application: &str, revision: Option<u64>) -> Result<RollbackPlan> {
        self.client.require_deployments(application)?;
        let (withdrawn, remaining) = match revision {
            Some(revision) => self.versions_back_to(application, revision)?,
            None => self.versions_one_back(application)?,
        };

        let plan = match self.client.fetch(config, application, &remaining[0])? {
            Err(damage) if damage.limit.is_none() => DeploymentPlan::refusal(damage.to_string()),
            fetched => match fetched
                .and_then(|bundle| bundle.load_application(Some(application), Path::new(application), config))
            {
                Ok(manifest) => self.client.plan(config, &manifest),
                // The hosts may have other limits and parameters.
                Err(error) => DeploymentPlan::Unknown { reason: format!("it does not load with this config: {error}") },
            },
        };
        Ok(RollbackPlan { version: remaining[0].version.clone(), plan, withdrawn, remaining })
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
        self.client.catch_up()?;
        let earlier =
            self.client.last_versions(&manifest.name).iter().filter(|earlier| earlier.bundle != version.bundle);
        let versions = std::iter::once(&version).chain(earlier).take(KEPT_VERSIONS).cloned().collect();
        self.publish(&manifest.name, Action::Deploy, versions, Vec::new())
    }

    pub fn roll_back(&mut self, application: &str, plan: RollbackPlan) -> Result<Rollout> {
        self.publish(application, Action::Rollback, plan.remaining, plan.withdrawn)
    }

    pub fn delete(&mut self, application: &str) -> Result<Rollout> {
        self.client.require_deployments(application)?;
        ensure!(self.client.is_deployed(application), "{application} is not deployed, since it has been deleted");
        self.publish(application, Action::Delete, Vec::new(), self.client.last_versions(application).to_vec())
    }

    /// Has the hosts delete the local state of an application that has been deleted.
    pub fn purge(&mut self, application: &str) -> Result<Rollout> {
        self.client.catch_up()?;
        ensure!(!self.client.is_deployed(application), "{application} has been deployed again meanwhile");
        self.publish(application, Action::Purge, Vec::new(), self.client.last_versions(application).to_vec())
    }

    /// Waits until every live instance has answered, or another deployment has replaced this one, or `timeout` ends.
    pub fn await_rollout(&mut self, rollout: Rollout, timeout: Duration) -> Result<RolloutResult> {
        let deadline = Instant::now() + timeout;

        loop {
            let is_late = Instant::now() >= deadline;

            if let Some(current) = self.client.state.current_deployment(&rollout.application)
                && current.deployment.id != rollout.deployment.id
            {
                return Ok(rollout.replaced_by(current.deployment));
            }

            let live = self.client.state.live_instances(clock::millis());
            let followers: Vec<_> = live.filter(|instance| instance.heartbeat.follows_deployments).collect();
            let have_all_answered = followers.iter().all(|instance| rollout.ack_of(instance).is_some());
            if have_all_answered || is_late {
                return Ok(rollout.result_on(&followers, timeout));
            }
            self.client.poll()?;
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
            self.client.writer()?.put(&Key::Chunk(key), records::encode_chunk(content))?;
            self.client.writer()?.flush()?;
            sent_bytes += content.len();
            on_progress(UploadProgress { sent_bytes, total_bytes });
        }
        Ok(())
    }

    /// Gives the versions that are withdrawn, and those that remain.
    fn versions_one_back(&self, application: &str) -> Result<(Vec<Version>, Vec<Version>)> {
        let versions = self.client.last_versions(application);
        // Undoing a deletion takes no version out.
        let withdrawn_count = if self.client.is_deployed(application) { 1 } else { 0 };
        ensure!(
            versions.len() > withdrawn_count,
            "{application} has no earlier version; deploy one, or use `weir delete {application}`"
        );
        let (withdrawn, remaining) = versions.split_at(withdrawn_count);
        Ok((withdrawn.to_vec(), remaining.to_vec()))
    }

    /// As [`versions_one_back`](Self::versions_one_back). Those that remain are the revision's, and the ones before it.
    fn versions_back_to(&self, application: &str, revision: u64) -> Result<(Vec<Version>, Vec<Version>)> {
        let history = self.client.state.history_of(application);
        let with_version = history.iter().filter_map(|entry| Some((entry.revision, entry.version.as_ref()?)));
        let Some((_, target)) = with_version.clone().find(|(number, _)| *number == revision) else {
            let numbers: Vec<_> = with_version.map(|(number, _)| number.to_string()).collect();
            bail!(
                "{application} has no revision {revision} with a version; those that it has are {}",
                numbers.join(", ")
            );
        };

        let running = self.client.last_versions(application).first().filter(|running| *running != target);
        let mut remaining = Vec::new();
        for (_, version) in with_version.filter(|(number, _)| *number <= revision) {
            if remaining.len() < KEPT_VERSIONS && !remaining.contains(version) && Some(version) != running {
                remaining.push(version.clone());
            }
        }
        Ok((Vec::from_iter(running.cloned()), remaining))
    }

    /// Writes the application's next revision, and waits until Kafka has it.
    fn publish(
        &mut self,
        application: &str,
        action: Action,
        versions: Vec<Version>,
        withdrawn: Vec<Version>,
    ) -> Result<Rollout> {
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
        let deployment = Deployment {
            id: uuid::Uuid::new_v4().to_string(),
            versions,
            withdrawn,
            cause: None,
            action: Some(action),
            signature: Signature::of_this_user(),
            earlier: Vec::new(),
        };
        let deployment = deployment.after(self.client.state.history_of(application));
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
