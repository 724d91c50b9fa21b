//! How far a part's time is behind the clock, and why. Heartbeats carry it, so its JSON is a stored format.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::layout::TopicPartition;

/// The lag of one part, in one task or in the slowest of several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeLag {
    pub part: String,
    /// For a part that has no time yet, it is how long it has been held back.
    pub lag_millis: u64,
    /// It has none while all its source partitions are idle.
    pub held_back_by: Option<HeldBack>,
}

/// The partition that a part's time waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldBack {
    pub topic: String,
    pub partition: i32,
    /// No task says how far the partition has got, so no host may be reading it.
    #[serde(rename = "silent")]
    pub is_silent: bool,
}

impl TimeLag {
    /// The greatest of these for each part, in the order of their names.
    pub fn greatest(lags: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_part = BTreeMap::<String, Self>::new();
        for lag in lags {
            if by_part.get(&lag.part).is_none_or(|other| other.lag_millis < lag.lag_millis) {
                by_part.insert(lag.part.clone(), lag);
            }
        }
        by_part.into_values().collect()
    }
}

impl HeldBack {
    pub(super) fn new((topic, partition): TopicPartition, is_silent: bool) -> Self {
        Self { topic, partition, is_silent }
    }
}

impl fmt::Display for HeldBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note = if self.is_silent { ", of which nothing is heard" } else { "" };
        write!(f, "partition {} of {}{note}", self.partition, self.topic)
    }
}
