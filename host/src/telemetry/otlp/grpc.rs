//! OTLP over gRPC.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::http::header::{HeaderValue, USER_AGENT};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::answer::{Answer, says_too_large, with_causes};
use crate::config::Endpoint;

/// For a connection and for a ping, where requests have no limit.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(10);

pub struct Grpc {
    client: tonic::client::Grpc<Channel>,
    path: PathAndQuery,
    metadata: MetadataMap,
}

impl Grpc {
    pub fn new(endpoint: &Endpoint, signal: &str) -> anyhow::Result<Self> {
        let patience = endpoint.timeout.unwrap_or(CONNECTION_PATIENCE);
        let mut headers = endpoint.headers.clone();
        let user_agent = headers.remove(USER_AGENT).unwrap_or(HeaderValue::from_static(super::USER_AGENT));
        let mut channel = Channel::from_shared(endpoint.origin())?
            .user_agent(user_agent)?
            .connect_timeout(patience)
            // Without these, a connection that died in silence is used for ever.
            .http2_keep_alive_interval(patience.max(Duration::from_secs(30)))
            .keep_alive_timeout(patience);
        if endpoint.url.scheme() == "https" {
            let mut tls = match &endpoint.certificate {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some((certificate, key)) = endpoint.client_certificate.as_ref().zip(endpoint.client_key.as_ref()) {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            channel = channel.tls_config(tls)?;
        }
        let mut client = tonic::client::Grpc::new(channel.connect_lazy()).accept_compressed(CompressionEncoding::Gzip);
        if endpoint.gzip {
            client = client.send_compressed(CompressionEncoding::Gzip);
        }
        let path = PathAndQuery::from_static(match signal {
            "metrics" => "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
            "logs" => "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
            _ => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        });
        Ok(Self { client, path, metadata: MetadataMap::from_headers(headers) })
    }

    pub async fn send(&self, body: Bytes) -> Answer {
        let mut client = self.client.clone();
        if let Err(error) = client.ready().await {
            return Answer::Retry { reason: with_causes(&error), after: None };
        }
        let request = tonic::Request::from_parts(self.metadata.clone(), Default::default(), body);
        match client.unary(request, self.path.clone(), Encoded).await {
            Ok(response) => Answer::Accepted(response.into_inner()),
            Err(status) => judge(&status),
        }
    }
}

fn judge(status: &Status) -> Answer {
    let hint = status.get_details_retry_info();
    // A status with a source was made on this side, from a broken connection, and is no verdict.
    let source = std::error::Error::source(status);
    let reason = source.map_or_else(|| format!("{:?}: {}", status.code(), status.message()), with_causes);
    let is_too_large = hint.is_none() && says_too_large(status.message());
    let retry = |reason| Answer::Retry { reason, after: hint.and_then(|hint| hint.retry_delay) };
    match status.code() {
        _ if source.is_some() => retry(reason),
        // A rate limit has the same code as a limit on size, so only the text tells them apart.
        Code::ResourceExhausted | Code::OutOfRange if is_too_large => Answer::TooLarge(reason),
        Code::ResourceExhausted
        | Code::Cancelled
        | Code::DeadlineExceeded
        | Code::Aborted
        | Code::OutOfRange
        | Code::Unavailable
        | Code::DataLoss => retry(reason),
        Code::Unauthenticated | Code::PermissionDenied => Answer::Denied(reason),
        Code::Unimplemented | Code::NotFound => Answer::Unserved(reason),
        _ => Answer::Refused(reason),
    }
}

/// Passes on messages that are encoded already, so that a retry need not copy them.
struct Encoded;

impl Codec for Encoded {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, out: &mut EncodeBuf) -> Result<(), Status> {
        out.put(message);
        Ok(())
    }
}

impl Decoder for Encoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
