//! Finds the events of one trace in the traces topic.

use std::ops::ControlFlow;
use std::time::Duration;

use super::event::Event;
use crate::kafka::{Kafka, Result};
use crate::message::{Corr, Record};
use crate::telemetry::clock;

/// Calls `found` for each event of the trace `corr` that is no older than `max_age`.
///
/// It reads every partition, since an id moves to another when the topic grows.
pub fn visit(
    kafka: &Kafka,
    topic: &str,
    partitions: i32,
    corr: Corr,
    max_age: Duration,
    mut found: impl FnMut(Event),
) -> Result<()> {
    let trace_id = corr.lower_case();
    let since_millis = (clock::millis() - max_age.as_millis() as i64).max(0);
    let ranges = kafka.offset_ranges(topic, 0..partitions, Some(since_millis))?;
    let ranges_by_partition: Vec<_> = (0..).zip(ranges).collect();

    kafka.scan(topic, &ranges_by_partition, |_, incoming| {
        if let Some(event) = read_if_of_trace(&incoming.record, &trace_id) {
            found(event);
        }
        ControlFlow::Continue(())
    })
}

/// `trace_id` is in lower case.
fn read_if_of_trace(record: &Record, trace_id: &[u8]) -> Option<Event> {
    // Looking at the key saves decoding nearly every record.
    if let Some(key) = record.key.as_deref().and_then(Corr::parse)
        && key.lower_case() != trace_id
    {
        return None;
    }
    Event::read(record).filter(|event| event.trace_id.as_bytes() == trace_id)
}
