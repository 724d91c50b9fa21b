//! OTLP's rules for retrying, splitting and giving up, over either transport.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;

use super::grpc::Grpc;
use super::http::Http;
use crate::config::{Endpoint, Protocol};
use crate::telemetry::{Logger, Series, Telemetry, cut};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// A server's hint is followed up to this.
const LONGEST_HINT: Duration = Duration::from_secs(300);

/// What a transport makes of an answer.
pub enum Answer {
    /// With the response's body.
    Accepted(Bytes),
    Retry {
        reason: String,
        after: Option<Duration>,
    },
    TooLarge,
    Refused(String),
}

enum Transport {
    Grpc(Grpc),
    Http(Http),
}

pub struct Client {
    transport: Transport,
    endpoint: Endpoint,
    signal: &'static str,
    logger: Logger,
    refused: Series,
    /// Trouble is logged when it starts, or the logs about logs would never end.
    is_failing: AtomicBool,
}

impl Client {
    pub fn new(endpoint: &Endpoint, signal: &'static str, telemetry: &Telemetry) -> anyhow::Result<Self> {
        // This fails only if there is a provider already.
        #[expect(deprecated, reason = "the other provider needs CMake to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let transport = match endpoint.protocol {
            Protocol::Grpc => Grpc::new(endpoint, signal).map(Transport::Grpc),
            Protocol::HttpProtobuf | Protocol::HttpJson => Http::new(endpoint).map(Transport::Http),
        };
        Ok(Self {
            transport: transport.map_err(|error| error.context(format!("cannot set up the export of {signal}")))?,
            endpoint: endpoint.clone(),
            signal,
            logger: telemetry.runtime_logger(),
            refused: telemetry.metrics.dropped(signal, "refused"),
            is_failing: false.into(),
        })
    }

    pub fn timeout(&self) -> Duration {
        self.endpoint.timeout
    }

    /// Returns when every item is accepted, or refused for good and counted.
    pub async fn deliver<T, R: Message + serde::Serialize>(
        &self,
        items: &[T],
        size: impl Fn(&T) -> usize,
        request: impl Fn(&[T]) -> R,
    ) {
        let (mut rest, mut most_bytes) = (items, super::REQUEST_BYTES);
        while !rest.is_empty() {
            let sums = rest.iter().scan(0, |sum, item| {
                *sum += size(item);
                Some(*sum)
            });
            let (count, bytes) = (1..).zip(sums).take_while(|&(_, sum)| sum <= most_bytes).last().unwrap_or((1, 0));
            let body = match self.endpoint.protocol {
                Protocol::HttpJson => serde_json::to_vec(&request(&rest[..count])).unwrap_or_default(),
                _ => request(&rest[..count]).encode_to_vec(),
            };
            match self.send(body.into()).await {
                Ok(response) => self.read_response(&response, count),
                Err(None) if count > 1 => {
                    most_bytes = bytes / 2;
                    continue;
                }
                Err(reason) => self.count_refused(count, reason.as_deref().unwrap_or("too large")),
            }
            rest = &rest[count..];
        }
    }

    /// Tries until there is a verdict. A refusal with no reason means that the request is too large.
    async fn send(&self, body: Bytes) -> Result<Bytes, Option<String>> {
        let mut delay = FIRST_DELAY;
        loop {
            let attempt = async {
                match &self.transport {
                    Transport::Grpc(grpc) => grpc.send(body.clone()).await,
                    Transport::Http(http) => http.send(body.clone()).await,
                }
            };
            let silence = |_| Answer::Retry { reason: "no answer in time".into(), after: None };
            match tokio::time::timeout(self.endpoint.timeout, attempt).await.unwrap_or_else(silence) {
                Answer::Accepted(response) => return Ok(response),
                Answer::TooLarge => return Err(None),
                Answer::Refused(reason) => return Err(Some(reason)),
                Answer::Retry { reason, after } => {
                    self.report(format_args!(
                        "cannot export {} to {}, and keeps trying: {reason}",
                        self.signal, self.endpoint.url
                    ));
                    let jittered = delay.mul_f64(0.5 + fastrand::f64() / 2.0);
                    tokio::time::sleep(after.map_or(jittered, |hint| hint.clamp(FIRST_DELAY, LONGEST_HINT))).await;
                    delay = LONGEST_DELAY.min(delay * 2);
                }
            }
        }
    }

    fn read_response(&self, response: &[u8], sent: usize) {
        match partial_success(response, self.endpoint.protocol) {
            Some((rejected @ 1.., reason)) => self.count_refused(sent.min(rejected as usize), &reason),
            Some((_, warning)) if !warning.is_empty() => {
                self.report(format_args!("the collector took the {}, but says: {}", self.signal, cut(&warning, 1024)));
            }
            _ if self.is_failing.swap(false, Relaxed) => {
                self.logger.info(format_args!("exports {} again", self.signal))
            }
            _ => {}
        }
    }

    fn count_refused(&self, count: usize, reason: &str) {
        self.refused.add(count as u64);
        self.report(format_args!(
            "{} refused {count} {} for good: {}",
            self.endpoint.url,
            self.signal,
            cut(reason, 1024)
        ));
    }

    fn report(&self, text: std::fmt::Arguments) {
        if !self.is_failing.swap(true, Relaxed) {
            self.logger.warning(text);
        }
    }
}

/// The number of rejected items, and the server's words.
fn partial_success(response: &[u8], protocol: Protocol) -> Option<(i64, String)> {
    if protocol != Protocol::HttpJson {
        // The three signals' responses are the same on the wire.
        let partial = ExportTraceServiceResponse::decode(response).ok()?.partial_success?;
        return Some((partial.rejected_spans, partial.error_message));
    }
    let response: serde_json::Value = serde_json::from_slice(response).ok()?;
    let partial = response["partialSuccess"].as_object()?;
    let rejected = partial.iter().find(|(name, _)| name.starts_with("rejected"));
    let rejected = rejected.and_then(|(_, count)| count.as_i64().or_else(|| count.as_str()?.parse().ok()));
    Some((rejected.unwrap_or(0), response["partialSuccess"]["errorMessage"].as_str().unwrap_or_default().to_owned()))
}

/// An error with its causes, which is where transports put the useful part.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut texts: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
