//! Reads a topic for a command, and shows how far that has got.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use crate::kafka::Kafka;
use crate::message::Incoming;

/// Some offsets of each of some partitions, which are given by their numbers.
pub type PartitionRanges = Vec<(i32, Range<i64>)>;

/// All that a topic has, or with `since` what it has from that time on.
pub fn ranges_of(kafka: &Kafka, topic: &str, since: Option<i64>) -> Result<PartitionRanges> {
    let partitions = kafka.partition_count(topic)?.with_context(|| format!("the topic {topic} does not exist"))?;
    Ok((0..).zip(kafka.offset_ranges(topic, 0..partitions, since)?).collect())
}

/// As [`Kafka::scan`], for a `visit` that can fail. The bar counts offsets.
pub fn scan(
    kafka: &Kafka,
    topic: &str,
    ranges: &[(i32, Range<i64>)],
    bar: &ProgressBar,
    mut visit: impl FnMut(i32, Incoming) -> Result<ControlFlow<()>>,
) -> Result<()> {
    bar.set_message(format!("reading {topic}"));
    bar.set_position(0);
    bar.set_length(ranges.iter().map(|(_, range)| range.end.saturating_sub(range.start).max(0) as u64).sum());

    let mut reached: HashMap<_, _> = ranges.iter().map(|(partition, range)| (*partition, range.start)).collect();
    let mut failure = None;
    kafka.scan(topic, ranges, |partition, incoming| {
        let before = reached.insert(partition, incoming.offset + 1).unwrap_or(incoming.offset);
        bar.inc(before.abs_diff(incoming.offset + 1));
        visit(partition, incoming).unwrap_or_else(|error| {
            failure = Some(error);
            ControlFlow::Break(())
        })
    })?;
    failure.map_or(Ok(()), Err)
}
