//! The collector's side of OTLP/HTTP, with Protobuf or JSON.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::{Value, json};

use super::receiver::{Behaviour, RETRY_AFTER, Receiver, Refusal, Signal};

const MAX_BODY_BYTES: usize = 4 << 20;

/// The handler for `/v1/{signal}`.
pub(super) fn handler(receiver: Receiver) -> MethodRouter {
    axum::routing::post(export).layer(DefaultBodyLimit::max(MAX_BODY_BYTES)).with_state(receiver)
}

async fn export(
    State(receiver): State<Receiver>,
    Path(signal_name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if receiver.lock().behaviour == Behaviour::Discarding {
        return StatusCode::OK.into_response();
    }

    let signal = match signal_name.as_str() {
        "traces" => Signal::Traces,
        "logs" => Signal::Logs,
        "metrics" => Signal::Metrics,
        other => panic!("OTLP has no signal {other}"),
    };
    let body = if headers.contains_key("content-encoding") { gunzip(&body) } else { body };
    let is_json = headers["content-type"] == "application/json";
    let request = if is_json { serde_json::from_slice(&body).unwrap() } else { protobuf_to_json(signal, body) };

    match receiver.export(signal, headers, request).await {
        Ok(accepted) if is_json => {
            let answer = json!({"partialSuccess": {"rejectedSpans": accepted.rejected_items.to_string()}});
            answer.to_string().into_response()
        }
        Ok(accepted) => accepted.encode().into_response(),
        Err(refusal) => error_response(refusal),
    }
}

fn gunzip(compressed: &[u8]) -> Bytes {
    // A gzip stream ends with the size of its content.
    let size = u32::from_le_bytes(*compressed.last_chunk().unwrap());
    let mut content = vec![0; size as usize];
    libdeflater::Decompressor::new().gzip_decompress(compressed, &mut content).unwrap();
    content.into()
}

fn protobuf_to_json(signal: Signal, body: Bytes) -> Value {
    match signal {
        Signal::Traces => json!(ExportTraceServiceRequest::decode(body).unwrap()),
        Signal::Logs => json!(ExportLogsServiceRequest::decode(body).unwrap()),
        Signal::Metrics => json!(ExportMetricsServiceRequest::decode(body).unwrap()),
    }
}

fn error_response(refusal: Refusal) -> Response {
    match refusal {
        Refusal::Throttled => {
            let headers = [("retry-after", RETRY_AFTER.as_secs().to_string())];
            (StatusCode::TOO_MANY_REQUESTS, headers).into_response()
        }
        Refusal::TimedOut => StatusCode::GATEWAY_TIMEOUT.into_response(),
        Refusal::Unavailable => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Refusal::Invalid => StatusCode::BAD_REQUEST.into_response(),
        Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE.into_response(),
    }
}
