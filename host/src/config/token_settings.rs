//! Where a client's bearer tokens come from. `sign_in` fetches them.

use std::path::PathBuf;

use reqwest::Url;

use super::endpoint::parse_url;
use super::options::Setting;
use super::tls::TlsSettings;
use super::variables::Variables;
use crate::document::Result;

/// A source of tokens.
#[derive(Clone)]
pub enum TokenSettings {
    ClientCredentials(Box<ClientCredentials>),
    File(PathBuf),
    Fixed(String),
    Msk(Box<MskSettings>),
}

/// A client of an OAuth server.
#[derive(Clone)]
pub struct ClientCredentials {
    pub url: Url,
    pub id: String,
    pub secret: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    /// Whether the id and the secret are form-encoded in the header. RFC 6749 asks for that, but few servers do.
    pub encodes_header: bool,
    pub tls: TlsSettings,
}

/// The login to Amazon MSK with IAM.
#[derive(Clone)]
pub struct MskSettings {
    /// The setting that asks for this login.
    pub chosen_by: Setting,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub role: Option<AwsRole>,
    /// Those of the environment that say where AWS's credentials are.
    pub variables: Variables,
}

/// A role to assume.
#[derive(Clone)]
pub struct AwsRole {
    pub arn: String,
    pub session_name: String,
    pub external_id: Option<String>,
    pub sts_region: Option<String>,
    /// What the role is assumed with, in place of the usual credentials.
    pub keys: Option<AwsKeys>,
}

#[derive(Clone)]
pub struct AwsKeys {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

/// The address of a token endpoint.
pub(super) enum TokenUrl {
    Server(Url),
    /// Java's client reads the token itself from a `file:` URL.
    File(PathBuf),
}

impl TokenUrl {
    pub fn read(setting: &Setting) -> Result<Self> {
        let text = setting.value.trim();
        if let Some(url) = parse_url(text) {
            return Ok(Self::Server(url));
        }
        let file = Url::parse(text).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok());
        file.map(Self::File).ok_or_else(|| setting.invalid("expected an https://, http:// or file:/// URL"))
    }
}
