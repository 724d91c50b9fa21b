//! Makes this host run what is deployed, and tells the cluster what came of each deployment.
//!
//! A failure of Kafka is the outer error of a result here, and the next poll tries again. What is wrong with a version
//! is a [`Refusal`] or an inner error, and becomes the host's answer.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::chunks::fetch_bundle;
use super::member::ClusterMember;
use super::preflight::{self, Refusal};
use super::records::{self, Author, Deployment, DeploymentAck, DeploymentKey, Key, StoredFile, Version};
use crate::document::{self, Invalid};
use crate::kafka::{self, Failure};
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::{CONVERTER, Manifest};
use crate::runtime::{Revision, Rollback, Services, State, Status, Supervisor};
use crate::telemetry::cut;

/// The reason for a refusal or a rollback goes into a record, so it is cut to this.
const MAX_REASON_BYTES: usize = 1000;

/// Brings the supervisor in line with the deployments in the cluster's state.
pub struct Reconciler {
    member: Arc<ClusterMember>,
    /// By application.
    applied: BTreeMap<String, AppliedDeployment>,
    /// It has been through every deployment once.
    has_started: bool,
}

/// A deployment that this host should follow.
struct Target {
    application: String,
    revision: u64,
    deployment: Deployment,
}

/// The deployment that an application was last brought in line with, whether it was refused or not.
struct AppliedDeployment {
    target: Target,
    /// If there are any, the deployment is applied again once they all exist.
    awaited_topics: Vec<String>,
    topics_checked_at: Instant,
    /// The supervisor has been offered the earlier versions to drain with.
    has_offered_earlier: bool,
}

/// What came of trying to start an application with one of its versions.
enum StartAttempt {
    /// The supervisor has the application, though with a refusal it runs an earlier version, waits or stops.
    Started(Option<Refusal>),
    /// The version does not load, so the next is tried.
    Failed(Invalid),
}

impl Reconciler {
    pub fn new(member: Arc<ClusterMember>) -> Self {
        Self { member, applied: BTreeMap::new(), has_started: false }
    }

    /// Applies the deployments that are new. Says whether it has now been through them all.
    pub fn poll(&mut self) -> bool {
        self.retry_those_whose_topics_exist();
        let Some(targets) = self.new_targets() else { return false };

        let mut has_applied_all = true;
        for target in targets {
            match self.apply(&target) {
                Ok(refusal) => self.acknowledge(target, refusal),
                Err(failure) => {
                    self.warn_of_fetch(&target.application, &failure);
                    has_applied_all = false;
                }
            }
        }
        if has_applied_all {
            self.has_started = true;
        }
        self.offer_versions_for_drains();
        has_applied_all
    }

    /// Makes this instance's rollback the whole cluster's.
    pub fn publish_rollback(&self, Rollback { from, to, reason }: &Rollback) {
        let Some(applied) = self.applied.get(&from.compiled.manifest.name) else { return };
        let Target { application, revision, deployment: failed } = &applied.target;
        let Some(index) = failed.versions.iter().position(|version| version.bundle == to.bundle) else { return };

        // Every instance that rolls back writes the same key and id.
        let key = DeploymentKey { application: application.clone(), revision: revision + 1, author: Author::Host };
        let deployment = Deployment {
            id: format!("rollback-{}-{}", failed.id, to.bundle),
            versions: failed.versions[index..].to_vec(),
            withdrawn: failed.versions[..1].to_vec(),
            cause: Some(cut(reason, MAX_REASON_BYTES).into()),
        };
        self.member.outbox.lock().insert(Key::Deployment(key), records::encode(&deployment));
    }

    /// Forgets a deployment that waited for topics that now exist, so that it counts as new.
    fn retry_those_whose_topics_exist(&mut self) {
        let services = &self.member.supervisor.services;
        let mut ready = Vec::new();
        for (application, applied) in &mut self.applied {
            if applied.awaited_topics.is_empty()
                || applied.topics_checked_at.elapsed() < services.config.background_interval
            {
                continue;
            }
            let missing = preflight::describe_missing_topics(&services.kafka, &applied.awaited_topics);
            applied.topics_checked_at = Instant::now();
            if matches!(missing, Ok(None)) {
                ready.push(application.clone());
            }
        }
        for application in ready {
            self.applied.remove(&application);
        }
    }

