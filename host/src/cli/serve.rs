//! The life of a host: `weir run`, and what `weir dev` shares with it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::admin::Admin;
use crate::cluster::{ApplicationSource, ClusterMember, Reconciler};
use crate::config::Config;
use crate::runtime::{Services, Supervisor, Watcher};
use crate::sandbox::Sandbox;
use crate::state::{Disk, Tables};
use crate::telemetry::otlp::Exporters;
use crate::telemetry::stderr;

/// How often files and deployments are looked at.
const TICK: Duration = Duration::from_millis(100);
/// The most of the grace period that is kept back for the last exports.
const EXPORT_TIME: Duration = Duration::from_secs(3);

enum Event {
    Stop,
    Reread,
    Failed(anyhow::Error),
}

pub struct Host {
    pub supervisor: Arc<Supervisor>,
    pub admin: Arc<Admin>,
    member: Arc<ClusterMember>,
    exporters: Exporters,
    events: (mpsc::Sender<Event>, mpsc::Receiver<Event>),
    follows_deployments: bool,
}

pub fn run(config: Config, file: Option<PathBuf>, paths: Vec<PathBuf>) -> Result<()> {
    let runtime = runtime()?;
    let tables = Arc::new(Disk::new(&config.data_directory));
    let host = Host::new(config, tables, paths.is_empty(), runtime)?;
    if let Some(address) = host.supervisor.services.config.admin.listen {
        let bound = host.admin.listen(address, runtime.handle())?;
        host.supervisor
            .services
            .telemetry
            .runtime_logger()
            .info(format_args!("the console, /metrics, /healthz and /readyz are on http://{bound}"));
    }
    host.serve(file, paths, |_| Ok(()))
}

/// It is never dropped, since that would wait for exports that hang.
pub fn runtime() -> Result<&'static Runtime> {
    Ok(Box::leak(
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("network")
            .enable_all()
            .build()?
            .into(),
    ))
}

impl Host {
    pub fn new(config: Config, tables: Arc<dyn Tables>, follows_deployments: bool, runtime: &Runtime) -> Result<Self> {
        let events = mpsc::channel();
        forward_signals(runtime, &events.0)?;
        raise_file_limit();
        stderr::start_queue()?;
        let telemetry = super::telemetry(&config);
        let exporters = Exporters::start(&config, &telemetry, runtime.handle())
            .map_err(|error| config.location("otlp").invalid(format_args!("{error:#}")))?;
        let services = Services {
            sandbox: Sandbox::new(&config.data_directory, telemetry.runtime_logger())?,
            kafka: super::kafka(&config, &telemetry)?,
            spans: exporters.spans.clone().map(|sender| sender as _),
            tables,
            telemetry,
            config,
        };
        let supervisor = Arc::new(Supervisor::new(services));
        let source = if follows_deployments { ApplicationSource::Deployments } else { ApplicationSource::Files };
        let member = ClusterMember::new(supervisor.clone(), source);
        Ok(Self {
            admin: Arc::new(Admin::new(supervisor.clone(), member.clone())),
            supervisor,
            member,
            exporters,
            events,
            follows_deployments,
        })
    }

    /// Runs until a signal says to stop. `started` is called once the applications under `paths` run.
    pub fn serve(
        self,
        file: Option<PathBuf>,
        paths: Vec<PathBuf>,
        started: impl FnOnce(&Arc<Supervisor>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (supervisor, member, admin, failed) =
            (self.supervisor.clone(), self.member.clone(), self.admin.clone(), self.events.0.clone());
        let follower = self.follows_deployments.then(|| Reconciler::new(member.clone()));
        // Compiling can take long, and must not hold up a signal.
        std::thread::Builder::new().name("supervisor".into()).stack_size(8 << 20).spawn(move || {
            let supervise = std::panic::AssertUnwindSafe(|| -> Result<()> {
                let watcher = Watcher::start(supervisor.clone(), paths)?;
                started(&supervisor)?;
                crate::cluster::join(&member)?;
                follow(&supervisor, watcher, follower, &admin.is_ready)
            });
            let ended = std::panic::catch_unwind(supervise)
                .unwrap_or_else(|_| Err(anyhow!("weir has a bug; the lines before this one say where")));
            ended.map_err(|error| failed.send(Event::Failed(error)))
        })?;

        let telemetry = &self.supervisor.services.telemetry;
        loop {
            match self.events.1.recv()? {
                Event::Stop => return self.shut_down(),
                Event::Failed(error) if self.supervisor.statuses().is_empty() => return Err(error),
                Event::Failed(error) => return self.shut_down().and(Err(error)),
                Event::Reread => match Config::load(file.as_deref()) {
                    Ok(config) => {
                        telemetry.reconfigure(&config);
                        telemetry.runtime_logger().info("has reread the log levels and traceSamplePercentage");
                    }
                    Err(error) => telemetry
                        .runtime_logger()
                        .severe(format_args!("keeps its config, since the file is refused: {error}")),
                },
            }
        }
    }

    fn shut_down(self) -> Result<()> {
        let Services { config, telemetry, .. } = &*self.supervisor.services;
        let (logger, grace) = (telemetry.runtime_logger(), config.shutdown_grace);
        let deadline = Instant::now() + grace.mul_f64(0.95);
        stderr::flush_by(deadline + grace.mul_f64(0.02));
        self.admin.is_ready.store(false, SeqCst);
        let events = self.events.1;
        // Whatever hangs, and however impatient the sender is, the process ends.
        std::thread::spawn(move || {
            let last = deadline + grace.mul_f64(0.03);
            while matches!(
                events.recv_timeout(last.saturating_duration_since(Instant::now())),
                Ok(Event::Reread | Event::Failed(_))
            ) {}
            super::exit(1)
        });
        logger.info("stops");
        let busy = self.supervisor.shut_down(deadline - EXPORT_TIME.min(grace / 4));
        let left = || deadline.saturating_duration_since(Instant::now());
        self.member.leave(Instant::now() + (left() / 3).min(Duration::from_secs(1)));
        if !self.exporters.finish(left().min(EXPORT_TIME)) {
            logger.warning("the collector has not taken the last counts and logs");
        }
        if !busy.is_empty() {
            bail!("{} could not commit within shutdownGrace, and will read those records again", busy.join(", "));
        }
        Ok(())
    }
}

fn follow(supervisor: &Supervisor, mut watcher: Watcher, mut follower: Option<Reconciler>, is_ready: &AtomicBool) -> ! {
    let mut has_started = false;
    loop {
        for rollback in supervisor.maintain() {
            follower.iter().for_each(|follower| follower.publish_rollback(&rollback));
        }
        if follower.as_mut().is_none_or(Reconciler::poll) && !std::mem::replace(&mut has_started, true) {
            is_ready.store(true, SeqCst);
        }
        watcher.poll();
        std::thread::sleep(TICK);
    }
}

fn forward_signals(runtime: &Runtime, events: &mpsc::Sender<Event>) -> Result<()> {
    let _entered = runtime.enter();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, events) = (signal(kind)?, events.clone());
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                let _ = events.send(if kind == SignalKind::hangup() { Event::Reread } else { Event::Stop });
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
