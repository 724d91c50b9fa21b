//! An OAuth server that gives signed tokens, which a real broker can check.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use crate::stub::{Request, Stub};

/// The secret of every client.
pub const CLIENT_SECRET: &str = "s3cret-of/the+client";
/// What every token starts with, which is its header. No output of weir may have it.
pub const TOKEN_START: &str = "eyJhbGciOiJFUzI1NiIsImtpZCI6InRlc3QifQ";
/// The issuer and the audience of every token.
pub const NAME: &str = "test";

/// It takes any client id, and makes that the token's subject.
pub struct Issuer {
    pub server: Stub,
    key: Arc<EcdsaKeyPair>,
    is_down: Arc<AtomicBool>,
}

impl Issuer {
    /// Its tokens last for `life`, less up to a second.
    pub fn start(life: Duration) -> Self {
        let random = SystemRandom::new();
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ES256, &random).unwrap();
        let key = Arc::new(EcdsaKeyPair::from_pkcs8(&ES256, pkcs8.as_ref(), &random).unwrap());
        let is_down = Arc::<AtomicBool>::default();

        let server = Stub::start({
            let (key, is_down) = (key.clone(), is_down.clone());
            move |request| if is_down.load(SeqCst) { (503, String::new()) } else { answer(request, &key, life) }
        });
        Self { server, key, is_down }
    }

    /// While it is down, it answers 503.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }

    /// A token that did not come through the server.
    pub fn token(&self, subject: &str, life: Duration) -> String {
        sign(&self.key, subject, life)
    }

    /// How often a client has asked.
    pub fn requests_of(&self, id: &str) -> usize {
        self.server.requests().iter().filter(|request| basic_credentials(request).0 == id).count()
    }

    /// Its public key, as a JSON Web Key Set.
    pub fn keys(&self) -> Value {
        // The first byte says that both coordinates follow.
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|coordinate| BASE64_URL_SAFE_NO_PAD.encode(coordinate));
        json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "kid": "test", "x": x, "y": y}]})
    }
}

/// A wrong secret is quoted in the refusal, as a careless server would.
fn answer(request: &Request, key: &EcdsaKeyPair, life: Duration) -> (u16, String) {
    let (id, secret) = basic_credentials(request);
    if secret != CLIENT_SECRET {
        let description = format!("neither {secret} nor {} will do", request.header("authorization"));
        return (401, json!({"error": "invalid_client", "error_description": description}).to_string());
    }
    (200, json!({"access_token": sign(key, &id, life), "expires_in": life.as_secs()}).to_string())
}

/// The user and the password of a request's basic authentication.
pub fn basic_credentials(request: &Request) -> (String, String) {
    let encoded = request.header("authorization").strip_prefix("Basic ").unwrap();
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    let (user, password) = decoded.split_once(':').unwrap();
    (user.into(), password.into())
}

/// The client that a token was given to.
pub fn subject_of(token: &str) -> String {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    serde_json::from_slice::<Value>(&claims).unwrap()["sub"].as_str().unwrap().into()
}

fn sign(key: &EcdsaKeyPair, subject: &str, life: Duration) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let claims = json!({"iss": NAME, "aud": NAME, "sub": subject, "iat": now, "exp": now + life.as_secs()});
    let signed = format!("{TOKEN_START}.{}", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
