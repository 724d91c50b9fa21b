//! The work that a worker has done since its last commit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::local_queues::LocalQueues;
use crate::kafka::{Broker, Result};
use crate::message::{Incoming, Outgoing, Partition};
use crate::parts::{Effects, Topology};
use crate::telemetry::declared::{Measurements, SeriesTotal};
use crate::telemetry::otlp::{Delivery, Span, SpanSink};
use crate::telemetry::{PendingAges, PendingCounts};

/// A span counts with this many times its size against the limit of a commit.
const SPAN_WEIGHT: usize = 2;

/// Identifies one input record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputId {
    pub partition: Partition,
    pub offset: i64,
}

/// The outputs, spans, counts and offsets of all tasks since the last commit. Dropping it drops that work.
///
/// The changes to state are not here. They wait in each task's store.
#[derive(Default)]
pub struct PendingCommit {
    /// The outputs, batch by batch. With exactly-once they wait here, so that a transaction is open only while it
    /// commits.
    unsent: Vec<Vec<Outgoing>>,
    pub local: LocalQueues,
    spans: Vec<Span>,
    /// The spans that the collector has been given, and has not yet taken.
    span_delivery: Option<Delivery>,
    held_bytes: usize,
    counts: PendingCounts,
    ages: PendingAges,
    /// They become records when the commit begins, so that it has one for many messages.
    measurements: Measurements,
    totals: Vec<SeriesTotal>,
    /// For each partition, the offsets that are processed.
    offset_ranges: BTreeMap<Partition, Range<i64>>,
    input_count: usize,
    last_input: Option<InputId>,
    /// For each partition, how many entries of its task's schedule have been fired.
    due_counts: BTreeMap<Partition, usize>,
    opened_at: Option<Instant>,
}

impl PendingCommit {
    /// Whether there is no offset to commit.
    pub fn is_empty(&self) -> bool {
        self.opened_at.is_none()
    }

    /// When the first offset was added. The commit interval runs from then.
    pub fn opened_at(&self) -> Option<Instant> {
        self.opened_at
    }

    /// Has the commit interval start again.
    pub fn postpone(&mut self, now: Instant) {
        self.opened_at = Some(now);
    }

    /// The size of the outputs, spans and measurements that were added since the last send.
    pub fn held_bytes(&self) -> usize {
        self.held_bytes + self.local.bytes() + self.measurements.size()
    }

    /// How many input records were processed.
    pub fn input_count(&self) -> usize {
        self.input_count
    }

    pub fn last_input(&self) -> Option<InputId> {
        self.last_input
    }

    /// Adds what came of some input records of one partition.
    pub fn add_effects(&mut self, effects: Effects, partition: Partition, inputs: &[Incoming]) {
        let Effects { records, spans, counts, ages, measurements, totals, .. } = effects;
        self.held_bytes += records.iter().map(|outgoing| outgoing.record.size()).sum::<usize>();
        self.held_bytes += spans.iter().map(|span| SPAN_WEIGHT * span.size()).sum::<usize>();
        self.unsent.push(records);
        self.spans.extend(spans);
        self.counts.merge(counts);
        self.ages.merge(ages);
        self.measurements.merge(measurements);
        self.totals.extend(totals);

        self.input_count += inputs.len();
        if let Some(last) = inputs.last() {
            self.last_input = Some(InputId { partition, offset: last.offset });
        }
    }

    pub fn add_due_count(&mut self, partition: Partition, count: usize) {
        if count > 0 {
            *self.due_counts.entry(partition).or_default() += count;
        }
    }

    pub fn due_counts(&self) -> &BTreeMap<Partition, usize> {
        &self.due_counts
    }

    /// Adds records that no batch has just given, such as marks, after all the outputs so far.
    pub fn add_records(&mut self, records: Vec<Outgoing>) {
        self.unsent.push(records);
    }

    /// Adds the next processed offsets of a partition.
    pub fn add_offsets(&mut self, partition: Partition, offsets: Range<i64>, now: Instant) {
        let range = self.offset_ranges.entry(partition).or_insert(offsets.clone());
        range.end = offsets.end;
        self.opened_at.get_or_insert(now);
    }

    /// Has a partition's offset committed though it has processed nothing new.
    pub fn add_unmoved_offset(&mut self, partition: Partition, offset: i64, now: Instant) {
        self.add_offsets(partition, offset..offset, now);
    }

    pub fn offset_ranges(&self) -> &BTreeMap<Partition, Range<i64>> {
        &self.offset_ranges
    }

    /// For each partition, the offset to commit.
    pub fn offsets_to_commit(&self) -> Vec<(Partition, i64)> {
        self.offset_ranges.iter().map(|(partition, range)| (*partition, range.end)).collect()
    }

    /// Turns the measurements into outputs.
    pub fn stage_measurements(&mut self, topology: &Topology) {
        self.unsent.push(topology.measurement_records(std::mem::take(&mut self.measurements)));
    }

    /// Hands the outputs that are not yet sent to the producer, in order.
    pub fn send_outputs(&mut self, broker: &mut impl Broker) -> Result<()> {
        self.held_bytes = 0;
        for batch in self.unsent.drain(..) {
            for outgoing in &batch {
                broker.send(outgoing)?;
            }
        }
        Ok(())
    }

    /// Gives any new spans to the collector, and waits at most `timeout` for it to take them.
    pub fn deliver_spans(&mut self, sink: Option<&Arc<dyn SpanSink>>, timeout: Duration) {
        if let Some(sink) = sink
            && !self.spans.is_empty()
        {
            let spans = std::mem::take(&mut self.spans);
            self.span_delivery = Some(sink.clone().submit(spans));
        }

        let Some(delivery) = &self.span_delivery else { return };
        let is_delivered = delivery.wait(timeout);
        if is_delivered {
            self.span_delivery = None;
        }
    }

    /// Whether the collector has yet to take the spans. Every task is paused until it has.
    pub fn awaits_collector(&self) -> bool {
        self.span_delivery.is_some()
    }

    /// Lets the counts and the ages be seen, and gives the totals that have changed. Call it once the work is
    /// committed.
    pub fn publish(self, now_millis: i64) -> Vec<SeriesTotal> {
        self.counts.publish();
        self.ages.publish(now_millis);
        self.totals
    }
}
