//! OTLP over HTTP.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Identity, Url};

use super::client::{Answer, with_causes};
use crate::config::{Endpoint, Protocol};
use crate::message::wire;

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
        let body = if self.gzip { wire::gzip(&body).into() } else { body };
        let mut response = match self.client.post(self.url.clone()).body(body).send().await {
            Ok(response) => response,
            Err(error) => return Answer::Retry { reason: with_causes(&error.without_url()), after: None },
        };
        let reason = format!("HTTP {}", response.status());
        match response.status().as_u16() {
            200..300 => {
                let mut body = Vec::new();
                while let (Ok(Some(chunk)), true) = (response.chunk().await, body.len() < LONGEST_RESPONSE) {
                    body.extend(chunk);
                }
                Answer::Accepted(body.into())
            }
            429 | 502..=504 => Answer::Retry { reason, after: response.headers().get(RETRY_AFTER).and_then(delay) },
            413 => Answer::TooLarge,
            _ => Answer::Refused(reason),
        }
    }
}

fn delay(retry_after: &HeaderValue) -> Option<Duration> {
    let text = retry_after.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}
