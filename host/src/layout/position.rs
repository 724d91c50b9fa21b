//! weir's own record of how far a task has got. Its JSON is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What a broker without topic ids gives for every topic.
const NO_TOPIC_ID: u128 = 0;

/// The latest time among a partition's records, for each `time` field by which they are read. The records' timestamps
/// are under the empty name.
pub type SourceTimes = BTreeMap<String, i64>;

/// How far a task has got in its partition, and what has come of the records before that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    /// The next offset to process.
    pub offset: i64,
    /// Kafka's id of the topic, which changes when the topic is deleted and made again.
    #[serde(with = "hexadecimal")]
    pub topic_id: u128,
    /// The states that have had records from before the offset. In a repartition topic, this is the state that the
    /// task has begun.
    pub states: BTreeSet<String>,
    /// The parts that have changed a key or used a route.
    pub rekeying: BTreeSet<String>,
    /// Only a source partition of a part that has a time has these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub times: SourceTimes,
}

/// Whether two topic ids may be of the same topic. A missing id tells nothing, so it matches any other.
pub fn is_same_topic(one: u128, other: u128) -> bool {
    one == other || one == NO_TOPIC_ID || other == NO_TOPIC_ID
}

/// Stores a topic id as text, since JSON's numbers are too short for it.
mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(id: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{id:x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(serde::de::Error::custom)
    }
}
