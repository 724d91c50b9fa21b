//! Asks an OAuth server for a token, with the client credentials grant of RFC 6749.

use std::io::Read;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::StatusCode;
use reqwest::blocking::ClientBuilder;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;

use super::token::{MAX_TOKEN_BYTES, Token, seconds};
use crate::config::ClientCredentials;
use crate::sign_in::https::{client_builder, without_secrets};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How much of a server's own explanation is passed on.
const MAX_EXPLANATION_CHARS: usize = 300;
/// All but the characters that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn fetch(client: &ClientCredentials) -> Result<Token> {
    // Any other part of the URL may hold a secret.
    let endpoint = format!("the token endpoint at {}", client.url.origin().ascii_serialization());
    let asked = SystemTime::now();
    let (status, body) = post(client).map_err(|error| anyhow!("{endpoint} does not answer: {}", error.root_cause()))?;

    let answer = serde_json::from_slice(&body).unwrap_or_default();
    if !status.is_success() {
        bail!("{endpoint} answers HTTP {status}{}", explanation(&answer, client));
    }
    token_in(&answer, asked).with_context(|| format!("{endpoint} gives no usable `access_token`"))
}

/// Each request has a client of its own, since they are far apart and the stores may have changed.
fn post(client: &ClientCredentials) -> Result<(StatusCode, Vec<u8>)> {
    let mut form = "grant_type=client_credentials".to_owned();
    for (name, value) in [("scope", &client.scope), ("audience", &client.audience)] {
        if let Some(value) = value {
            form += &format!("&{name}={}", escape(value));
        }
    }

    let http = ClientBuilder::from(client_builder(&client.tls, std::slice::from_ref(&client.url))?).build()?;
    let request = http
        .post(client.url.clone())
        .header(AUTHORIZATION, format!("Basic {}", basic_credentials(client)))
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .header(ACCEPT, "application/json")
        .timeout(TIMEOUT);
    let response = request.body(form).send().map_err(reqwest::Error::without_url)?;

    let status = response.status();
    let mut body = Vec::new();
    response.take(MAX_TOKEN_BYTES as u64).read_to_end(&mut body)?;
    Ok((status, body))
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn basic_credentials(client: &ClientCredentials) -> String {
    let encode = |text: &str| if client.encodes_header { escape(text) } else { text.to_owned() };
    BASE64_STANDARD.encode(format!("{}:{}", encode(&client.id), encode(&client.secret)))
}

/// Only the two members that the RFC has for people are quoted, since the rest of a body may hold anything.
fn explanation(answer: &Value, client: &ClientCredentials) -> String {
    let members = ["error", "error_description"].into_iter().filter_map(|name| answer[name].as_str());
    // A later line has the request's id and time, which would make each failure look new.
    let text: String = members.map(|text| format!(": {}", text.lines().next().unwrap_or_default())).collect();
    let sent = [basic_credentials(client), client.secret.clone(), escape(&client.secret)];
    without_secrets(&text, &sent).chars().take(MAX_EXPLANATION_CHARS).collect()
}

fn token_in(answer: &Value, asked: SystemTime) -> Result<Token> {
    let mut token = Token::parse(answer["access_token"].as_str().context("its answer has none")?)?;
    if let Some(life) = seconds(&answer["expires_in"]) {
        // An `exp` that has passed already shows only that the two clocks differ.
        let claimed = token.expires.filter(|&expires| expires > asked);
        token.expires = Some(claimed.map_or(asked + life, |claimed| claimed.min(asked + life)));
    }
    ensure!(!token.has_expired(asked), "it has expired, by this machine's clock");
    Ok(token)
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use base64::prelude::BASE64_URL_SAFE_NO_PAD;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_lasts_until_the_earlier_of_its_two_expiries_unless_the_clocks_differ() {
        let asked = UNIX_EPOCH + Duration::from_secs(1000);
        let life = |exp: Value, expires_in: Value| {
            let jwt = format!("e30.{}.", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": exp}).to_string()));
            let token = token_in(&json!({"access_token": jwt, "expires_in": expires_in}), asked).ok()?;
            Some(token.expires.map(|expires| expires.duration_since(asked).unwrap().as_secs_f64()))
        };
        assert_eq!(life(json!(1060), json!(3600)), Some(Some(60.0)));
        assert_eq!(life(json!(5000), json!("30")), Some(Some(30.0)));
        assert_eq!(life(json!(900), json!(30)), Some(Some(30.0)));
        assert_eq!(life(Value::Null, json!(3599.5)), Some(Some(3599.5)));
        assert_eq!(life(json!(1060), Value::Null), Some(Some(60.0)));
        assert_eq!(life(Value::Null, Value::Null), Some(None));
        assert_eq!(life(json!(900), Value::Null), None);
    }
}
