//! The applications of a process, and every change to them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::applications::{Application, Applications, Status};
use super::clients::{Clients, ConfigInForce};
use super::footprint::footprint_of;
use super::pauses::Pause;
use super::prepared_revision::PreparedRevision;
use super::revision::{Revision, Rollback};
use super::runner::Runner;
use super::services::{ProcessContext, Services};
use super::standby::Standby;
use super::table_cleaner::TableCleaner;
use crate::budgets::Reservation;
use crate::config::Config;
use crate::document::{Invalid, Result};
use crate::formats::Formats;
use crate::layout::{Change, Layout};
use crate::manifest::Manifest;
use crate::parts::CompiledApplication;
use crate::telemetry::{Instrument, Logger, instruments};

/// How long an application that stops may drain, so that it can start again with another graph.
const MAX_DRAIN_AT_STOP: Duration = Duration::from_secs(2);
/// In a shutdown, the drain gets at most one part in this many of the time. The rest is for the last commits.
const DRAIN_SHARE_DIVISOR: u32 = 3;
/// How long a shutdown waits for the tables to be saved. A loader may be waiting for Kafka.
const MAX_TABLE_SAVE_TIME: Duration = Duration::from_secs(1);
/// How often a shutdown looks whether all applications have left.
const SHUTDOWN_POLL: Duration = Duration::from_millis(5);
/// Setting the gauges takes longer the more applications there are, so it is done less often.
const GAUGE_INTERVAL_PER_APPLICATION: Duration = Duration::from_millis(5);

/// Starts, swaps, restarts, rolls back and stops the applications of a process.
pub struct Supervisor {
    pub services: Arc<Services>,
    pub(super) applications: Mutex<Applications>,
    pub(super) process: Arc<ProcessContext>,
    table_cleaner: Mutex<TableCleaner>,
    gauges_due: Mutex<Instant>,
}

/// The way from what runs on this host to a new revision.
struct Plan {
    change: Change,
    /// The last revision that has had records.
    last_admitted: Option<Revision>,
}

// Setting up.
impl Supervisor {
    pub fn new(services: Services) -> Self {
        let services = Arc::new(services);
        let process = ProcessContext {
            services: services.clone(),
            worker_count: AtomicUsize::new(0),
            standby: Arc::default(),
            pauses: Arc::default(),
        };
        Self {
            process: Arc::new(process),
            services,
            applications: Mutex::default(),
            table_cleaner: Mutex::new(TableCleaner::new(Instant::now())),
            gauges_due: Mutex::new(Instant::now()),
        }
    }

    /// Workers connect only while this is `Standby::No`.
    pub fn stand_by(&self, standby: Standby) {
        *self.process.standby.lock() = standby;
    }

    /// Notes how many applications are about to run, so that the first leave Kafka buffers for the last.
    pub fn expect_applications(&self, applications: usize) {
        self.process.worker_count.fetch_max(applications * self.services.config().kafka.threads, SeqCst);
    }

    /// Puts a new config in force, unless its clients cannot be made. An application whose team has lost its name
    /// stops, since it must not go on with another's credentials. A `Refresher` sees to the others.
    pub fn reconfigure(&self, config: Config) -> Result<()> {
        let Services { in_force, telemetry, sandbox, .. } = &*self.services;
        let before = in_force.read().clone();
        let after = Arc::new(ConfigInForce::new(before.config.updated_from(config), Some(&before), telemetry)?);
        telemetry.reconfigure(&after.config);
        sandbox.budgets.configure(&after.config);

        let mut applications = self.applications.lock();
        *in_force.write() = after.clone();
        let has_lost_name = |application: &Application| {
            let Manifest { name, team, .. } = &application.revision.compiled.manifest;
            team.is_some() && team.as_deref() != after.config.teams.team_of(name)
        };
        let lost: Vec<_> = applications.running.extract_if(.., |_, application| has_lost_name(application)).collect();
        for (name, application) in lost {
            self.let_go(&mut applications, name, application, "its team no longer has that name");
        }
        Ok(())
    }
}

// Deploying.
impl Supervisor {
    /// Compiles an application. Nothing changes until it is run.
    pub fn load(&self, manifest: Manifest) -> Result<Arc<CompiledApplication>> {
        let Services { sandbox, telemetry, .. } = &*self.services;
        let clients = self.services.clients_for(&manifest)?;
        // What has no room is refused before it costs a compilation.
        self.reserve_room(&manifest, &clients)?;
        let formats =
            Formats::new(&manifest, clients.registry.as_ref()).map_err(|error| manifest.secrets.mask_error(error))?;
        CompiledApplication::load(manifest, formats, &self.services.config(), sandbox, telemetry)
    }

