//! OTLP's rules for retrying, splitting and giving up, over either transport.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use parking_lot::Mutex;
use prost::Message;

use super::answer::Answer;
use super::grpc::Grpc;
use super::http::Http;
use super::json::ToJson;
use crate::config::{Endpoint, Protocol, Secrets};
use crate::telemetry::{Logger, Series, Telemetry, cut};

/// The jitter adds up to as much again, so the delays grow from 50-100 ms to 2.5-5 s.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(2500))
    .with_jitter()
    .without_max_times();
/// A server's hint is followed within these bounds.
const SHORTEST_HINT: Duration = Duration::from_millis(100);
const LONGEST_HINT: Duration = Duration::from_secs(300);
/// The least pause after an answer that will not change before someone acts.
const PAUSE_FOR_PEOPLE: Duration = Duration::from_secs(2);
const LONGEST_REASON: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    Unavailable,
    Unwilling,
    Refused,
    Remarked,
}

enum Verdict {
    Accepted(Bytes),
    TooLarge(String),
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
    /// For the collector's words, which may quote the request.
    secrets: Secrets,
    /// With its latest line. It is logged when it starts or changes, or the logs about logs would never end.
    trouble: Mutex<Option<(Trouble, String)>>,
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
            secrets: telemetry.logs.secrets().and_endpoint(endpoint),
            trouble: Mutex::default(),
        })
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.endpoint.timeout
    }

    /// Why a request is being tried again, if one is.
    pub fn cause_of_waiting(&self) -> Option<String> {
        let (trouble, line) = self.trouble.lock().clone()?;
        matches!(trouble, Trouble::Unavailable | Trouble::Unwilling).then_some(line)
    }

    /// Returns when every item is accepted, or refused for good and counted. Says whether all were accepted.
    pub async fn deliver<T, R: Message + ToJson>(
        &self,
        items: &[T],
        size: impl Fn(&T) -> usize,
        request: impl Fn(&[T]) -> R,
    ) -> bool {
        let (mut rest, mut most_bytes, mut refused) = (items, super::REQUEST_BYTES, 0);
        while !rest.is_empty() {
            let sums = rest.iter().scan(0, |sum, item| {
                *sum += size(item);
                Some(*sum)
            });
            let (count, bytes) = (1..).zip(sums).take_while(|&(_, sum)| sum <= most_bytes).last().unwrap_or((1, 0));
            let body = match self.endpoint.protocol {
                Protocol::HttpJson => request(&rest[..count]).to_json(),
                _ => request(&rest[..count]).encode_to_vec(),
            };
            refused += match self.send(body.into()).await {
                Verdict::Accepted(response) => self.read_response(&response, count),
                Verdict::TooLarge(_) if count > 1 => {
                    most_bytes = bytes / 2;
                    continue;
                }
                Verdict::TooLarge(reason) | Verdict::Refused(reason) => self.count_refused(count, &reason),
            };
            rest = &rest[count..];
        }
        refused == 0
    }

    /// Tries until there is a verdict.
    async fn send(&self, body: Bytes) -> Verdict {
        let mut delays = BACKOFF.build();
        loop {
            let jittered = delays.next().expect("the back-off has no limit on its attempts");
            let (trouble, reason, pause) = match self.attempt(body.clone()).await {
                Answer::Accepted(response) => return Verdict::Accepted(response),
                Answer::TooLarge(reason) => return Verdict::TooLarge(reason),
                Answer::Refused(reason) => return Verdict::Refused(reason),
                // The next export has the same sums.
                Answer::Denied(reason) if self.signal == "metrics" => return Verdict::Refused(reason),
                // Many a collector takes spans alone, and only spans can wait in Kafka until the address is mended.
                Answer::Unserved(reason) if self.signal != "spans" => return Verdict::Refused(reason),
                Answer::Denied(reason) | Answer::Unserved(reason) => {
                    (Trouble::Unwilling, reason, jittered.max(PAUSE_FOR_PEOPLE))
                }
                Answer::Retry { reason, after } => (
                    Trouble::Unavailable,
                    reason,
                    after.map_or(jittered, |hint| hint.clamp(SHORTEST_HINT, LONGEST_HINT)),
                ),
            };
            let what = format!("cannot export {} to {}, and keeps trying", self.signal, self.endpoint.origin());
            self.report(trouble, &what, &reason);
            tokio::time::sleep(pause).await;
        }
    }

    async fn attempt(&self, body: Bytes) -> Answer {
        let answer = async {
            match &self.transport {
                Transport::Grpc(grpc) => grpc.send(body).await,
                Transport::Http(http) => http.send(body).await,
            }
        };
        let silence = |_| Answer::Retry { reason: "no answer in time".into(), after: None };
        match self.endpoint.timeout {
            Some(timeout) => tokio::time::timeout(timeout, answer).await.unwrap_or_else(silence),
            None => answer.await,
        }
    }

    /// Gives the number of items that were refused.
    fn read_response(&self, response: &[u8], sent: usize) -> usize {
        match partial_success(response, self.endpoint.protocol) {
            Some((rejected @ 1.., reason)) => return self.count_refused(sent.min(rejected as usize), &reason),
            Some((_, remark)) if !remark.is_empty() => {
                self.report(Trouble::Remarked, &format!("the collector took the {}, but says", self.signal), &remark)
            }
            _ if self.trouble.lock().take().is_some() => {
                self.logger.info(format_args!("exports {} again", self.signal))
            }
            _ => {}
        }
        0
    }

    fn count_refused(&self, count: usize, reason: &str) -> usize {
        self.refused.add(count as u64);
        let what = format!("{} refused {count} {} for good", self.endpoint.origin(), self.signal);
        self.report(Trouble::Refused, &what, reason);
        count
    }

    fn report(&self, trouble: Trouble, what: &str, reason: &str) {
        // Masked before it is cut, or half a secret could stay.
        let masked = self.secrets.mask(reason);
        let line = format!("{what}: {}", Vec::from_iter(cut(&masked, LONGEST_REASON).split_whitespace()).join(" "));
        let before = self.trouble.lock().replace((trouble, line.clone()));
        if before.is_none_or(|(before, _)| before != trouble) {
            self.logger.warning(line);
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
