//! Runs what is deployed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::Member;
use super::obstacles::{Checked, Obstacle, check_layout, check_replacement, check_topics, stored_layout};
use super::plan::lack_of;
use super::records::{self, Answer, Deployment, File, Key, Version};
use crate::document;
use crate::kafka::{Failure, Result};
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::{CONVERTER, Manifest};
use crate::runtime::{Revision, Rollback, State};
use crate::telemetry::cut;

const LONGEST_REASON: usize = 1000;

pub struct Follower {
    member: Arc<Member>,
    /// By application.
    followed: BTreeMap<String, Followed>,
    /// It has been through every deployment once.
    has_started: bool,
}

/// The deployment that an application was last brought in line with.
struct Followed {
    revision: u64,
    deployment: Deployment,
    /// The deployment is followed again once these exist.
    awaited_topics: Vec<String>,
    topics_checked: Instant,
    has_offered_earlier: bool,
}

impl Follower {
    pub fn new(member: Arc<Member>) -> Self {
        Self { member, followed: BTreeMap::new(), has_started: false }
    }

    /// Applies the deployments that are new. Says whether it has now seen them all.
    pub fn poll(&mut self) -> bool {
        self.forget_those_with_their_topics();
        let Some(news) = self.news() else { return false };
        let mut has_seen_all = true;
        for (name, revision, deployment) in news {
            match self.follow(&name, revision, &deployment) {
                Ok(obstacle) => self.answer(name, revision, deployment, obstacle),
                Err(failure) => {
                    self.warn_of_fetch(&name, &failure);
                    has_seen_all = false;
                }
            }
        }
        self.has_started |= has_seen_all;
        self.serve_drains();
        has_seen_all
    }

    /// Makes this instance's rollback the whole cluster's.
    pub fn spread(&self, Rollback { from, to, reason }: &Rollback) {
        let application = from.compiled.manifest.name.clone();
        let Some(Followed { revision, deployment: failed, .. }) = self.followed.get(&application) else { return };
        let versions: Vec<_> =
            failed.versions.iter().skip_while(|version| version.bundle != to.bundle).cloned().collect();
        if !versions.is_empty() {
            // Every instance that rolls back writes the same.
            let deployment = Deployment {
                id: format!("rollback-{}-{}", failed.id, to.bundle),
                versions,
                withdrawn: failed.versions[..1].to_vec(),
                cause: Some(cut(reason, LONGEST_REASON).into()),
            };
            let key = Key::Deployment { application, revision: revision + 1, is_by_hand: false };
            self.member.outbox.lock().insert(key, records::encode(&deployment));
        }
    }

    /// Gives nothing until the board has been read.
    fn news(&self) -> Option<Vec<(String, u64, Deployment)>> {
        let board = self.member.board.lock();
        let current = board.as_ref()?.current();
        let deployed = current.values().filter(|(_, deployment)| !deployment.versions.is_empty());
        self.member.supervisor.expect(deployed.count());
        let is_new = |name: &str, deployment: &Deployment| {
            self.followed.get(name).is_none_or(|known| known.deployment.id != deployment.id)
        };
        // The converter is the host's own, and no deployment may replace or remove it.
        let news = current.into_iter().filter(|(name, (_, deployment))| *name != CONVERTER && is_new(name, deployment));
        Some(news.map(|(name, (revision, deployment))| (name.to_owned(), revision, deployment.clone())).collect())
    }

    fn answer(&mut self, name: String, revision: u64, deployment: Deployment, obstacle: Option<Obstacle>) {
        let refusal = obstacle.as_ref().map(|obstacle| cut(&obstacle.error.to_string(), LONGEST_REASON).into_owned());
        self.member.answers.lock().insert(name.clone(), Answer { to: deployment.id.clone(), refusal });
        let awaited_topics = obstacle.map(|obstacle| obstacle.awaited_topics).unwrap_or_default();
        let topics_checked = Instant::now();
        self.followed.insert(
            name,
            Followed { revision, deployment, awaited_topics, topics_checked, has_offered_earlier: false },
        );
    }

    /// A deployment that waited for its topics then counts as new.
    fn forget_those_with_their_topics(&mut self) {
        let services = &self.member.supervisor.services;
        self.followed.retain(|_, followed| {
            if followed.awaited_topics.is_empty()
                || followed.topics_checked.elapsed() < services.config.background_interval
            {
                return true;
            }
            let has_all = matches!(lack_of(&services.kafka, &followed.awaited_topics), Ok(None));
            followed.topics_checked = Instant::now();
            !has_all
        });
    }

    /// Gives what keeps the version to run from working here.
    fn follow(&self, name: &str, number: u64, deployment: &Deployment) -> Result<Option<Obstacle>> {
        let supervisor = &self.member.supervisor;
        let Some(wanted) = deployment.versions.first() else {
            supervisor.remove(name);
            return Ok(None);
        };
        let Some(running) = supervisor.status(name) else { return self.start(name, number, deployment) };
        if running.revision.bundle == wanted.bundle && running.health.state != State::Stopped {
            supervisor.renumber(name, number);
            return Ok(None);
        }
        // A rollback is on no probation: failing it would bring back the version that was just given up.
        let can_go_back = deployment.versions.iter().any(|version| version.bundle == running.revision.bundle);
        let replace = |application: Manifest| -> Checked {
            check_replacement(&supervisor.services, &application, &running)?;
            Ok(supervisor.run(self.compile(application, wanted, number)?, can_go_back)?)
        };
        let obstacle = self.read(name, wanted)?.map_err(Obstacle::from).and_then(replace).err();
        Ok(obstacle.inspect(|obstacle| supervisor.refuse(Some(name), &obstacle.error)))
    }

