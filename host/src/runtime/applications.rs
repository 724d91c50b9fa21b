//! What the supervisor knows of each application that it has started.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::health::{Health, State, Stop};
use super::pauses::Pause;
use super::revision::{Revision, Rollback};
use super::runner::Runner;
use crate::budgets::Reservation;
use crate::document::Result;
use crate::manifest::{self, Manifest};
use crate::parts::time::TimeLag;
use crate::registry::RegistryError;
use crate::telemetry::{Metrics, clock, instruments};

/// How one application is doing.
#[derive(Clone)]
pub struct Status {
    pub revision: Revision,
    pub health: Health,
    /// That its guests lack memory, or else why the latest revision that was refused or rolled back is not running.
    pub last_error: Option<String>,
    /// One for each part that has a time, and a task on this host.
    pub time_lags: Vec<TimeLag>,
    /// It is kept while a stopped application is paused.
    pub stop: Option<Stop>,
    /// The id of the pause that all its workers have followed.
    pub followed_pause: Option<String>,
}

/// All applications, by name.
#[derive(Default)]
pub(super) struct Applications {
    pub running: BTreeMap<String, Application>,
    /// The runners of applications that were removed, and are perhaps still committing.
    pub leaving: BTreeMap<String, Runner>,
    pub is_shutting_down: bool,
}

/// An application that has been started and not removed. It may have stopped with an error.
pub(super) struct Application {
    pub revision: Revision,
    pub runner: Runner,
    pub room: Arc<Reservation>,
    pub last_error: Option<String>,
    /// The revision to go back to, until the registry has said whether it takes this one's schemas.
    pub way_back: Option<Revision>,
    /// The pause that was last logged and acted on.
    pub pause: Pause,
}

impl Applications {
    /// Refuses a manifest that clashes with that of another running application.
    pub fn check_against_others(&self, manifest: &Manifest) -> Result<()> {
        let others = self.running.iter().filter(|(name, _)| **name != manifest.name);
        manifest::check_against(manifest, others.map(|(_, other)| &other.revision.compiled.manifest))
    }

    /// The names of the applications that may still have something to commit.
    pub fn poll_not_left(&self) -> Vec<String> {
        let running = self.running.iter().map(|(name, application)| (name, &application.runner));
        let mut names = Vec::new();
        for (name, runner) in running.chain(&self.leaving) {
            if !runner.poll_has_left() {
                names.push(name.clone());
            }
        }
        names
    }
}

impl Application {
    pub fn status(&self) -> Status {
        let mut time_lags = self.runner.time_lags();
        // A swap may have taken a part's timers away.
        time_lags.retain(|lag| self.revision.compiled.time.part_names().any(|part| part == lag.part));
        Status {
            revision: self.revision.clone(),
            health: self.health(),
            stop: self.runner.first_stop().cloned(),
            followed_pause: self.followed_pause(),
            last_error: self.revision.compiled.describe_memory_shortage().or_else(|| self.last_error.clone()),
            time_lags,
        }
    }

    /// An application that has stopped can be paused too, which ends its alert.
    fn health(&self) -> Health {
        let (health, pause) = (self.runner.health(), self.runner.pause());
        match pause.order() {
            Some(order) if health.state == State::Stopped && !pause.needs_workers() => {
                Health::new(State::Paused, order.description.clone())
            }
            _ => health,
        }
    }

    fn followed_pause(&self) -> Option<String> {
        self.pause.order().filter(|order| self.runner.has_followed(order)).map(|order| order.id.clone())
    }

    pub fn set_gauges(&self, name: &str, metrics: &Metrics) {
        let state = self.health().state;
        metrics.of_application(&instruments::HEALTHY, name).set(state.is_healthy().into());
        metrics.of_application(&instruments::PAUSED, name).set((state == State::Paused).into());

        let lags = self.runner.time_lags();
        for part in self.revision.compiled.time.part_names() {
            let millis = lags.iter().find(|lag| lag.part == part).map_or(0, |lag| lag.lag_millis);
            let gauge = metrics.series(&instruments::TIME_LAG, &[("application", name), ("part", part)]);
            gauge.set(millis.saturating_mul(clock::NANOS_PER_MILLI));
        }
    }

    pub fn last_revision_with_schemas(&self) -> Option<Revision> {
        match self.revision.compiled.formats.poll_writers() {
            None => Some(self.revision.clone()),
            Some(_) => self.way_back.clone(),
        }
    }

    /// Returns a rollback if the registry was down when the revision came, and has now refused its schemas.
    pub fn poll_schemas(&mut self) -> Option<Rollback> {
        let way_back = self.way_back.take()?;
        match self.revision.compiled.formats.poll_writers()? {
            RegistryError::Refused(reason) => {
                Some(Rollback { from: self.revision.clone(), to: way_back, reason: reason.to_string() })
            }
            RegistryError::Unavailable(_) => {
                self.way_back = Some(way_back);
                None
            }
        }
    }

    /// Takes all rollbacks that the workers have begun, and returns one that is from the revision that runs now.
    pub fn take_rollback(&self) -> Option<Rollback> {
        let rollbacks = self.runner.take_rollbacks();
        let rollback = rollbacks.into_iter().find(|rollback| rollback.from.is_compiled_as(&self.revision.compiled))?;
        // The worker's copy of the revision may have an old number.
        Some(Rollback { from: self.revision.clone(), ..rollback })
    }
}
