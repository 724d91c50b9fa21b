//! Starts a member's two threads, and starts their work again whenever Kafka fails it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::member::{ClusterMember, POLL_INTERVAL};
use super::{heartbeat, leader};
use crate::kafka;
use crate::telemetry::Logger;

const RETRY_DELAY: Duration = Duration::from_secs(2);

/// The work of one thread. It ends without an error only when the member leaves.
type Job = fn(&ClusterMember, &Logger) -> kafka::Result<()>;

/// Makes the member known to its cluster, until [`ClusterMember::leave`]. It does not wait for Kafka.
pub fn join(member: &Arc<ClusterMember>) -> std::io::Result<()> {
    spawn(member, "keepalive", heartbeat::run)?;
    spawn(member, "leader", leader::run)
}

/// `name` is that of the thread and of its logger.
fn spawn(member: &Arc<ClusterMember>, name: &'static str, job: Job) -> std::io::Result<()> {
    // The lock is taken first, so that `leave` cannot miss a thread that has started.
    let mut threads = member.threads.lock();
    let member = member.clone();
    threads.push(std::thread::Builder::new().name(name.into()).spawn(move || run_with_retries(&member, name, job))?);
    Ok(())
}

fn run_with_retries(member: &ClusterMember, name: &str, job: Job) {
    let logger = member.supervisor.services.telemetry.logs.child_logger(name);
    let mut last_warning = String::new();
    while let Err(failure) = job(member, &logger) {
        // An outage gets one warning, and not one for each try.
        let warning = format!("waits and tries again: {failure}");
        if warning != last_warning {
            logger.warning(&warning);
            last_warning = warning;
        }

        let retry_at = Instant::now() + RETRY_DELAY;
        while Instant::now() < retry_at {
            if member.is_leaving() {
                return;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
