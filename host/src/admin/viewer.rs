//! Whose token a request has, and what that lets it see.

use axum::http::{HeaderMap, StatusCode, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::config::Config;
use crate::message::object::digest;

/// Who is looking.
#[derive(Clone, Debug, PartialEq)]
pub enum Viewer {
    /// The operator sees everything.
    Operator,
    Team(String),
}

impl Viewer {
    /// Gives none for a request with no token, or with one that the config does not have.
    pub fn with_token(headers: &HeaderMap, config: &Config) -> Option<Self> {
        let authorization = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
        // Digests are compared, so that the time that takes says nothing of a token.
        let given = digest(&token_in(authorization)?);
        let is_given = |token: &Option<String>| token.as_ref().is_some_and(|token| digest(token.as_bytes()) == given);

        if is_given(&config.admin.token) {
            return Some(Self::Operator);
        }
        config.teams.iter().find(|team| is_given(&team.token)).map(|team| Self::Team(team.name.clone()))
    }

    pub fn team(&self) -> Option<&str> {
        match self {
            Self::Operator => None,
            Self::Team(team) => Some(team),
        }
    }

    pub fn sees(&self, config: &Config, application: &str) -> bool {
        *self == Self::Operator || config.teams.team_of(application) == self.team()
    }

    /// The answer is the same whether another's application exists or not.
    pub fn require_access(&self, config: &Config, application: &str) -> Result<(), (StatusCode, String)> {
        match self.team() {
            Some(team) if !self.sees(config, application) => {
                Err((StatusCode::FORBIDDEN, format!("This token is for the applications of the team {team} alone.")))
            }
            _ => Ok(()),
        }
    }
}

/// The bearer token, or the password of basic authentication.
fn token_in(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.into());
    }
    if scheme.eq_ignore_ascii_case("basic") {
        let name_and_password = BASE64_STANDARD.decode(credentials).ok()?;
        let colon = name_and_password.iter().position(|&byte| byte == b':')?;
        return Some(name_and_password[colon + 1..].to_vec());
    }
    None
}
