//! Makes one worker's consumer and producer.

use std::sync::Arc;

use rdkafka::ClientConfig;

use super::client::{KafkaConsumer, config};
use super::connection::Kafka;
use super::failure::Result;
use super::ffi::ProducerTopic;
use super::worker_producer::{ProducerSpec, WorkerProducer};
use crate::config::KafkaSettings;
use crate::parts::{TopicInfo, Topology};
use crate::telemetry::{Logger, Series};

/// librdkafka's default `batch.size`.
const MAX_BATCH_BYTES: usize = 1_000_000;
const MIN_FETCH_BYTES: usize = 1 << 20;
const MAX_FETCH_BYTES: usize = 256 << 20;
const MIN_PRODUCER_BUFFER_BYTES: usize = 512 << 10;
/// Only a worker that is behind waits this long for a batch to fill.
const LINGER: (&str, &str) = ("linger.ms", "10");

/// What tells one worker's clients from another's.
pub struct ClientOptions<'a> {
    pub instance: &'a str,
    pub worker: usize,
    /// For its consumer and its producer together.
    pub buffer_bytes: usize,
    /// Counts the times that the producer's share of that is full.
    pub full_buffers: Series,
    pub logger: &'a Logger,
}

pub(super) fn open_consumer(kafka: &Kafka, topology: &Topology, options: &ClientOptions) -> Result<KafkaConsumer> {
    let fetch_bytes = (options.buffer_bytes / 16).clamp(MIN_FETCH_BYTES, MAX_FETCH_BYTES);
    let mut config = kafka.consumer_config(&topology.group, fetch_bytes, &[("client.id", &client_id(topology))])?;

    // A worker decides for itself where to go on.
    config.set("auto.offset.reset", "error");

    // The range assignor spreads each topic by itself, and gives one worker the same partition of each.
    if config::uses_classic_protocol(&config) {
        config.set("partition.assignment.strategy", "range");
    } else if let Some(assignor) = kafka.backend()?.range_assignor() {
        config.set("group.remote.assignor", assignor);
    }

    // Each worker is a static member of its own.
    if let Some(id) = config.get("group.instance.id") {
        let id = format!("{id}-{}", options.worker);
        config.set("group.instance.id", id);
    }

    let topics = topology.topics.iter().map(|topic| topic.name.clone()).collect();
    KafkaConsumer::new(&config, topics, &kafka.factory)
}

/// It also sets each topic's size limit in `topic_info` to what the producer will send.
pub(super) fn open_producer(
    kafka: &Kafka,
    topology: &Topology,
    options: &ClientOptions,
    topic_info: &mut [TopicInfo],
) -> Result<WorkerProducer> {
    let config = producer_config(kafka, topology, options, topic_info)?;
    apply_client_limit(&config, topic_info);

    // A transaction's records come all at once, so they get more of the buffer.
    let share = if topology.exactly_once { options.buffer_bytes / 2 } else { options.buffer_bytes / 8 };
    let topics = topology.topics.iter();
    let topics: Vec<_> = topics.map(|it| ProducerTopic { name: it.name.clone(), is_written: it.is_written }).collect();

    let full_buffers = options.full_buffers.clone();
    let logger = options.logger.clone();
    let name = topology.application.clone();
    let on_full_buffer = Arc::new(move || {
        full_buffers.add(1);
        if full_buffers.get() == 1 {
            logger.info(format_args!(
                "{name} writes faster than Kafka takes it, and waits for room (limits.kafkaBuffers)"
            ));
        }
    });

    let KafkaSettings { common, producer, .. } = &kafka.settings;
    WorkerProducer::open(ProducerSpec {
        config,
        topics,
        buffer_bytes: share.max(MIN_PRODUCER_BUFFER_BYTES),
        on_full_buffer,
        always_lingers: common.contains_key(LINGER.0) || producer.contains_key(LINGER.0),
        factory: kafka.factory.clone(),
    })
}

fn producer_config(
    kafka: &Kafka,
    topology: &Topology,
    options: &ClientOptions,
    topic_info: &[TopicInfo],
) -> Result<ClientConfig> {
    let mut transactional_id = None;
    if topology.exactly_once {
        let wanted = format!("{}.{}.{}", topology.prefix, options.instance, options.worker);
        transactional_id = kafka.backend()?.transactional_id(&wanted);
    }
    let timeout = match transactional_id {
        Some(_) => ("transaction.timeout.ms", "10000"),
        // A record waits for as long as Kafka is down.
        None => ("message.timeout.ms", "0"),
    };

    // Quirk "A batch that is too large is not split". So no batch is larger than any topic allows.
    let written = topology.topics.iter().zip(topic_info).filter(|(topic, _)| topic.is_written);
    let batch_bytes = written.map(|(_, info)| info.max_record_bytes).fold(MAX_BATCH_BYTES, usize::min).max(1);

    let mut config = config::producer(
        &kafka.settings,
        &[
            ("client.id", &client_id(topology)),
            ("message.max.bytes", &topology.largest_record().to_string()),
            ("batch.size", &batch_bytes.to_string()),
            LINGER,
            timeout,
        ],
    );
    if let Some(id) = transactional_id {
        config::make_transactional(&mut config, &id);
    }
    Ok(config)
}

fn apply_client_limit(producer: &ClientConfig, topic_info: &mut [TopicInfo]) {
    let client_limit = config::number(producer, "message.max.bytes").unwrap_or(usize::MAX);
    let is_compressed = producer.get("compression.type").is_some_and(|codec| codec != "none");
    for info in topic_info {
        // Only the broker can say whether a compressed record fits its topic.
        info.max_record_bytes = if is_compressed { client_limit } else { info.max_record_bytes.min(client_limit) };
    }
}

fn client_id(topology: &Topology) -> String {
    format!("weir-{}", topology.application)
}
