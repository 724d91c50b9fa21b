//! Starts a member's threads, and starts their work again whenever Kafka fails it.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::link::ControlLink;
use super::member::{ClusterMember, POLL_INTERVAL};
use super::reconciler::Reconciler;
use super::{heartbeat, leader, observer};
use crate::kafka::{self, Failure};
use crate::telemetry::Logger;

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// Room for a guest's stack while it starts, and for the recursion over the deepest manifest.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// The work of one thread. Whenever it ends it is begun again, until the member is done with the link.
type Job = fn(&Arc<ClusterMember>, &Arc<ControlLink>, &Logger) -> kafka::Result<()>;

/// Makes the member known to its cluster, until [`ClusterMember::leave`]. It does not wait for Kafka.
pub fn join(member: &Arc<ClusterMember>) -> io::Result<()> {
    start_link(member, &member.operator, leader::stand_for_election)?;
    spawn(member, &member.operator, "observer", observer::run)?;
    follow_teams(member)
}

/// Starts the threads of the teams that are new in the config, and ends those of the teams that are gone.
pub fn follow_teams(member: &Arc<ClusterMember>) -> io::Result<()> {
    let config = member.config();
    let mut links = member.teams.lock();
    for (_, link) in links.extract_if(.., |team, _| config.teams.get(team).is_none()) {
        link.is_closed.store(true, SeqCst);
    }

    for team in config.teams.iter() {
        if links.contains_key(&team.name) {
            continue;
        }
        let link = Arc::new(ControlLink { team: Some(team.name.clone()), ..ControlLink::default() });
        links.insert(team.name.clone(), link.clone());
        start_link(member, &link, leader::lead_team)?;
        if member.follows_deployments() {
            spawn(member, &link, "deployments", reconcile)?;
        }
    }
    Ok(())
}

fn start_link(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, lead: Job) -> io::Result<()> {
    // The lock is taken first, so that `leave` cannot miss a thread that has started.
    let mut threads = member.threads.lock();
    threads.retain(|thread| !thread.is_finished());
    threads.push(spawn(member, link, "keepalive", heartbeat::run)?);
    threads.push(spawn(member, link, "leader", lead)?);
    Ok(())
}

/// Each team has a thread for this, so that none waits for another's files, guests or compiler.
fn reconcile(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, _: &Logger) -> kafka::Result<()> {
    let mut reconciler = Reconciler::of_link(member.clone(), link.clone());
    while !member.is_done_with(link) {
        reconciler.poll();
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// `name` is that of the thread and of its logger.
fn spawn(
    member: &Arc<ClusterMember>,
    link: &Arc<ControlLink>,
    name: &'static str,
    job: Job,
) -> io::Result<JoinHandle<()>> {
    let (member, link) = (member.clone(), link.clone());
    let builder = std::thread::Builder::new().name(name.into()).stack_size(THREAD_STACK_BYTES);
    builder.spawn(move || run_with_retries(&member, &link, name, job))
}

fn run_with_retries(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, name: &str, job: Job) {
    let logger = member.services().telemetry.logs.child_logger_of_team(name, link.team.as_deref());
    let mut last_warning = String::new();
    while !member.is_done_with(link) {
        let outcome = catch_unwind(AssertUnwindSafe(|| job(member, link, &logger)));
        let bug = |_| Err(Failure::Broken("weir has a bug; the lines before this one say where".into()));
        let Err(failure) = outcome.unwrap_or_else(bug) else { continue };

        // An outage gets one warning, and not one for each try.
        let warning = format!("waits and tries again: {failure}");
        if warning != last_warning {
            logger.warning(&warning);
            last_warning = warning;
        }

        let retry_at = Instant::now() + RETRY_DELAY;
        while Instant::now() < retry_at && !member.is_done_with(link) {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
