//! The applications of a process, and every change to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::cleaner::Cleaner;
use super::desk::{Handover, Health, Rollback};
use super::probation::Trial;
use super::runner::{Host, Runner};
use super::{Revision, Services, Standby};
use crate::document::{Invalid, Result};
use crate::layout::Change;
use crate::manifest::{self, Manifest};
use crate::parts::{CompiledApplication, DryRun};
use crate::telemetry::{Instrument, Logger, Telemetry, instruments};

/// How long an application that stops may drain, so that it can start again with another graph.
const LEAVING_DRAIN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Status {
    pub revision: Revision,
    pub health: Health,
    /// Why the latest version that was refused or rolled back is not running.
    pub last_error: Option<String>,
}

struct Entry {
    revision: Revision,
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
    host: Arc<Host>,
    cleaner: Mutex<Cleaner>,
    logger: Logger,
}

impl Supervisor {
    pub fn new(services: Services) -> Self {
        let services = Arc::new(services);
        Self {
            logger: services.telemetry.runtime_logger(),
            host: Arc::new(Host { services: services.clone(), workers: 0.into(), standby: Arc::default() }),
            services,
            applications: Mutex::default(),
            cleaner: Mutex::new(Cleaner::new(Instant::now())),
        }
    }

    /// Workers connect only while this is `No`.
    pub fn stand_by(&self, standby: Standby) {
        *self.host.standby.lock() = standby;
    }

    /// Compiles an application. Nothing changes until it is run.
    pub fn load(&self, application: Manifest) -> Result<Arc<CompiledApplication>> {
        let Services { config, sandbox, telemetry, .. } = &*self.services;
        CompiledApplication::load(application, config, sandbox, telemetry)
    }

    /// Says how many applications are about to run, so that the first leave buffers for the last.
    pub fn expect(&self, applications: usize) {
        self.host.workers.fetch_max(applications * self.services.config.kafka.threads, SeqCst);
    }

    /// Starts an application, or has a release take over from the one that runs. If that fails, nothing changes.
    pub fn run(&self, revision: Revision, on_probation: bool) -> Result<()> {
        let application = &revision.compiled.manifest;
        let (name, telemetry) = (application.name.clone(), &self.services.telemetry);
        let (change, previous) = self.plan(&revision);
        if let Change::Refuse(reason) = change {
            return Err(application.at.invalid(reason));
        }
        let previous = previous.filter(|_| on_probation && change != Change::Swap);
        let handovers = self.start_guests(&revision, on_probation, previous)?;

        let mut applications = self.applications.lock();
        let others = applications.running.iter().filter(|(other, _)| **other != name);
        manifest::check_against(application, others.map(|(_, entry)| &entry.revision.compiled.manifest))?;
        if applications.is_closed {
            return Ok(());
        }
        telemetry.logs.own("build").masking(&application.secrets).finest(format_args!("{name}: {}", application.shown));
        for instrument in [&instruments::SWAPS, &instruments::REFUSED_SWAPS, &instruments::ROLLBACKS] {
            telemetry.metrics.of_application(instrument, &name);
        }
        let old = applications.running.remove(&name);
        self.expect(applications.running.len() + 1);
        let runner = match (old, change) {
            (Some(Entry { revision: old, runner, .. }), Change::Swap) if !runner.is_stopping() => {
                runner.swap(handovers);
                self.logger.info(format_args!("{name} swaps {old} for {revision}"));
                self.count(&instruments::SWAPS, &name);
                runner
            }
            (Some(Entry { runner, .. }), change) => {
                let cause =
                    if runner.is_stopping() { "it had stopped" } else { "its topics or its graph have changed" };
                self.logger.info(format_args!("{name} restarts with {revision}, since {cause}"));
                self.count(&instruments::SWAPS, &name);
                runner.leave_for_change(if let Change::Restart { drain, .. } = &change { drain } else { &[] });
                Runner::start(&self.host, handovers, Some(runner))
            }
            (None, _) => {
                self.logger.info(format_args!("{name} starts with {revision}"));
                Runner::start(&self.host, handovers, applications.leaving.remove(&name))
            }
        };
        self.keep_series(&name, Some(&revision));
        applications.running.insert(name, Entry { revision, runner, last_error: None });
        Ok(())
    }

    /// The way from what runs here to a release, and the last release that has had records.
    /// Each worker plans again from what is stored before it joins the group.
    fn plan(&self, Revision { compiled, .. }: &Revision) -> (Change, Option<Revision>) {
        // Whoever mends a stopped application may also have changed what is stored.
        match self.applications.lock().running.get(&compiled.manifest.name).filter(|old| !old.runner.is_stopping()) {
            Some(Entry { revision, runner, .. }) => {
                (revision.compiled.plan_change_to(compiled, runner.stored_layout().as_ref()), runner.admitted())
            }
            None => (Change::Restart { drain: Vec::new(), layout: compiled.layout.clone() }, None),
        }
    }

