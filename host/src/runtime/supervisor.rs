//! The applications of a process, and every change to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::desk::{Handover, Health, Rollback};
use super::runner::Runner;
use super::{Release, Services, Standby};
use crate::document::{Invalid, Result};
use crate::manifest::{self, Application};
use crate::parts::Revision;
use crate::telemetry::{Instrument, Logger, instruments};

#[derive(Clone)]
pub struct Status {
    pub release: Release,
    pub health: Health,
    /// Why the latest version that was refused or rolled back is not running.
    pub last_error: Option<String>,
}

struct Entry {
    release: Release,
    runner: Runner,
    last_error: Option<String>,
}

#[derive(Default)]
struct Applications {
    running: BTreeMap<String, Entry>,
    /// Removed, and perhaps still committing.
    leaving: BTreeMap<String, Runner>,
    is_closed: bool,
}

pub struct Supervisor {
    pub services: Arc<Services>,
    applications: Mutex<Applications>,
    workers: Arc<AtomicUsize>,
    standby: Arc<Mutex<Standby>>,
    logger: Logger,
}

impl Supervisor {
    pub fn new(services: Services) -> Self {
        Self {
            logger: services.telemetry.runtime_logger(),
            services: services.into(),
            applications: Mutex::default(),
            workers: Arc::default(),
            standby: Arc::default(),
        }
    }

    /// Workers connect only while this is `No`.
    pub fn stand_by(&self, standby: Standby) {
        *self.standby.lock() = standby;
    }

    /// Compiles an application. Nothing changes until it is run.
    pub fn load(&self, application: Application) -> Result<Arc<Revision>> {
        let Services { config, sandbox, telemetry, .. } = &*self.services;
        Revision::load(application, config, sandbox, telemetry)
    }

    /// Says how many applications are about to run, so that the first leave buffers for the last.
    pub fn expect(&self, applications: usize) {
        self.workers.fetch_max(applications * self.services.config.kafka.threads, SeqCst);
    }

    /// Starts an application, or has a release take over from the one that runs. If that fails, nothing changes.
    pub fn run(&self, release: Release, on_probation: bool) -> Result<()> {
        let application = &release.revision.application;
        let (name, telemetry) = (application.name.clone(), &self.services.telemetry);
        let start = |_| Ok(Handover { release: release.clone(), pipeline: release.revision.start()?, on_probation });
        let handovers = (0..self.services.config.kafka.threads).map(start).collect::<Result<Vec<_>>>()?;

        let mut applications = self.applications.lock();
        let others = applications.running.iter().filter(|(other, _)| **other != name);
        manifest::check_against(application, others.map(|(_, entry)| &entry.release.revision.application))?;
        if applications.is_closed {
            return Ok(());
        }
        telemetry.logs.own("build").masking(&application.secrets).finest(format_args!("{name}: {}", application.shown));
        for instrument in [&instruments::SWAPS, &instruments::REFUSED_SWAPS, &instruments::ROLLBACKS] {
            telemetry.metrics.of_application(instrument, &name);
        }
        let old = applications.running.remove(&name);
        self.expect(applications.running.len() + 1);
        let runner = match old {
            Some(Entry { release: old, runner, .. })
                if old.revision.topology == release.revision.topology && !runner.is_stopping() =>
            {
                runner.desks.iter().zip(handovers).for_each(|(desk, handover)| desk.hand_over(handover));
                self.logger.info(format_args!("{name} swaps {old} for {release}"));
                self.count(&instruments::SWAPS, &name);
                runner
            }
            Some(Entry { runner, .. }) => {
                let cause =
                    if runner.is_stopping() { "it had stopped" } else { "its topics or its graph have changed" };
                self.logger.info(format_args!("{name} restarts with {release}, since {cause}"));
                self.count(&instruments::SWAPS, &name);
                Runner::start(&self.services, handovers, Some(runner), self.workers.clone())
            }
            None => {
                self.logger.info(format_args!("{name} starts with {release}"));
                Runner::start(&self.services, handovers, applications.leaving.remove(&name), self.workers.clone())
            }
        };
        self.keep_series(&name, Some(&release));
        applications.running.insert(name, Entry { release, runner, last_error: None });
        Ok(())
    }

    /// Gives the release that runs another number, as when the cluster confirms a rollback.
    pub fn renumber(&self, name: &str, number: u64) {
        self.applications.lock().running.entry(name.into()).and_modify(|entry| entry.release.number = number);
    }

