//! Keeps records in a file, and gives them back in the order of their times, with each partition's in its own order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs::File;
use std::io::{self, Write};
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use crate::message::headers::{put_field, take_field};
use crate::message::{Headers, Incoming, Origin, Record};

/// Each partition has one block in memory, while it is written and while it is read.
const BLOCK_BYTES: usize = 16 << 10;
const NO_TIMESTAMP: i64 = -1;

/// One record of the sample.
#[derive(Clone)]
pub struct Input {
    /// Its place in the order of the sample, from 0.
    pub number: i64,
    pub origin: Origin,
    pub record: Record,
    /// The clock at which it arrives. It never goes back.
    pub time: i64,
}

/// The records of some topics.
pub struct Spool {
    file: File,
    file_bytes: u64,
    /// No record arrives later than this.
    now: i64,
    topics: BTreeMap<Arc<str>, SpooledTopic>,
}

#[derive(Default)]
struct SpooledTopic {
    partitions: BTreeMap<i32, SpooledPartition>,
    count: u64,
    /// So many of its first records are not given back.
    skipped: u64,
}

#[derive(Default)]
struct SpooledPartition {
    blocks: Vec<Range<u64>>,
    unwritten: Vec<u8>,
    /// The greatest timestamp so far.
    time: i64,
}

/// Reads one partition.
struct Cursor<'a> {
    topic: &'a Arc<str>,
    partition: i32,
    spooled: &'a SpooledPartition,
    next_block: usize,
    unread: Bytes,
}

/// Goes through a [`Spool`].
pub struct Inputs<'a> {
    spool: &'a Spool,
    cursors: Vec<Cursor<'a>>,
    /// The time of each cursor's next record, with the cursor's index.
    heads: BinaryHeap<Reverse<(i64, usize)>>,
    to_skip: BTreeMap<&'a str, u64>,
    count: i64,
}

impl Spool {
    pub fn new(file: File, now: i64) -> Self {
        Self { file, file_bytes: 0, now, topics: BTreeMap::new() }
    }

    /// Begins a topic, and forgets what it had.
    pub fn begin(&mut self, topic: &str) {
        self.topics.insert(topic.into(), SpooledTopic::default());
    }

    /// The topic must have been begun.
    pub fn add(&mut self, topic: &str, partition: i32, Incoming { offset, record }: &Incoming) -> io::Result<()> {
        let Some(topic) = self.topics.get_mut(topic) else { return Ok(()) };
        topic.count += 1;
        let spooled = topic.partitions.entry(partition).or_default();
        spooled.time = spooled.time.max(record.timestamp.unwrap_or(0).min(self.now));

        spooled.unwritten.put_i64(spooled.time);
        spooled.unwritten.put_i64(*offset);
        put_record(&mut spooled.unwritten, record);
        if spooled.unwritten.len() >= BLOCK_BYTES {
            let block = std::mem::take(&mut spooled.unwritten);
            self.file.write_all(&block)?;
            spooled.blocks.push(self.file_bytes..self.file_bytes + block.len() as u64);
            self.file_bytes += block.len() as u64;
        }
        Ok(())
    }

    /// Leaves out all but a topic's latest records.
    pub fn keep_last(&mut self, topic: &str, count: u64) {
        if let Some(topic) = self.topics.get_mut(topic) {
            topic.skipped = topic.count.saturating_sub(count);
        }
    }

    /// How many records it gives back of each topic.
    pub fn counts(&self) -> BTreeMap<String, u64> {
        self.topics.iter().map(|(name, topic)| (name.to_string(), topic.count - topic.skipped)).collect()
    }

    /// From the first input's time to the last one's.
    pub fn times(&self) -> Option<RangeInclusive<i64>> {
        let first = self.inputs().ok()?.next()?.ok()?.time;
        let partitions = self.topics.values().flat_map(|topic| topic.partitions.values());
        Some(first..=partitions.map(|partition| partition.time).max()?)
    }

    pub fn inputs(&self) -> io::Result<Inputs<'_>> {
        let to_skip = self.topics.iter().map(|(name, topic)| (&**name, topic.skipped)).collect();
        let mut inputs = Inputs { spool: self, cursors: Vec::new(), heads: BinaryHeap::new(), to_skip, count: 0 };
        for (topic, spooled_topic) in &self.topics {
            for (&partition, spooled) in &spooled_topic.partitions {
                inputs.cursors.push(Cursor { topic, partition, spooled, next_block: 0, unread: Bytes::new() });
                inputs.find_head(inputs.cursors.len() - 1)?;
            }
        }
        Ok(inputs)
    }
}

