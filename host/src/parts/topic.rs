//! A topic of an application, and what it is for.

use std::sync::Arc;

use crate::message::TopicId;

/// A topic that an application reads or writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub name: Arc<str>,
    pub role: Role,
    pub is_read: bool,
    pub is_written: bool,
}

/// What a topic is for. Each `part` is an index into the manifest's parts.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// The manifest names it, and someone else creates it.
    Named,
    /// It holds event traces.
    Traces,
    DeadLetters,
    /// It holds each task's position, and the application's layout. Only its partition 0 is used.
    Positions,
    /// It holds dead letters that are to enter a part again.
    Replay {
        part: usize,
    },
    /// It ends one stage and starts the next. Its partition `n` owns partition `n` of the changelog.
    Repartition {
        part: usize,
        changelog: Option<TopicId>,
        /// The named topics whose records lead to it.
        sources: Vec<TopicId>,
    },
    /// It holds a part's state.
    Changelog {
        part: usize,
        /// The topic in which an aggregate may have published states before weir kept any, and whether to load those.
        earlier: Option<(TopicId, bool)>,
    },
}

impl Role {
    /// Whether it holds records on their way to a part.
    pub fn is_in_transit(&self) -> bool {
        matches!(self, Self::Repartition { .. } | Self::Replay { .. })
    }
}