    /// The room counts in place of that of the revision that runs.
    fn reserve_room(&self, manifest: &Manifest, clients: &Clients) -> Result<Reservation> {
        let old = self.applications.lock().running.get(&manifest.name).map(|old| old.room.clone());
        let need = footprint_of(manifest, clients.kafka.settings.threads);
        let reserved = self.services.sandbox.budgets.room.reserve(manifest.team.as_deref(), need, old.as_deref());
        reserved.map_err(|exceeded| exceeded.at(&manifest.at))
    }

    /// Starts an application, or has a revision take over from the one that runs. If that fails, nothing changes.
    pub fn run(&self, revision: Revision, on_probation: bool) -> Result<()> {
        let manifest = &revision.compiled.manifest;
        let name = manifest.name.clone();

        // All that can fail or take long comes before the lock.
        let clients = self.services.clients_for(manifest)?;
        let room = Arc::new(self.reserve_room(manifest, &clients)?);
        let Plan { change, last_admitted } = self.plan(&revision, &clients);
        if let Change::Refuse(reason) = change {
            return Err(manifest.at.invalid(reason));
        }
        let compare_with = if on_probation && change != Change::Swap { last_admitted } else { None };
        let prepared =
            PreparedRevision::for_each_worker(&revision, on_probation, compare_with, &self.services, &clients)?;
        self.check_schemas(&revision)?;

        let mut applications = self.applications.lock();
        // The config may have changed meanwhile, which it cannot under this lock.
        self.services.clients_for(manifest)?;
        applications.check_against_others(manifest)?;
        if applications.is_shutting_down {
            return Ok(());
        }
        self.announce(manifest);

        let old = applications.running.remove(&name);
        let pause = old.as_ref().map_or(Pause::No, |old| old.pause.clone());
        let way_back = old.as_ref().filter(|_| on_probation).and_then(Application::last_revision_with_schemas);
        self.expect_applications(applications.running.len() + 1);
        let runner = match old {
            Some(old) if change == Change::Swap && !old.runner.is_stopping() => self.swap(old, &revision, prepared),
            Some(old) => self.restart(old, &revision, prepared, &change, &clients),
            None => {
                self.logger_for(&revision).info(format_args!("{name} starts with {revision}"));
                Runner::start(&self.process, &clients, prepared, applications.leaving.remove(&name))
            }
        };
        self.keep_series_of(&name, &revision);
        applications.running.insert(name, Application { revision, runner, room, last_error: None, way_back, pause });
        Ok(())
    }

    /// This plan is only a first one. Each worker plans again from what is stored, before it joins the group.
    fn plan(&self, revision: &Revision, clients: &Arc<Clients>) -> Plan {
        let compiled = &revision.compiled;
        let restart = || Change::Restart { drain: Vec::new(), layout: compiled.layout.clone() };
        let applications = self.applications.lock();

        // A stopped application counts as none, since whoever mends it may also have changed what is stored.
        let Some(old) = applications.running.get(&compiled.manifest.name).filter(|old| !old.runner.is_stopping())
        else {
            return Plan { change: restart(), last_admitted: None };
        };
        let change = match old.revision.compiled.plan_change_to(compiled, old.runner.stored_layout().as_ref()) {
            Change::Swap if !Arc::ptr_eq(old.runner.clients(), clients) => restart(),
            change => change,
        };
        Plan { change, last_admitted: old.runner.admitted() }
    }

    /// Fails if the registry refuses a schema with which the revision writes.
    fn check_schemas(&self, revision: &Revision) -> Result<()> {
        let CompiledApplication { manifest, formats, .. } = &*revision.compiled;
        let running = self.applications.lock().running.get(&manifest.name).map(|old| old.revision.compiled.clone());
        let running_formats = running.as_ref().map(|compiled| &*compiled.formats);
        formats.check_writers(running_formats).map_err(|error| manifest.secrets.mask_error(error))
    }

    /// Logs the manifest, and makes the application's counters so that they show as 0 before their first event.
    fn announce(&self, manifest: &Manifest) {
        let telemetry = &self.services.telemetry;
        let build_logger = telemetry.logs.about(manifest, Some("build"));
        build_logger.finest(format_args!("{}: {}", manifest.name, manifest.shown));
        for instrument in [&instruments::SWAPS, &instruments::REFUSED_SWAPS, &instruments::ROLLBACKS] {
            telemetry.metrics.of_application(instrument, &manifest.name);
        }
        telemetry.metrics.telemetry_size(&manifest.name, "metrics");
    }

