//! Which dead letters of one partition are still to be sent. It is stored in the application's positions topic.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use anyhow::bail;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::filter::{Facts, Filter};
use crate::kafka::Inspect;
use crate::message::Record;

/// A record's key is this and the partition's number.
const KEY_PREFIX: &str = "replay/";
const FORMAT_VERSION: u32 = 2;

/// How far replays have got in one partition. A dead letter is due until it is sent or given up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The id of the dead-letter topic.
    #[serde(serialize_with = "write_id", deserialize_with = "read_id")]
    pub topic_id: u128,
    /// No dead letter from here on has been looked at.
    pub offset: i64,
    /// For each part that nothing reads for, the offset from which none of its dead letters is sent.
    #[serde(rename = "parts")]
    pub deferred_parts: BTreeMap<String, i64>,
    /// The offsets of the dead letters that were left out for a reason of their own.
    #[serde(rename = "letters")]
    pub deferred_letters: BTreeSet<i64>,
    /// How far replays have got among the letters of each filter. Letters never change, so this says which they closed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filtered: Vec<(Filter, Progress)>,
}

/// A stored value with the number of its format in front.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Reads the latest progress of each partition that has any.
pub fn read_all(positions_topic: &str, inspector: &mut dyn Inspect) -> anyhow::Result<BTreeMap<i32, Progress>> {
    let offset_range = inspector.offset_ranges(&[(positions_topic.into(), 0)])?.remove(0);
    let mut latest_values = BTreeMap::new();
    inspector.scan(positions_topic, &[(0, offset_range)], &mut |incoming| {
        if let Some(partition) = Progress::partition_of(&incoming.record) {
            latest_values.insert(partition, incoming.record.value);
        }
        ControlFlow::Continue(())
    })?;

    let mut by_partition = BTreeMap::new();
    for (partition, value) in latest_values {
        // A tombstone leaves the partition without progress.
        let Some(value) = value else { continue };
        let Some(progress) = Progress::decode(&value) else {
            bail!("{positions_topic} has a replay's position in a format that this release does not know");
        };
        by_partition.insert(partition, progress);
    }
    Ok(by_partition)
}

impl Progress {
    /// Everything from `offset` on is due, and nothing before it.
    pub fn at(topic_id: u128, offset: i64) -> Self {
        Self { topic_id, offset, ..Self::default() }
    }

    /// The partition whose progress a record of the positions topic holds, if any.
    fn partition_of(record: &Record) -> Option<i32> {
        let key = str::from_utf8(record.key.as_deref()?).ok()?;
        key.strip_prefix(KEY_PREFIX)?.parse().ok()
    }

    /// Gives nothing for a format that it does not know.
    fn decode(value: &[u8]) -> Option<Self> {
        let Versioned::<Self> { format, content } = serde_json::from_slice(value).ok()?;
        if format != FORMAT_VERSION || content.first_due() < 0 {
            return None;
        }
        Some(content)
    }

    pub fn to_record(&self, partition: i32) -> serde_json::Result<Record> {
        let key = format!("{KEY_PREFIX}{partition}");
        let value = serde_json::to_vec(&Versioned { format: FORMAT_VERSION, content: self })?;
        Ok(Record { key: Some(key.into()), value: Some(value.into()), ..Record::default() })
    }

    /// The offset from which a replay has to read.
    pub fn first_due(&self) -> i64 {
        let deferred = self.deferred_parts.values().chain(self.deferred_letters.first());
        deferred.copied().fold(self.offset, i64::min)
    }

    /// Whether something that has been looked at is still due.
    pub fn has_deferred(&self) -> bool {
        self.first_due() < self.offset
    }

    pub fn is_due(&self, offset: i64, part: &str) -> bool {
        offset >= self.offset
            || self.deferred_letters.contains(&offset)
            || self.deferred_parts.get(part).is_some_and(|&from| offset >= from)
    }

    /// Whether no replay has closed a letter, with a filter or without.
    pub fn is_open(&self, letter: Facts) -> bool {
        let is_due = |progress: &Self| progress.is_due(letter.offset, letter.part);
        is_due(self) && self.filtered.iter().all(|(filter, progress)| !filter.picks(letter) || is_due(progress))
    }

    /// The progress among a filter's letters.
    pub fn of_filter(&mut self, filter: &Filter) -> &mut Self {
        if filter.picks_all() {
            return self;
        }
        let index = self.filtered.iter().position(|(known, _)| known == filter).unwrap_or_else(|| {
            self.filtered.push((filter.clone(), Self::at(self.topic_id, self.first_due())));
            self.filtered.len() - 1
        });
        &mut self.filtered[index].1
    }

    /// Notes that a dead letter is sent, or never can be. Those of one part must be settled in order.
    pub fn settle(&mut self, offset: i64, part: &str) {
        self.deferred_letters.remove(&offset);
        if let Some(from) = self.deferred_parts.get_mut(part) {
            *from = (offset + 1).max(*from);
        }
    }

    /// Leaves a dead letter due, and with it the later ones of its part.
    pub fn defer_part(&mut self, offset: i64, part: &str) {
        // One that was deferred by itself stays so, since later ones of its part may have been sent.
        if !self.deferred_letters.contains(&offset) {
            self.deferred_parts.entry(part.into()).or_insert(offset);
        }
    }

    /// Leaves this dead letter alone due.
    pub fn defer_letter(&mut self, offset: i64, part: &str) {
        self.settle(offset, part);
        self.deferred_letters.insert(offset);
    }

