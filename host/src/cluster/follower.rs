//! Runs what is deployed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::Member;
use super::records::{self, Answer, CHUNK_BYTES, Deployment, Key, Version};
use crate::document::{self, Location};
use crate::kafka::Result;
use crate::manifest::{Bundle, CONVERTER};
use crate::runtime::{Release, Rollback, State};
use crate::telemetry::cut;

pub struct Follower {
    member: Arc<Member>,
    /// The deployment that each application was last brought in line with.
    followed: BTreeMap<String, (u64, Deployment)>,
}

impl Follower {
    pub fn new(member: Arc<Member>) -> Self {
        Self { member, followed: BTreeMap::new() }
    }

    /// Applies the deployments that are new. Says whether it has now seen them all.
    pub fn look(&mut self) -> bool {
        let news: Vec<_> = {
            let board = self.member.board.lock();
            let Some(current) = board.as_ref().map(|board| board.current()) else { return false };
            self.member
                .supervisor
                .expect(current.values().filter(|(_, deployment)| !deployment.versions.is_empty()).count());
            let is_new = |name: &str, deployment: &Deployment| {
                self.followed.get(name).is_none_or(|(_, known)| known.id != deployment.id)
            };
            // The converter is the host's own, and no deployment may replace or remove it.
            let news =
                current.into_iter().filter(|(name, (_, deployment))| *name != CONVERTER && is_new(name, deployment));
            news.map(|(name, (revision, deployment))| (name.to_owned(), revision, deployment.clone())).collect()
        };
        let mut has_seen_all = true;
        for (name, revision, deployment) in news {
            match self.follow(&name, revision, &deployment) {
                Ok(refusal) => {
                    self.member.answers.lock().insert(name.clone(), Answer { to: deployment.id.clone(), refusal });
                    self.followed.insert(name, (revision, deployment));
                }
                Err(failure) => {
                    self.member
                        .supervisor
                        .services
                        .telemetry
                        .runtime_logger()
                        .warning(format_args!("{name} cannot be fetched yet: {failure}"));
                    has_seen_all = false;
                }
            }
        }
        has_seen_all
    }

    /// Makes this instance's rollback the whole cluster's.
    pub fn spread(&self, Rollback { from, to, reason }: &Rollback) {
        let application = from.revision.application.name.clone();
        let Some((revision, failed)) = self.followed.get(&application) else { return };
        let versions: Vec<_> =
            failed.versions.iter().skip_while(|version| version.bundle != to.bundle).cloned().collect();
        if !versions.is_empty() {
            // Every instance that rolls back writes the same.
            let deployment = Deployment {
                id: format!("rollback-{}-{}", failed.id, to.bundle),
                versions,
                cause: Some(cut(reason, 1000).into()),
            };
            let key = Key::Deployment { application, revision: revision + 1, is_by_hand: false };
            self.member.outbox.lock().insert(key, records::encode(&deployment));
        }
    }

    /// Gives the reason if the version to run is refused.
    fn follow(&self, name: &str, number: u64, deployment: &Deployment) -> Result<Option<String>> {
        let supervisor = &self.member.supervisor;
        let running = supervisor.status(name);
        let Some(wanted) = deployment.versions.first() else {
            supervisor.remove(name);
            return Ok(None);
        };
        if running
            .as_ref()
            .is_some_and(|status| status.release.bundle == wanted.bundle && status.health.state != State::Stopped)
        {
            supervisor.renumber(name, number);
            return Ok(None);
        }
        // A rollback is on no probation: failing it would bring back the version that was just given up.
        let can_go_back = running
            .as_ref()
            .is_some_and(|status| deployment.versions.iter().any(|version| version.bundle == status.release.bundle));
        let mut refusal = None;
        // An instance that runs nothing yet falls back as the others did when they refused it.
        for version in &deployment.versions[..if running.is_some() { 1 } else { deployment.versions.len() }] {
            let loaded =
                self.fetch(name, version)?.and_then(|bundle| bundle.load(Path::new(name), &supervisor.services.config));
            let started = loaded.and_then(|application| {
                if application.name != name {
                    return Err(application.at.invalid(format_args!(
                        "it was deployed as `{name}`; does `environment` differ between the configs?"
                    )));
                }
                let release =
                    Release { number, bundle: version.bundle.clone(), revision: supervisor.load(application)? };
                supervisor.run(release, can_go_back)
            });
            let Err(error) = started else { break };
            supervisor.refuse(Some(name), &error);
            refusal.get_or_insert(cut(&error.to_string(), 1000).into_owned());
        }
        Ok(refusal)
    }

    fn fetch(&self, name: &str, version: &Version) -> Result<document::Result<Bundle>> {
        let config = &self.member.supervisor.services.config;
        let limit = config.limits_of(name).map_or(0, |limits| limits.component_size).max(config.limits.file_size);
        let mut bundle = Bundle { manifest: version.manifest.clone(), files: BTreeMap::new() };
        let mut room = limit.saturating_mul(8);
        for (path, file) in &version.files {
            let refused = |problem: &str| {
                Ok(Err(Location::whole(Path::new(name).join(path)).invalid(format_args!("it {problem}"))))
            };
            if file.size > limit.min(room) {
                return refused(&format!(
                    "has {} bytes, which is more than this host takes (limits.componentSize)",
                    file.size
                ));
            }
            room -= file.size;
            let offsets: Vec<_> = {
                let board = self.member.board.lock();
                (0..file.size.div_ceil(CHUNK_BYTES))
                    .filter_map(|number| board.as_ref()?.chunks.get(&(file.digest.clone(), number)).copied())
                    .collect()
            };
            match self.member.control.fetch(file, &offsets)? {
                Ok(bytes) => bundle.files.insert(path.clone(), bytes),
                Err(problem) => return refused(problem),
            };
        }
        Ok(Ok(bundle))
    }
}
