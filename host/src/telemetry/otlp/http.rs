//! OTLP over HTTP.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER, USER_AGENT};
use reqwest::{Certificate, Identity, StatusCode, Url};
use serde_json::Value;

use super::answer::{Answer, says_too_large, with_causes};
use crate::config::{Endpoint, Protocol};
use crate::message;

const LONGEST_RESPONSE: usize = 1 << 20;

pub struct Http {
    client: reqwest::Client,
    url: Url,
    gzip: bool,
}

impl Http {
    pub fn new(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let mut headers = endpoint.headers.clone();
        let kind = if endpoint.protocol == Protocol::HttpJson { "application/json" } else { "application/x-protobuf" };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(super::USER_AGENT));
        if endpoint.gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        // A redirect would take the headers elsewhere, or turn the POST into a GET that seems to succeed.
        let mut builder =
            reqwest::Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        if endpoint.is_loopback() {
            builder = builder.no_proxy();
        }
        match &endpoint.certificate {
            Some(pem) => builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem)?),
            // Plain HTTP must work on a machine that has no certificates.
            None if endpoint.url.scheme() == "http" => builder = builder.tls_certs_only([]),
            None => {}
        }
        if let Some((certificate, key)) = endpoint.client_certificate.as_deref().zip(endpoint.client_key.as_deref()) {
            builder = builder.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
        }
        Ok(Self { client: builder.build()?, url: endpoint.url.clone(), gzip: endpoint.gzip })
    }

    pub async fn send(&self, body: Bytes) -> Answer {
        let body = if self.gzip { message::gzip(&body).into() } else { body };
        let mut response = match self.client.post(self.url.clone()).body(body).send().await {
            Ok(response) => response,
            Err(error) => return Answer::Retry { reason: with_causes(&error.without_url()), after: None },
        };
        let mut body = Vec::new();
        while let (Ok(Some(chunk)), true) = (response.chunk().await, body.len() < LONGEST_RESPONSE) {
            body.extend(chunk);
        }
        if response.status().is_success() {
            return Answer::Accepted(body.into());
        }
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        judge(response.status(), &words(&body, kind), response.headers().get(RETRY_AFTER).and_then(delay))
    }
}

/// What a server says of a failure. OTLP asks for a `Status`, but a proxy on the way may send any text.
fn words(body: &[u8], content_type: &str) -> String {
    let message = match content_type.contains("protobuf") {
        true => tonic_types::Status::decode(body).ok().map(|status| status.message),
        false => serde_json::from_slice(body).ok().and_then(|status: Value| Some(status["message"].as_str()?.into())),
    };
    message.unwrap_or_else(|| String::from_utf8_lossy(body).trim().to_owned())
}

fn judge(status: StatusCode, words: &str, after: Option<Duration>) -> Answer {
    let reason = if words.is_empty() { format!("HTTP {status}") } else { format!("HTTP {status}: {words}") };
    match status.as_u16() {
        413 => Answer::TooLarge(reason),
        // The Collector answers 400 for its own limit, and 500 for that of the server behind it.
        400 | 500 if says_too_large(words) => Answer::TooLarge(reason),
        // This is how it passes on the limit of a gRPC server.
        429 if after.is_none() && words.contains("larger than max") => Answer::TooLarge(reason),
        408 | 429 | 502..=504 => Answer::Retry { reason, after },
        401..=403 | 407 | 511 => Answer::Denied(reason),
        300..400 | 404..=406 | 410 | 414 | 415 | 421 | 426 | 431 | 501 | 505 => Answer::Unserved(reason),
        _ => Answer::Refused(reason),
    }
}

fn delay(retry_after: &HeaderValue) -> Option<Duration> {
    let text = retry_after.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}
