//! Brings one application in line with one deployment.
//!
//! A failure of Kafka is the outer error of a result here, and the next poll tries again. What is wrong with a version
//! is a [`Refusal`] or an inner error, and becomes the host's answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::chunks::fetch_bundle;
use super::link::{ControlLink, Target};
use super::member::ClusterMember;
use super::preflight::{self, Refusal};
use super::records::{Action, StoredFile, Version};
use crate::document::{self, Invalid, Location};
use crate::kafka;
use crate::layout::{Change, Layout, plan_change};
use crate::manifest::Manifest;
use crate::runtime::{Revision, RevisionFiles, Services, State, Status, Supervisor};

/// A deployment, and the host that is to follow it.
pub(super) struct Applier<'a> {
    pub member: &'a ClusterMember,
    /// That of the team which has the application's name.
    pub link: &'a ControlLink,
    pub target: &'a Target,
}

/// A version as it was read from its topic.
struct Fetched {
    manifest: Manifest,
    files: RevisionFiles,
    digest: String,
}

/// What came of trying to start an application with one of its versions.
enum StartAttempt {
    /// There is nothing more to try. With a refusal, the application runs an earlier version, waits, stops, or is a
    /// team's and does not run.
    Done(Option<Refusal>),
    /// The version does not load, so the next is tried.
    Failed(Invalid),
}

