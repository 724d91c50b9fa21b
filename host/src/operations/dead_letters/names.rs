//! The names of the topics and the group that a replay uses.

use crate::layout;

/// What the name of every replay topic ends with.
pub const REPLAY_TOPIC_SUFFIX: &str = ".replay";

/// The names in Kafka for one application's replay.
pub struct ReplayNames {
    /// What the application's own topics start with, before a dot.
    pub prefix: String,
    pub dead_letter_topic: String,
    pub positions_topic: String,
    /// The group that has a copy of the replay's offsets. This is also the transactional id.
    pub group: String,
}

impl ReplayNames {
    pub fn new(prefix: &str) -> Self {
        Self {
            dead_letter_topic: format!("{prefix}.{}", layout::DEAD_LETTERS),
            positions_topic: format!("{prefix}.{}", layout::POSITIONS),
            group: format!("{prefix}.replay"),
            prefix: prefix.into(),
        }
    }

    pub fn replay_topic(&self, part: &str) -> String {
        format!("{}.{}", self.prefix, layout::replay(part))
    }
}
