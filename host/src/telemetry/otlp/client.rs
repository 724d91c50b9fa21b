//! OTLP's rules for retrying, splitting and giving up, over either transport.

use std::time::Duration;

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use prost::Message;

use super::grpc::GrpcTransport;
use super::http::HttpTransport;
use super::json::ToJson;
use super::outcome::Outcome;
use super::partial_success::PartialSuccess;
use super::problem_log::{ProblemKind, ProblemLog};
use super::signal::Signal;
use crate::config::{Endpoint, Protocol};
use crate::telemetry::{Series, Telemetry};

/// This is below the 4 MiB that a collector takes by default.
pub const MAX_REQUEST_BYTES: usize = 3 << 20;

/// The jitter adds up to as much again, so the delays grow from 50-100 ms to 2.5-5 s.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(2500))
    .with_jitter()
    .without_max_times();
/// The delay that a server asks for is followed within these bounds.
const MIN_SERVER_DELAY: Duration = Duration::from_millis(100);
const MAX_SERVER_DELAY: Duration = Duration::from_secs(300);
/// The least delay after a failure that will not end before someone changes a setting.
const MIN_MISCONFIGURED_DELAY: Duration = Duration::from_secs(2);

/// An [`Outcome`] after which the same request is not sent again.
enum FinalOutcome {
    Accepted(Bytes),
    TooLarge(String),
    Refused(String),
}

/// How requests reach the collector.
enum Transport {
    Grpc(GrpcTransport),
    Http(HttpTransport),
}

impl Transport {
    fn new(endpoint: &Endpoint, signal: Signal) -> anyhow::Result<Self> {
        // This fails only if there is a provider already.
        #[expect(deprecated, reason = "the other provider needs CMake to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        match endpoint.protocol {
            Protocol::Grpc => GrpcTransport::new(endpoint, signal).map(Self::Grpc),
            Protocol::HttpProtobuf | Protocol::HttpJson => HttpTransport::new(endpoint).map(Self::Http),
        }
    }

    async fn send(&self, body: Bytes) -> Outcome {
        match self {
            Self::Grpc(grpc) => grpc.send(body).await,
            Self::Http(http) => http.send(body).await,
        }
    }
}

/// Delivers one signal to its endpoint.
pub struct Client {
    transport: Transport,
    endpoint: Endpoint,
    signal: Signal,
    /// Counts the items that the collector refused for good.
    refused: Series,
    problems: ProblemLog,
}

impl Client {
    pub fn new(endpoint: &Endpoint, signal: Signal, telemetry: &Telemetry) -> anyhow::Result<Self> {
        let transport =
            Transport::new(endpoint, signal).with_context(|| format!("cannot set up the export of {signal}"))?;
        let secrets = telemetry.logs.secrets().and_endpoint(endpoint);
        Ok(Self {
            transport,
            endpoint: endpoint.clone(),
            signal,
            refused: telemetry.metrics.dropped(signal.name(), "refused"),
            problems: ProblemLog::new(signal, telemetry.runtime_logger(), secrets),
        })
    }

    /// The timeout of one request, if there is one.
    pub fn timeout(&self) -> Option<Duration> {
        self.endpoint.timeout
    }

    /// Why a request is being tried again, if one is.
    pub fn retry_reason(&self) -> Option<String> {
        self.problems.retry_reason()
    }

    /// Sends the items in order, in as many requests as they need. `size_of` estimates an item's bytes in a request.
    ///
    /// It returns when every item is accepted, or refused for good and counted. It says whether all were accepted.
    pub async fn deliver<T, R: Message + ToJson>(
        &self,
        items: &[T],
        size_of: impl Fn(&T) -> usize,
        build_request: impl Fn(&[T]) -> R,
    ) -> bool {
        let mut unsent = items;
        let mut max_bytes = MAX_REQUEST_BYTES;
        let mut all_accepted = true;
        while !unsent.is_empty() {
            let Chunk { count, bytes } = first_chunk(unsent.iter().map(&size_of), max_bytes);
            let body = self.serialize(&build_request(&unsent[..count]));

            match self.send_with_retries(body).await {
                FinalOutcome::Accepted(response) => {
                    let rejected = self.handle_response(&response, count);
                    if rejected > 0 {
                        all_accepted = false;
                    }
                }
                FinalOutcome::TooLarge(_) if count > 1 => {
                    max_bytes = bytes / 2;
                    continue;
                }
                FinalOutcome::TooLarge(reason) | FinalOutcome::Refused(reason) => {
                    self.report_refused(count, &reason);
                    all_accepted = false;
                }
            }
            unsent = &unsent[count..];
        }
        all_accepted
    }