impl Applier<'_> {
    /// Gives the refusal if the wanted version cannot work here.
    pub fn apply(&self) -> kafka::Result<Option<Refusal>> {
        let Target { application, revision, deployment, .. } = self.target;
        let Some(wanted) = deployment.versions.first() else {
            return Ok(self.remove());
        };
        let Some(running) = self.supervisor().status(application) else { return self.start() };

        if running.revision.bundle == wanted.bundle && running.health.state != State::Stopped {
            self.supervisor().renumber(application, *revision);
            return Ok(None);
        }

        let replaced = match self.fetch(wanted)? {
            Ok(fetched) => self.replace(&running, fetched),
            Err(error) => Err(error.into()),
        };
        let Err(refusal) = replaced else { return Ok(None) };
        self.refuse(&refusal.error);
        Ok(Some(refusal))
    }

    fn remove(&self) -> Option<Refusal> {
        let Target { application, deployment, .. } = self.target;
        self.supervisor().remove(application);
        if deployment.action != Some(Action::Purge) {
            return None;
        }
        let problem = self.supervisor().delete_local_state(application).err()?;
        Some(Location::whole(application).invalid(problem).into())
    }

    fn replace(&self, running: &Status, fetched: Fetched) -> Result<(), Refusal> {
        preflight::check_replacement(self.supervisor(), &fetched.manifest, running)?;

        // A rollback is on no probation: failing it would bring back the version that was just given up.
        let on_probation = self.target.deployment.versions.iter().any(|it| it.bundle == running.revision.bundle);
        Ok(self.supervisor().run(self.compile(fetched, self.target.revision)?, on_probation)?)
    }

    /// An instance that runs nothing yet falls back as the others did when they refused a version.
    /// The refusal that it gives is that of the newest version.
    fn start(&self) -> kafka::Result<Option<Refusal>> {
        let versions = &self.target.deployment.versions;
        let mut first_refusal = None;
        for (index, version) in versions.iter().enumerate() {
            match self.try_start(version, &versions[index + 1..])? {
                StartAttempt::Done(refusal) => return Ok(first_refusal.or(refusal)),
                StartAttempt::Failed(error) => {
                    self.refuse(&error);
                    first_refusal.get_or_insert(error.into());
                }
            }
        }
        Ok(first_refusal)
    }

    fn try_start(&self, version: &Version, earlier: &[Version]) -> kafka::Result<StartAttempt> {
        let fetched = match self.fetch(version)? {
            Ok(fetched) => fetched,
            Err(error) => return Ok(StartAttempt::Failed(error)),
        };

        let rights = if self.checks_thoroughly() {
            preflight::check_rights(self.supervisor(), &fetched.manifest)
        } else {
            preflight::check_rights_on_topics(self.supervisor(), &fetched.manifest)
        };
        // It would hold what it has no right to, such as another team's aggregate type, against those who have.
        let must_not_run = rights.is_err() && self.link.team.is_some();
        let refusal = rights.and_then(|()| self.check_start(&fetched.manifest)).err();
        if let Some(Refusal { error, .. }) = &refusal
            && (self.fall_back(earlier)? || must_not_run)
        {
            self.refuse(error);
            return Ok(StartAttempt::Done(refusal));
        }

        // With nothing to fall back to, a refused version is run too. It waits or stops, and its state says why.
        match self.run_without_probation(fetched) {
            Ok(()) => Ok(StartAttempt::Done(refusal)),
            Err(error) => Ok(StartAttempt::Failed(error)),
        }
    }

    fn check_start(&self, manifest: &Manifest) -> Result<(), Refusal> {
        preflight::check_topics(self.services(), manifest, &[])?;
        if self.checks_thoroughly() {
            preflight::check_layout(self.services(), manifest)?;
        }
        Ok(())
    }

    /// Some checks can take seconds, for which a host's other applications should not wait at its start.
    fn checks_thoroughly(&self) -> bool {
        self.link.has_started.load(SeqCst) || self.source().is_refused_by_any(self.target)
    }

    /// Runs the first of these versions that has the stored graph, and says whether there was one.
    /// Any other would undo a change that was made.
    fn fall_back(&self, earlier: &[Version]) -> kafka::Result<bool> {
        if earlier.is_empty() {
            return Ok(false);
        }
        let Some(stored) = preflight::stored_layout(self.services(), &self.target.application) else {
            return Ok(false);
        };

        for version in earlier {
            let Ok(fetched) = self.fetch(version)? else { continue };
            let manifest = &fetched.manifest;
            let can_run = plan_change(&stored, &Layout::of(manifest)) == Change::Swap
                && preflight::check_rights(self.supervisor(), manifest).is_ok()
                && preflight::check_topics(self.services(), manifest, &[]).is_ok();
            if can_run && self.run_without_probation(fetched).is_ok() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn run_without_probation(&self, fetched: Fetched) -> document::Result<()> {
        let on_probation = false;
        self.supervisor().run(self.compile(fetched, self.target.revision)?, on_probation)
    }

    /// Offers the withdrawn and then the earlier versions to drain with, until the supervisor takes one.
    pub fn offer_earlier(&self) -> kafka::Result<()> {
        let Target { application, revision, deployment, .. } = self.target;
        for version in deployment.withdrawn.iter().chain(deployment.versions.iter().skip(1)) {
            let Ok(fetched) = self.fetch(version)? else { continue };
            let Ok(earlier) = self.compile(fetched, revision.saturating_sub(1)) else { continue };
            let is_taken = self.supervisor().offer_earlier(application, earlier);
            if is_taken {
                break;
            }
        }
        Ok(())
    }

    fn fetch(&self, version: &Version) -> kafka::Result<document::Result<Fetched>> {
        let (config, application) = (self.member.config(), &self.target.application);
        let topic = self.member.topic_of(self.source());
        // The state is locked only for this, and not while the chunks are read.
        let offsets_of = |file: &StoredFile| {
            self.source().state.lock().as_ref().map(|state| state.chunk_offsets_of(file)).unwrap_or_default()
        };
        let room = &self.services().sandbox.budgets.room;

        let bundle = fetch_bundle(&topic, &config, application, version, offsets_of, room)?;
        Ok(bundle.and_then(|bundle| {
            let files = RevisionFiles { bundle, folder: application.into() };
            let manifest = files.bundle.load_application(Some(application), &files.folder, &config)?;
            self.check_identity(&manifest)?;
            Ok(Fetched { manifest, files, digest: version.bundle.clone() })
        }))
    }

    /// The deployment's key has been checked against the team's names, so the manifest must have that name too.
    fn check_identity(&self, manifest: &Manifest) -> document::Result<()> {
        let name = &self.target.application;
        // A name may have `${ENV}` in it, and so come out differently here than for the deployer.
        if manifest.name != *name {
            let problem = format_args!("it was deployed as `{name}`; does `environment` differ between the configs?");
            return Err(manifest.at.invalid(problem));
        }
        if manifest.team != self.link.team {
            return Err(manifest.at.invalid("the host's config has given its name to another team"));
        }
        Ok(())
    }

    fn compile(&self, Fetched { manifest, files, digest }: Fetched, number: u64) -> document::Result<Revision> {
        Ok(Revision {
            number,
            bundle: digest,
            compiled: self.supervisor().load(manifest)?,
            files: Some(Arc::new(files)),
        })
    }

    fn refuse(&self, error: &Invalid) {
        self.supervisor().refuse(Some(&self.target.application), error);
    }

    /// The link of the topic that has the deployment and its files.
    fn source(&self) -> &ControlLink {
        if self.target.is_inherited { &self.member.operator } else { self.link }
    }

    fn supervisor(&self) -> &Supervisor {
        &self.member.supervisor
    }

    fn services(&self) -> &Services {
        self.member.services()
    }
}