    /// Gives the revision to the workers that run. Returns their runner.
    fn swap(&self, old: Application, revision: &Revision, prepared: Vec<PreparedRevision>) -> Runner {
        let name = &revision.compiled.manifest.name;
        old.runner.swap(prepared);
        self.logger_for(revision).info(format_args!("{name} swaps {} for {revision}", old.revision));
        self.count(&instruments::SWAPS, name);
        old.runner
    }

    /// Tells the workers that run to leave. Returns the runner that takes over from them.
    fn restart(
        &self,
        old: Application,
        revision: &Revision,
        prepared: Vec<PreparedRevision>,
        change: &Change,
        clients: &Arc<Clients>,
    ) -> Runner {
        let name = &revision.compiled.manifest.name;
        let cause = if old.runner.is_stopping() {
            "it had stopped"
        } else if Arc::ptr_eq(old.runner.clients(), clients) {
            "its topics or its graph have changed"
        } else {
            "its team or its settings for Kafka have changed"
        };
        self.logger_for(revision).info(format_args!("{name} restarts with {revision}, since {cause}"));
        self.count(&instruments::SWAPS, name);

        let topics_to_drain = match change {
            Change::Restart { drain, .. } => drain.as_slice(),
            Change::Swap | Change::Refuse(_) => &[],
        };
        old.runner.leave_for_change(topics_to_drain);
        Runner::start(&self.process, clients, prepared, Some(old.runner))
    }

    /// Whether an application waits, since only a revision that this host does not have can drain its topics.
    pub fn wants_earlier(&self, name: &str) -> bool {
        let applications = self.applications.lock();
        applications.running.get(name).is_some_and(|application| application.runner.wants_earlier())
    }

    /// Gives an application a revision to drain with. Returns whether that has the graph that is stored.
    pub fn offer_earlier(&self, name: &str, revision: Revision) -> bool {
        let applications = self.applications.lock();
        let Some(application) = applications.running.get(name) else { return false };
        application.runner.offer_earlier(revision)
    }

    /// Gives the revision that runs another number, as when the cluster confirms a rollback.
    pub fn renumber(&self, name: &str, number: u64) {
        if let Some(application) = self.applications.lock().running.get_mut(name) {
            application.revision.number = number;
        }
    }

    /// Reports a revision that does not load. `name` is that of its application, if that is known.
    pub fn refuse(&self, name: Option<&str>, error: &Invalid) {
        let mut applications = self.applications.lock();
        if let Some(name) = name
            && let Some(application) = applications.running.get_mut(name)
        {
            self.refuse_swap(name, application, error);
            return;
        }

        let telemetry = &self.services.telemetry;
        let logger = name.map_or_else(|| telemetry.runtime_logger(), |name| telemetry.logs.about_name(name));
        logger.severe(format_args!("an application is refused: {error}"));
        if let Some(name) = name {
            self.drop_series(name);
        }
    }

    fn refuse_swap(&self, name: &str, application: &mut Application, error: &Invalid) {
        self.logger_for(&application.revision)
            .severe(format_args!("{name} keeps {}, since the new one is refused: {error}", application.revision));
        application.last_error = Some(error.to_string());
        self.count(&instruments::REFUSED_SWAPS, name);
        if let Some(limit) = error.limit {
            self.services.telemetry.metrics.limit_exceeded(name, None, limit).add(1);
        }
        self.keep_series_of(name, &application.revision);
    }
}

// Maintaining.
impl Supervisor {
    /// Does the periodic work: it cleans up, forgets the runners that have left, and sets the gauges. Call it often.
    pub fn maintain(&self) {
        let Services { tables, host_tables, telemetry, .. } = &*self.services;
        self.table_cleaner.lock().maintain(tables, &host_tables.folders, telemetry, Instant::now());

        let mut applications = self.applications.lock();
        applications.leaving.retain(|_, runner| !runner.poll_has_left());
        let mut gauges_due = self.gauges_due.lock();
        if Instant::now() >= *gauges_due {
            *gauges_due = Instant::now() + GAUGE_INTERVAL_PER_APPLICATION * applications.running.len() as u32;
            for (name, application) in &applications.running {
                application.set_gauges(name, &telemetry.metrics);
            }
        }
    }

