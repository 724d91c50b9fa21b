//! The records of a positions topic, and what a reader knows from them.
//!
//! | Key | Value |
//! |---|---|
//! | `layout/<generation>` | a [`Layout`] |
//! | `joined` | the generation that a worker has begun to commit with |
//! | `position/<topic>/<partition>/<group>` | a [`Position`] that a task committed |
//! | `adopted/<topic>/<partition>/<group>` | a [`Position`] that was taken from a group's offset |
//! | `unfinished` | an [`Unfinished`] command |

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::model::Layout;
use super::position::{Position, is_same_topic};
use super::unfinished::Unfinished;
use crate::message::{Incoming, Record};

const FORMAT_VERSION: u32 = 2;
/// The most segments that a key has. The last is a group's name, which may itself hold slashes.
const KEY_SEGMENTS: usize = 4;
const UNFINISHED_KEY: &str = "unfinished";

/// A topic's name, and the number of one of its partitions.
pub type TopicPartition = (String, i32);

/// The record at this offset of the positions topic cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("has a record at offset {0} in a format that this release of weir does not know")]
pub struct UnknownFormat(i64);

/// What a reader knows from the records of a positions topic that it has read so far.
#[derive(Default)]
pub struct PositionsLog {
    /// Kafka's id of the positions topic.
    pub topic_id: u128,
    /// The offset up to which the positions topic has been read.
    pub next: i64,
    /// The layout that is in force.
    pub layout: Option<Layout>,
    pub unfinished: Option<Unfinished>,
    last_join: Option<LastJoin>,
    /// For each partition, the latest position of each group.
    positions: BTreeMap<TopicPartition, BTreeMap<String, StoredPosition>>,
}

/// The latest `joined` record.
struct LastJoin {
    generation: u64,
    record_offset: i64,
}

/// A position as it was read from the topic.
struct StoredPosition {
    position: Position,
    recency: Recency,
}

/// Orders positions from the oldest to the newest, first by origin and then by offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Recency {
    origin: Origin,
    record_offset: i64,
}

/// Where a position came from. An adopted one counts as older than any that a task has committed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Adopted,
    Committed,
}

/// The value of a `joined` record.
#[derive(Serialize, Deserialize)]
struct Joined {
    generation: u64,
}

/// The value of any record: its content, with the format's version as one more field.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// The one field that is read before the format of a value is known.
#[derive(Deserialize)]
struct VersionOnly {
    format: u32,
}

// Making records.
impl PositionsLog {
    /// The record with which a task commits its position.
    pub fn position_record(group: &str, topic: &str, partition: i32, position: &Position) -> Record {
        encode(format!("position/{topic}/{partition}/{group}"), position)
    }

    /// The record of a position that was taken from a group. It has a key of its own, so that a late one cannot
    /// replace a task's.
    pub fn adopted_record(group: &str, (topic, partition): &TopicPartition, position: &Position) -> Record {
        encode(format!("adopted/{topic}/{partition}/{group}"), position)
    }

    /// The record that a worker writes before its first commit after each assignment.
    pub fn joined_record(layout: &Layout) -> Record {
        encode("joined".into(), Joined { generation: layout.generation })
    }

    /// The record with which a command begins, or with none ends.
    pub fn unfinished_record(command: Option<Unfinished>) -> Record {
        match command {
            Some(command) => encode(UNFINISHED_KEY.into(), command),
            None => tombstone(UNFINISHED_KEY.into()),
        }
    }

    /// The record of a layout, and a tombstone for the layout before it.
    pub fn layout_records(layout: &Layout) -> Vec<Record> {
        let mut records = vec![encode(layout_key(layout.generation), layout)];
        if let Some(previous) = layout.generation.checked_sub(1) {
            records.push(tombstone(layout_key(previous)));
        }
        records
    }
}

// Reading records.
impl PositionsLog {
    /// An empty log, for the positions topic with this id.
    pub fn of(topic_id: u128) -> Self {
        Self { topic_id, ..Self::default() }
    }