    /// An instance that runs nothing yet falls back as the others did when they refused a version.
    fn start(&self, name: &str, number: u64, deployment: &Deployment) -> Result<Option<Obstacle>> {
        let supervisor = &self.member.supervisor;
        let mut first_obstacle = None;
        for (index, version) in deployment.versions.iter().enumerate() {
            let error = match self.read(name, version)? {
                Err(error) => error,
                Ok(application) => {
                    let obstacle = self.check_start(&application, deployment).err();
                    let has_fallen_back = match &obstacle {
                        Some(obstacle) => self.fall_back(name, number, &deployment.versions[index + 1..], obstacle)?,
                        None => false,
                    };
                    // With nothing to fall back to, it waits or stops, and its state says why.
                    let run = |application| supervisor.run(self.compile(application, version, number)?, false);
                    match if has_fallen_back { Ok(()) } else { run(application) } {
                        Ok(()) => return Ok(first_obstacle.or(obstacle)),
                        Err(error) => error,
                    }
                }
            };
            supervisor.refuse(Some(name), &error);
            first_obstacle.get_or_insert(error.into());
        }
        Ok(first_obstacle)
    }

    /// Runs the first of these versions that has the stored graph. Any other would undo a change that was made.
    fn fall_back(&self, name: &str, number: u64, earlier: &[Version], obstacle: &Obstacle) -> Result<bool> {
        let supervisor = &self.member.supervisor;
        let Some(stored) = (!earlier.is_empty()).then(|| stored_layout(&supervisor.services, name)).flatten() else {
            return Ok(false);
        };
        for version in earlier {
            let fits = |application: &Manifest| {
                plan_change(&stored, &Layout::of(application)) == Change::Swap
                    && check_topics(&supervisor.services, application, &[]).is_ok()
            };
            let Some(application) = self.read(name, version)?.ok().filter(fits) else { continue };
            if self.compile(application, version, number).and_then(|release| supervisor.run(release, false)).is_ok() {
                supervisor.refuse(Some(name), &obstacle.error);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_start(&self, application: &Manifest, deployment: &Deployment) -> Checked {
        let services = &self.member.supervisor.services;
        check_topics(services, application, &[])?;
        let is_refusal = |answer: &Answer| answer.to == deployment.id && answer.refusal.is_some();
        let is_refused_elsewhere = self.member.board.lock().as_ref().is_some_and(|board| {
            board
                .instances
                .values()
                .any(|(heartbeat, _)| heartbeat.answers.get(&application.name).is_some_and(is_refusal))
        });
        // Reading a layout can take seconds, for which a host's other applications should not wait at its start.
        if self.has_started || is_refused_elsewhere { check_layout(services, application) } else { Ok(()) }
    }

    /// Gives earlier versions to the applications whose backlog only one of those can process.
    fn serve_drains(&mut self) {
        let wants = |(name, followed): &(&String, &Followed)| {
            !followed.has_offered_earlier && self.member.supervisor.wants_earlier(name)
        };
        let names: Vec<_> = self.followed.iter().filter(wants).map(|(name, _)| name.clone()).collect();
        for name in names {
            match self.offer_earlier(&name, &self.followed[&name]) {
                Ok(()) => _ = self.followed.entry(name).and_modify(|followed| followed.has_offered_earlier = true),
                Err(failure) => self.warn_of_fetch(&name, &failure),
            }
        }
    }

    fn offer_earlier(&self, name: &str, Followed { revision, deployment, .. }: &Followed) -> Result<()> {
        for version in deployment.withdrawn.iter().chain(deployment.versions.iter().skip(1)) {
            let number = revision.saturating_sub(1);
            let release = self.read(name, version)?.and_then(|application| self.compile(application, version, number));
            if release.is_ok_and(|release| self.member.supervisor.offer_earlier(name, release)) {
                break;
            }
        }
        Ok(())
    }

    fn read(&self, name: &str, version: &Version) -> Result<document::Result<Manifest>> {
        let config = &self.member.supervisor.services.config;
        let chunks_of =
            |file: &File| self.member.board.lock().as_ref().map(|board| board.chunks_of(file)).unwrap_or_default();
        let bundle = self.member.control.fetch_bundle(config, name, version, chunks_of)?;
        let application = bundle.and_then(|bundle| bundle.load(Path::new(name), config));
        Ok(application.and_then(|application| match application.name == name {
            true => Ok(application),
            false => Err(application
                .at
                .invalid(format_args!("it was deployed as `{name}`; does `environment` differ between the configs?"))),
        }))
    }

    fn compile(&self, application: Manifest, version: &Version, number: u64) -> document::Result<Revision> {
        Ok(Revision { number, bundle: version.bundle.clone(), compiled: self.member.supervisor.load(application)? })
    }

    fn warn_of_fetch(&self, name: &str, failure: &Failure) {
        let logger = self.member.supervisor.services.telemetry.runtime_logger();
        logger.warning(format_args!("{name} cannot be fetched yet: {failure}"));
    }
}
