//! The headers with which a request to the registry signs in.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use super::error::RegistryError;
use crate::config::Credentials;
use crate::sign_in::Tokens;

/// A login to the registry.
pub enum Authorizer {
    Anonymous,
    Basic { encoded: String, password: String },
    Bearer { tokens: Box<Tokens>, headers: HeaderMap },
}

/// What one request signs in with.
#[derive(Default)]
pub struct Authorization {
    pub headers: HeaderMap,
    /// What a quote of the registry's answer must leave out.
    pub secrets: Vec<String>,
}

impl Authorizer {
    pub fn new(credentials: Option<&Credentials>) -> Self {
        match credentials {
            None => Self::Anonymous,
            Some(Credentials::Basic { user, password }) => Self::Basic {
                encoded: BASE64_STANDARD.encode(format!("{user}:{password}")),
                password: password.clone(),
            },
            Some(Credentials::Bearer { source, headers }) => {
                Self::Bearer { tokens: Box::new(Tokens::new(source, "")), headers: headers.clone() }
            }
        }
    }

    /// It blocks while a token is fetched. Requests are rare, so no thread keeps one fresh in between.
    pub fn authorize(&self) -> Result<Authorization, RegistryError> {
        let (value, mut headers, secrets) = match self {
            Self::Anonymous => return Ok(Authorization::default()),
            Self::Basic { encoded, password } => {
                (format!("Basic {encoded}"), HeaderMap::new(), vec![encoded.clone(), password.clone()])
            }
            Self::Bearer { tokens, headers } => {
                tokens.renew_if_due();
                let token = tokens.current().map_err(|problem| {
                    RegistryError::unavailable(format_args!("needs a token, and weir has none: {problem}"))
                })?;
                (format!("Bearer {}", token.value), headers.clone(), vec![token.value])
            }
        };
        let mut value = HeaderValue::try_from(value).expect("base64 and tokens are printable ASCII");
        value.set_sensitive(true);
        headers.insert(AUTHORIZATION, value);
        Ok(Authorization { headers, secrets })
    }
}
