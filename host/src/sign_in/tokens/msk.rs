//! Amazon MSK's token, which is a URL that is signed with AWS's Signature Version 4.
//!
//! reqsign signs URLs only as S3 wants them, without the hash of the body, so the signature is made here.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqsign_aws_v4::Credential;
use reqsign_core::time::Timestamp;
use ring::hmac;
use sha2::{Digest, Sha256};

use super::aws_credentials;
use super::client_credentials::escape;
use super::token::Token;
use crate::config::MskSettings;
use crate::document;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SERVICE: &str = "kafka-cluster";
const LIFE: Duration = Duration::from_secs(900);

pub struct MskSigner {
    settings: MskSettings,
    region: Option<String>,
}

impl MskSigner {
    /// The brokers' region comes before the environment's, which is where weir runs and may be another.
    pub fn new(settings: MskSettings, brokers: &str) -> Self {
        let variable = |name| settings.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let region = (settings.region.as_deref())
            .or(brokers.split(',').find_map(region_in_name))
            .or(variable("AWS_REGION"))
            .or(variable("AWS_DEFAULT_REGION"));
        Self { region: region.map(str::to_owned), settings }
    }

    pub fn region(&self) -> document::Result<&str> {
        let problem = "the brokers' names give no AWS region; set the JAAS option awsRegion, or AWS_REGION";
        self.region.as_deref().ok_or_else(|| self.settings.chosen_by.invalid(problem))
    }

    pub fn token(&self) -> Result<Token> {
        let region = self.region()?;
        let token = sign(&aws_credentials::find(&self.settings, region)?, region, Timestamp::now());
        ensure!(!token.has_expired(SystemTime::now()), "the AWS credentials have expired");
        Ok(token)
    }
}

/// A broker's name ends as in `kafka.eu-west-1.amazonaws.com:9098`, or `kafka-serverless.eu-west-1.api.aws:9098`.
fn region_in_name(broker: &str) -> Option<&str> {
    let (before, _) = broker.split_once(".amazonaws.com").or(broker.split_once(".api.aws"))?;
    let mut labels = before.rsplit('.');
    let region = labels.next()?;
    labels.next()?.starts_with("kafka").then_some(region)
}

fn sign(credential: &Credential, region: &str, now: Timestamp) -> Token {
    let host = format!("kafka.{region}.amazonaws.com");
    let time = now.format_iso8601();
    let scope = format!("{}/{region}/{SERVICE}/aws4_request", now.format_date());

    // The signature needs these in the order of their names.
    let mut parameters = vec![
        ("Action", format!("{SERVICE}:Connect")),
        ("X-Amz-Algorithm", ALGORITHM.into()),
        ("X-Amz-Credential", format!("{}/{scope}", credential.access_key_id)),
        ("X-Amz-Date", time.clone()),
        ("X-Amz-Expires", LIFE.as_secs().to_string()),
    ];
    parameters.extend(credential.session_token.clone().map(|token| ("X-Amz-Security-Token", token)));
    parameters.push(("X-Amz-SignedHeaders", "host".into()));
    let query =
        parameters.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect::<Vec<_>>().join("&");

    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{:x}", Sha256::digest(""));
    let to_sign = format!("{ALGORITHM}\n{time}\n{scope}\n{:x}", Sha256::digest(request));
    // Each part of the scope is signed with the signature of the part before it, and the request comes last.
    let mut signature = format!("AWS4{}", credential.secret_access_key).into_bytes();
    for text in scope.split('/').chain([to_sign.as_str()]) {
        signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &signature), text.as_bytes()).as_ref().to_vec();
    }

    let agent = escape(&format!("weir/{}", env!("CARGO_PKG_VERSION")));
    let url = format!("https://{host}/?{query}&X-Amz-Signature={}&User-Agent={agent}", hex::encode(signature));
    // A token is no good once the credentials that signed it have expired.
    let expires = credential.expires_in.map_or(now + LIFE, |expires| expires.min(now + LIFE));
    Token { value: BASE64_URL_SAFE_NO_PAD.encode(url), expires: Some(expires.as_system_time()) }
}

#[cfg(test)]
mod tests;
