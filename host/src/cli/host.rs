//! The life of a host, from its start to its shutdown. `weir run` and `weir dev` share it.
//!
//! The main thread only waits for signals. The applications are looked after on a thread of their own, since compiling
//! one can take long, and must not hold up a signal.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::process::{ExitStatus, exit};
use super::setup;
use crate::admin::Admin;
use crate::cluster::{self, ApplicationSource, ClusterMember, Reconciler};
use crate::config::Config;
use crate::runtime::{ConfigInForce, HostTables, Refresher, Services, Supervisor, Watcher};
use crate::sandbox::Sandbox;
use crate::state::Tables;
use crate::telemetry::otlp::Exporters;
use crate::telemetry::stderr;

/// How often files and deployments are looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const SUPERVISOR_STACK_BYTES: usize = 8 << 20;

/// The most of the grace period that is kept back for the last exports.
const MAX_EXPORT_TIME: Duration = Duration::from_secs(3);
/// The most of the grace period that goes to leaving the cluster.
const MAX_LEAVE_TIME: Duration = Duration::from_secs(1);
/// A team whose deployments take longer does not keep the host from being ready.
const MAX_WAIT_FOR_TEAMS: Duration = Duration::from_secs(30);

/// What the main thread waits for.
enum Event {
    /// SIGTERM or SIGINT has come.
    Stop,
    /// SIGHUP has come.
    ReloadConfig,
    /// The supervisor's thread has ended.
    Failed(anyhow::Error),
}

/// A process that runs applications.
pub struct Host {
    pub supervisor: Arc<Supervisor>,
    pub admin: Arc<Admin>,
    member: Arc<ClusterMember>,
    exporters: Exporters,
    event_sender: Sender<Event>,
    events: Receiver<Event>,
}

impl Host {
    /// Takes over the signals, and starts the exporters. No application runs before [`Self::serve`].
    pub fn new(config: Config, tables: Arc<dyn Tables>, source: ApplicationSource, runtime: &Runtime) -> Result<Self> {
        let (event_sender, events) = mpsc::channel();
        forward_signals(runtime, &event_sender)?;
        raise_file_limit();
        stderr::start_queue()?;

        let telemetry = setup::telemetry(&config);
        let exporters = Exporters::start(&config, &telemetry, runtime.handle())
            .map_err(|error| config.location("otlp").invalid(format_args!("{error:#}")))?;
        let sandbox = Sandbox::configured(&config, telemetry.runtime_logger())?;
        sandbox.budgets.cpu.start(telemetry.metrics.clone())?;
        let services = Services {
            host_tables: HostTables::new(&config, &telemetry, sandbox.budgets.clone()),
            in_force: Arc::new(ConfigInForce::new(config, None, &telemetry)?).into(),
            sandbox,
            spans: exporters.spans.clone().map(|sender| sender as _),
            tables,
            telemetry,
        };

        let supervisor = Arc::new(Supervisor::new(services));
        let member = ClusterMember::new(supervisor.clone(), source);
        let admin = Arc::new(Admin::new(supervisor.clone(), member.clone()));
        Ok(Self { supervisor, admin, member, exporters, event_sender, events })
    }

    /// Runs until a signal says to stop. `on_started` is called once the applications under `paths` run.
    pub fn serve(
        self,
        config_file: Option<PathBuf>,
        paths: Vec<PathBuf>,
        on_started: impl FnOnce(&Arc<Supervisor>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.spawn_supervisor_thread(paths, on_started)?;
        loop {
            match self.events.recv()? {
                Event::Stop => return self.shut_down(),
                Event::ReloadConfig => self.reload_config(config_file.as_deref()),
                Event::Failed(error) => {
                    let has_applications = !self.supervisor.statuses().is_empty();
                    if has_applications {
                        self.shut_down()?;
                    }
                    return Err(error);
                }
            }
        }
    }

    fn spawn_supervisor_thread(
        &self,
        paths: Vec<PathBuf>,
        on_started: impl FnOnce(&Arc<Supervisor>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let supervisor = self.supervisor.clone();
        let member = self.member.clone();
        let admin = self.admin.clone();
        let event_sender = self.event_sender.clone();

        let builder = std::thread::Builder::new().name("supervisor".into()).stack_size(SUPERVISOR_STACK_BYTES);
        builder.spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| supervise(&supervisor, &member, &admin, paths, on_started)));
            let error = match outcome {
                Ok(Err(error)) => error,
                Err(_panic) => anyhow!("weir has a bug; the lines before this one say where"),
            };
            // If nothing receives it, the process is already ending.
            let _ = event_sender.send(Event::Failed(error));
        })?;
        Ok(())
    }

    fn reload_config(&self, file: Option<&Path>) {
        let logger = self.supervisor.services.telemetry.runtime_logger();
        let reloaded = Config::load(file).and_then(|config| {
            let secrets = config.secrets.clone();
            self.supervisor.reconfigure(config).map_err(|error| secrets.mask_error(error))
        });
        if let Err(error) = reloaded {
            return logger.severe(format_args!("keeps its config, since the file is refused: {error}"));
        }

        self.supervisor.services.config().warnings.iter().for_each(|warning| logger.warning(warning));
        match cluster::follow_teams(&self.member) {
            Ok(()) => logger.info("has reread its config"),
            Err(error) => {
                logger.severe(format_args!("has reread its config, and cannot start a team's threads: {error}"))
            }
        }
    }

    /// Stops the applications, leaves the cluster and sends the last telemetry, all within `shutdownGrace`.
    fn shut_down(self) -> Result<()> {
        let config = self.supervisor.services.config();
        let logger = self.supervisor.services.telemetry.runtime_logger();
        let deadlines = ShutdownDeadlines::from_now(config.shutdown_grace);

        stderr::flush_by(deadlines.stderr);
        self.admin.is_ready.store(false, SeqCst);
        let events = self.events;
        std::thread::spawn(move || force_exit(&events, deadlines.exit));

        logger.info("stops");
        let uncommitted = self.supervisor.shut_down(deadlines.applications);

        let leave_time = (time_until(deadlines.exports) / 3).min(MAX_LEAVE_TIME);
        self.member.leave(Instant::now() + leave_time);

        let is_exported = self.exporters.finish(time_until(deadlines.exports).min(MAX_EXPORT_TIME));
        if !is_exported {
            logger.warning("the collector has not taken the last counts and logs");
        }
        if !uncommitted.is_empty() {
            bail!(
                "{} could not commit within shutdownGrace, and will read those records again",
                uncommitted.join(", ")
            );
        }
        Ok(())
    }
}

