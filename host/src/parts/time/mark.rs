//! Marks: the records by which a task tells each partition of a repartition topic how far its sources have got.
//!
//! A mark follows the messages that it speaks for, in their transaction. A record has no key, the one header
//! `weir.mark`, and a JSON array with the marks of one worker's tasks.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::layout::TopicPartition;
use crate::message::{Headers, Incoming, Record};

/// The header's value is the format's version.
static HEADERS: LazyLock<Headers> = LazyLock::new(|| [(&b"weir.mark"[..], Some(&b"1"[..]))].into_iter().collect());
/// So many marks fit in any repartition topic's record, even with the longest names.
const MAX_MARKS_PER_RECORD: usize = 500;

/// What one task says to one part.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// The partition that the task reads.
    pub from: TopicPartition,
    /// The part whose time it is for, with its `stateVersion`. It is the one that has the topic, or a later one.
    pub part: String,
    pub progress: Progress,
}

#[inline]
pub fn is_mark(record: &Record) -> bool {
    record.key.is_none() && record.headers.packed() == HEADERS.packed()
}

/// The first of a repartition topic's records, and those after it up to the next mark.
pub fn before_next_mark(records: &[Incoming]) -> &[Incoming] {
    let others = records.iter().skip(1).take_while(|incoming| !is_mark(&incoming.record)).count();
    &records[..records.len().min(1 + others)]
}

pub fn to_records(marks: &[Mark]) -> impl Iterator<Item = Record> {
    marks.chunks(MAX_MARKS_PER_RECORD).map(|marks| {
        let value = serde_json::to_vec(marks).unwrap_or_default();
        Record { value: Some(value.into()), headers: HEADERS.clone(), ..Record::default() }
    })
}

/// Gives none for any other record, and for one that is damaged.
pub fn read(record: &Record) -> Option<Vec<Mark>> {
    serde_json::from_slice(record.value.as_ref().filter(|_| is_mark(record))?).ok()
}
