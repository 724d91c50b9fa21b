//! How far a task has got: weir's own record of that, and the copy in the consumer group.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Format 1 has this on an offset that was committed together with state.
const STATE_MARK_1: &str = "weir.state.1";
const MARK: &str = "weir.2";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    /// The next to process.
    pub offset: i64,
    #[serde(with = "hexadecimal")]
    pub topic_id: u128,
    /// The states that have had records from before the offset. In a repartition topic, the state that it has begun.
    pub states: BTreeSet<String>,
    /// The parts that have changed a key or used a route.
    pub rekeying: BTreeSet<String>,
}

/// A broker that has no topic ids gives 0, which tells nothing.
pub fn is_same_topic(one: u128, other: u128) -> bool {
    one == other || one == 0 || other == 0
}

/// An offset in a consumer group.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupOffset {
    pub offset: i64,
    pub committed_by: CommittedBy,
}

/// Who committed an offset, as its metadata says. An `owner` is what an application's own topics start with.
#[derive(Clone, Debug, PartialEq)]
pub enum CommittedBy {
    /// A person, another program, or format 1 without state.
    None,
    /// Format 1, together with state.
    State1,
    /// A host that found no offset there, before it joined the group.
    Start { owner: String, topic_id: u128 },
    /// A task, as a copy of its position.
    Copy { owner: String, topic_id: u128 },
}

impl GroupOffset {
    pub fn read(offset: i64, metadata: &[u8]) -> Self {
        let words: Vec<_> = str::from_utf8(metadata).unwrap_or_default().split(' ').collect();
        let committed_by = match words[..] {
            [STATE_MARK_1] => CommittedBy::State1,
            // A tool that moves an offset may keep its metadata.
            [MARK, kind, owner, topic_id, marked] if marked.parse() == Ok(offset) => {
                match (kind, owner.into(), u128::from_str_radix(topic_id, 16)) {
                    ("start", owner, Ok(topic_id)) => CommittedBy::Start { owner, topic_id },
                    ("copy", owner, Ok(topic_id)) => CommittedBy::Copy { owner, topic_id },
                    _ => CommittedBy::None,
                }
            }
            _ => CommittedBy::None,
        };
        Self { offset, committed_by }
    }

    pub fn metadata(&self) -> String {
        match &self.committed_by {
            CommittedBy::None => String::new(),
            CommittedBy::State1 => STATE_MARK_1.into(),
            CommittedBy::Start { owner, topic_id } => format!("{MARK} start {owner} {topic_id:x} {}", self.offset),
            CommittedBy::Copy { owner, topic_id } => format!("{MARK} copy {owner} {topic_id:x} {}", self.offset),
        }
    }

    pub fn owner(&self) -> Option<&str> {
        match &self.committed_by {
            CommittedBy::Start { owner, .. } | CommittedBy::Copy { owner, .. } => Some(owner),
            CommittedBy::None | CommittedBy::State1 => None,
        }
    }
}

/// JSON's numbers are too short for a topic's id.
mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(id: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{id:x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_comes_back_unless_its_offset_was_moved() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (owner, topic_id, offset) = ("weir.shop-prod.a_b".to_owned(), random.u128(..), random.i64(0..i64::MAX));
            let committed_by = if random.bool() {
                CommittedBy::Start { owner, topic_id }
            } else {
                CommittedBy::Copy { owner, topic_id }
            };
            let written = GroupOffset { offset, committed_by };
            let mut metadata = written.metadata().into_bytes();
            assert_eq!(GroupOffset::read(offset, &metadata), written);
            assert_eq!(GroupOffset::read(offset + 1, &metadata).committed_by, CommittedBy::None);
            metadata.insert(random.usize(..metadata.len()), 0xff);
            assert_eq!(GroupOffset::read(offset, &metadata).committed_by, CommittedBy::None);
        }
        assert_eq!(GroupOffset::read(3, b"weir.state.1").committed_by, CommittedBy::State1);
    }
}
