//! The thread that looks at this host's applications for `weir debug`, `weir profile` and `weir top`.
//!
//! It never waits for Kafka, so a request ends on time even while that is down.

use std::sync::Arc;
use std::time::Duration;

use super::debugging::apply_debug_requests;
use super::link::ControlLink;
use super::member::ClusterMember;
use super::profiling::Profiler;
use super::usage::UsageMeter;
use crate::kafka::Result;
use crate::telemetry::Logger;

const INTERVAL: Duration = Duration::from_millis(200);

pub fn run(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, _: &Logger) -> Result<()> {
    let mut profiler = Profiler::new();
    let mut usage = UsageMeter::default();
    while !member.is_done_with(link) {
        apply_debug_requests(member);
        profiler.poll(member);
        if let Some(measured) =
            usage.measure_if_due(&member.services().telemetry.metrics, member.config().background_interval)
        {
            *member.usage.lock() = measured;
        }
        std::thread::sleep(INTERVAL);
    }
    Ok(())
}