    /// Takes in the topic's next record.
    pub fn apply(&mut self, incoming: &Incoming) -> Result<(), UnknownFormat> {
        let Some(key) = &incoming.record.key else { return Ok(()) };
        let record_offset = incoming.offset;
        if key == UNFINISHED_KEY {
            self.unfinished = incoming.record.value.as_ref().map(|value| decode(value, record_offset)).transpose()?;
        }
        let Some(value) = &incoming.record.value else { return Ok(()) };

        let key = str::from_utf8(key).unwrap_or_default();
        let segments: Vec<_> = key.splitn(KEY_SEGMENTS, '/').collect();
        match segments[..] {
            ["layout", _] => self.apply_layout(decode(value, record_offset)?),
            ["joined"] => {
                let Joined { generation } = decode(value, record_offset)?;
                self.last_join = Some(LastJoin { generation, record_offset });
            }
            ["position", topic, partition, group] => {
                let recency = Recency { origin: Origin::Committed, record_offset };
                self.apply_position(topic, partition, group, value, recency)?;
            }
            ["adopted", topic, partition, group] => {
                let recency = Recency { origin: Origin::Adopted, record_offset };
                self.apply_position(topic, partition, group, value, recency)?;
            }
            // The other keys belong to `weir replay`.
            _ => {}
        }
        Ok(())
    }

    /// Of two hosts that store the same generation at once, the first wins.
    fn apply_layout(&mut self, layout: Layout) {
        let is_newer = self.layout.as_ref().is_none_or(|known| layout.generation > known.generation);
        if is_newer {
            self.layout = Some(layout);
        }
    }

    fn apply_position(
        &mut self,
        topic: &str,
        partition: &str,
        group: &str,
        value: &[u8],
        recency: Recency,
    ) -> Result<(), UnknownFormat> {
        let position: Position = decode(value, recency.record_offset)?;
        if position.offset < 0 {
            return Err(UnknownFormat(recency.record_offset));
        }
        let partition = partition.parse().map_err(|_| UnknownFormat(recency.record_offset))?;

        let by_group = self.positions.entry((topic.into(), partition)).or_default();
        let is_newer = by_group.get(group).is_none_or(|known| known.recency < recency);
        if is_newer {
            by_group.insert(group.into(), StoredPosition { position, recency });
        }
        Ok(())
    }
}

// Answering questions.
impl PositionsLog {
    /// Whether a worker with an earlier layout joined while this layout was being stored.
    pub fn has_late_worker(&self, layout: &Layout) -> bool {
        let Some(join) = &self.last_join else { return false };
        join.generation < layout.generation && join.record_offset >= layout.drained_at
    }

    /// The position from which a partition of an input topic goes on. It is the newest among that of `group` and those
    /// of other groups that fed one of these states.
    pub fn input_position(
        &self,
        partition: &TopicPartition,
        group: &str,
        states: &BTreeSet<String>,
    ) -> Option<&Position> {
        let by_group = self.positions.get(partition)?;
        let relevant = by_group.iter().filter(|(name, stored)| *name == group || stored.has_fed_any_of(states));
        let (_, newest) = relevant.max_by_key(|(_, stored)| stored.recency)?;
        Some(&newest.position)
    }

    /// The furthest that any group has got in a partition of a repartition or replay topic. A position in the topic
    /// with this id beats any in an earlier topic of the same name.
    pub fn transit_position(&self, partition: &TopicPartition, topic_id: u128) -> Option<&Position> {
        let by_group = self.positions.get(partition)?;
        let furthest = by_group.values().max_by_key(|stored| {
            let is_current = is_same_topic(stored.position.topic_id, topic_id);
            (is_current, stored.position.offset, stored.recency)
        })?;
        Some(&furthest.position)
    }

    /// Whether any group has read a topic into one of these states.
    pub fn has_fed(&self, topic: &str, states: &BTreeSet<String>) -> bool {
        let all_partitions = (topic.to_owned(), 0)..=(topic.to_owned(), i32::MAX);
        let mut positions = self.positions.range(all_partitions).flat_map(|(_, by_group)| by_group.values());
        positions.any(|stored| stored.has_fed_any_of(states))
    }

