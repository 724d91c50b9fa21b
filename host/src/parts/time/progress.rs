//! How far some source partitions have got, summed up for one part. Its JSON is a stored format.

use serde::{Deserialize, Serialize};

use super::lag::HeldBack;
use crate::layout::TopicPartition;
use crate::message::NO_TIME;

/// An idle partition is checked far more often than this, as long as a host reads it.
const MAX_UNCHECKED_MILLIS: i64 = 10_000;

/// A time, and the source partition that it is of.
#[derive(Clone, Debug, PartialEq, PartialOrd, Eq, Ord, Serialize, Deserialize)]
pub struct SourceTime {
    pub time: i64,
    pub source: TopicPartition,
}

/// The progress of one source partition, or of several together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The least of the latest times of those that are not idle, if any is not.
    pub slowest: Option<SourceTime>,
    /// The greatest time that any has seen.
    pub greatest: i64,
    /// When, by the clock, the last of them had a later time or became idle.
    pub changed_at: i64,
    /// The earliest moment, by the clock, at which one of the idle ones was last seen to be read to its end.
    pub checked: Option<SourceTime>,
    /// The earliest time of an output that a part on the way still holds.
    pub held: Option<i64>,
}

impl Progress {
    /// The progress of the partitions of both.
    pub fn merge(self, other: Self) -> Self {
        Self {
            slowest: least(self.slowest, other.slowest),
            greatest: self.greatest.max(other.greatest),
            changed_at: self.changed_at.max(other.changed_at),
            checked: least(self.checked, other.checked),
            held: least(self.held, other.held),
        }
    }

    /// The progress behind a part whose outputs come `delay` after their times, and which holds one for `held`.
    pub fn behind(mut self, delay: i64, held: Option<i64>) -> Self {
        if let Some(slowest) = &mut self.slowest {
            slowest.time = slowest.time.saturating_sub(delay);
        }
        self.greatest = self.greatest.saturating_sub(delay);
        self.held = least(self.held.map(|earlier| earlier.saturating_sub(delay)), held);
        self
    }

    /// The time that the records have reached.
    pub fn record_time(&self) -> i64 {
        self.slowest.as_ref().map_or(self.greatest, |slowest| slowest.time)
    }

    /// Until when, by the clock, all the idle partitions are known to have been so.
    pub fn checked_at(&self) -> i64 {
        self.checked.as_ref().map_or(i64::MAX, |checked| checked.time)
    }

    /// For how long all the partitions are known to have been idle, if they have a time to go on from.
    pub fn idle_millis(&self) -> Option<i64> {
        let millis = self.checked_at().saturating_sub(self.changed_at);
        (self.slowest.is_none() && self.greatest != NO_TIME && millis >= 0).then_some(millis)
    }

    /// The partition that keeps the time from going on, if any does.
    pub fn held_back_by(self, now: i64) -> Option<HeldBack> {
        let overdue = self.checked.filter(|checked| now.saturating_sub(checked.time) > MAX_UNCHECKED_MILLIS);
        match overdue {
            Some(checked) => Some(HeldBack::new(checked.source, true)),
            None => self.slowest.map(|slowest| HeldBack::new(slowest.source, false)),
        }
    }
}

fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}
