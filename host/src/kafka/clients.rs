//! Makes one worker's consumer and producer.

use super::connection::fetch_settings;
use super::sink::make_transactional;
use super::source::Source;
use super::{Kafka, KafkaProducer, Result};
use crate::parts::{TopicInfo, Topology};
use crate::telemetry::Series;

const LARGEST_BATCH: usize = 1_000_000;

/// What tells one worker's clients from another's.
pub struct ClientOptions<'a> {
    pub instance: &'a str,
    pub worker: usize,
    /// For its consumer and its producer together.
    pub buffer_bytes: usize,
    /// Counts the times that the producer's share of that is full.
    pub full: Series,
}

pub(super) struct Clients {
    pub source: Source,
    pub sink: KafkaProducer,
}

impl Clients {
    /// Lowers each topic's `largest` in `facts` to what the producer will send.
    pub fn open(
        kafka: &Kafka,
        topology: &Topology,
        seating: &ClientOptions,
        topic_info: &mut [TopicInfo],
    ) -> Result<Self> {
        let names = || topology.topics.iter().map(|topic| topic.name.clone());
        let client_id = format!("weir-{}", topology.application);

        let fetch_bytes = (seating.buffer_bytes / 16).clamp(1 << 20, 1 << 28);
        let buffers = fetch_settings(fetch_bytes);
        let buffers = buffers.iter().map(|(name, value)| (*name, value.as_str()));
        let defaults: Vec<_> = buffers.chain([("client.id", &*client_id)]).collect();
        let mut config = kafka.consumer_config(&topology.group, &defaults)?;
        // A worker decides for itself where to go on.
        config.set("auto.offset.reset", "error");
        // The range assignor spreads each topic by itself, and gives one worker the same partition of each.
        if config.get("group.protocol") == Some("classic") {
            config.set("partition.assignment.strategy", "range");
        } else if !kafka.is_embedded()? {
            config.set("group.remote.assignor", "range");
        }
        if let Some(member) = config.get("group.instance.id").map(|id| format!("{id}-{}", seating.worker)) {
            config.set("group.instance.id", member);
        }
        let source = Source::new(&config, names().collect(), kafka.troubles.clone())?;

        // librdkafka does not split a batch that a topic refuses.
        let written = topology.topics.iter().zip(&*topic_info).filter(|(topic, _)| topic.is_written);
        let batch_bytes =
            written.map(|(_, topic_info)| topic_info.largest).fold(LARGEST_BATCH, usize::min).max(1).to_string();
        let largest = topology.largest_record().to_string();
        let is_transactional = topology.exactly_once && !kafka.is_embedded()?;
        let timeout = if is_transactional { ("transaction.timeout.ms", "10000") } else { ("message.timeout.ms", "0") };
        let mut config = kafka.producer_config(&[
            ("client.id", &client_id),
            ("message.max.bytes", &largest),
            ("batch.size", &batch_bytes),
            timeout,
        ]);
        if is_transactional {
            make_transactional(&mut config, &format!("{}.{}.{}", topology.prefix, seating.instance, seating.worker));
        }
        let client_limit = config.get("message.max.bytes").and_then(|limit| limit.parse().ok()).unwrap_or(usize::MAX);
        let is_compressed = config.get("compression.type").is_some_and(|codec| codec != "none");
        for topic_info in topic_info {
            // Only the broker can say whether a compressed record fits.
            topic_info.largest = if is_compressed { client_limit } else { topic_info.largest.min(client_limit) };
        }
        let topics = names().zip(topology.topics.iter().map(|topic| topic.is_written));
        // A transaction's records come all at once.
        let room = (seating.buffer_bytes / if topology.exactly_once { 2 } else { 8 }).max(1 << 19);
        let mut sink = KafkaProducer::new(&config, topics, room, kafka.troubles.clone())?;
        let (full, logger, name) = (seating.full.clone(), kafka.troubles.logger.clone(), topology.application.clone());
        sink.when_full = Box::new(move || {
            full.add(1);
            if full.get() == 1 {
                logger.info(format_args!(
                    "{name} writes faster than Kafka takes it, and waits for room (limits.kafkaBuffers)"
                ));
            }
        });
        Ok(Self { source, sink })
    }
}
