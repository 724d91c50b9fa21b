//! Changes what the cluster runs, and finds out whether every instance has followed.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::control::{Feed, Pen};
use super::records::{self, CHUNK_BYTES, Deployment, FORMAT_VERSION, File, Key, Version};
use super::{Board, Control, Plan};
use crate::config::Config;
use crate::manifest::{Bundle, Manifest};
use crate::message::object::digest;
use crate::telemetry::clock;

/// The version that runs, and those that can be rolled back to.
const KEPT_VERSIONS: usize = 5;

pub struct Deployer {
    control: Control,
    board: Board,
    feed: Feed,
    pen: Pen,
}

/// A change that is in the control topic.
pub struct Change {
    application: String,
    revision: u64,
    deployment: Deployment,
}

pub struct Verdict {
    pub revision: u64,
    /// None if the application was deleted.
    pub version: Option<String>,
    pub followers: usize,
    /// Which instances have not followed, and why.
    pub problems: Vec<String>,
}

impl Deployer {
    pub fn connect(control: &Control) -> Result<Self> {
        control.ensure()?;
        let (mut board, mut feed) = (Board::default(), control.feed()?);
        feed.catch_up(&mut board)?;
        Ok(Self { control: control.clone(), board, feed, pen: control.pen()? })
    }

    pub fn plan(&self, config: &Config, application: &Manifest) -> Plan {
        Plan::make(&self.control.kafka, config, application, self.is_deployed(&application.name))
    }

    /// Gives the version that a rollback would go back to, and the plan for that.
    pub fn plan_rollback(&self, config: &Config, application: &str) -> Result<(String, Plan)> {
        let version = &self.split_for_rollback(application)?.1[0];
        let plan = match self.control.fetch_bundle(config, application, version, |file| self.board.chunks_of(file))? {
            Err(damage) if damage.limit.is_none() => Plan::refusal(damage.to_string()),
            // The hosts may have other limits and parameters.
            fetched => match fetched.and_then(|bundle| bundle.load(Path::new(application), config)) {
                Ok(loaded) => self.plan(config, &loaded),
                Err(error) => Plan::Unknown(format!("it does not load with this config: {error}")),
            },
        };
        Ok((version.version.clone(), plan))
    }

