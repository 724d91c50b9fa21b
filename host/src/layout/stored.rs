//! The records of a positions topic, and what a reader knows from them.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Layout, Position, is_same_topic};
use crate::message::{Incoming, Record};

const FORMAT_VERSION: u32 = 2;

/// A topic's name, and the number of one of its partitions.
pub type TopicPartition = (String, i32);

#[derive(Debug, thiserror::Error)]
#[error("has a record at offset {0} in a format that this release of weir does not know")]
pub struct UnknownFormat(i64);

#[derive(Default)]
pub struct PositionsLog {
    /// Of the positions topic.
    pub topic_id: u128,
    /// The offset up to which that has been read.
    pub next: i64,
    pub layout: Option<Layout>,
    /// The generation that a worker last began to commit with, and the offset of the record that says so.
    joined: Option<(u64, i64)>,
    /// For each partition, by group.
    positions: BTreeMap<TopicPartition, BTreeMap<String, Entry>>,
}

struct Entry {
    position: Position,
    /// Later ones are greater. An adopted one comes before any that a task has committed.
    order: (bool, i64),
}

#[derive(Serialize, Deserialize)]
struct Joined {
    generation: u64,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl PositionsLog {
    /// Before anything is read of the positions topic with this id.
    pub fn of(topic_id: u128) -> Self {
        Self { topic_id, ..Self::default() }
    }

    pub fn position_record(group: &str, topic: &str, partition: i32, position: &Position) -> Record {
        record(format!("position/{topic}/{partition}/{group}"), Some(position))
    }

    /// A position that was taken from a group. It has a key of its own, so that a late one cannot replace a task's.
    pub fn adopted_record(group: &str, (topic, partition): &TopicPartition, position: &Position) -> Record {
        record(format!("adopted/{topic}/{partition}/{group}"), Some(position))
    }

    /// A worker writes this before its first commit after each assignment.
    pub fn joined_record(layout: &Layout) -> Record {
        record("joined".into(), Some(Joined { generation: layout.generation }))
    }

    /// Whether a worker with an earlier layout got in while this one was being stored.
    pub fn has_late_worker(&self, layout: &Layout) -> bool {
        self.joined.is_some_and(|(generation, offset)| generation < layout.generation && offset >= layout.drained_at)
    }

    /// The layout, and a tombstone for the one before it.
    pub fn layout_records(layout: &Layout) -> Vec<Record> {
        let key = |generation| format!("layout/{generation}");
        let earlier = layout.generation.checked_sub(1).map(|generation| record(key(generation), None::<()>));
        [record(key(layout.generation), Some(layout))].into_iter().chain(earlier).collect()
    }

    /// Takes the topic's next record. Other keys are those of `weir replay`.
    pub fn apply(&mut self, Incoming { offset, record }: &Incoming) -> Result<(), UnknownFormat> {
        let (Some(key), Some(value)) = (&record.key, &record.value) else { return Ok(()) };
        let unknown = || UnknownFormat(*offset);
        match str::from_utf8(key).unwrap_or_default().splitn(4, '/').collect::<Vec<_>>()[..] {
            ["layout", _] => {
                let layout: Layout = decode(value).ok_or_else(unknown)?;
                // Of two hosts that change it at once, the first wins.
                if self.layout.as_ref().is_none_or(|known| layout.generation > known.generation) {
                    self.layout = Some(layout);
                }
            }
            ["joined"] => self.joined = Some((decode::<Joined>(value).ok_or_else(unknown)?.generation, *offset)),
            [kind @ ("position" | "adopted"), topic, partition, group] => {
                let position = decode(value).filter(|position: &Position| position.offset >= 0).ok_or_else(unknown)?;
                let entry = Entry { position, order: (kind == "position", *offset) };
                let groups =
                    self.positions.entry((topic.into(), partition.parse().map_err(|_| unknown())?)).or_default();
                if groups.get(group).is_none_or(|known| known.order < entry.order) {
                    groups.insert(group.into(), entry);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Where an input goes on: from its group's position, or from that of another which fed one of these states.
    pub fn input_position(&self, place: &TopicPartition, group: &str, states: &BTreeSet<String>) -> Option<&Position> {
        let entries = self.positions.get(place)?.iter();
        let entries = entries.filter(|(own, entry)| *own == group || !entry.position.states.is_disjoint(states));
        entries.max_by_key(|(_, entry)| entry.order).map(|(_, entry)| &entry.position)
    }

    /// The furthest that any group has got in a topic of weir's own.
    pub fn transit_position(&self, place: &TopicPartition, topic_id: u128) -> Option<&Position> {
        let rank =
            |Entry { position, order }: &&Entry| (is_same_topic(position.topic_id, topic_id), position.offset, *order);
        self.positions.get(place)?.values().max_by_key(rank).map(|entry| &entry.position)
    }

    /// Whether any group has read a topic into one of these states.
    pub fn has_fed(&self, topic: &str, states: &BTreeSet<String>) -> bool {
        let partitions = self.positions.range((topic.to_owned(), 0)..=(topic.to_owned(), i32::MAX));
        partitions.flat_map(|(_, groups)| groups.values()).any(|entry| !entry.position.states.is_disjoint(states))
    }

    pub fn has_positions_of(&self, group: &str) -> bool {
        self.positions.values().any(|groups| groups.contains_key(group))
    }
}

fn record(key: String, content: Option<impl Serialize>) -> Record {
    let value = content.and_then(|content| serde_json::to_vec(&Versioned { format: FORMAT_VERSION, content }).ok());
    Record { key: Some(key.into()), value: value.map(Into::into), ..Record::default() }
}

fn decode<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Version { format } = serde_json::from_slice(value).ok()?;
    (format == FORMAT_VERSION).then(|| serde_json::from_slice(value).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(records: impl IntoIterator<Item = Record>) -> Result<PositionsLog, UnknownFormat> {
        let mut stored = PositionsLog::default();
        (0..).zip(records).try_for_each(|(offset, record)| stored.apply(&Incoming { offset, record }))?;
        Ok(stored)
    }

    fn at(offset: i64, states: &[&str]) -> Position {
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
        let (old, new) = (Layout::default(), Layout { generation: 1, drained_at: 1, ..Layout::default() });
        let is_late = |joined: &[&Layout]| {
            read(joined.iter().map(|own| PositionsLog::joined_record(own))).unwrap().has_late_worker(&new)
        };
        assert_eq!([is_late(&[&old]), is_late(&[&old, &old]), is_late(&[&old, &new])], [false, true, false]);
    }

    #[test]
    fn another_group_counts_only_if_it_fed_the_state() {
        let place = ("in".to_owned(), 3);
        let stored = read([
            PositionsLog::position_record("a/1", "in", 3, &at(10, &["count"])),
            PositionsLog::position_record("b", "in", 3, &at(20, &["count"])),
            PositionsLog::adopted_record("b", &place, &at(5, &["count"])),
        ])
        .unwrap();
        let found = |group, states| stored.input_position(&place, group, &at(0, states).states).cloned();
        assert_eq!(found("a/1", &[]), Some(at(10, &["count"])));
        assert_eq!(found("a/1", &["count"]), Some(at(20, &["count"])));
        assert_eq!(found("c", &["count.2"]), None);
    }

    #[test]
    fn a_later_format_is_refused_and_damage_never_panics() {
        let good = PositionsLog::position_record("a", "in", 0, &at(10, &["count"]));
        let text = String::from_utf8(good.value.clone().unwrap().into()).unwrap();
        let later = Record { value: Some(text.replace("\"format\":2", "\"format\":3").into()), ..good.clone() };
        assert!(read([later]).is_err());
        for length in 0..text.len() {
            assert!(read([Record { value: Some(text[..length].to_owned().into()), ..good.clone() }]).is_err());
        }
    }
}
