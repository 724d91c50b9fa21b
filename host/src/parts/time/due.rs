//! What a part is told of its time: what has closed, and what is due.

use crate::message::Message;
use crate::state::Queue;

/// How far a part's windows have closed. A window goes by the timestamp that its result will have.
#[derive(Clone, Copy)]
pub struct Closed {
    pub(super) by_parts_time: i64,
    pub(super) delay: i64,
}

impl Closed {
    /// The latest window that has closed for a message.
    ///
    /// The part's time is past the message's watermark only if its partition has been idle, or it is replayed. So the
    /// order of fetches has no say in this.
    #[inline]
    pub fn until(self, message: &Message) -> i64 {
        self.by_parts_time.max(message.watermark.saturating_sub(self.delay))
    }
}

/// The entries that a part is to take from its schedule.
#[derive(Clone, Copy)]
pub struct Due {
    pub queue: Queue,
    /// The latest time that is due.
    pub until: i64,
    /// The most entries to take. It is at least 1.
    pub limit: usize,
}

/// What came of the entries that a part took.
#[derive(Default)]
pub struct Fired {
    pub count: usize,
    /// The messages for the parts that read its stream.
    pub downstream: Vec<Message>,
}
