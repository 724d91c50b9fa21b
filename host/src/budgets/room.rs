//! Admits applications: by `limits.applications`, and by the host's own memory that they will take.
//!
//! What is admitted cannot be taken back. So half of each budget is kept for the teams in equal parts, and only the
//! rest goes to whoever comes first.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::allowances::{Allowances, CurrentAllowances, Exceeded, Owner};
use crate::limit::Limit;

/// What something needs for as long as it lasts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Need {
    pub applications: usize,
    pub bytes: usize,
}

/// What the teams have reserved.
pub struct Room {
    allowances: Arc<CurrentAllowances>,
    reserved: Mutex<BTreeMap<Owner, Need>>,
}

/// Dropping it gives the room back.
pub struct Reservation {
    room: Arc<Room>,
    team: Owner,
    need: Need,
}

impl Need {
    pub fn of_bytes(bytes: usize) -> Self {
        Self { applications: 0, bytes }
    }

    fn add(&mut self, other: Self) {
        self.applications += other.applications;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }

    fn remove(&mut self, other: Self) {
        self.applications -= other.applications;
        self.bytes -= other.bytes;
    }
}

impl Room {
    pub(super) fn new(allowances: Arc<CurrentAllowances>) -> Self {
        Self { allowances, reserved: Mutex::default() }
    }

    pub(super) fn reserved_bytes(&self) -> usize {
        self.reserved.lock().values().map(|need| need.bytes).sum()
    }

    /// `replaces` is a reservation that the caller drops if it gets this one.
    pub fn reserve(
        self: &Arc<Self>,
        team: Option<&str>,
        need: Need,
        replaces: Option<&Reservation>,
    ) -> Result<Reservation, Exceeded> {
        let team = team.map(String::from);
        let mut reserved = self.reserved.lock();

        let mut after = reserved.clone();
        if let Some(old) = replaces {
            after.entry(old.team.clone()).or_default().remove(old.need);
        }
        after.entry(team.clone()).or_default().add(need);

        // Only what grows is checked, so that a limit which has been lowered does not block a swap.
        let before = replaces.filter(|old| old.team == team).map_or(Need::default(), |old| old.need);
        let allowances = self.allowances.get();
        if need.applications > before.applications {
            check_applications(&allowances, &after, &team)?;
        }
        if need.bytes > before.bytes {
            check_bytes(&allowances, &after, &team, need.bytes)?;
        }

        reserved.entry(team.clone()).or_default().add(need);
        Ok(Reservation { room: self.clone(), team, need })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.room.reserved.lock().entry(self.team.clone()).or_default().remove(self.need);
    }
}

fn check_applications(allowances: &Allowances, after: &BTreeMap<Owner, Need>, team: &Owner) -> Result<(), Exceeded> {
    let limit = Limit::Applications;
    if let Some(own) = allowances.of_team(team)
        && after[team].applications > own.applications
    {
        let what = format!("its team may have no more than {} applications on a host", own.applications);
        return Err(Exceeded { limit, team: team.clone(), what });
    }
    let most = allowances.host.applications;
    if !fits(allowances, after, team, most, |need| need.applications) {
        let what = format!("this host may run no more than {most} applications{}", kept_for_others(allowances));
        return Err(Exceeded { limit, team: None, what });
    }
    Ok(())
}

fn check_bytes(
    allowances: &Allowances,
    after: &BTreeMap<Owner, Need>,
    team: &Owner,
    bytes: usize,
) -> Result<(), Exceeded> {
    let most = allowances.room();
    if fits(allowances, after, team, most, |need| need.bytes) {
        return Ok(());
    }
    let what = format!(
        "this host has no room for {} MiB more in the {} MiB that it has for applications{}",
        bytes.div_ceil(1 << 20),
        most >> 20,
        kept_for_others(allowances)
    );
    Err(Exceeded { limit: Limit::HostMemory, team: None, what })
}

/// Whether a team's amount fits beside what each of the others has, or has kept for it.
fn fits(
    allowances: &Allowances,
    after: &BTreeMap<Owner, Need>,
    team: &Owner,
    most: usize,
    amount: fn(&Need) -> usize,
) -> bool {
    let kept = most / (2 * (allowances.teams.len() + 1));
    let others = allowances.teams.keys().cloned().map(Some).chain([None]).filter(|other| other != team);
    let unused: usize = others.map(|other| kept.saturating_sub(after.get(&other).map_or(0, amount))).sum();
    after.values().map(amount).fold(unused, usize::saturating_add) <= most
}

fn kept_for_others(allowances: &Allowances) -> &'static str {
    if allowances.teams.is_empty() { "" } else { ", of which it keeps a share for each other team" }
}