    /// One set for each worker. With `previous`, the release is on probation after a change of graph.
    fn start_guests(
        &self,
        revision: &Revision,
        on_probation: bool,
        previous: Option<Revision>,
    ) -> Result<Vec<Handover>> {
        let Services { config, sandbox, .. } = &*self.services;
        // What a guest counts and logs in a rehearsal must not be seen.
        let silenced = |revision: &Revision| {
            CompiledApplication::load(revision.compiled.manifest.clone(), config, sandbox, &Telemetry::silent(config))
        };
        let rehearsed = match previous.filter(|_| !config.probation.is_zero()) {
            Some(previous) => Some((silenced(&previous)?, silenced(revision)?, previous)),
            None => None,
        };
        let start = |_| {
            let trial = match &rehearsed {
                Some((old, new, previous)) => {
                    Some((previous.clone(), Trial { old: DryRun::start(old)?, new: DryRun::start(new)? }))
                }
                None => None,
            };
            Ok(Handover { revision: revision.clone(), pipeline: revision.compiled.start()?, on_probation, trial })
        };
        (0..config.kafka.threads).map(start).collect()
    }

    /// Whether an application waits, since only a version that this host does not have can drain its topics.
    pub fn wants_earlier(&self, name: &str) -> bool {
        self.applications.lock().running.get(name).is_some_and(|entry| entry.runner.wants_earlier())
    }

    /// Gives it a release to drain with. Says whether that has the graph that is stored.
    pub fn offer_earlier(&self, name: &str, revision: Revision) -> bool {
        self.applications.lock().running.get(name).is_some_and(|entry| entry.runner.offer_earlier(revision))
    }

    /// Gives the release that runs another number, as when the cluster confirms a rollback.
    pub fn renumber(&self, name: &str, number: u64) {
        self.applications.lock().running.entry(name.into()).and_modify(|entry| entry.revision.number = number);
    }

    /// Reports a version that does not load.
    pub fn refuse(&self, name: Option<&str>, error: &Invalid) {
        let mut applications = self.applications.lock();
        match name.and_then(|name| Some((name, applications.running.get_mut(name)?))) {
            Some((name, entry)) => {
                self.logger
                    .severe(format_args!("{name} keeps {}, since the new one is refused: {error}", entry.revision));
                entry.last_error = Some(error.to_string());
                self.count(&instruments::REFUSED_SWAPS, name);
                if let Some(limit) = error.limit {
                    self.services.telemetry.metrics.limit_exceeded(name, None, limit).add(1);
                }
                self.keep_series(name, Some(&entry.revision));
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
            runner.leave(Instant::now() + LEAVING_DRAIN);
            self.keep_series(name, None);
            applications.leaving.insert(name.into(), runner);
        }
    }

    /// Does the chores, and completes the rollbacks that workers have begun. Call it often.
    pub fn maintain(&self) -> Vec<Rollback> {
        self.cleaner.lock().maintain(&self.services.tables, &self.services.telemetry, Instant::now());
        let mut begun = Vec::new();
        {
            let mut applications = self.applications.lock();
            applications.leaving.retain(|_, runner| !runner.has_left());
            for (name, entry) in &applications.running {
                let healthy = self.services.telemetry.metrics.of_application(&instruments::HEALTHY, name);
                healthy.set(entry.runner.health().state.is_healthy().into());
                let current = (entry.runner.take_rollbacks())
                    .into_iter()
                    .find(|rollback| Arc::ptr_eq(&rollback.from.compiled, &entry.revision.compiled));
                begun.extend(current.map(|rollback| Rollback { from: entry.revision.clone(), ..rollback }));
            }
        }
        begun.retain_mut(|Rollback { from, to, reason }| {
            let name = from.compiled.manifest.name.clone();
            to.number = from.number + 1;
            let logger = self.logger.clone().masking(&from.compiled.manifest.secrets);
            logger.severe(format_args!("{name} rolls back from {from}, which failed its probation: {reason}"));
            let cause = logger.mask(reason.lines().next().unwrap_or_default()).into_owned();
            let outcome = self.run(to.clone(), false);
            let mut applications = self.applications.lock();
            let Some(entry) = applications.running.get_mut(&name) else { return false };
            *reason = match &outcome {
                Ok(()) => format!("{from} was rolled back: {cause}"),
                Err(error) => format!("{from} failed its probation ({cause}), and the way back is refused: {error}"),
            };
            entry.last_error = Some(reason.clone());
            match outcome {
                Ok(()) => self.count(&instruments::ROLLBACKS, &name),
                Err(_) => entry.runner.give_up(reason),
            }
            outcome.is_ok()
        });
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
            let drain = LEAVING_DRAIN.min(deadline.saturating_duration_since(Instant::now()) / 3);
            applications.running.values().for_each(|entry| entry.runner.leave(Instant::now() + drain));
        }
        loop {
            let applications = self.applications.lock();
            let runners =
                applications.running.iter().map(|(name, entry)| (name, &entry.runner)).chain(&applications.leaving);
            let busy: Vec<_> = runners.filter(|(_, runner)| !runner.has_left()).map(|(name, _)| name.clone()).collect();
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

    fn keep_series(&self, name: &str, revision: Option<&Revision>) {
        let parts = revision
            .map(|revision| revision.compiled.manifest.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>());
        self.services.telemetry.metrics.keep_parts(name, parts.as_deref());
    }
}

impl Entry {
    fn status(&self) -> Status {
        Status { revision: self.revision.clone(), health: self.runner.health(), last_error: self.last_error.clone() }
    }
}