    fn serialize(&self, request: &(impl Message + ToJson)) -> Bytes {
        match self.endpoint.protocol {
            Protocol::HttpJson => request.to_json().into(),
            Protocol::Grpc | Protocol::HttpProtobuf => request.encode_to_vec().into(),
        }
    }

    /// Sends a request until its outcome is final. A caller that cannot wait for that drops the future.
    async fn send_with_retries(&self, body: Bytes) -> FinalOutcome {
        let mut backoff = BACKOFF.build();
        loop {
            let backoff_delay = backoff.next().expect("the back-off has no limit on its attempts");
            let delay = match self.send_once(body.clone()).await {
                Outcome::Accepted(response) => return FinalOutcome::Accepted(response),
                Outcome::TooLarge(reason) => return FinalOutcome::TooLarge(reason),
                Outcome::Refused(reason) => return FinalOutcome::Refused(reason),
                // Nothing is lost, since the next export has the same sums.
                Outcome::Unauthorized(reason) if self.signal == Signal::Metrics => {
                    return FinalOutcome::Refused(reason);
                }
                // Many collectors take only spans, and only spans can wait in Kafka until the address is corrected.
                Outcome::WrongEndpoint(reason) if self.signal != Signal::Spans => return FinalOutcome::Refused(reason),
                Outcome::Unauthorized(reason) | Outcome::WrongEndpoint(reason) => {
                    self.report_retry(ProblemKind::Misconfigured, &reason);
                    backoff_delay.max(MIN_MISCONFIGURED_DELAY)
                }
                Outcome::Retry { reason, after } => {
                    self.report_retry(ProblemKind::Unavailable, &reason);
                    match after {
                        Some(server_delay) => server_delay.clamp(MIN_SERVER_DELAY, MAX_SERVER_DELAY),
                        None => backoff_delay,
                    }
                }
            };
            tokio::time::sleep(delay).await;
        }
    }

    async fn send_once(&self, body: Bytes) -> Outcome {
        let Some(timeout) = self.endpoint.timeout else {
            return self.transport.send(body).await;
        };
        match tokio::time::timeout(timeout, self.transport.send(body)).await {
            Ok(outcome) => outcome,
            Err(_elapsed) => Outcome::Retry { reason: "no answer in time".into(), after: None },
        }
    }

    /// Reports what the collector says of a request of `sent` items that it accepted. Gives how many it rejected.
    fn handle_response(&self, response: &[u8], sent: usize) -> usize {
        let PartialSuccess { rejected, message } = PartialSuccess::read(response, self.endpoint.protocol);
        if rejected > 0 {
            let rejected = sent.min(rejected as usize);
            self.report_refused(rejected, &message);
            return rejected;
        }

        if message.is_empty() {
            self.problems.report_success();
        } else {
            let summary = format!("the collector took the {}, but says", self.signal);
            self.problems.report(ProblemKind::Warning, &summary, &message);
        }
        0
    }

    fn report_retry(&self, kind: ProblemKind, reason: &str) {
        let summary = format!("cannot export {} to {}, and keeps trying", self.signal, self.endpoint.origin());
        self.problems.report(kind, &summary, reason);
    }

    fn report_refused(&self, count: usize, reason: &str) {
        self.refused.add(count as u64);
        let summary = format!("{} refused {count} {} for good", self.endpoint.origin(), self.signal);
        self.problems.report(ProblemKind::Refused, &summary, reason);
    }
}

/// The items that go into one request.
struct Chunk {
    count: usize,
    bytes: usize,
}

/// Takes items from the start for as long as they fit in `max_bytes`. It takes the first whatever its size.
fn first_chunk(sizes: impl Iterator<Item = usize>, max_bytes: usize) -> Chunk {
    let mut chunk = Chunk { count: 0, bytes: 0 };
    for size in sizes {
        if chunk.count > 0 && chunk.bytes + size > max_bytes {
            break;
        }
        chunk.count += 1;
        chunk.bytes += size;
    }
    chunk
}
