//! Keeps batches small for a topic whose size limit weir was not told.
//!
//! Quirk "A batch that is too large is not split".

use std::collections::BTreeMap;

use crate::message::TopicId;

/// Only the topics that have refused a batch for its size are here.
#[derive(Default)]
pub(super) struct BatchLimits(BTreeMap<TopicId, BatchLimit>);

struct BatchLimit {
    max_bytes: usize,
    /// What was sent since all was last written, and so may be in one batch.
    used_bytes: usize,
}

impl BatchLimits {
    /// From now on, the topic's batches are half the size of the one that it refused.
    pub fn note_refusal(&mut self, topic: TopicId, batch_bytes: usize) {
        let limit = self.0.entry(topic).or_insert(BatchLimit { max_bytes: usize::MAX, used_bytes: 0 });
        limit.max_bytes = limit.max_bytes.min(batch_bytes / 2);
    }

    /// Counts a record, and says whether the earlier ones must be written before it is sent.
    #[inline]
    pub fn starts_batch(&mut self, topic: TopicId, size: usize) -> bool {
        let Some(limit) = self.0.get_mut(&topic) else { return false };
        let is_full = limit.used_bytes + size > limit.max_bytes;
        if is_full {
            limit.used_bytes = 0;
        }
        limit.used_bytes += size;
        is_full
    }
}
