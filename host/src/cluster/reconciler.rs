//! Makes this host run what is deployed to one control topic, and answers there what came of each deployment.
//!
//! An application is changed only by the reconciler of the team that has its name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use super::apply::Applier;
use super::link::{ControlLink, Target};
use super::member::ClusterMember;
use super::preflight::{Awaited, Refusal};
use super::records::{self, Action, Author, Deployment, DeploymentAck, DeploymentKey, Key};
use super::signature::Signature;
use crate::config::Config;
use crate::document::Location;
use crate::kafka::{self, Failure};
use crate::manifest::CONVERTER;
use crate::runtime::{Refresher, Rollback, Supervisor};
use crate::telemetry::cut;

/// The reason for a refusal or a rollback goes into a record, so it is cut to this.
const MAX_REASON_BYTES: usize = 1000;

/// Brings the supervisor in line with the deployments in one link's state.
pub struct Reconciler {
    member: Arc<ClusterMember>,
    link: Arc<ControlLink>,
    /// The config by which the deployments were applied.
    config: Arc<Config>,
    refresher: Refresher,
    /// By application.
    applied: BTreeMap<String, AppliedDeployment>,
}

/// The deployment that an application was last brought in line with, whether it was refused or not.
struct AppliedDeployment {
    target: Target,
    is_refused: bool,
    /// The deployment is applied again once that is there.
    awaited: Option<Awaited>,
    checked_at: Instant,
    /// The supervisor has been offered the earlier versions to drain with.
    has_offered_earlier: bool,
}

impl Reconciler {
    /// That of the operator's topic.
    pub fn new(member: Arc<ClusterMember>) -> Self {
        Self::of_link(member.clone(), member.operator.clone())
    }

    pub(super) fn of_link(member: Arc<ClusterMember>, link: Arc<ControlLink>) -> Self {
        let refresher = Refresher::new(member.supervisor.clone(), false);
        Self { config: member.config(), member, link, refresher, applied: BTreeMap::new() }
    }

    /// Follows rollbacks, the config, and the deployments that are new. Says whether it has now been through them all.
    pub fn poll(&mut self) -> bool {
        self.follow_config();
        for rollback in self.supervisor().complete_rollbacks(|name| self.link.owns(&self.config, name)) {
            self.publish_rollback(&rollback);
        }
        self.supervisor().follow_pauses(|name| self.link.owns(&self.config, name));
        self.refresher.poll(|config, name| self.link.owns(config, name));
        self.retry_those_that_lack_nothing();
        let Some(targets) = self.new_targets() else { return false };

        let mut has_applied_all = true;
        for target in targets {
            match self.follow(&target) {
                Ok(refusal) => self.acknowledge(target, refusal),
                Err(failure) => {
                    self.warn_of_fetch(&target.application, &failure);
                    has_applied_all = false;
                }
            }
        }
        self.link.has_started.fetch_or(has_applied_all, SeqCst);

        self.offer_versions_for_drains();
        has_applied_all
    }

    /// Under a new config, a deployment counts as new if it was refused, or if its name has changed hands.
    fn follow_config(&mut self) {
        let config = self.member.config();
        if Arc::ptr_eq(&config, &self.config) {
            return;
        }
        let before = std::mem::replace(&mut self.config, config);
        let owner =
            |config: &Config, name: &str| config.teams.owner_of(name).map(|it| (it.name.clone(), it.lists(name)));
        self.applied.retain(|name, applied| !applied.is_refused && owner(&before, name) == owner(&self.config, name));
    }

    /// Makes this instance's rollback the whole cluster's.
    fn publish_rollback(&self, Rollback { from, to, reason }: &Rollback) {
        let Some(applied) = self.applied.get(&from.compiled.manifest.name) else { return };
        let Target { application, revision, deployment: failed, .. } = &applied.target;
        let Some(index) = failed.versions.iter().position(|version| version.bundle == to.bundle) else { return };

        // Every instance that rolls back writes the same key and id.
        let key = DeploymentKey { application: application.clone(), revision: revision + 1, author: Author::Host };
        let deployment = Deployment {
            id: format!("rollback-{}-{}", failed.id, to.bundle),
            versions: failed.versions[index..].to_vec(),
            withdrawn: failed.versions[..1].to_vec(),
            cause: Some(cut(reason, MAX_REASON_BYTES).into()),
            action: Some(Action::Rollback),
            signature: Signature::of_instance(&self.member.id),
            earlier: Vec::new(),
        };
        let deployment = deployment.after(failed.history(*revision));
        self.link.outbox.lock().insert(Key::Deployment(key), records::encode(&deployment));
    }

    /// Forgets a deployment that waited for topics or ACLs that now exist, so that it counts as new.
    fn retry_those_that_lack_nothing(&mut self) {
        let Some(clients) = self.member.services().clients_of(self.link.team.as_deref()) else { return };
        self.applied.retain(|_, applied| {
            let Some(awaited) = &applied.awaited else { return true };
            if applied.checked_at.elapsed() < self.config.background_interval {
                return true;
            }
            let has_appeared = awaited.has_appeared(&clients.kafka);
            applied.checked_at = Instant::now();
            !has_appeared
        });
    }

