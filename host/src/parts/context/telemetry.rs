//! Counts, traces and measures a part's messages where they enter it, leave it or end in it.

use super::PartContext;
use crate::manifest::Direction;
use crate::message::{Message, Outgoing, SpanRef};
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;
use crate::telemetry::{Event, Subpart};

/// A way in which a message ends in a part without failing.
#[derive(Clone, Copy)]
pub enum QuietEnd {
    /// It gave no output, for this reason if the host knows one.
    Filtered(Option<&'static str>),
    Duplicate,
    Tombstone,
    /// An inner join has found no row for it.
    Unmatched,
}

impl PartContext {
    /// Counts, traces and measures a message that enters the part. A merge has no subpart for that.
    #[inline]
    pub fn note_input(&self, subpart: Option<&Subpart>, message: &Message, batch: &mut BatchContext) {
        if let Some(subpart) = subpart {
            self.count_and_trace(subpart, message, &[], batch);
        }
        self.measure(Direction::In, message, None, batch);
    }

    /// Counts, traces and measures a message that leaves the part.
    #[inline]
    pub fn note_output(&self, subpart: &Subpart, message: &Message, links: &[SpanRef], batch: &mut BatchContext) {
        self.count_and_trace(subpart, message, links, batch);
        self.measure(Direction::Out, message, None, batch);
    }

    /// Counts a quiet end. With `traceDetail: full` it is an event too.
    #[inline]
    pub fn note_end(&self, end: QuietEnd, message: &Message, batch: &mut BatchContext) {
        let (series, quoted_name, reason) = match end {
            QuietEnd::Filtered(reason) => (&self.filtered, r#""filtered""#, reason),
            QuietEnd::Unmatched => (&self.filtered, r#""unmatched""#, None),
            QuietEnd::Duplicate => (&self.duplicates, r#""duplicate""#, None),
            QuietEnd::Tombstone => (&self.tombstones, r#""tombstone""#, None),
        };
        batch.effects.counts.add(series, 1);

        if self.telemetry.has_full_detail() {
            let event = Event { quoted_name: quoted_name.as_bytes(), reason, ..Event::default() };
            self.telemetry.trace(message, &event, &mut batch.traces);
        }
    }

    #[inline]
    pub fn count_and_trace(&self, subpart: &Subpart, message: &Message, links: &[SpanRef], batch: &mut BatchContext) {
        subpart.count(1, &mut batch.effects.counts);
        self.telemetry.trace(message, &Event { links, ..subpart.event() }, &mut batch.traces);
    }

    /// Measures a message, or `json` in place of its value. One that has no value is not measured.
    #[inline]
    pub fn measure(&self, from: Direction, message: &Message, json: Option<&[u8]>, batch: &mut BatchContext) {
        let meter = &self.telemetry.meter;
        if meter.measures(from)
            && let Some(json) = json.or(message.json().map(|json| &json.bytes()[..]))
        {
            let effects = &mut batch.effects;
            meter.measure(from, json, message.sampled_span(), &mut effects.measurements, &mut effects.counts);
        }
    }

    /// Stages a message's one record, after its last event.
    #[inline]
    pub fn stage_output(
        &self,
        message: &Message,
        mut outgoing: Outgoing,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let header_bytes = write_traceparent(message, &mut outgoing);
        batch.charge_memory(message.ordinal, header_bytes)?;
        batch.stage(message.ordinal, outgoing);
        self.note_age(message, batch);
        Ok(())
    }

    /// Stages all the records of a message, after its last event. The caller has charged for them, with their headers.
    pub fn stage_outputs(
        &self,
        message: &Message,
        records: impl IntoIterator<Item = Outgoing>,
        batch: &mut BatchContext,
    ) {
        for mut outgoing in records {
            write_traceparent(message, &mut outgoing);
            batch.stage(message.ordinal, outgoing);
        }
        self.note_age(message, batch);
    }

    #[inline]
    fn note_age(&self, message: &Message, batch: &mut BatchContext) {
        if let Some(timestamp) = message.source_timestamp {
            batch.effects.ages.add(&self.age, timestamp, message.sampled_span());
        }
    }
}

/// Has a record name its message's latest event. Gives the bytes of its headers, if they are new.
#[inline]
fn write_traceparent(message: &Message, outgoing: &mut Outgoing) -> usize {
    let Some(trace) = message.trace.as_ref().filter(|trace| trace.writes_header()) else { return 0 };
    outgoing.record.headers = trace.headers_for_output(&outgoing.record.headers);
    outgoing.record.headers.packed().len()
}