impl Inputs<'_> {
    fn find_head(&mut self, index: usize) -> io::Result<()> {
        let cursor = &mut self.cursors[index];
        if cursor.unread.is_empty() && cursor.next_block <= cursor.spooled.blocks.len() {
            cursor.unread = match cursor.spooled.blocks.get(cursor.next_block) {
                Some(range) => {
                    let mut block = vec![0; (range.end - range.start) as usize];
                    self.spool.file.read_exact_at(&mut block, range.start)?;
                    block.into()
                }
                None => Bytes::copy_from_slice(&cursor.spooled.unwritten),
            };
            cursor.next_block += 1;
        }
        self.heads.extend(cursor.unread.try_get_i64().ok().map(|time| Reverse((time, index))));
        Ok(())
    }

    fn take_next(&mut self) -> io::Result<Option<Input>> {
        while let Some(Reverse((time, index))) = self.heads.pop() {
            let Cursor { topic, partition, unread, .. } = &mut self.cursors[index];
            let taken = unread.try_get_i64().ok().zip(take_record(unread));
            let (offset, record) = taken.ok_or_else(|| io::Error::other("a scratch file is damaged"))?;
            let origin = Origin { topic: Arc::clone(topic), partition: *partition, offset };
            self.find_head(index)?;

            match self.to_skip.get_mut(&*origin.topic) {
                Some(to_skip @ 1..) => *to_skip -= 1,
                _ => {
                    self.count += 1;
                    return Ok(Some(Input { number: self.count - 1, origin, record, time }));
                }
            }
        }
        Ok(None)
    }
}

impl Iterator for Inputs<'_> {
    type Item = io::Result<Input>;

    fn next(&mut self) -> Option<Self::Item> {
        self.take_next().transpose()
    }
}

pub fn put_record(out: &mut Vec<u8>, Record { key, value, headers, timestamp }: &Record) {
    out.put_i64(timestamp.unwrap_or(NO_TIMESTAMP));
    for field in [key.as_deref(), value.as_deref(), Some(headers.packed())] {
        put_field(out, field);
    }
}

/// Gives none if the bytes are damaged.
pub fn take_record(bytes: &mut Bytes) -> Option<Record> {
    let timestamp = Some(bytes.try_get_i64().ok()?).filter(|&timestamp| timestamp != NO_TIMESTAMP);
    let mut rest = &bytes[..];
    let mut field = || Some(take_field(&mut rest)?.map(|field| bytes.slice_ref(field)));
    let record = Record { key: field()?, value: field()?, headers: Headers::from_packed(field()??), timestamp };
    bytes.advance(bytes.len() - rest.len());
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_records_come_back_whole_by_time_and_in_the_order_of_their_partitions() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30 {
            let mut spool = Spool::new(tempfile::tempfile().unwrap(), 900);
            let mut written = BTreeMap::new();
            for topic in ["a", "b"] {
                spool.begin(topic);
                for offset in 0..random.i64(0..300) {
                    let partition = random.i32(0..4);
                    let record = Record {
                        key: random.bool().then(|| vec![1; random.usize(..3)].into()),
                        value: random.bool().then(|| vec![random.u8(..); random.usize(..2000)].into()),
                        headers: [(&b"h"[..], None)].into_iter().take(random.usize(..2)).collect(),
                        timestamp: (random.u8(..9) > 0).then(|| offset * 3 + random.i64(0..200)),
                    };
                    spool.add(topic, partition, &Incoming { offset, record: record.clone() }).unwrap();
                    written.insert((topic, partition, offset), record);
                }
            }

            let all = Vec::from_iter(spool.inputs().unwrap().map(Result::unwrap));
            assert_eq!(all.len(), written.len());
            assert!(all.is_sorted_by_key(|input| input.time) && all.iter().all(|input| input.time <= 900));
            let mut reached = BTreeMap::new();
            for Input { origin: Origin { topic, partition, offset }, record, .. } in &all {
                assert_eq!(written[&(&**topic, *partition, *offset)], *record);
                assert!(reached.insert((topic, partition), offset) < Some(offset));
            }

            spool.keep_last("a", 10);
            let of_a = |inputs: Vec<Input>| {
                Vec::from_iter(
                    inputs.into_iter().map(|it| it.origin).filter(|it| &*it.topic == "a").map(|it| it.offset),
                )
            };
            let (before, after) = (of_a(all), of_a(spool.inputs().unwrap().map(Result::unwrap).collect()));
            assert_eq!(after, before[before.len().saturating_sub(10)..]);
        }
    }
}
