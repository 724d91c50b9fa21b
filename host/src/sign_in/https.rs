//! HTTP clients for requests that carry credentials.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Certificate, ClientBuilder, Url};

use super::stores::Pems;
use crate::config::{MASK, TlsSettings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A client for the servers at `urls`. It reads the stores now.
pub fn client_builder(tls: &TlsSettings, urls: &[Url]) -> anyhow::Result<ClientBuilder> {
    // This fails only if there is a provider already.
    #[expect(deprecated, reason = "the other provider needs CMake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    // A redirect would take the credentials elsewhere.
    let mut builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(Policy::none());
    if urls.iter().all(is_local) {
        builder = builder.no_proxy();
    }
    if urls.iter().all(|url| url.scheme() == "http") {
        // Plain HTTP must work on a machine that has no certificates.
        return Ok(builder.tls_certs_only([]));
    }

    let Pems { authorities, identity } = Pems::read(tls)?;
    if let Some(authorities) = authorities {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(authorities.as_bytes())?);
        // With the system's authorities and any name, anybody's certificate would do. So there the name always counts.
        builder = builder.tls_danger_accept_invalid_hostnames(tls.ignores_host_name);
    }
    if let Some(identity) = identity {
        builder = builder.identity(reqwest::Identity::from_pem((identity.certificates + &identity.key).as_bytes())?);
    }
    Ok(builder)
}

/// Whether a proxy would take the address for one of its own.
fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    match host.parse() {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_loopback(),
        Err(_) => host == "localhost",
    }
}

/// Masks what a request has sent in what a server says of it, since some quote the credentials that they refuse.
pub fn without_secrets(answer: &str, secrets: &[impl AsRef<str>]) -> String {
    let mut answer = answer.to_owned();
    for secret in secrets.iter().map(AsRef::as_ref).filter(|secret| !secret.is_empty()) {
        answer = answer.replace(secret, MASK);
    }
    answer
}
