//! The work since the last commit. Dropping it drops that work.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::kafka::{Broker, Result};
use crate::message::{Incoming, Outgoing, Partition};
use crate::parts::Effects;
use crate::telemetry::PendingCounts;
use crate::telemetry::otlp::{Delivery, Span, SpanSink};

#[derive(Default)]
pub struct Epoch {
    /// With exactly-once they wait here, so that a transaction is open only while it commits.
    unsent: Vec<Vec<Outgoing>>,
    spans: Vec<Span>,
    delivery: Option<Delivery>,
    /// Every task is paused until the collector has taken its spans.
    pub awaits_collector: bool,
    pub held_bytes: usize,
    counts: PendingCounts,
    covered: BTreeMap<Partition, Range<i64>>,
    /// How many records were read.
    pub inputs: usize,
    pub last_input: Option<(Partition, i64)>,
    opened: Option<Instant>,
}

impl Epoch {
    /// When it got its first offset, if it has any.
    pub fn opened(&self) -> Option<Instant> {
        self.opened
    }

    pub fn postpone(&mut self, now: Instant) {
        self.opened = Some(now);
    }

    pub fn merge(&mut self, Effects { records, spans, counts, .. }: Effects, from: Partition, inputs: &[Incoming]) {
        self.held_bytes += records.iter().map(|outgoing| outgoing.record.size()).sum::<usize>();
        self.held_bytes += spans.iter().map(|span| 2 * span.size()).sum::<usize>();
        self.unsent.push(records);
        self.spans.extend(spans);
        self.counts.merge(counts);
        self.inputs += inputs.len();
        self.last_input = inputs.last().map(|last| (from, last.offset)).or(self.last_input);
    }

    pub fn cover(&mut self, partition: Partition, offsets: Range<i64>, now: Instant) {
        self.covered.entry(partition).and_modify(|covered| covered.end = offsets.end).or_insert(offsets);
        self.opened.get_or_insert(now);
    }

    pub fn covered(&self) -> &BTreeMap<Partition, Range<i64>> {
        &self.covered
    }

    /// What to commit.
    pub fn offsets(&self) -> Vec<(Partition, i64)> {
        self.covered.iter().map(|(partition, covered)| (*partition, covered.end)).collect()
    }

    pub fn send(&mut self, broker: &mut impl Broker) -> Result<()> {
        self.held_bytes = 0;
        self.unsent.drain(..).try_for_each(|records| records.iter().try_for_each(|outgoing| broker.send(outgoing)))
    }

    pub fn deliver_spans(&mut self, sink: Option<&Arc<dyn SpanSink>>, patience: Duration) {
        if let Some(sink) = sink.filter(|_| !self.spans.is_empty()) {
            self.delivery = Some(sink.clone().submit(std::mem::take(&mut self.spans)));
        }
        self.delivery.take_if(|delivery| delivery.wait(patience));
        self.awaits_collector = self.delivery.is_some();
    }

    /// Lets the counts be seen, once it is committed.
    pub fn publish(self) {
        self.counts.publish();
    }
}
