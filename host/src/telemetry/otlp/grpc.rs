//! OTLP over gRPC.

use std::error::Error;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::http::header::{HeaderValue, USER_AGENT};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::outcome::{Outcome, says_too_large, with_causes};
use super::signal::Signal;
use crate::config::Endpoint;

/// How long connecting and a ping may take, where requests have no timeout.
const DEFAULT_CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const MIN_PING_INTERVAL: Duration = Duration::from_secs(30);

/// Calls one signal's `Export` method. It connects when it is first used.
pub struct GrpcTransport {
    client: tonic::client::Grpc<Channel>,
    method: PathAndQuery,
    metadata: MetadataMap,
}

impl GrpcTransport {
    pub fn new(endpoint: &Endpoint, signal: Signal) -> anyhow::Result<Self> {
        // tonic takes the user agent from the channel, and not from a request's metadata.
        let mut headers = endpoint.headers.clone();
        let user_agent = headers.remove(USER_AGENT).unwrap_or(HeaderValue::from_static(super::USER_AGENT));
        let channel = lazy_channel(endpoint, user_agent)?;

        let mut client = tonic::client::Grpc::new(channel).accept_compressed(CompressionEncoding::Gzip);
        if endpoint.gzip {
            client = client.send_compressed(CompressionEncoding::Gzip);
        }
        Ok(Self { client, method: export_method(signal), metadata: MetadataMap::from_headers(headers) })
    }

    pub async fn send(&self, body: Bytes) -> Outcome {
        let mut client = self.client.clone();
        if let Err(error) = client.ready().await {
            return Outcome::Retry { reason: with_causes(&error), after: None };
        }
        let request = tonic::Request::from_parts(self.metadata.clone(), Default::default(), body);
        match client.unary(request, self.method.clone(), BytesCodec).await {
            Ok(response) => Outcome::Accepted(response.into_inner()),
            Err(status) => classify_failure(&status),
        }
    }
}

fn lazy_channel(endpoint: &Endpoint, user_agent: HeaderValue) -> anyhow::Result<Channel> {
    let timeout = endpoint.timeout.unwrap_or(DEFAULT_CONNECTION_TIMEOUT);
    let mut builder = Channel::from_shared(endpoint.origin())?
        .user_agent(user_agent)?
        .connect_timeout(timeout)
        // Without pings, a connection that died in silence is used for ever.
        .http2_keep_alive_interval(timeout.max(MIN_PING_INTERVAL))
        .keep_alive_timeout(timeout);
    if endpoint.url.scheme() == "https" {
        builder = builder.tls_config(tls_config(endpoint))?;
    }
    Ok(builder.connect_lazy())
}

fn tls_config(endpoint: &Endpoint) -> ClientTlsConfig {
    let mut tls = match &endpoint.certificate {
        Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some(certificate) = &endpoint.client_certificate
        && let Some(key) = &endpoint.client_key
    {
        tls = tls.identity(Identity::from_pem(certificate, key));
    }
    tls
}

fn export_method(signal: Signal) -> PathAndQuery {
    PathAndQuery::from_static(match signal {
        Signal::Metrics => "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
        Signal::Logs => "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        Signal::Spans => "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    })
}

fn classify_failure(status: &Status) -> Outcome {
    let retry_info = status.get_details_retry_info();
    let after = retry_info.as_ref().and_then(|info| info.retry_delay);
    // A status with a source was made on this side, from a broken connection. Its code is not the server's.
    if let Some(source) = status.source() {
        return Outcome::Retry { reason: with_causes(source), after };
    }

    let reason = format!("{:?}: {}", status.code(), status.message());
    // A rate limit has the same code as a limit on size, so only the text tells them apart.
    let is_too_large = retry_info.is_none() && says_too_large(status.message());
    match status.code() {
        Code::ResourceExhausted | Code::OutOfRange if is_too_large => Outcome::TooLarge(reason),
        Code::ResourceExhausted
        | Code::Cancelled
        | Code::DeadlineExceeded
        | Code::Aborted
        | Code::OutOfRange
        | Code::Unavailable
        | Code::DataLoss => Outcome::Retry { reason, after },
        Code::Unauthenticated | Code::PermissionDenied => Outcome::Unauthorized(reason),
        Code::Unimplemented | Code::NotFound => Outcome::WrongEndpoint(reason),
        _ => Outcome::Refused(reason),
    }
}

/// Passes on messages that are encoded already, so that a retry need not copy them.
struct BytesCodec;

impl Codec for BytesCodec {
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

impl Encoder for BytesCodec {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, out: &mut EncodeBuf) -> Result<(), Status> {
        out.put(message);
        Ok(())
    }
}

impl Decoder for BytesCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
