//! The address of an OpenTelemetry collector, and how to talk to it.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// A transport and an encoding of OTLP.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Grpc,
    HttpProtobuf,
    HttpJson,
}

/// Where one signal is exported to.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Over HTTP, this includes the signal's path.
    pub url: Url,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub gzip: bool,
    /// How long one request may take. With none, it may take any time.
    pub timeout: Option<Duration>,
    /// The authorities to trust, as PEM.
    pub certificate: Option<Vec<u8>>,
    /// As PEM. It is there if and only if `client_key` is.
    pub client_certificate: Option<Vec<u8>>,
    /// As PEM.
    pub client_key: Option<Vec<u8>>,
}

impl Endpoint {
    /// An endpoint for Protobuf over HTTP, with every other setting at its default.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            protocol: Protocol::HttpProtobuf,
            headers: HeaderMap::new(),
            gzip: false,
            timeout: Some(DEFAULT_TIMEOUT),
            certificate: None,
            client_certificate: None,
            client_key: None,
        }
    }

    /// The scheme, host and port. Any other part of the URL may hold a token.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

/// As [`Endpoint::origin`], for an address as it is written.
pub(super) fn origin_of(address: &str) -> Option<String> {
    Some(parse_url(address)?.origin().ascii_serialization())
}

/// Takes only a URL that a collector can have.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}
