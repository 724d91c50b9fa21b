//! Turns what the parts have staged in a batch into its effects.

use crate::message::{Outgoing, Record, TopicId};
use crate::parts::batch::{BatchContext, BatchInfo};
use crate::parts::compiled::CompiledApplication;
use crate::parts::effects::Effects;
use crate::telemetry::EventTraces;

pub fn into_effects(batch: BatchContext, compiled: &CompiledApplication) -> Effects {
    let BatchContext { mut records, traces, mut effects, info, .. } = batch;
    if let Some(topic) = compiled.topology.traces {
        add_event_traces(traces, topic, compiled, info, &mut effects);
    }

    // Records for one topic mostly follow each other, so they are counted a run at a time.
    for run in records.chunk_by(|a, b| a.outgoing.topic == b.outgoing.topic) {
        let topic = run[0].outgoing.topic;
        effects.counts.add(&compiled.topic_counters[topic.0].written, run.len() as u64);
    }

    // Parts that write to one topic must keep the order of their inputs.
    if !records.is_sorted_by_key(|staged| staged.ordinal) {
        records.sort_by_cached_key(|staged| staged.ordinal);
    }
    effects.records.extend(records.into_iter().map(|staged| staged.outgoing));
    effects
}

/// An event trace that cannot be written is dropped and counted, since it must not fail its message.
fn add_event_traces(
    traces: EventTraces,
    topic: TopicId,
    compiled: &CompiledApplication,
    info: &BatchInfo,
    effects: &mut Effects,
) {
    let topic_info = &info.topic_info[topic.0];
    let mut bytes = 0;
    for (key, text) in traces.into_records() {
        let value = compiled.codec.encode(&text).ok();
        let record = Record { key: Some(key), value, timestamp: Some(info.now), ..Record::default() };
        let is_writable =
            record.value.is_some() && record.size() <= topic_info.max_record_bytes && topic_info.refusal.is_none();
        if is_writable {
            bytes += record.content_size();
            effects.records.push(Outgoing { topic, partition: None, record });
        } else {
            effects.counts.add(&compiled.dropped_traces, 1);
        }
    }
    effects.counts.add(&compiled.traces_size, bytes as u64);
}
