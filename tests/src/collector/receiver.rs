//! Decides how the collector answers a request, whatever its protocol, and keeps what it accepts.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;
use serde_json::Value;

use super::otlp_json::{data_points, flatten};

/// The pause that a throttling collector asks for.
pub(super) const RETRY_AFTER: Duration = Duration::from_secs(1);
const MAX_ITEMS_IN_SMALL_REQUEST: usize = 5;
const LONGER_THAN_ANY_TEST: Duration = Duration::from_secs(3600);

/// How the collector answers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Behaviour {
    #[default]
    Accepting,
    /// It answers with an error that is worth a retry.
    Unavailable,
    /// It does not answer.
    Hanging,
    /// It asks for a second's pause.
    Throttling,
    /// It answers with an error that is not worth a retry.
    Refusing,
    /// It takes all but the first item of each request, and reports a partial success.
    RejectingFirstItem,
    /// It refuses a request with more than five items as too large.
    RefusingLargeRequests,
    /// Over HTTP, it accepts everything without reading or keeping it.
    Discarding,
}

/// A kind of telemetry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Traces,
    Logs,
    Metrics,
}

/// An export request that reached the collector.
#[derive(Clone, Debug)]
pub struct Request {
    pub signal: Signal,
    pub time: Instant,
    pub headers: HeaderMap,
}

/// What has come so far, and how the next request is answered.
#[derive(Default)]
pub struct Received {
    pub behaviour: Behaviour,
    /// The accepted spans, as [`flatten`] returns them.
    pub spans: Vec<Value>,
    /// The accepted log records, in the same shape.
    pub logs: Vec<Value>,
    /// The data points of the latest export of metrics, with their metric's fields under `metric`.
    pub points: Vec<Value>,
    /// The points of declared metrics, from the latest export that had any. A host that stops may send its last totals
    /// ahead of its last export.
    pub totals: Vec<Value>,
    /// Every request, whatever came of it.
    pub requests: Vec<Request>,
}

impl Received {
    fn replace_points(&mut self, points: Vec<Value>) {
        let is_declared = |point: &&Value| point["metric"]["name"].as_str().unwrap().starts_with("app.");
        let totals: Vec<_> = points.iter().filter(is_declared).cloned().collect();
        if !totals.is_empty() {
            self.totals = totals;
        }
        self.points = points;
    }
}

/// The answer to a request that was accepted, wholly or in part.
pub(super) struct Accepted {
    pub rejected_items: usize,
}

impl Accepted {
    /// The answer as Protobuf. The responses of all three signals are encoded alike.
    pub fn encode(&self) -> Vec<u8> {
        let partial_success =
            ExportTracePartialSuccess { rejected_spans: self.rejected_items as i64, error_message: String::new() };
        ExportTraceServiceResponse { partial_success: Some(partial_success) }.encode_to_vec()
    }
}

/// Why a request was not accepted.
pub(super) enum Refusal {
    TimedOut,
    Unavailable,
    Throttled,
    Invalid,
    TooLarge,
}

/// The state that the test and the servers of both protocols share.
#[derive(Clone, Default)]
pub(super) struct Receiver(Arc<Mutex<Received>>);

impl Receiver {
    pub fn lock(&self) -> MutexGuard<'_, Received> {
        self.0.lock().unwrap()
    }

    /// Answers an export request, whose `body` is OTLP/JSON.
    pub async fn export(&self, signal: Signal, headers: HeaderMap, body: Value) -> Result<Accepted, Refusal> {
        let behaviour = {
            let mut received = self.lock();
            received.requests.push(Request { signal, time: Instant::now(), headers });
            received.behaviour
        };

        let items = flatten(&body);
        let rejected_items = match behaviour {
            Behaviour::Hanging => {
                tokio::time::sleep(LONGER_THAN_ANY_TEST).await;
                return Err(Refusal::TimedOut);
            }
            Behaviour::Unavailable => return Err(Refusal::Unavailable),
            Behaviour::Throttling => return Err(Refusal::Throttled),
            Behaviour::Refusing => return Err(Refusal::Invalid),
            Behaviour::RefusingLargeRequests if items.len() > MAX_ITEMS_IN_SMALL_REQUEST => {
                return Err(Refusal::TooLarge);
            }
            Behaviour::RejectingFirstItem => 1,
            Behaviour::Accepting | Behaviour::RefusingLargeRequests | Behaviour::Discarding => 0,
        };

        let accepted_items = items.into_iter().skip(rejected_items);
        let mut received = self.lock();
        match signal {
            Signal::Traces => received.spans.extend(accepted_items),
            Signal::Logs => received.logs.extend(accepted_items),
            Signal::Metrics => received.replace_points(accepted_items.flat_map(data_points).collect()),
        }
        Ok(Accepted { rejected_items })
    }
}