    /// Sends the files that the cluster lacks, and only then the record that puts them in force.
    pub fn deploy(
        &mut self,
        application: &Manifest,
        bundle: &Bundle,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<Change> {
        let files = bundle
            .files
            .iter()
            .map(|(name, bytes)| (name.clone(), File { digest: digest(bytes), size: bytes.len() }))
            .collect();
        let version = Version {
            version: application.version.clone(),
            bundle: bundle.digest(),
            manifest: bundle.manifest.clone(),
            files,
        };
        let referenced = self.board.referenced();
        // What some instance refused may be damaged in the topic.
        let is_suspect = self.board.instances.values().any(|(heartbeat, _)| {
            heartbeat.answers.get(&application.name).is_some_and(|answer| answer.refusal.is_some())
        });
        let mut chunks = Vec::new();
        for (bytes, File { digest, .. }) in bundle.files.values().zip(version.files.values()) {
            let is_there = |number| {
                !is_suspect
                    && referenced.contains(&**digest)
                    && self.board.chunks.contains_key(&(digest.clone(), number))
            };
            let missing = bytes.chunks(CHUNK_BYTES).enumerate().filter(|(number, _)| !is_there(*number));
            chunks.extend(missing.map(|(number, piece)| (Key::Chunk { digest: digest.clone(), number }, piece)));
        }
        let (mut sent, total) = (0, chunks.iter().map(|(_, piece)| piece.len()).sum());
        for (key, piece) in chunks {
            self.pen.write(&key, Some([&[FORMAT_VERSION], piece].concat().into()))?;
            self.pen.flush()?;
            sent += piece.len();
            progress(sent, total);
        }
        while self.feed.read_into(&mut self.board, Duration::ZERO)? > 0 {}
        let earlier = self.history(&application.name).iter().filter(|earlier| earlier.bundle != version.bundle);
        let versions = std::iter::once(&version).chain(earlier).take(KEPT_VERSIONS).cloned().collect();
        self.put(&application.name, versions, Vec::new())
    }

    /// Goes back one version, or undoes a deletion.
    pub fn roll_back(&mut self, application: &str) -> Result<Change> {
        let (withdrawn, versions) = self.split_for_rollback(application)?;
        self.put(application, versions.to_vec(), withdrawn.to_vec())
    }

    pub fn delete(&mut self, application: &str) -> Result<Change> {
        ensure!(self.is_deployed(application), not_deployed(application));
        self.put(application, Vec::new(), self.history(application).to_vec())
    }

    /// Waits until every live instance has answered, or the change is overtaken, or `patience` ends.
    pub fn await_verdict(
        &mut self,
        Change { application, revision, deployment }: Change,
        patience: Duration,
    ) -> Result<Verdict> {
        let deadline = Instant::now() + patience;
        let mut verdict = Verdict {
            revision,
            version: deployment.versions.first().map(|version| version.version.clone()),
            followers: 0,
            problems: Vec::new(),
        };
        let mut has_come_back = false;
        loop {
            self.feed.read_into(&mut self.board, Duration::from_millis(100))?;
            let is_late = Instant::now() >= deadline;
            let current = self.board.current().remove(&*application).filter(|(found, _)| *found >= revision);
            // An instance that joined just before the change shows only once the change itself is read.
            has_come_back |= current.is_some();
            if let Some((_, other)) = current.filter(|(_, found)| found.id != deployment.id) {
                verdict.problems =
                    vec![other.cause.clone().unwrap_or_else(|| "another deploy has taken its place".into())];
                return Ok(verdict);
            }
            let followers: Vec<_> =
                self.board.live(clock::millis()).filter(|(_, heartbeat)| heartbeat.follows_deployments).collect();
            let answers = followers.iter().map(|(id, heartbeat)| {
                (id, heartbeat.answers.get(&application).filter(|answer| answer.to == deployment.id))
            });
            if is_late || has_come_back && answers.clone().all(|(_, answer)| answer.is_some()) {
                verdict.followers = followers.len();
                verdict.problems = answers
                    .filter_map(|(id, answer)| match answer {
                        None => Some(format!("instance {id} has not answered in {patience:?}; `weir status` shows whether it follows later")),
                        Some(answer) => answer.refusal.as_ref().map(|refusal| format!("instance {id} refuses it: {refusal}")),
                    })
                    .collect();
                return Ok(verdict);
            }
        }
    }

    fn is_deployed(&self, application: &str) -> bool {
        self.board.current().get(application).is_some_and(|(_, deployment)| !deployment.versions.is_empty())
    }

    fn history(&self, application: &str) -> &[Version] {
        self.board.current().remove(application).map_or(&[], |(_, deployment)| deployment.history())
    }

    /// The versions that a rollback takes out, and those that it leaves.
    fn split_for_rollback(&self, application: &str) -> Result<(&[Version], &[Version])> {
        let history = self.history(application);
        ensure!(!history.is_empty(), not_deployed(application));
        let (withdrawn, versions) = history.split_at(self.is_deployed(application).into());
        ensure!(
            !versions.is_empty(),
            "{application} has no earlier version; deploy one, or use `weir delete {application}`"
        );
        Ok((withdrawn, versions))
    }

    fn put(&mut self, application: &str, versions: Vec<Version>, withdrawn: Vec<Version>) -> Result<Change> {
        let revision = self.board.current().get(application).map_or(1, |(revision, _)| revision + 1);
        let deployment = Deployment { id: uuid::Uuid::new_v4().to_string(), versions, withdrawn, cause: None };
        let key = Key::Deployment { application: application.into(), revision, is_by_hand: true };
        self.pen.write(&key, Some(records::encode(&deployment)))?;
        self.pen.flush()?;
        Ok(Change { application: application.into(), revision, deployment })
    }
}

fn not_deployed(application: &str) -> String {
    format!("{application} is not deployed; `weir status` lists what is")
}