    /// Reports a version that does not load.
    pub fn refuse(&self, name: Option<&str>, error: &Invalid) {
        let mut applications = self.applications.lock();
        match name.and_then(|name| Some((name, applications.running.get_mut(name)?))) {
            Some((name, entry)) => {
                self.logger
                    .severe(format_args!("{name} keeps {}, since the new one is refused: {error}", entry.release));
                entry.last_error = Some(error.to_string());
                self.count(&instruments::REFUSED_SWAPS, name);
                for limit in ["componentSize", "fileSize"]
                    .into_iter()
                    .filter(|limit| error.message.contains(&format!("(limits.{limit})")))
                {
                    self.services.telemetry.metrics.passed(name, None, limit).add(1);
                }
                self.keep_series(name, Some(&entry.release));
            }
            None => {
                self.logger.severe(format_args!("an application is refused: {error}"));
                name.inspect(|name| self.keep_series(name, None));
            }
        }
    }

    pub fn remove(&self, name: &str) {
        let mut applications = self.applications.lock();
        if let Some(Entry { runner, .. }) = applications.running.remove(name) {
            self.logger.info(format_args!("{name} stops, since it was removed"));
            runner.stop();
            self.keep_series(name, None);
            applications.leaving.insert(name.into(), runner);
        }
    }

    /// Does the chores, and completes the rollbacks that workers have begun. Call it often.
    pub fn tend(&self) -> Vec<Rollback> {
        let mut begun = Vec::new();
        {
            let mut applications = self.applications.lock();
            applications.leaving.retain(|_, runner| !runner.is_drained());
            for (name, entry) in &applications.running {
                let healthy = self.services.telemetry.metrics.of_application(&instruments::HEALTHY, name);
                healthy.set(entry.runner.health().state.is_healthy().into());
                let rollbacks: Vec<_> =
                    entry.runner.desks.iter().filter_map(|desk| desk.rollback.lock().take()).collect();
                let current = rollbacks
                    .into_iter()
                    .find(|rollback| Arc::ptr_eq(&rollback.from.revision, &entry.release.revision));
                begun.extend(current.map(|rollback| Rollback { from: entry.release.clone(), ..rollback }));
            }
        }
        for Rollback { from, to, reason } in &mut begun {
            let name = from.revision.application.name.clone();
            to.number = from.number + 1;
            let logger = self.logger.clone().masking(&from.revision.application.secrets);
            logger.severe(format_args!("{name} rolls back from {from}, which failed its probation: {reason}"));
            self.count(&instruments::ROLLBACKS, &name);
            if let Err(error) = self.run(to.clone(), false) {
                self.refuse(Some(&name), &error);
            }
            *reason = format!("{from} was rolled back: {}", logger.mask(reason.lines().next().unwrap_or_default()));
            self.applications.lock().running.entry(name).and_modify(|entry| entry.last_error = Some(reason.clone()));
        }
        begun
    }

    pub fn status(&self, name: &str) -> Option<Status> {
        self.applications.lock().running.get(name).map(Entry::status)
    }

    /// In the order of their names.
    pub fn statuses(&self) -> Vec<Status> {
        self.applications.lock().running.values().map(Entry::status).collect()
    }

    /// Stops every application. Gives the names of those that had not drained by the deadline.
    pub fn shut_down(&self, deadline: Instant) -> Vec<String> {
        {
            let mut applications = self.applications.lock();
            applications.is_closed = true;
            applications.running.values().for_each(|entry| entry.runner.stop());
        }
        loop {
            let applications = self.applications.lock();
            let runners =
                applications.running.iter().map(|(name, entry)| (name, &entry.runner)).chain(&applications.leaving);
            let busy: Vec<_> =
                runners.filter(|(_, runner)| !runner.is_drained()).map(|(name, _)| name.clone()).collect();
            drop(applications);
            if busy.is_empty() || Instant::now() >= deadline {
                return busy;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn count(&self, instrument: &'static Instrument, name: &str) {
        self.services.telemetry.metrics.of_application(instrument, name).add(1);
    }

    fn keep_series(&self, name: &str, release: Option<&Release>) {
        let parts = release.map(|release| {
            release.revision.application.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>()
        });
        self.services.telemetry.metrics.keep_parts(name, parts.as_deref());
    }
}

impl Entry {
    fn status(&self) -> Status {
        Status { release: self.release.clone(), health: self.runner.health(), last_error: self.last_error.clone() }
    }
}
