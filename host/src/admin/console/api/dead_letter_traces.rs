//! Works out which trace a dead letter's message was in, as the application did when it read the message.

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::TraceSource;
use crate::kafka::{Inspect, Inspector, Kafka};
use crate::message::{Body, Message, Origin, TraceId};
use crate::parts::CompiledApplication;
use crate::parts::dead_letter::DeadLetter;
use crate::runtime::Services;
use crate::telemetry::{PartitionHash, Propagator};

/// Finds traces by the settings that the application has now.
pub struct TraceFinder {
    propagator: Propagator,
    /// The ids of the application's inputs, if it makes new traces of their records' places.
    topic_ids: HashMap<String, u128>,
}

impl TraceFinder {
    pub fn new(services: &Services, kafka: &Arc<Kafka>, application: &CompiledApplication) -> anyhow::Result<Self> {
        let CompiledApplication { manifest, topology, .. } = application;
        let propagator = Propagator::new(&services.config(), manifest, &services.telemetry.samplers);
        let mut topic_ids = HashMap::new();
        if propagator.is_on() && manifest.tracing.sources.contains(&TraceSource::New) {
            let mut inspector = Inspector::new(kafka, &topology.prefix);
            let topics = inspector.describe(&topology.named_topics())?;
            topic_ids.extend(topics.into_iter().map(|(name, topic)| (name, topic.id)));
        }
        Ok(Self { propagator, topic_ids })
    }

    /// `body` is the decoded value of the dead letter's record.
    pub fn trace_of(&self, dead_letter: &DeadLetter, body: Body) -> Option<TraceId> {
        // Without its input, there is no telling what the message said of its trace.
        let origin = dead_letter.origin().filter(|_| dead_letter.is_whole())?;
        let message = Message::new(dead_letter.record.clone(), body, origin, 0);
        match self.propagator.position_of(&message) {
            Some(position) => Some(position.trace_id),
            None => self.new_trace_at(&message.origin),
        }
    }

    fn new_trace_at(&self, Origin { topic, partition, offset }: &Origin) -> Option<TraceId> {
        let topic_id = *self.topic_ids.get(&**topic)?;
        TraceId::new(PartitionHash::for_traces(topic, topic_id, *partition).at(*offset))
    }
}