    /// Completes the rollbacks that the workers of some applications have begun, and returns them. Call it often, from
    /// the one thread that changes those applications.
    pub fn complete_rollbacks(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Rollback> {
        let mut begun = Vec::new();
        for (_, application) in self.applications.lock().running.iter_mut().filter(|(name, _)| is_wanted(name)) {
            begun.extend(application.take_rollback().or_else(|| application.poll_schemas()));
        }
        begun.into_iter().filter_map(|rollback| self.complete_rollback(rollback)).collect()
    }

    /// Takes all workers back to the earlier revision, under a new number. If that is refused, the application stops
    /// and `None` is returned.
    fn complete_rollback(&self, rollback: Rollback) -> Option<Rollback> {
        let Rollback { from, mut to, reason } = rollback;
        let name = &from.compiled.manifest.name;
        to.number = from.number + 1;

        let logger = self.logger_for(&from);
        logger.severe(format_args!("{name} rolls back from {from}, which failed its probation: {reason}"));
        let first_line = reason.lines().next().unwrap_or_default();
        let cause = logger.mask(first_line).into_owned();

        let on_probation = false;
        let outcome = self.run(to.clone(), on_probation);

        let mut applications = self.applications.lock();
        let application = applications.running.get_mut(name)?;
        match outcome {
            Ok(()) => {
                let reason = format!("{from} was rolled back: {cause}");
                application.last_error = Some(reason.clone());
                self.count(&instruments::ROLLBACKS, name);
                Some(Rollback { from, to, reason })
            }
            Err(error) => {
                let reason = format!("{from} failed its probation ({cause}), and the way back is refused: {error}");
                application.last_error = Some(reason.clone());
                application.runner.stop_with_error(&reason);
                None
            }
        }
    }

    pub fn status(&self, name: &str) -> Option<Status> {
        self.applications.lock().running.get(name).map(Application::status)
    }

    /// The status of each application, in the order of their names.
    pub fn statuses(&self) -> Vec<Status> {
        self.statuses_where(|_| true)
    }

    /// The same for the applications with some names.
    pub fn statuses_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Status> {
        let applications = self.applications.lock();
        applications.running.iter().filter(|(name, _)| is_wanted(name)).map(|(_, it)| it.status()).collect()
    }

    /// The clients with which an application runs now.
    pub fn clients_in_use(&self, name: &str) -> Option<Arc<Clients>> {
        self.applications.lock().running.get(name).map(|application| application.runner.clients().clone())
    }

    /// The layout in Kafka, as one of the application's workers last read it.
    pub fn stored_layout(&self, name: &str) -> Option<Layout> {
        self.applications.lock().running.get(name)?.runner.stored_layout()
    }

    pub(super) fn logger_for(&self, revision: &Revision) -> Logger {
        self.services.telemetry.logs.about(&revision.compiled.manifest, None)
    }
}

// Stopping.
impl Supervisor {
    /// Tells an application to stop, and does not wait for that.
    pub fn remove(&self, name: &str) {
        let mut applications = self.applications.lock();
        if let Some((name, application)) = applications.running.remove_entry(name) {
            self.let_go(&mut applications, name, application, "it was removed");
        }
    }

    fn let_go(&self, applications: &mut Applications, name: String, application: Application, cause: &str) {
        self.logger_for(&application.revision).info(format_args!("{name} stops, since {cause}"));
        let leaves_group = true;
        application.runner.leave(Instant::now() + MAX_DRAIN_AT_STOP, leaves_group);
        self.drop_series(&name);
        applications.leaving.insert(name, application.runner);
    }

    /// Stops every application, and waits for that. Returns the names of those that had not left by the deadline.
    pub fn shut_down(&self, deadline: Instant) -> Vec<String> {
        self.tell_all_to_leave(deadline);
        loop {
            let busy = self.applications.lock().poll_not_left();
            if busy.is_empty() || Instant::now() >= deadline {
                self.services.host_tables.shut_down(deadline.min(Instant::now() + MAX_TABLE_SAVE_TIME));
                return busy;
            }
            std::thread::sleep(SHUTDOWN_POLL);
        }
    }

    fn tell_all_to_leave(&self, deadline: Instant) {
        let mut applications = self.applications.lock();
        applications.is_shutting_down = true;
        let time_left = deadline.saturating_duration_since(Instant::now());
        let drain_time = MAX_DRAIN_AT_STOP.min(time_left / DRAIN_SHARE_DIVISOR);
        let leaves_group = false;
        for application in applications.running.values() {
            application.runner.leave(Instant::now() + drain_time, leaves_group);
        }
    }
}

// Keeping the metrics.
impl Supervisor {
    fn count(&self, instrument: &'static Instrument, name: &str) {
        self.services.telemetry.metrics.of_application(instrument, name).add(1);
    }

    /// Lets go of the series of the application's parts that this revision does not have.
    fn keep_series_of(&self, name: &str, revision: &Revision) {
        let parts: Vec<_> = revision.compiled.manifest.parts.iter().map(|part| part.name.as_str()).collect();
        self.services.telemetry.metrics.keep_parts(name, Some(&parts));
    }

    /// Lets go of the series of an application that does not run.
    fn drop_series(&self, name: &str) {
        self.services.telemetry.metrics.keep_parts(name, None);
    }
}
