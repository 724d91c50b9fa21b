//! A bearer token, and how long it lasts.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

/// The limit on a token, and on a file or an answer that has one.
pub const MAX_TOKEN_BYTES: usize = 256 << 10;
/// A later time is cut to this many seconds, some three centuries, so that no sum overflows.
const MAX_SECONDS: f64 = 1e10;

/// It has no `Debug`, so that it cannot reach a log by accident.
#[derive(Clone, PartialEq)]
pub struct Token {
    pub value: String,
    /// A token need not say.
    pub expires: Option<SystemTime>,
}

impl Token {
    /// Takes a token as it was saved. If it is a JWT, it expires when its `exp` says.
    pub fn parse(text: &str) -> Result<Self> {
        let value = text.trim();
        ensure!(!value.is_empty(), "it is empty");
        ensure!(value.bytes().all(|byte| byte.is_ascii_graphic()), "it is not one word of printable ASCII");
        Ok(Self { value: value.into(), expires: jwt_expiry(value) })
    }

    pub fn has_expired(&self, now: SystemTime) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

/// The signature is for the server to check.
fn jwt_expiry(token: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Some(UNIX_EPOCH + seconds(&claims["exp"])?)
}

/// Servers write seconds as a whole number, as a fraction or as text.
pub fn seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_SECONDS)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expiry_of(claims: &str) -> Option<Duration> {
        let token = Token::parse(&format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims))).unwrap();
        token.expires.map(|expires| expires.duration_since(UNIX_EPOCH).unwrap())
    }

    #[test]
    fn a_token_is_the_same_however_it_was_saved() {
        for text in ["abc", "abc\n", "abc\r\n", "abc\r\n\r\n", "  abc"] {
            assert_eq!(Token::parse(text).unwrap().value, "abc");
        }
        for text in ["", "\n", "a b", "a\nb", "a\0b", "é"] {
            assert!(Token::parse(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_jwt_expires_when_it_says_and_any_other_token_does_not_say() {
        assert_eq!(expiry_of(r#"{"exp": 90}"#), Some(Duration::from_secs(90)));
        assert_eq!(expiry_of(r#"{"exp": 1.5}"#), Some(Duration::from_millis(1500)));
        assert_eq!(expiry_of(r#"{"exp": "90"}"#), Some(Duration::from_secs(90)));
        assert_eq!(expiry_of(r#"{"exp": -1}"#), Some(Duration::ZERO));
        assert_eq!(expiry_of(r#"{"exp": 1e300}"#), Some(Duration::from_secs_f64(MAX_SECONDS)));
        for claims in ["{}", "[]", "opaque", r#"{"exp": "NaN"}"#, r#"{"exp": null}"#] {
            assert_eq!(expiry_of(claims), None, "{claims}");
        }
    }
}
