//! Gives reqsign what it leaves to its user: files, HTTP, variables and hashes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Error, FileRead, HttpSend, Result, StaticEnv};
use ring::hmac;

use super::token::MAX_TOKEN_BYTES;
use crate::config::{TlsSettings, Variables};
use crate::document::{ReadError, read_bytes};
use crate::sign_in::https::{client_builder, without_secrets};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_FILE_BYTES: usize = 8 << 20;
/// The headers in which a request carries a credential.
const SECRET_HEADERS: [&str; 3] = ["authorization", "x-amz-security-token", "x-aws-ec2-metadata-token"];

pub fn new(variables: &Variables, failed_requests: FailedRequests) -> Context {
    let environment = StaticEnv { home_dir: variables.get("HOME").map(PathBuf::from), envs: variables.clone() };
    Context::new().with_env(environment).with_file_read(Files).with_http_send(Http(failed_requests)).with_crypto(Hashes)
}

/// What became of the requests that failed in one search for credentials.
#[derive(Clone, Debug, Default)]
pub struct FailedRequests(Arc<Mutex<Vec<String>>>);

impl FailedRequests {
    /// The end of a sentence.
    pub fn describe(&self) -> String {
        self.0.lock().iter().map(|failure| format!("; {failure}")).collect()
    }
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        read_bytes(Path::new(path), MAX_FILE_BYTES, "the limit for AWS's files").map_err(|error| match error {
            ReadError::Io(error) => error.into(),
            too_large => Error::config_invalid(format!("{path}: {too_large}")),
        })
    }
}

#[derive(Debug)]
struct Http(FailedRequests);

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let request = reqwest::Request::try_from(request).map_err(|_| Error::config_invalid("an address is no URL"))?;
        let origin = request.url().origin().ascii_serialization();
        let note_failure = |what: String| self.0.0.lock().push(format!("{origin} {what}"));

        let response = exchange(request).await.map_err(|error| {
            note_failure(format!("does not answer: {}", error.root_cause()));
            Error::unexpected("a request has failed")
        })?;
        if !response.status().is_success() {
            note_failure(format!("answers HTTP {}", response.status()));
        }
        Ok(response)
    }
}

async fn exchange(mut request: reqwest::Request) -> anyhow::Result<http::Response<Bytes>> {
    let header = |name: &&str| Some(request.headers().get(*name)?.to_str().ok()?.to_owned());
    let secrets: Vec<_> = SECRET_HEADERS.iter().filter_map(header).collect();
    *request.timeout_mut() = Some(REQUEST_TIMEOUT);

    let client = client_builder(&TlsSettings::default(), std::slice::from_ref(request.url()))?.build()?;
    let mut response = client.execute(request).await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        anyhow::ensure!(body.len() <= MAX_TOKEN_BYTES, "its answer is larger than {MAX_TOKEN_BYTES} bytes");
    }
    // STS quotes the whole request when it disagrees with a signature.
    if !response.status().is_success() {
        body = without_secrets(&String::from_utf8_lossy(&body), &secrets).into_bytes();
    }

    let mut answer = http::Response::new(body.into());
    *answer.status_mut() = response.status();
    *answer.headers_mut() = response.headers().clone();
    Ok(answer)
}

#[derive(Debug)]
struct Hashes;

impl CryptoProvider for Hashes {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        Ok(openssl::sha::sha1(input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        Ok(openssl::sha::sha256(input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        Ok(keyed_hash(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        Ok(keyed_hash(hmac::HMAC_SHA256, key, input))
    }
}

fn keyed_hash<const LENGTH: usize>(algorithm: hmac::Algorithm, key: &[u8], input: &[u8]) -> [u8; LENGTH] {
    let tag = hmac::sign(&hmac::Key::new(algorithm, key), input);
    tag.as_ref().try_into().expect("each caller asks for its algorithm's length")
}