    /// Also tells the supervisor how many applications to expect. Gives nothing until the member has joined.
    fn new_targets(&self) -> Option<Vec<Target>> {
        let state = self.member.state.lock();
        let deployments = state.as_ref()?.current_deployments();
        let deployed = deployments.values().filter(|current| !current.deployment.is_deletion());
        self.supervisor().expect_applications(deployed.count());

        let mut targets = Vec::new();
        for (application, current) in deployments {
            // The converter is the host's own, and no deployment may replace or remove it.
            if application == CONVERTER || self.has_applied(application, current.deployment) {
                continue;
            }
            targets.push(Target {
                application: application.to_owned(),
                revision: current.key.revision,
                deployment: current.deployment.clone(),
            });
        }
        Some(targets)
    }

    fn has_applied(&self, application: &str, deployment: &Deployment) -> bool {
        self.applied.get(application).is_some_and(|applied| applied.target.deployment.id == deployment.id)
    }

    /// Puts the answer where the next heartbeat takes it.
    fn acknowledge(&mut self, target: Target, refusal: Option<Refusal>) {
        let reason = refusal.as_ref().map(|refusal| cut(&refusal.error.to_string(), MAX_REASON_BYTES).into_owned());
        let ack = DeploymentAck { deployment_id: target.deployment.id.clone(), refusal: reason };
        self.member.acks.lock().insert(target.application.clone(), ack);

        let applied = AppliedDeployment {
            target,
            awaited_topics: refusal.map(|refusal| refusal.awaited_topics).unwrap_or_default(),
            topics_checked_at: Instant::now(),
            has_offered_earlier: false,
        };
        self.applied.insert(applied.target.application.clone(), applied);
    }

    /// Gives the refusal if the wanted version cannot work here.
    fn apply(&self, target: &Target) -> kafka::Result<Option<Refusal>> {
        let application = &target.application;
        let Some(wanted) = target.deployment.versions.first() else {
            self.supervisor().remove(application);
            return Ok(None);
        };
        let Some(running) = self.supervisor().status(application) else { return self.start(target) };
        if running.revision.bundle == wanted.bundle && running.health.state != State::Stopped {
            self.supervisor().renumber(application, target.revision);
            return Ok(None);
        }

        let replaced = match self.fetch_manifest(application, wanted)? {
            Ok(manifest) => self.replace(&running, target, wanted, manifest),
            Err(error) => Err(error.into()),
        };
        let Err(refusal) = replaced else { return Ok(None) };
        self.supervisor().refuse(Some(application), &refusal.error);
        Ok(Some(refusal))
    }

    fn replace(&self, running: &Status, target: &Target, wanted: &Version, manifest: Manifest) -> Result<(), Refusal> {
        preflight::check_replacement(self.services(), &manifest, running)?;
        // A rollback is on no probation: failing it would bring back the version that was just given up.
        let on_probation = target.deployment.versions.iter().any(|version| version.bundle == running.revision.bundle);
        let revision = self.compile(manifest, wanted, target.revision)?;
        Ok(self.supervisor().run(revision, on_probation)?)
    }

    /// An instance that runs nothing yet falls back as the others did when they refused a version.
    /// The refusal that it gives is that of the newest version.
    fn start(&self, target: &Target) -> kafka::Result<Option<Refusal>> {
        let versions = &target.deployment.versions;
        let mut first_refusal = None;
        for (index, version) in versions.iter().enumerate() {
            match self.try_start(target, version, &versions[index + 1..])? {
                StartAttempt::Started(refusal) => return Ok(first_refusal.or(refusal)),
                StartAttempt::Failed(error) => {
                    self.supervisor().refuse(Some(&target.application), &error);
                    if first_refusal.is_none() {
                        first_refusal = Some(error.into());
                    }
                }
            }
        }
        Ok(first_refusal)
    }

    fn try_start(&self, target: &Target, version: &Version, earlier: &[Version]) -> kafka::Result<StartAttempt> {
        let manifest = match self.fetch_manifest(&target.application, version)? {
            Ok(manifest) => manifest,
            Err(error) => return Ok(StartAttempt::Failed(error)),
        };

        let refusal = self.check_start(&manifest, &target.deployment).err();
        if let Some(Refusal { error, .. }) = &refusal {
            let has_fallen_back = self.fall_back(target, earlier)?;
            if has_fallen_back {
                self.supervisor().refuse(Some(&target.application), error);
                return Ok(StartAttempt::Started(refusal));
            }
        }

        // With nothing to fall back to, a refused version is run too. It waits or stops, and its state says why.
        match self.run_without_probation(manifest, version, target.revision) {
            Ok(()) => Ok(StartAttempt::Started(refusal)),
            Err(error) => Ok(StartAttempt::Failed(error)),
        }
    }

