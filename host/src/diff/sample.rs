//! Chooses the records to compare on, and reads them from Kafka.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;
use indicatif::ProgressBar;

use super::spool::Spool;
use crate::kafka::Kafka;
use crate::layout::Layout;
use crate::manifest::Manifest;
use crate::operations::{PartitionRanges, ranges_of, scan};
use crate::tables::Scratch;
use crate::telemetry::clock;

/// The search for a time goes back two to the power of this in milliseconds, which is further than 1970.
const MAX_AGE_BITS: f64 = 42.0;
const MAX_SEARCH_STEPS: usize = 14;

/// Which of each topic's records are taken. With neither field, all are.
#[derive(Clone, Copy)]
pub struct Extent {
    pub last: Option<u64>,
    /// In milliseconds since the epoch.
    pub since: Option<i64>,
}

/// The records, and what a person should know about them.
pub struct Sample {
    pub spool: Spool,
    pub notes: Vec<String>,
}

pub fn read(
    kafka: &Kafka,
    manifests: &[&Manifest; 2],
    extent: Extent,
    scratch: &Scratch,
    bar: &ProgressBar,
) -> Result<Sample> {
    let mut sample = Sample { spool: Spool::new(scratch.file()?, clock::millis()), notes: Vec::new() };
    let layouts = manifests.map(Layout::of);

    for topic in BTreeSet::from_iter(layouts.iter().flat_map(Layout::inputs)) {
        let is_read_by_both = layouts.iter().all(|layout| layout.inputs().contains(topic));
        let is_written = layouts
            .iter()
            .flat_map(|layout| layout.parts.values())
            .any(|part| part.outputs.iter().any(|it| it == topic));
        // Its records stand for outputs that the other version passes on in another way.
        if is_written && !is_read_by_both {
            continue;
        }
        if kafka.partition_count(topic)?.is_none() {
            sample.notes.push(format!("The topic {topic} does not exist."));
            continue;
        }
        if is_written {
            sample
                .notes
                .push(format!("The parts that read {topic} get both its records and what the versions write to it."));
        }
        read_topic(kafka, topic, extent, &mut sample.spool, bar)?;
    }
    Ok(sample)
}

/// Transaction markers and compacted records take offsets too, so it reaches further back until it has enough.
fn read_topic(
    kafka: &Kafka,
    topic: &str,
    Extent { last, since }: Extent,
    spool: &mut Spool,
    bar: &ProgressBar,
) -> Result<()> {
    let whole = ranges_of(kafka, topic, since)?;
    let wanted = last.unwrap_or(u64::MAX);

    let mut offsets = wanted.saturating_add(wanted / 4);
    loop {
        let ranges = latest_offsets(kafka, topic, &whole, offsets)?;
        let mut count = 0;
        spool.begin(topic);
        scan(kafka, topic, &ranges, bar, |partition, incoming| {
            // A broker that cannot search by time gives earlier records too.
            if incoming.record.timestamp >= since {
                spool.add(topic, partition, &incoming)?;
                count += 1;
            }
            Ok(ControlFlow::Continue(()))
        })?;

        if count >= wanted || ranges == whole {
            spool.keep_last(topic, wanted);
            return Ok(());
        }
        offsets = offsets.saturating_mul(3);
    }
}

/// At least so many of the latest offsets of `whole`. They start at one time, so a quiet partition adds no old records.
fn latest_offsets(kafka: &Kafka, topic: &str, whole: &PartitionRanges, wanted: u64) -> Result<PartitionRanges> {
    let size = |ranges: &PartitionRanges| ranges.iter().map(|(_, range)| range.start.abs_diff(range.end)).sum::<u64>();
    let now = clock::millis();

    let mut enough = whole.clone();
    let (mut too_recent, mut old_enough) = (0.0, MAX_AGE_BITS);
    for _ in 0..MAX_SEARCH_STEPS {
        if size(&enough) <= wanted.saturating_mul(2) {
            break;
        }
        let bits = f64::midpoint(too_recent, old_enough);
        let found = kafka.offset_ranges(topic, 0..whole.len() as i32, Some((now - bits.exp2() as i64).max(0)))?;
        let within_whole = whole
            .iter()
            .zip(found)
            .map(|((partition, all), it)| (*partition, it.start.clamp(all.start, all.end)..all.end));
        match PartitionRanges::from_iter(within_whole) {
            ranges if size(&ranges) >= wanted => (enough, old_enough) = (ranges, bits),
            _ => too_recent = bits,
        }
    }

    for (_, range) in &mut enough {
        range.start = range.start.max(range.end.saturating_sub_unsigned(wanted));
    }
    Ok(enough)
}
