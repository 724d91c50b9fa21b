//! One voice for the troubles of all clients, and each one's check that it still reaches a broker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::bindings as sys;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::events::Happening;
use super::{Failure, PATIENCE, Result};
use crate::telemetry::Logger;

/// Every client meets an outage, and says so many times.
const QUIET_TIME: Duration = Duration::from_secs(30);
/// How long a client tries the brokers that it knows. They may have come back at other addresses.
const RECONNECTING_TIME: Duration = Duration::from_secs(15);

pub(super) struct Troubles {
    pub logger: Logger,
    brokers: String,
    /// The latest trouble with a connection, and when one was last logged.
    latest: Mutex<Option<(String, Instant)>>,
}

impl Troubles {
    pub fn new(logger: Logger, brokers: String) -> Self {
        Self { logger, brokers, latest: Mutex::default() }
    }

    pub fn unreachable(&self) -> Failure {
        let cause = self.latest.lock().as_ref().map(|(text, _)| format!(": {text}")).unwrap_or_default();
        Failure::Broken(format!("Kafka does not answer at {} (kafka.bootstrap.servers){cause}", self.brokers))
    }

    /// Logs an event that is no record. It fails if the client is of no more use.
    pub fn hear(&self, happening: Happening) -> Result<()> {
        match happening {
            Happening::Error { is_fatal: true, text, .. } => return Err(Failure::Broken(text.into())),
            Happening::Error {
                code: Code::BrokerTransportFailure | Code::Resolve | Code::SSL | Code::Authentication,
                text,
                ..
            } => {
                self.connection_failed(&text);
            }
            Happening::Error { code: Code::AllBrokersDown | Code::OperationTimedOut, text, .. } => {
                self.logger.fine(text)
            }
            Happening::Error { code: Code::PollExceeded, text, .. } => {
                self.logger.warning(format_args!("Kafka: {text}"))
            }
            Happening::Error { text, .. } => return Err(Failure::Broken(text.into())),
            // A failed connection is an error event too, and every client gets the settings of both kinds.
            Happening::Log { level, facility, text }
                if level > 4 || matches!(&*facility, "FAIL" | "CONFWARN" | "GETPID" | "REQTMOUT") =>
            {
                self.logger.fine(format_args!("Kafka: {text}"));
            }
            Happening::Log { text, .. } => self.logger.warning(format_args!("Kafka: {text}")),
            _ => {}
        }
        Ok(())
    }

    fn connection_failed(&self, text: &str) {
        // Without the time that it took, so that a repeat reads the same.
        let text = text.split(" (after ").next().unwrap_or(text);
        let mut latest = self.latest.lock();
        let logged = latest.take().map(|(_, logged)| logged).filter(|logged| logged.elapsed() < QUIET_TIME);
        if logged.is_none() {
            self.logger.warning(format_args!("Kafka: {text}"));
        }
        *latest = Some((text.into(), logged.unwrap_or_else(Instant::now)));
    }
}

pub(super) struct Contact {
    troubles: Arc<Troubles>,
    /// When a connection first failed. librdkafka has no event for one that is back.
    doubted: Option<Instant>,
}

impl Contact {
    pub fn new(troubles: Arc<Troubles>) -> Self {
        Self { troubles, doubted: None }
    }

    /// As [`Troubles::hear`].
    pub fn hear(&mut self, happening: Happening) -> Result<()> {
        if matches!(happening, Happening::Error { .. }) {
            self.doubted.get_or_insert_with(Instant::now);
        }
        self.troubles.hear(happening)
    }

    /// Fails if the client has had time to connect again, and no broker answers it.
    #[allow(unsafe_code)]
    pub fn check<C: ClientContext>(&mut self, client: &Client<C>) -> Result<()> {
        if self.doubted.take_if(|since| since.elapsed() > RECONNECTING_TIME).is_none() {
            return Ok(());
        }
        let (no_topic, mut answer, wait) = (std::ptr::null_mut(), std::ptr::null(), PATIENCE.as_millis() as i32);
        // SAFETY: the client is live, and there is an answer to destroy only on success.
        unsafe {
            match sys::rd_kafka_metadata(client.native_ptr(), 0, no_topic, &mut answer, wait).into() {
                Code::NoError => sys::rd_kafka_metadata_destroy(answer),
                _ => return Err(self.troubles.unreachable()),
            }
        }
        Ok(())
    }
}
