//! Reads the response to a request that the collector accepted. It may still have rejected some of the items.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use prost::Message;
use serde_json::Value;

use crate::config::Protocol;

/// OTLP's `partial_success`. The default says that all went well.
#[derive(Default)]
pub struct PartialSuccess {
    /// How many items were rejected. They must not be sent again.
    pub rejected: i64,
    /// Why they were. If none was, this is a warning, or empty.
    pub message: String,
}

impl PartialSuccess {
    /// A response that cannot be read counts as a full success, since its status said so.
    pub fn read(response: &[u8], protocol: Protocol) -> Self {
        let read = match protocol {
            Protocol::Grpc | Protocol::HttpProtobuf => Self::from_protobuf(response),
            Protocol::HttpJson => Self::from_json(response),
        };
        read.unwrap_or_default()
    }

    fn from_protobuf(response: &[u8]) -> Option<Self> {
        // The three signals' responses are the same on the wire.
        let partial = ExportTraceServiceResponse::decode(response).ok()?.partial_success?;
        Some(Self { rejected: partial.rejected_spans, message: partial.error_message })
    }

    fn from_json(response: &[u8]) -> Option<Self> {
        let response: Value = serde_json::from_slice(response).ok()?;
        let partial = &response["partialSuccess"];
        // The field is `rejectedSpans`, `rejectedLogRecords` or `rejectedDataPoints`.
        let rejected = match partial.as_object()?.iter().find(|(name, _)| name.starts_with("rejected")) {
            Some((_, count)) => read_int64(count).unwrap_or(0),
            None => 0,
        };
        Some(Self { rejected, message: partial["errorMessage"].as_str().unwrap_or_default().to_owned() })
    }
}

/// OTLP/JSON allows a 64-bit integer as a number or as a string.
fn read_int64(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) => text.parse().ok(),
        other => other.as_i64(),
    }
}
