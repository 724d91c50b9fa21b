//! A worker's producer, which is closed while the worker has nothing to write.
//!
//! Each of librdkafka's clients has three threads or more, which wake every second whether or not they have work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;

use super::client::{ClientFactory, KafkaProducer, config};
use super::failure::Result;
use super::ffi::ProducerTopic;
use crate::allocator;

/// Unless `connections.max.idle.ms` is set.
const DEFAULT_MAX_IDLE_MILLIS: u64 = 60_000;

/// All that it takes to make the producer.
pub struct ProducerSpec {
    pub config: ClientConfig,
    pub topics: Vec<ProducerTopic>,
    pub buffer_bytes: usize,
    /// It is called whenever a send must wait for room.
    pub on_full_buffer: Arc<dyn Fn() + Send + Sync>,
    /// Whether records linger even when no more are about to come, as the user has asked for.
    pub always_lingers: bool,
    pub factory: Arc<ClientFactory>,
}

pub struct WorkerProducer {
    spec: ProducerSpec,
    open: Option<KafkaProducer>,
    /// With none, the producer is never closed.
    max_idle: Option<Duration>,
    /// It is none until the first poll after a use, which saves each send a look at the clock.
    idle_since: Option<Instant>,
    /// Whether something was sent that may still wait for its batch to fill.
    may_linger: bool,
}

impl WorkerProducer {
    /// It is open at first, so that settings that do not work show at once, and an earlier process is fenced.
    pub fn open(spec: ProducerSpec) -> Result<Self> {
        let max_idle_millis =
            config::number(&spec.config, "connections.max.idle.ms").unwrap_or(DEFAULT_MAX_IDLE_MILLIS);
        let max_idle = (max_idle_millis > 0).then(|| Duration::from_millis(max_idle_millis));
        Ok(Self { open: Some(spec.open()?), spec, max_idle, idle_since: None, may_linger: false })
    }

    /// Opens the producer if it has been closed.
    #[inline]
    pub fn for_use(&mut self) -> Result<&mut KafkaProducer> {
        self.idle_since = None;
        self.may_linger = true;
        match &mut self.open {
            Some(producer) => Ok(producer),
            closed => {
                let producer = closed.insert(self.spec.open()?);
                producer.prefetch_producer_id();
                Ok(producer)
            }
        }
    }

    pub fn if_open(&mut self) -> Option<&mut KafkaProducer> {
        self.open.as_mut()
    }

    /// Takes the delivery reports that are there, and closes the producer if it has long been idle.
    pub fn poll(&mut self) -> Result<()> {
        let Some(producer) = &mut self.open else { return Ok(()) };
        producer.poll(Duration::ZERO)?;
        self.may_linger &= !producer.is_at_rest();

        let idle_time = self.idle_since.get_or_insert_with(Instant::now).elapsed();
        if producer.is_at_rest() && self.max_idle.is_some_and(|max_idle| idle_time > max_idle) {
            self.open = None;
            allocator::return_free_memory();
        }
        Ok(())
    }

    /// Whether [`stop_lingering`](Self::stop_lingering) has anything to do.
    pub fn may_linger(&self) -> bool {
        self.may_linger && !self.spec.always_lingers
    }

    /// Call it when the worker is about to wait for input, since nothing would fill the batches meanwhile.
    pub fn stop_lingering(&mut self) {
        self.may_linger = false;
        if let Some(producer) = &self.open {
            producer.send_lingering();
        }
    }
}

impl ProducerSpec {
    #[cold]
    fn open(&self) -> Result<KafkaProducer> {
        let mut producer = KafkaProducer::new(&self.config, &self.topics, self.buffer_bytes, &self.factory)?;
        let on_full_buffer = self.on_full_buffer.clone();
        producer.on_full_buffer(move || on_full_buffer());
        Ok(producer)
    }
}