    fn check_start(&self, manifest: &Manifest, deployment: &Deployment) -> Result<(), Refusal> {
        preflight::check_topics(self.services(), manifest, &[])?;
        // Reading a layout can take seconds, for which a host's other applications should not wait at its start.
        if self.has_started || self.is_refused_by_any(&manifest.name, deployment) {
            preflight::check_layout(self.services(), manifest)?;
        }
        Ok(())
    }

    fn is_refused_by_any(&self, application: &str, deployment: &Deployment) -> bool {
        let state = self.member.state.lock();
        let Some(state) = state.as_ref() else { return false };
        state.acks_for(application).any(|ack| ack.deployment_id == deployment.id && ack.refusal.is_some())
    }

    /// Runs the first of these versions that has the stored graph, and says whether there was one.
    /// Any other would undo a change that was made.
    fn fall_back(&self, target: &Target, earlier: &[Version]) -> kafka::Result<bool> {
        if earlier.is_empty() {
            return Ok(false);
        }
        let Some(stored) = preflight::stored_layout(self.services(), &target.application) else { return Ok(false) };

        for version in earlier {
            let Ok(manifest) = self.fetch_manifest(&target.application, version)? else { continue };
            let has_stored_graph = plan_change(&stored, &Layout::of(&manifest)) == Change::Swap;
            if !has_stored_graph || preflight::check_topics(self.services(), &manifest, &[]).is_err() {
                continue;
            }
            let started = self.run_without_probation(manifest, version, target.revision);
            if started.is_ok() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn run_without_probation(&self, manifest: Manifest, version: &Version, number: u64) -> document::Result<()> {
        let on_probation = false;
        self.supervisor().run(self.compile(manifest, version, number)?, on_probation)
    }

    /// Gives earlier versions to the applications whose backlog only one of those can process.
    fn offer_versions_for_drains(&mut self) {
        let mut waiting = Vec::new();
        for (application, applied) in &self.applied {
            if !applied.has_offered_earlier && self.supervisor().wants_earlier(application) {
                waiting.push(application.clone());
            }
        }
        for application in waiting {
            if let Err(failure) = self.offer_earlier(&self.applied[&application].target) {
                self.warn_of_fetch(&application, &failure);
                continue;
            }
            if let Some(applied) = self.applied.get_mut(&application) {
                applied.has_offered_earlier = true;
            }
        }
    }

    /// Offers the withdrawn and then the earlier versions, until the supervisor takes one.
    fn offer_earlier(&self, Target { application, revision, deployment }: &Target) -> kafka::Result<()> {
        for version in deployment.withdrawn.iter().chain(deployment.versions.iter().skip(1)) {
            let Ok(manifest) = self.fetch_manifest(application, version)? else { continue };
            let Ok(earlier) = self.compile(manifest, version, revision.saturating_sub(1)) else { continue };
            let is_taken = self.supervisor().offer_earlier(application, earlier);
            if is_taken {
                break;
            }
        }
        Ok(())
    }

    fn fetch_manifest(&self, application: &str, version: &Version) -> kafka::Result<document::Result<Manifest>> {
        let config = self.member.config();
        let bundle =
            fetch_bundle(&self.member.topic, config, application, version, |file| self.chunk_offsets_of(file))?;
        let manifest = bundle.and_then(|bundle| bundle.load(Path::new(application), config));
        Ok(manifest.and_then(|manifest| require_name(manifest, application)))
    }

    /// The state is locked only for this, and not while the chunks are read.
    fn chunk_offsets_of(&self, file: &StoredFile) -> Vec<i64> {
        match self.member.state.lock().as_ref() {
            Some(state) => state.chunk_offsets_of(file),
            None => Vec::new(),
        }
    }

    fn compile(&self, manifest: Manifest, version: &Version, number: u64) -> document::Result<Revision> {
        Ok(Revision { number, bundle: version.bundle.clone(), compiled: self.supervisor().load(manifest)? })
    }

    fn warn_of_fetch(&self, application: &str, failure: &Failure) {
        let logger = self.services().telemetry.runtime_logger();
        logger.warning(format_args!("{application} cannot be fetched yet: {failure}"));
    }

    fn supervisor(&self) -> &Supervisor {
        &self.member.supervisor
    }

    fn services(&self) -> &Services {
        &self.member.supervisor.services
    }
}

/// A name may have `${ENV}` in it, and so come out differently here than for the deployer.
fn require_name(manifest: Manifest, name: &str) -> document::Result<Manifest> {
    if manifest.name != name {
        return Err(manifest
            .at
            .invalid(format_args!("it was deployed as `{name}`; does `environment` differ between the configs?")));
    }
    Ok(manifest)
}
