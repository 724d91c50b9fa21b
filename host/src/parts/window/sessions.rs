//! Finds the open sessions that a message joins.
//!
//! A message reaches from its time to a gap later, and messages whose reaches overlap are in one session. But a reach
//! starts only after that of any session which has closed for its message. So whether such a session has already given
//! its result, which depends on the order of fetches, changes nothing.
//!
//! The reaches of a group's sessions never overlap. The latest is the group's *head*, which one lookup finds. Only a
//! message that is out of order needs a scan of the others.

use std::ops::ControlFlow;

use bytes::{Buf, Bytes};

use super::encoding::{damaged, group_prefix};
use crate::message::NO_TIME;
use crate::state::{Expiry, Result, StateStore};

const KEY_KIND: u8 = b's';

/// The reach of a session or of one message. It ends a gap after `last`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    from: i64,
    /// The time of its last message.
    pub last: i64,
}

/// A group's latest session.
#[derive(Clone, Copy)]
struct Head {
    reach: Reach,
    /// No other session has a later `last`.
    others_until: i64,
}

/// The open sessions of one group.
pub struct Sessions {
    /// The head's key. That of another session goes on with its `last`.
    prefix: Bytes,
    gap: i64,
}

impl Reach {
    /// Gives none for a message that is late. Sessions whose last times are at most `closed_until` have closed for it.
    pub fn of_message(time: i64, gap: i64, closed_until: i64) -> Option<Self> {
        (time > closed_until).then(|| Self { from: time.max(closed_until + gap + 1), last: time })
    }

    fn overlaps(self, other: Self, gap: i64) -> bool {
        self.from <= other.last + gap && other.from <= self.last + gap
    }

    fn merge(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), last: self.last.max(other.last) }
    }
}

impl Sessions {
    pub fn of(group_id: &[u8], gap: i64) -> Self {
        Self { prefix: group_prefix(KEY_KIND, group_id).into(), gap }
    }

    /// Makes one session of a message and all that it reaches. Gives the last times that those had.
    pub fn add(&self, message: Reach, store: &mut StateStore) -> Result<Vec<i64>> {
        let Some(head) = self.head(store)? else {
            self.put_head(Head { reach: message, others_until: NO_TIME }, store);
            return Ok(Vec::new());
        };

        let mut reached = self.others_reached(message, head, store)?;
        for session in &reached {
            store.delete(self.key(session.last));
        }
        let reaches_head = message.overlaps(head.reach, self.gap);
        reached.extend(reaches_head.then_some(head.reach));
        let merged = reached.iter().copied().fold(message, Reach::merge);

        if reaches_head {
            self.put_head(Head { reach: merged, ..head }, store);
        } else {
            let (earlier, later) =
                if merged.last < head.reach.last { (merged, head.reach) } else { (head.reach, merged) };
            store.put(self.key(earlier.last), &earlier.from.to_be_bytes(), Expiry::NEVER);
            self.put_head(Head { reach: later, others_until: head.others_until.max(earlier.last) }, store);
        }
        Ok(reached.iter().map(|session| session.last).collect())
    }

    /// Forgets a session that has closed. Sessions close in order, so the head goes last.
    pub fn remove(&self, last: i64, store: &mut StateStore) -> Result<()> {
        let is_head = self.head(store)?.is_some_and(|head| head.reach.last == last);
        store.delete(if is_head { self.prefix.clone() } else { self.key(last) });
        Ok(())
    }

    fn others_reached(&self, message: Reach, head: Head, store: &StateStore) -> Result<Vec<Reach>> {
        let earliest_last = (message.from - self.gap).max(0);
        if head.others_until < earliest_last {
            return Ok(Vec::new());
        }

        let mut found = Vec::new();
        store.scan_between(&self.key(earliest_last), &self.key(head.others_until), |mut entry| {
            let last = entry.key.slice(self.prefix.len()..).try_get_i64().ok();
            let session = last.zip(entry.value.try_get_i64().ok()).map(|(last, from)| Reach { from, last });
            if session.is_some_and(|session| !message.overlaps(session, self.gap)) {
                return ControlFlow::Break(());
            }
            found.push(session.ok_or_else(damaged));
            ControlFlow::Continue(())
        })?;
        found.into_iter().collect()
    }

    fn head(&self, store: &StateStore) -> Result<Option<Head>> {
        let Some(mut stored) = store.get(&self.prefix)? else { return Ok(None) };
        let mut number = || stored.try_get_i64().map_err(|_| damaged());
        Ok(Some(Head { reach: Reach { from: number()?, last: number()? }, others_until: number()? }))
    }

    fn put_head(&self, Head { reach, others_until }: Head, store: &mut StateStore) {
        let numbers = [reach.from, reach.last, others_until].map(i64::to_be_bytes);
        store.put(self.prefix.clone(), numbers.as_flattened(), Expiry::NEVER);
    }

    fn key(&self, last: i64) -> Bytes {
        [&self.prefix[..], &last.to_be_bytes()].concat().into()
    }
}
