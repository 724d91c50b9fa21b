//! Makes one request to the registry, at the first of its addresses that answers.

use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};

use super::error::RegistryError;
use crate::config::RegistrySettings;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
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
    /// It has a thread of its own, so it is made only when it is needed.
    client: Mutex<Option<Client>>,
    /// The index of the address that last answered.
    preferred: AtomicUsize,
}

impl Http {
    pub fn new(settings: RegistrySettings) -> Self {
        Self { settings, client: Mutex::default(), preferred: AtomicUsize::new(0) }
    }

    /// An address that fails or has trouble of its own is passed over, unless it is the last.
    pub fn send(&self, request: &Request) -> Result<Response, RegistryError> {
        let urls = &self.settings.urls;
        let first = self.preferred.load(Relaxed);
        let mut outcome = Err(RegistryError::unavailable("has no address"));
        for index in (first..urls.len()).chain(0..first) {
            outcome = self.send_to(&urls[index], request);
            if outcome.as_ref().is_ok_and(|response| !response.status.is_server_error()) {
                self.preferred.store(index, Relaxed);
                break;
            }
        }
        outcome
    }

    fn send_to(&self, base: &Url, request: &Request) -> Result<Response, RegistryError> {
        let origin = base.origin().ascii_serialization();
        let exchange = || -> anyhow::Result<Response> {
            let response = self.build(base, request)?.send().map_err(reqwest::Error::without_url)?;
            let status = response.status();
            let mut body = Vec::new();
            response.take(MAX_RESPONSE_BYTES as u64).read_to_end(&mut body)?;
            Ok(Response { origin: origin.clone(), status, body })
        };
        exchange().map_err(|error| {
            RegistryError::unavailable(format_args!("at {origin} does not answer: {}", error.root_cause()))
        })
    }

    fn build(&self, base: &Url, request: &Request) -> anyhow::Result<RequestBuilder> {
        let mut url = base.clone();
        url.set_query(request.query);
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(request.path);
        }

        let client = self.client()?;
        let mut builder = match &request.body {
            Some(body) => client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).body(body.clone()),
            None => client.get(url),
        };
        if let Some(auth) = &self.settings.basic_auth {
            builder = builder.basic_auth(&auth.user, Some(&auth.password));
        }
        Ok(builder.header(ACCEPT, MEDIA_TYPE).timeout(TIMEOUT))
    }

    fn client(&self) -> anyhow::Result<Client> {
        let mut slot = self.client.lock();
        if let Some(client) = &*slot {
            return Ok(client.clone());
        }

        // This fails only if a provider is installed already.
        #[allow(deprecated, reason = "as for the collectors, ring is the only provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the credentials elsewhere.
        let mut builder = Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(Policy::none());
        if self.settings.urls.iter().all(|url| url.scheme() == "http") {
            // Plain HTTP must work on a machine that has no certificates.
            builder = builder.tls_certs_only([]);
        }
        Ok(slot.insert(builder.build()?).clone())
    }
}
