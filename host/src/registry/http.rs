//! Makes one request to the registry, at the first of its addresses that answers.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{StatusCode, Url};

use super::authorization::{Authorization, Authorizer};
use super::error::RegistryError;
use crate::config::RegistrySettings;
use crate::sign_in::{client_builder, without_secrets};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(10);
/// A response is read only this far.
pub const MAX_RESPONSE_BYTES: usize = 4 << 20;

/// A GET, or with a body a POST.
pub struct Request<'a> {
    /// The segments of the path, not yet escaped.
    pub path: &'a [&'a str],
    pub query: Option<&'a str>,
    pub body: Option<Vec<u8>>,
}

/// What the registry has answered.
pub struct Response {
    /// The scheme, host and port that answered.
    pub origin: String,
    pub status: StatusCode,
    pub body: Vec<u8>,
}

/// The connections to the registry. Its requests block.
pub struct Http {
    settings: RegistrySettings,
    authorizer: Authorizer,
    /// It has a thread of its own, so it is made only when it is needed.
    client: Mutex<Option<Client>>,
    /// The index of the address that last answered.
    preferred: AtomicUsize,
}

impl Http {
    pub fn new(settings: RegistrySettings) -> Self {
        let authorizer = Authorizer::new(settings.auth.credentials.as_ref());
        Self { settings, authorizer, client: Mutex::default(), preferred: AtomicUsize::new(0) }
    }

    /// An address that fails or has trouble of its own is passed over, unless it is the last.
    pub fn send(&self, request: &Request) -> Result<Response, RegistryError> {
        let login = self.authorizer.authorize()?;
        let urls = &self.settings.urls;
        let first = self.preferred.load(Relaxed);
        let mut outcome = Err(RegistryError::unavailable("has no address"));
        for index in (first..urls.len()).chain(0..first) {
            outcome = self.send_to(&urls[index], request, &login);
            if outcome.as_ref().is_ok_and(|response| !response.status.is_server_error()) {
                self.preferred.store(index, Relaxed);
                break;
            }
        }
        outcome
    }

    fn send_to(&self, base: &Url, request: &Request, login: &Authorization) -> Result<Response, RegistryError> {
        let origin = base.origin().ascii_serialization();
        let client = self.client().map_err(|error| {
            RegistryError::unavailable(format_args!("at {origin} cannot be asked: {}", error.root_cause()))
        })?;
        let exchange = || -> anyhow::Result<Response> {
            let request = build(&client, base, request).headers(login.headers.clone());
            let response = request.send().map_err(reqwest::Error::without_url)?;
            let status = response.status();
            let mut body = Vec::new();
            response.take(MAX_RESPONSE_BYTES as u64).read_to_end(&mut body)?;
            if matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
                || status.is_server_error()
            {
                body = without_secrets(&String::from_utf8_lossy(&body), &login.secrets).into_bytes();
            }
            Ok(Response { origin: origin.clone(), status, body })
        };
        exchange().map_err(|error| {
            // The next client reads the stores again, in which a certificate may have been renewed.
            *self.client.lock() = None;
            RegistryError::unavailable(format_args!("at {origin} does not answer: {}", error.root_cause()))
        })
    }

    fn client(&self) -> anyhow::Result<Client> {
        let mut slot = self.client.lock();
        if let Some(client) = &*slot {
            return Ok(client.clone());
        }

        let builder = ClientBuilder::from(client_builder(&self.settings.auth.tls, &self.settings.urls)?);
        Ok(slot.insert(builder.build()?).clone())
    }
}

fn build(client: &Client, base: &Url, request: &Request) -> RequestBuilder {
    let mut url = base.clone();
    url.set_query(request.query);
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(request.path);
    }

    let builder = match &request.body {
        Some(body) => client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).body(body.clone()),
        None => client.get(url),
    };
    builder.header(ACCEPT, MEDIA_TYPE).timeout(TIMEOUT)
}
