//! One log for the errors of all of a process's clients, since each of them meets the same outage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::token_supply::TokenSupply;
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi::{EventKind, RequestError};
use crate::telemetry::Logger;

/// Failed connections are logged at most this often.
const LOG_INTERVAL: Duration = Duration::from_secs(30);
const SYSLOG_WARNING: i32 = 4;
/// Kinds of log line that are no cause for a warning. A failure is an error event too, and every client gets the
/// settings of both consumers and producers.
const ROUTINE_FACILITIES: [&str; 4] = ["FAIL", "CONFWARN", "GETPID", "REQTMOUT"];

pub struct ClientErrorLog {
    pub logger: Logger,
    bootstrap_servers: String,
    tokens: Option<Arc<TokenSupply>>,
    latest: Mutex<Option<ConnectionError>>,
}

struct ConnectionError {
    text: String,
    /// When this or an earlier one was last logged.
    logged: Instant,
}

impl ClientErrorLog {
    pub fn new(logger: Logger, bootstrap_servers: String, tokens: Option<Arc<TokenSupply>>) -> Self {
        Self { logger, bootstrap_servers, tokens, latest: Mutex::default() }
    }

    /// The failure for a request that got no answer. Its likely cause is a missing token, or else the latest failed
    /// connection.
    pub fn unreachable(&self) -> Failure {
        if let Some(problem) = self.token_problem() {
            return Failure::Broken(problem);
        }
        let cause = match &*self.latest.lock() {
            Some(error) => format!(": {}", error.text),
            None => String::new(),
        };
        Failure::Broken(format!("Kafka does not answer at {} (kafka.bootstrap.servers){cause}", self.bootstrap_servers))
    }

    pub fn token_problem(&self) -> Option<String> {
        let cause = self.tokens.as_ref()?.problem()?;
        Some(format!("there is no token to sign in to Kafka with: {cause}"))
    }

    pub fn request_failed(&self, error: RequestError) -> Failure {
        match error {
            RequestError::TimedOut => self.unreachable(),
            RequestError::Failed { text, .. } => Failure::Broken(format!("Kafka: {text}")),
        }
    }

    /// Logs an error or a log line, and ignores other events. It fails if the client is of no more use.
    pub fn report(&self, event: EventKind) -> Result<()> {
        match event {
            EventKind::Error { is_fatal: true, text, .. } => Err(Failure::Broken(text.into())),
            EventKind::Error { code, text, .. } => self.report_error(code, &text),
            EventKind::Log { level, facility, text } => {
                if level > SYSLOG_WARNING || ROUTINE_FACILITIES.contains(&&*facility) {
                    self.logger.fine(format_args!("Kafka: {text}"));
                } else {
                    self.logger.warning(format_args!("Kafka: {text}"));
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn report_error(&self, code: Code, text: &str) -> Result<()> {
        match code {
            Code::BrokerTransportFailure | Code::Resolve | Code::SSL | Code::Authentication => {
                self.report_failed_connection(text)
            }
            Code::AllBrokersDown | Code::OperationTimedOut => self.logger.fine(text),
            Code::PollExceeded => self.logger.warning(format_args!("Kafka: {text}")),
            Code::BadCompression => {
                let cause = "the batch is damaged, or would unpack to more than an eighth of limits.hostMemory";
                return Err(Failure::Broken(format!("{text}; {cause}")));
            }
            _ => return Err(Failure::Broken(text.into())),
        }
        Ok(())
    }

    fn report_failed_connection(&self, text: &str) {
        // Without the time that it took, so that a repeat reads the same.
        let text = text.split(" (after ").next().unwrap_or(text);

        let mut latest = self.latest.lock();
        let logged = match &*latest {
            Some(earlier) if earlier.logged.elapsed() < LOG_INTERVAL => earlier.logged,
            _ => {
                self.logger.warning(format_args!("Kafka: {text}"));
                Instant::now()
            }
        };
        *latest = Some(ConnectionError { text: text.into(), logged });
    }
}
