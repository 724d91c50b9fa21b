//! Keeps batches small for a topic whose limit weir was not told. librdkafka does not split one that is refused.

use std::collections::BTreeMap;

use crate::message::TopicId;

/// Only the topics that have refused a batch for its size are here.
#[derive(Default)]
pub(super) struct BatchLimits(BTreeMap<TopicId, Limit>);

struct Limit {
    bytes: usize,
    /// What was sent since all was last written, and so may be in one batch.
    used: usize,
}

impl BatchLimits {
    pub fn note_refusal(&mut self, topic: TopicId, batch_bytes: usize) {
        let limit = self.0.entry(topic).or_insert(Limit { bytes: usize::MAX, used: 0 });
        limit.bytes = limit.bytes.min(batch_bytes / 2);
    }

    /// Counts a record, and says whether the earlier ones must be written before it is sent.
    #[inline]
    pub fn starts_batch(&mut self, topic: TopicId, size: usize) -> bool {
        let Some(limit) = self.0.get_mut(&topic) else { return false };
        let is_full = limit.used + size > limit.bytes;
        limit.used = if is_full { size } else { limit.used + size };
        is_full
    }
}
