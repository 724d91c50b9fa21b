//! Gives each of a batch's messages its place in a trace.

use crate::message::{Incoming, Message, Origin, Partition};
use crate::parts::batch::BatchContext;
use crate::parts::compiled::CompiledApplication;
use crate::parts::topic::Role;
use crate::telemetry::PartitionHash;

/// `records` are those that the messages were decoded from.
pub fn enter_traces(
    compiled: &CompiledApplication,
    from: Partition,
    records: &[Incoming],
    messages: &mut [Message],
    batch: &mut BatchContext,
) {
    let propagator = &compiled.propagator;
    if !propagator.is_on() {
        // A revision that made event traces may have sent contexts through the repartition topic.
        messages.iter_mut().for_each(|message| message.trace = None);
        return;
    }

    let topology = &compiled.topology;
    let topic_info = batch.info.topic_info;
    let topic = topology.topic(from.topic);
    let topic_id = topic_info[from.topic.0].id;
    let span_hash = PartitionHash::for_spans(&topology.group, &topic.name, topic_id, from.number);
    let source_hash = PartitionHash::for_traces(&topic.name, topic_id, from.number);
    let place_of = |origin: &Origin| {
        if topic.role == Role::Named {
            return source_hash.at(origin.offset);
        }
        let topic_id = topology.find(&origin.topic).map_or(0, |id| topic_info[id.0].id);
        PartitionHash::for_traces(&origin.topic, topic_id, origin.partition).at(origin.offset)
    };

    for (message, incoming) in messages.iter_mut().zip(records) {
        if !matches!(topic.role, Role::Repartition { .. }) {
            let on_malformed = || batch.effects.counts.add(&compiled.malformed_traceparents, 1);
            message.trace = propagator.enter(message, || place_of(&message.origin), on_malformed);
        } else if message.trace.is_none() {
            message.trace = propagator.resume(message);
        }

        if let Some(trace) = &mut message.trace {
            trace.seed = span_hash.at(incoming.offset) as u64;
        }
    }
}