    /// Every group that has read for the application.
    pub fn groups(&self) -> BTreeSet<&str> {
        let with_positions = self.positions.values().flat_map(BTreeMap::keys);
        with_positions.chain(self.layout.iter().map(|layout| &layout.group)).map(String::as_str).collect()
    }

    pub fn has_positions_of(&self, group: &str) -> bool {
        self.positions.values().any(|by_group| by_group.contains_key(group))
    }
}

impl StoredPosition {
    fn has_fed_any_of(&self, states: &BTreeSet<String>) -> bool {
        !self.position.states.is_disjoint(states)
    }
}

fn layout_key(generation: u64) -> String {
    format!("layout/{generation}")
}

fn encode(key: String, content: impl Serialize) -> Record {
    let value = serde_json::to_vec(&Versioned { format: FORMAT_VERSION, content }).ok();
    Record { key: Some(key.into()), value: value.map(Into::into), ..Record::default() }
}

fn tombstone(key: String) -> Record {
    Record { key: Some(key.into()), value: None, ..Record::default() }
}

fn decode<T: DeserializeOwned>(value: &[u8], record_offset: i64) -> Result<T, UnknownFormat> {
    let version: VersionOnly = serde_json::from_slice(value).map_err(|_| UnknownFormat(record_offset))?;
    if version.format != FORMAT_VERSION {
        return Err(UnknownFormat(record_offset));
    }
    serde_json::from_slice(value).map_err(|_| UnknownFormat(record_offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(records: impl IntoIterator<Item = Record>) -> Result<PositionsLog, UnknownFormat> {
        let mut log = PositionsLog::default();
        for (offset, record) in (0..).zip(records) {
            log.apply(&Incoming { offset, record })?;
        }
        Ok(log)
    }

    fn position_at(offset: i64, states: &[&str]) -> Position {
        let states = states.iter().map(|&state| state.into()).collect();
        Position { offset, topic_id: u128::MAX - 1, states, ..Position::default() }
    }

    #[test]
    fn the_first_layout_of_the_greatest_generation_is_in_force() {
        let layout = |generation, group: &str| Layout { generation, group: group.into(), ..Layout::default() };
        let written = [layout(1, "a"), layout(2, "b"), layout(2, "c"), layout(1, "d")];
        assert_eq!(read(written.iter().flat_map(PositionsLog::layout_records)).unwrap().layout, Some(layout(2, "b")));
    }

    #[test]
    fn a_worker_is_late_if_it_joined_with_the_old_layout_after_the_drain() {
        let old = Layout::default();
        let new = Layout { generation: 1, drained_at: 1, ..Layout::default() };
        let is_late = |joined: &[&Layout]| {
            read(joined.iter().map(|layout| PositionsLog::joined_record(layout))).unwrap().has_late_worker(&new)
        };
        assert!(!is_late(&[&old]));
        assert!(is_late(&[&old, &old]));
        assert!(!is_late(&[&old, &new]));
    }

    #[test]
    fn another_group_counts_only_if_it_fed_the_state() {
        let partition = ("in".to_owned(), 3);
        let log = read([
            PositionsLog::position_record("a/1", "in", 3, &position_at(10, &["count"])),
            PositionsLog::position_record("b", "in", 3, &position_at(20, &["count"])),
            PositionsLog::adopted_record("b", &partition, &position_at(5, &["count"])),
        ])
        .unwrap();
        let found = |group, states| log.input_position(&partition, group, &position_at(0, states).states).cloned();
        assert_eq!(found("a/1", &[]), Some(position_at(10, &["count"])));
        assert_eq!(found("a/1", &["count"]), Some(position_at(20, &["count"])));
        assert_eq!(found("c", &["count.2"]), None);
    }

    #[test]
    fn a_later_format_is_refused_and_damage_never_panics() {
        let good = PositionsLog::position_record("a", "in", 0, &position_at(10, &["count"]));
        let text = String::from_utf8(good.value.clone().unwrap().into()).unwrap();
        let later = Record { value: Some(text.replace("\"format\":2", "\"format\":3").into()), ..good.clone() };
        assert!(read([later]).is_err());
        for length in 0..text.len() {
            assert!(read([Record { value: Some(text[..length].to_owned().into()), ..good.clone() }]).is_err());
        }
    }
}