    /// Notes that every dead letter before `offset` has been looked at.
    pub fn advance_to(&mut self, offset: i64) {
        self.offset = self.offset.max(offset);
    }

    /// Forgets the parts that have no deferred dead letter left. That is known only at the partition's end.
    pub fn retain_parts(&mut self, is_still_deferred: impl Fn(&str) -> bool) {
        self.deferred_parts.retain(|part, _| is_still_deferred(part));
    }

    /// Notes that the partition has no open letter before `start`.
    pub fn forget_before(&mut self, start: i64) {
        self.advance_to(start);
        self.deferred_letters.retain(|&offset| offset >= start);
        for from in self.deferred_parts.values_mut() {
            *from = start.max(*from);
        }
        let first_due = self.first_due();
        self.filtered.retain(|(_, progress)| progress.offset > first_due);
    }
}

/// Writes a topic's id in hexadecimal, as a task's position does.
fn write_id<S: Serializer>(id: &u128, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{id:x}"))
}

fn read_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
    u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARTS: [&str; 3] = ["a", "b", "c"];

    #[test]
    fn each_letter_is_sent_once_whatever_is_left_out_and_wherever_a_replay_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut progress = Progress::at(u128::MAX, 0);
            let mut letters = Vec::new();
            let mut sent = Vec::new();
            for round in (0..8).rev() {
                letters.extend((0..random.usize(..8)).map(|_| PARTS[random.usize(..3)]));
                let is_last = round == 0;
                let unread: Vec<_> = PARTS.into_iter().filter(|_| !is_last && random.bool()).collect();
                let end = if is_last || random.bool() { letters.len() } else { random.usize(..=letters.len()) };
                let mut deferred_parts = BTreeSet::new();
                for (offset, &part) in (0..).zip(&letters[..end]).skip(progress.first_due() as usize) {
                    if !progress.is_due(offset, part) {
                        continue;
                    }
                    if unread.contains(&part) {
                        progress.defer_part(offset, part);
                        deferred_parts.insert(part);
                    } else if !is_last && random.u8(..4) == 0 {
                        progress.defer_letter(offset, part);
                    } else {
                        progress.settle(offset, part);
                        sent.push(offset);
                    }
                    progress.advance_to(offset + 1);
                }
                if end == letters.len() {
                    progress.retain_parts(|part| deferred_parts.contains(part));
                }
                progress = Progress::decode(&progress.to_record(0).unwrap().value.unwrap()).unwrap();
            }
            sent.sort_unstable();
            assert_eq!(sent, Vec::from_iter(0..letters.len() as i64));
            assert_eq!(progress, Progress::at(u128::MAX, letters.len() as i64));
        }
    }

    #[test]
    fn each_letter_is_closed_once_whatever_the_filters_and_wherever_a_replay_ends() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut progress = Progress::at(1, 0);
            let mut letters = Vec::new();
            let mut closed = BTreeSet::new();
            for round in (0..10).rev() {
                for _ in 0..random.usize(..6) {
                    let (part, error) = (PARTS[random.usize(..3)], ["ab", "bc", "c"][random.usize(..3)]);
                    letters.push(Facts { offset: letters.len() as i64, part, error, time: random.i64(0..4) });
                }
                let is_last = round == 0;
                let mut sometimes = || !is_last && random.bool();
                let filter = Filter {
                    parts: BTreeSet::from_iter(sometimes().then(|| PARTS[round % 3].into())),
                    error: sometimes().then(|| "b".into()),
                    since: sometimes().then_some(2),
                };
                let unread = sometimes().then_some(PARTS[round % 2]);
                let end = if sometimes() { random.usize(..=letters.len()) } else { letters.len() };

                let (before, mut first_open, mut has_deferred_part) = (progress.clone(), letters.len() as i64, false);
                for &letter @ Facts { offset, part, .. } in letters[..end].iter().filter(|it| before.is_open(**it)) {
                    if !filter.picks(letter) {
                    } else if unread == Some(part) {
                        progress.of_filter(&filter).defer_part(offset, part);
                        has_deferred_part = true;
                    } else if !is_last && random.u8(..5) == 0 {
                        progress.of_filter(&filter).defer_letter(offset, part);
                    } else {
                        progress.of_filter(&filter).settle(offset, part);
                        assert!(closed.insert(offset), "{offset} is closed twice");
                    }
                    progress.of_filter(&filter).advance_to(offset + 1);
                    if !closed.contains(&offset) {
                        first_open = first_open.min(offset);
                    }
                }
                if end == letters.len() {
                    progress.of_filter(&filter).retain_parts(|part| has_deferred_part && unread == Some(part));
                    progress.forget_before(first_open);
                }

                progress = Progress::decode(&progress.to_record(0).unwrap().value.unwrap()).unwrap();
                for &letter in &letters {
                    assert_eq!(progress.is_open(letter), !closed.contains(&letter.offset));
                }
            }
            assert_eq!(progress, Progress::at(1, letters.len() as i64));
        }
    }

    #[test]
    fn format_2_is_read_and_no_other() {
        let text = r#"{"format":2,"topicId":"ff","offset":9,"parts":{"a":4},"letters":[2]}"#;
        let progress = Progress::decode(text.as_bytes()).unwrap();
        assert_eq!((progress.topic_id, progress.first_due()), (255, 2));
        let record = progress.to_record(3).unwrap();
        assert_eq!((Progress::partition_of(&record), record.value), (Some(3), Some(text.into())));
        for other in [text.replace(":2,", ":3,"), text.replace(":4", ":-4"), text[..30].into()] {
            assert_eq!(Progress::decode(other.as_bytes()), None);
        }
    }
}
