//! What a batch is made of: a task's records, or the entries that are due in its schedule.

use crate::message::Incoming;
use crate::state::Queue;

/// What a pipeline is to work on next.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Records(&'a [Incoming]),
    /// At most so many of the entries that are due in a queue.
    Due {
        queue: Queue,
        limit: usize,
    },
}

impl Work<'_> {
    /// As many of a queue's due entries as a pipeline takes at once.
    pub fn due(queue: Queue) -> Self {
        Self::Due { queue, limit: usize::MAX }
    }

    /// The most records or entries that it has.
    pub fn count(self) -> usize {
        match self {
            Self::Records(records) => records.len(),
            Self::Due { limit, .. } => limit,
        }
    }

    /// At most the first `count` of them.
    pub fn first(self, count: usize) -> Self {
        let count = count.min(self.count());
        match self {
            Self::Records(records) => Self::Records(&records[..count]),
            Self::Due { queue, .. } => Self::Due { queue, limit: count },
        }
    }
}