    /// Also tells the supervisor how many applications to expect. Gives nothing until the member has joined.
    fn new_targets(&mut self) -> Option<Vec<Target>> {
        let inherited = self.inherited_targets();
        let state = self.link.state.lock();
        let deployments = state.as_ref()?.current_deployments();
        let is_to_run =
            |name: &str, deployment: &Deployment| !deployment.is_deletion() && self.link.owns(&self.config, name);
        let to_run = deployments.iter().filter(|(name, current)| is_to_run(name, current.deployment)).count();
        self.supervisor().expect_applications(to_run.min(self.config.budgets.applications));

        let mut targets = Vec::new();
        for (&application, current) in &deployments {
            // The converter is the host's own, and no deployment may replace or remove it.
            if application == CONVERTER || self.has_applied(application, current.deployment) {
                continue;
            }
            let (revision, deployment) = (current.key.revision, current.deployment.clone());
            targets.push(Target { application: application.into(), revision, deployment, is_inherited: false });
        }
        let mut names: BTreeSet<_> = deployments.into_keys().collect();
        for target in &inherited {
            if names.insert(&target.application) && !self.has_applied(&target.application, &target.deployment) {
                targets.push(target.clone());
            }
        }

        // Answers to records that are gone would pile up.
        self.applied.retain(|name, _| names.contains(name.as_str()));
        self.link.acks.lock().retain(|name, _| names.contains(name.as_str()));
        Some(targets)
    }

    /// The operator's deployments that count for this link's team.
    fn inherited_targets(&self) -> Vec<Target> {
        let Some(team) = self.link.team.as_deref().and_then(|team| self.config.teams.get(team)) else {
            return Vec::new();
        };
        let counts = |Target { application, deployment, .. }: &&Target| {
            team.lists(application) || (team.has_name(application) && deployment.is_deletion())
        };
        self.member.inherited.lock().values().filter(counts).cloned().collect()
    }

    fn has_applied(&self, application: &str, deployment: &Deployment) -> bool {
        self.applied.get(application).is_some_and(|applied| applied.target.deployment.id == deployment.id)
    }

    /// Gives the refusal if the deployment cannot be followed here.
    fn follow(&self, target: &Target) -> kafka::Result<Option<Refusal>> {
        let name = &target.application;
        let Err(problem) = self.config.teams.check_name(name, self.link.team.as_deref()) else {
            self.member.inherited.lock().retain(|other, _| other != name || self.link.team.is_some());
            return self.applier(target).apply();
        };

        if self.link.team.is_none() && self.may_be_inherited(target) {
            self.member.inherited.lock().insert(name.clone(), Target { is_inherited: true, ..target.clone() });
            return Ok(None);
        }
        // A team may withdraw what it had no right to deploy.
        if target.deployment.is_deletion() {
            return Ok(None);
        }

        let error = Location::whole(name).invalid(problem);
        let logger = self.member.services().telemetry.logs.about_team(self.link.team.as_deref());
        logger.severe(format_args!("a deployment is refused: {error}"));
        Ok(Some(error.into()))
    }

    /// Whether the operator's deployment of a name that a team lists is from before that.
    ///
    /// A deletion counts for any of a team's names, since the application may have run when the team got its name.
    fn may_be_inherited(&self, target: &Target) -> bool {
        if target.deployment.is_deletion() {
            return true;
        }
        let name = &target.application;
        if !self.config.teams.owner_of(name).is_some_and(|team| team.lists(name)) {
            return false;
        }
        let was_followed = |ack: &DeploymentAck| ack.deployment_id == target.deployment.id;
        let is_from_before_start = !self.link.has_started.load(SeqCst) && !self.link.is_refused_by_any(target);
        let is_running = |version: &records::Version| {
            self.supervisor().status(name).is_some_and(|running| running.revision.bundle == version.bundle)
        };
        let is_from_before_change = self.link.acks.lock().get(name).is_some_and(was_followed)
            && target.deployment.versions.first().is_some_and(is_running);
        is_from_before_start || is_from_before_change
    }

    /// Puts the answer where the next heartbeat takes it.
    fn acknowledge(&mut self, target: Target, refusal: Option<Refusal>) {
        let reason = refusal.as_ref().map(|refusal| cut(&refusal.error.to_string(), MAX_REASON_BYTES).into_owned());
        let ack = DeploymentAck { deployment_id: target.deployment.id.clone(), refusal: reason };
        self.link.acks.lock().insert(target.application.clone(), ack);

        let applied = AppliedDeployment {
            target,
            is_refused: refusal.is_some(),
            awaited: refusal.and_then(|refusal| refusal.awaited),
            checked_at: Instant::now(),
            has_offered_earlier: false,
        };
        self.applied.insert(applied.target.application.clone(), applied);
    }

    /// Gives earlier versions to the applications whose backlog only one of those can process.
    fn offer_versions_for_drains(&mut self) {
        let mut waiting = Vec::new();
        for (application, applied) in &self.applied {
            let may_offer = !applied.has_offered_earlier && self.link.owns(&self.config, application);
            if may_offer && self.supervisor().wants_earlier(application) {
                waiting.push(application.clone());
            }
        }

        for application in waiting {
            if let Err(failure) = self.applier(&self.applied[&application].target).offer_earlier() {
                self.warn_of_fetch(&application, &failure);
                continue;
            }
            if let Some(applied) = self.applied.get_mut(&application) {
                applied.has_offered_earlier = true;
            }
        }
    }

    fn applier<'a>(&'a self, target: &'a Target) -> Applier<'a> {
        Applier { member: &self.member, link: &self.link, target }
    }

    fn warn_of_fetch(&self, application: &str, failure: &Failure) {
        let logger = self.member.services().telemetry.logs.about_name(application);
        logger.warning(format_args!("{application} cannot be fetched yet: {failure}"));
    }

    fn supervisor(&self) -> &Supervisor {
        &self.member.supervisor
    }
}
