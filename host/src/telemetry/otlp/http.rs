//! OTLP over HTTP.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER, USER_AGENT};
use reqwest::redirect::Policy;
use reqwest::{Certificate, ClientBuilder, Identity, Response, StatusCode, Url};
use serde_json::Value;

use super::outcome::{GO_GRPC_TOO_LARGE, Outcome, says_too_large, with_causes};
use crate::config::{Endpoint, Protocol};
use crate::message;

const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// Posts requests to one endpoint.
pub struct HttpTransport {
    client: reqwest::Client,
    url: Url,
    gzip: bool,
}

impl HttpTransport {
    pub fn new(endpoint: &Endpoint) -> anyhow::Result<Self> {
        // A redirect would take the headers elsewhere, or turn the POST into a GET that seems to succeed.
        let mut builder = reqwest::Client::builder().default_headers(headers(endpoint)).redirect(Policy::none());
        if endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        let client = with_tls(builder, endpoint)?.build()?;
        Ok(Self { client, url: endpoint.url.clone(), gzip: endpoint.gzip })
    }

    pub async fn send(&self, body: Bytes) -> Outcome {
        let body = if self.gzip { message::gzip(&body).into() } else { body };
        let mut response = match self.client.post(self.url.clone()).body(body).send().await {
            Ok(response) => response,
            // The URL may hold a token.
            Err(error) => return Outcome::Retry { reason: with_causes(&error.without_url()), after: None },
        };

        let body = read_body(&mut response).await;
        if response.status().is_success() {
            return Outcome::Accepted(body.into());
        }
        let headers = response.headers();
        let retry_after = headers.get(RETRY_AFTER).and_then(parse_retry_after);
        classify_failure(response.status(), &error_message(&body, headers), retry_after)
    }
}

fn headers(endpoint: &Endpoint) -> HeaderMap {
    let mut headers = endpoint.headers.clone();
    let content_type =
        if endpoint.protocol == Protocol::HttpJson { "application/json" } else { "application/x-protobuf" };
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(super::USER_AGENT));
    if endpoint.gzip {
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    headers
}

fn with_tls(mut builder: ClientBuilder, endpoint: &Endpoint) -> anyhow::Result<ClientBuilder> {
    if let Some(pem) = &endpoint.certificate {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem)?);
    } else if endpoint.url.scheme() == "http" {
        // Plain HTTP must work on a machine that has no certificates.
        builder = builder.tls_certs_only([]);
    }

    if let Some(certificate) = endpoint.client_certificate.as_deref()
        && let Some(key) = endpoint.client_key.as_deref()
    {
        builder = builder.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
    }
    Ok(builder)
}

/// Reads the body up to about its limit. One that breaks off is taken as far as it came, since the status decides.
async fn read_body(response: &mut Response) -> Vec<u8> {
    let mut body = Vec::new();
    while let Ok(Some(chunk)) = response.chunk().await {
        if body.len() >= MAX_RESPONSE_BYTES {
            break;
        }
        body.extend(chunk);
    }
    body
}

/// What a server says of a failure. OTLP asks for a `Status`, but a proxy on the way may send any text.
fn error_message(body: &[u8], headers: &HeaderMap) -> String {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if content_type.contains("protobuf") {
        if let Ok(status) = tonic_types::Status::decode(body) {
            return status.message;
        }
    } else if let Ok(status) = serde_json::from_slice::<Value>(body)
        && let Some(message) = status["message"].as_str()
    {
        return message.to_owned();
    }
    String::from_utf8_lossy(body).trim().to_owned()
}

fn classify_failure(status: StatusCode, message: &str, retry_after: Option<Duration>) -> Outcome {
    let reason = if message.is_empty() { format!("HTTP {status}") } else { format!("HTTP {status}: {message}") };
    if is_too_large(status, message, retry_after) {
        return Outcome::TooLarge(reason);
    }
    match status {
        StatusCode::REQUEST_TIMEOUT
        | StatusCode::TOO_MANY_REQUESTS
        | StatusCode::BAD_GATEWAY
        | StatusCode::SERVICE_UNAVAILABLE
        | StatusCode::GATEWAY_TIMEOUT => Outcome::Retry { reason, after: retry_after },

        StatusCode::UNAUTHORIZED
        | StatusCode::PAYMENT_REQUIRED
        | StatusCode::FORBIDDEN
        | StatusCode::PROXY_AUTHENTICATION_REQUIRED
        | StatusCode::NETWORK_AUTHENTICATION_REQUIRED => Outcome::Unauthorized(reason),

        StatusCode::NOT_FOUND
        | StatusCode::METHOD_NOT_ALLOWED
        | StatusCode::NOT_ACCEPTABLE
        | StatusCode::GONE
        | StatusCode::URI_TOO_LONG
        | StatusCode::UNSUPPORTED_MEDIA_TYPE
        | StatusCode::MISDIRECTED_REQUEST
        | StatusCode::UPGRADE_REQUIRED
        | StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE
        | StatusCode::NOT_IMPLEMENTED
        | StatusCode::HTTP_VERSION_NOT_SUPPORTED => Outcome::WrongEndpoint(reason),
        _ if status.is_redirection() => Outcome::WrongEndpoint(reason),

        _ => Outcome::Refused(reason),
    }
}

/// Whether a failure means that the request was too large.
///
/// OTLP has 413 for that, but the OpenTelemetry Collector uses statuses that have other meanings too. For those,
/// only the message's text tells.
fn is_too_large(status: StatusCode, message: &str, retry_after: Option<Duration>) -> bool {
    match status {
        StatusCode::PAYLOAD_TOO_LARGE => true,
        // The Collector answers 400 for its own limit, and 500 for that of the server behind it.
        StatusCode::BAD_REQUEST | StatusCode::INTERNAL_SERVER_ERROR => says_too_large(message),
        // It answers 429 for the limit of a gRPC server behind it.
        StatusCode::TOO_MANY_REQUESTS => retry_after.is_none() && message.contains(GO_GRPC_TOO_LARGE),
        _ => false,
    }
}

/// The header has either a number of seconds or a date.
fn parse_retry_after(header: &HeaderValue) -> Option<Duration> {
    let text = header.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(text).ok()?;
    date.duration_since(SystemTime::now()).ok()
}
