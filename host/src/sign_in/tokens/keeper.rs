//! Keeps a token from one source fresh, for any number of threads.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, ensure};
use parking_lot::Mutex;

use super::client_credentials;
use super::msk::MskSigner;
use super::renewal::Renewal;
use super::token::{MAX_TOKEN_BYTES, Token};
use crate::config::{ClientCredentials, TokenSettings};
use crate::document::{self, decode_text, read_bytes};
use crate::sign_in::stores::Pems;

/// A file is read this often, since notifications miss the links that Kubernetes swaps.
const FILE_INTERVAL: Duration = Duration::from_secs(1);

/// A source of tokens, and the latest that it gave.
pub struct Tokens {
    /// Its lock is held during a fetch, so that there is one at a time.
    source: Mutex<Source>,
    renewal: Mutex<Renewal>,
}

enum Source {
    Server(Box<ClientCredentials>),
    File(PathBuf),
    Fixed(String),
    Msk(Box<MskSigner>),
}

impl Tokens {
    /// It fetches nothing yet. The names of `brokers` may give MSK's region.
    pub fn new(settings: &TokenSettings, brokers: &str) -> Self {
        let source = match settings.clone() {
            TokenSettings::ClientCredentials(client) => Source::Server(client),
            TokenSettings::File(path) => Source::File(path),
            TokenSettings::Fixed(token) => Source::Fixed(token),
            TokenSettings::Msk(settings) => Source::Msk(Box::new(MskSigner::new(*settings, brokers))),
        };
        let max_interval = if matches!(source, Source::File(_)) { FILE_INTERVAL } else { Duration::MAX };
        Self { source: Mutex::new(source), renewal: Mutex::new(Renewal::new(max_interval)) }
    }

    /// Fails on settings that cannot work. A token file may still appear, so it is not looked for.
    pub fn check(&self) -> document::Result<()> {
        match &*self.source.lock() {
            Source::Server(client) if client.url.scheme() == "https" => Pems::read(&client.tls).map(drop),
            Source::Msk(signer) => signer.region().map(drop),
            _ => Ok(()),
        }
    }

    /// A token that has not expired, or else why there is none. It does not wait.
    pub fn current(&self) -> Result<Token, String> {
        self.renewal.lock().current(SystemTime::now())
    }

    pub fn time_to_renewal(&self) -> Duration {
        self.renewal.lock().time_left(SystemTime::now())
    }

    /// Fetches a token if it is time, and says what came of that. It blocks, so it is not for an async task.
    pub fn renew_if_due(&self) -> Option<Result<Token, String>> {
        let source = self.source.lock();
        if !self.time_to_renewal().is_zero() {
            return None;
        }
        let outcome = source.fetch().map_err(|error| format!("{error:#}"));
        match outcome.clone() {
            Ok(token) => self.renewal.lock().succeeded(token, SystemTime::now()),
            Err(problem) => self.renewal.lock().failed(problem, SystemTime::now()),
        }
        Some(outcome)
    }
}

impl Source {
    fn fetch(&self) -> anyhow::Result<Token> {
        match self {
            Self::Server(client) => client_credentials::fetch(client),
            Self::File(path) => read_file(path).with_context(|| format!("the token file {}", path.display())),
            Self::Fixed(text) => unexpired(text).context("the token in the config"),
            Self::Msk(signer) => signer.token(),
        }
    }
}

fn read_file(path: &Path) -> anyhow::Result<Token> {
    let bytes = read_bytes(path, MAX_TOKEN_BYTES, "the limit for a token")?;
    unexpired(&decode_text(&bytes, path).map_err(|error| anyhow!(error.message))?)
}

fn unexpired(text: &str) -> anyhow::Result<Token> {
    let token = Token::parse(text)?;
    ensure!(!token.has_expired(SystemTime::now()), "it has expired");
    Ok(token)
}
