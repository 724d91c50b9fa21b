//! After a new config, loads again the applications that it touches, and no others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::applications::Status;
use super::health::State;
use super::revision::Revision;
use super::supervisor::Supervisor;
use crate::config::Config;
use crate::document::{Invalid, Result};
use crate::manifest::{self, Disk, Manifest};

/// Follows the config for the applications that one thread changes.
pub struct Refresher {
    supervisor: Arc<Supervisor>,
    /// The applications are from the host's files.
    runs_files: bool,
    /// The config that it last went by.
    config: Option<Arc<Config>>,
    /// The applications that Kafka does not authorize under that config yet, each with the reason that was reported.
    denied: BTreeMap<String, String>,
    tried_at: Instant,
}

/// Why an application goes on as it was.
enum Refusal {
    /// Only another config or another version can mend it.
    Invalid(Invalid),
    /// It is tried again, since an ACL or a login may be on its way.
    Denied(Invalid),
}

impl Refresher {
    pub fn new(supervisor: Arc<Supervisor>, runs_files: bool) -> Self {
        Self { supervisor, runs_files, config: None, denied: BTreeMap::new(), tried_at: Instant::now() }
    }

    /// Call it often. `is_wanted` picks the applications by name.
    pub fn poll(&mut self, is_wanted: impl Fn(&Config, &str) -> bool) {
        let config = self.supervisor.services.config();
        let is_new = self.config.as_ref().is_none_or(|seen| !Arc::ptr_eq(seen, &config));
        let is_retry_due = !self.denied.is_empty() && self.tried_at.elapsed() >= config.background_interval;
        if !is_new && !is_retry_due {
            return;
        }

        let denied_before = std::mem::take(&mut self.denied);
        let is_due = |name: &str| is_wanted(&config, name) && (is_new || denied_before.contains_key(name));
        for status in self.supervisor.statuses_where(is_due) {
            let name = &status.revision.compiled.manifest.name;
            match self.refresh(&status, &config) {
                Ok(()) => {}
                Err(Refusal::Invalid(error)) => self.supervisor.refuse(Some(name), &error),
                Err(Refusal::Denied(error)) => {
                    if denied_before.get(name) != Some(&error.message) {
                        self.supervisor.refuse(Some(name), &error);
                    }
                    self.denied.insert(name.clone(), error.message);
                }
            }
        }
        (self.config, self.tried_at) = (Some(config), Instant::now());
    }

    fn refresh(&self, running: &Status, config: &Config) -> std::result::Result<(), Refusal> {
        let revision = &running.revision;
        if revision.compiled.manifest.from_config.is_same_in(config, running.health.state == State::Stopped) {
            return Ok(());
        }
        let Some(manifest) = self.load_again(revision, config).map_err(Refusal::Invalid)? else { return Ok(()) };

        let denial = self.supervisor.describe_denied(&manifest).unwrap_or_else(|failure| Some(failure.to_string()));
        if let Some(reason) = denial {
            return Err(Refusal::Denied(manifest.secrets.mask_error(manifest.at.invalid(reason))));
        }

        // There is no probation, since the way back would be to a config that is gone.
        let on_probation = false;
        let compiled = self.supervisor.load(manifest).map_err(Refusal::Invalid)?;
        self.supervisor.run(Revision { compiled, ..revision.clone() }, on_probation).map_err(Refusal::Invalid)
    }

    fn load_again(&self, revision: &Revision, config: &Config) -> Result<Option<Manifest>> {
        let Some(files) = &revision.files else { return manifest::converter(&Disk, config) };
        let manifest = files.bundle.load_application(Some(&revision.compiled.manifest.name), &files.folder, config)?;
        if self.runs_files {
            config.check_name_for_files(&manifest.name).map_err(|problem| manifest.at.invalid(problem))?;
        }
        Ok(Some(manifest))
    }
}
