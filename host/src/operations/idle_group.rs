//! Makes sure that an application's consumer group is its own, and that nothing reads in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::kafka::{GroupAdmin, Inspect, Inspector, Kafka};
use crate::layout::GroupOffset;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Waits until the group has no members. That of a host which was killed stays until its session ends.
pub fn await_no_members(kafka: &Kafka, group: &str, timeout: Duration) -> Result<()> {
    let deadline = Instant::now() + timeout;
    let mut groups = GroupAdmin::default();
    loop {
        let Some(member) = groups.members(kafka, group)?.pop() else { return Ok(()) };
        ensure!(
            Instant::now() < deadline,
            "the group {group} still has a member, with the client id {}, which would go on reading; stop that",
            member.client_id
        );
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Fails if an application other than the one with this prefix has offsets in the group.
pub fn check_owner(kafka: &Arc<Kafka>, prefix: &str, group: &str) -> Result<()> {
    let partitions = GroupAdmin::default().partitions(kafka, group)?;
    let offsets = Inspector::new(kafka, prefix).group_offsets(group, &partitions)?;
    if let Some(owner) = offsets.iter().flatten().filter_map(GroupOffset::owner).find(|owner| *owner != prefix) {
        bail!("the group {group} also has the offsets of {owner}; give one of the two another `groupIdSuffix`");
    }
    Ok(())
}
