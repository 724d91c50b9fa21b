//! Which dead letters of one partition are still to be sent. It is stored in the application's positions topic.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::message::Record;

const KEY_PREFIX: &str = "replay/";
const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// Of the dead-letter topic.
    #[serde(serialize_with = "write_id", deserialize_with = "read_id")]
    pub topic_id: u128,
    /// No letter from here on has been looked at.
    pub offset: i64,
    /// For each part that nothing reads for, the offset from which none of its letters is sent.
    pub parts: BTreeMap<String, i64>,
    /// Letters that were left out for a reason of their own.
    pub letters: BTreeSet<i64>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Progress {
    pub fn at(topic_id: u128, offset: i64) -> Self {
        Self { topic_id, offset, ..Self::default() }
    }

    /// The partition whose progress a record of the positions topic holds, if any.
    pub fn partition_of(record: &Record) -> Option<i32> {
        str::from_utf8(record.key.as_deref()?).ok()?.strip_prefix(KEY_PREFIX)?.parse().ok()
    }

    /// Gives nothing for a format that it does not know.
    pub fn decode(value: &[u8]) -> Option<Self> {
        let Versioned::<Self> { format, content } = serde_json::from_slice(value).ok()?;
        (format == FORMAT_VERSION && content.first_due() >= 0).then_some(content)
    }

    pub fn record(&self, partition: i32) -> serde_json::Result<Record> {
        let value = serde_json::to_vec(&Versioned { format: FORMAT_VERSION, content: self })?;
        Ok(Record {
            key: Some(format!("{KEY_PREFIX}{partition}").into()),
            value: Some(value.into()),
            ..Record::default()
        })
    }

    pub fn first_due(&self) -> i64 {
        self.parts.values().chain(self.letters.first()).copied().fold(self.offset, i64::min)
    }

    pub fn is_due(&self, offset: i64, part: &str) -> bool {
        offset >= self.offset
            || self.letters.contains(&offset)
            || self.parts.get(part).is_some_and(|&from| offset >= from)
    }

    /// The letter is sent, or never can be. A part's letters must come in order.
    pub fn settle(&mut self, offset: i64, part: &str) {
        self.letters.remove(&offset);
        self.parts.entry(part.into()).and_modify(|from| *from = (offset + 1).max(*from));
    }

    /// The letter stays due, and so do the later ones of its part.
    pub fn keep_part(&mut self, offset: i64, part: &str) {
        // Later letters than one that was left out by itself may have been sent.
        if !self.letters.contains(&offset) {
            self.parts.entry(part.into()).or_insert(offset);
        }
    }

    /// This letter alone stays due.
    pub fn keep_letter(&mut self, offset: i64, part: &str) {
        self.settle(offset, part);
        self.letters.insert(offset);
    }

    /// Every letter before `offset` has been looked at.
    pub fn reach(&mut self, offset: i64) {
        self.offset = self.offset.max(offset);
    }

    /// At the partition's end: forgets the parts that have no letter left out.
    pub fn retain_parts(&mut self, has_letters: impl Fn(&str) -> bool) {
        self.parts.retain(|part, _| has_letters(part));
    }

    /// The partition has nothing before `start` any more.
    pub fn forget_before(&mut self, start: i64) {
        self.reach(start);
        self.letters.retain(|&offset| offset >= start);
        self.parts.values_mut().for_each(|from| *from = start.max(*from));
    }
}

/// As in a task's position.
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
            let (mut progress, mut letters, mut sent) = (Progress::at(u128::MAX, 0), Vec::new(), Vec::new());
            for round in (0..8).rev() {
                letters.extend((0..random.usize(..8)).map(|_| PARTS[random.usize(..3)]));
                let is_last = round == 0;
                let unread: Vec<_> = PARTS.into_iter().filter(|_| !is_last && random.bool()).collect();
                let end = if is_last || random.bool() { letters.len() } else { random.usize(..=letters.len()) };
                let mut held = BTreeSet::new();
                for (offset, &part) in (0..).zip(&letters[..end]).skip(progress.first_due() as usize) {
                    if !progress.is_due(offset, part) {
                        continue;
                    }
                    if unread.contains(&part) {
                        progress.keep_part(offset, part);
                        held.insert(part);
                    } else if !is_last && random.u8(..4) == 0 {
                        progress.keep_letter(offset, part);
                    } else {
                        progress.settle(offset, part);
                        sent.push(offset);
                    }
                    progress.reach(offset + 1);
                }
                if end == letters.len() {
                    progress.retain_parts(|part| held.contains(part));
                }
                progress = Progress::decode(&progress.record(0).unwrap().value.unwrap()).unwrap();
            }
            sent.sort_unstable();
            assert_eq!(sent, Vec::from_iter(0..letters.len() as i64));
            assert_eq!(progress, Progress::at(u128::MAX, letters.len() as i64));
        }
    }

    #[test]
    fn format_2_is_read_and_no_other() {
        let text = r#"{"format":2,"topicId":"ff","offset":9,"parts":{"a":4},"letters":[2]}"#;
        let progress = Progress::decode(text.as_bytes()).unwrap();
        assert_eq!((progress.topic_id, progress.first_due()), (255, 2));
        let record = progress.record(3).unwrap();
        assert_eq!((Progress::partition_of(&record), record.value), (Some(3), Some(text.into())));
        for other in [text.replace(":2,", ":3,"), text.replace(":4", ":-4"), text[..30].into()] {
            assert_eq!(Progress::decode(other.as_bytes()), None);
        }
    }
}