/// When each step of a shutdown must be over. The last is just before the grace period's end, when a host is killed.
#[derive(Clone, Copy)]
struct ShutdownDeadlines {
    applications: Instant,
    exports: Instant,
    stderr: Instant,
    exit: Instant,
}

impl ShutdownDeadlines {
    fn from_now(grace: Duration) -> Self {
        let exports = Instant::now() + grace.mul_f64(0.95);
        let export_time = MAX_EXPORT_TIME.min(grace / 4);
        Self {
            applications: exports - export_time,
            exports,
            stderr: exports + grace.mul_f64(0.02),
            exit: exports + grace.mul_f64(0.03),
        }
    }
}

fn time_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

/// Ends the process at the deadline, whatever hangs, or at a second signal to stop.
fn force_exit(events: &Receiver<Event>, deadline: Instant) -> ! {
    loop {
        match events.recv_timeout(time_until(deadline)) {
            Ok(Event::ReloadConfig | Event::Failed(_)) => {}
            Ok(Event::Stop) | Err(_) => exit(ExitStatus::Failure),
        }
    }
}

/// Starts the applications, and then keeps them in line with their files or deployments.
/// It returns only if the start fails.
fn supervise(
    supervisor: &Arc<Supervisor>,
    member: &Arc<ClusterMember>,
    admin: &Admin,
    paths: Vec<PathBuf>,
    on_started: impl FnOnce(&Arc<Supervisor>) -> Result<()>,
) -> Result<Infallible> {
    let mut watcher = Watcher::start(supervisor.clone(), paths)?;
    on_started(supervisor)?;
    cluster::join(member)?;
    // Loading the applications has taken far more than they keep.
    crate::allocator::return_free_memory();

    let mut reconciler = if member.follows_deployments() { Some(Reconciler::new(member.clone())) } else { None };
    let mut refresher = Refresher::new(supervisor.clone(), true);
    let mut started_at = None;
    let mut has_been_ready = false;
    loop {
        supervisor.maintain();
        let has_all_applications = match &mut reconciler {
            Some(reconciler) => reconciler.poll(),
            None => {
                supervisor.complete_rollbacks(|_| true);
                supervisor.follow_pauses(|_| true);
                refresher.poll(|_, _| true);
                true
            }
        };

        // The flag is set only once, since a shutdown clears it while this loop goes on.
        if has_all_applications && !has_been_ready {
            let waited = started_at.get_or_insert_with(Instant::now).elapsed();
            has_been_ready = member.have_teams_started() || waited > MAX_WAIT_FOR_TEAMS;
            admin.is_ready.fetch_or(has_been_ready, SeqCst);
        }

        watcher.poll();
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn forward_signals(runtime: &Runtime, events: &Sender<Event>) -> Result<()> {
    let _entered = runtime.enter();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        let events = events.clone();
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                let event = if kind == SignalKind::hangup() { Event::ReloadConfig } else { Event::Stop };
                let _ = events.send(event);
            }
        });
    }
    Ok(())
}

/// An application takes some twenty descriptors, and the usual soft limit is 1024.
fn raise_file_limit() {
    const WANTED: u64 = 1 << 16;

    // `None` stands for no limit.
    let limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.unwrap_or(u64::MAX).min(WANTED);
    if limit.current.is_some_and(|current| current < allowed) {
        // A host with few applications does well without it.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit });
    }
}
