//! Who may see the console. It shows payloads, so it needs either `admin.token` or a loopback address.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::message::object::digest;

/// The browser holds the page to its own origin, whatever a payload may smuggle in.
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const CHALLENGE: &str = "Basic realm=\"weir: any name, and admin.token\"";

/// Which requests the console answers.
#[derive(Clone)]
pub enum AccessPolicy {
    /// Those that give the token. Digests are compared, so that the time that takes says nothing of the token.
    Token { digest: String },
    /// There is no token, and the server listens on loopback: those that call it by a local name.
    LocalOnly,
    /// There is no token, and other machines can reach the server: none.
    Closed,
}

/// Why a request is not answered.
struct Denial {
    status: StatusCode,
    advice: &'static str,
}

impl AccessPolicy {
    pub fn new(token: Option<&str>, listens_on: IpAddr) -> Self {
        match token {
            Some(token) => Self::Token { digest: digest(token.as_bytes()) },
            None if listens_on.is_loopback() => Self::LocalOnly,
            None => Self::Closed,
        }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Denial> {
        match self {
            Self::Token { digest: expected } => {
                let given = token_in(header_text(headers, header::AUTHORIZATION));
                if given.is_some_and(|given| digest(&given) == *expected) {
                    return Ok(());
                }
                let advice = "Give admin.token as the password, or as a bearer token.\n";
                Err(Denial { status: StatusCode::UNAUTHORIZED, advice })
            }
            Self::LocalOnly => {
                // Another site can point a name of its own at loopback, and then read the console from a browser.
                if is_local(header_text(headers, header::HOST)) {
                    return Ok(());
                }
                let advice = "Open the console as localhost or 127.0.0.1, or set admin.token.\n";
                Err(Denial { status: StatusCode::FORBIDDEN, advice })
            }
            Self::Closed => {
                let advice = "The console shows payloads, so on this address it needs admin.token. Set that.\n";
                Err(Denial { status: StatusCode::FORBIDDEN, advice })
            }
        }
    }
}

/// The middleware that applies the policy, and adds the security headers to every response.
pub async fn enforce(State(policy): State<AccessPolicy>, request: Request, next: Next) -> Response {
    let mut response = match policy.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(denial) => (denial.status, [(header::WWW_AUTHENTICATE, CHALLENGE)], denial.advice).into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_SECURITY_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A header that is missing, or is not text, counts as empty.
fn header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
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

/// Whether a `Host` header names this machine.
fn is_local(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    if name.eq_ignore_ascii_case("localhost") {
        return true;
    }
    // An IPv6 address is in brackets.
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
    const ANY_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);
    const TOKEN: Option<&str> = Some("to:ken");

    #[test]
    fn the_console_is_open_only_on_loopback_under_a_local_name_or_with_the_token() {
        for (token, listens_on, host, authorization, expected) in [
            (None, LOOPBACK, "localhost:1", "", Ok(())),
            (None, LOOPBACK, "[::1]:1", "", Ok(())),
            (None, LOOPBACK, "localhost.example:1", "", Err(403)),
            (None, LOOPBACK, "", "", Err(403)),
            (None, ANY_ADDRESS, "localhost", "Bearer ", Err(403)),
            (TOKEN, ANY_ADDRESS, "weir.example", "", Err(401)),
            (TOKEN, ANY_ADDRESS, "weir.example", "Bearer to:ke", Err(401)),
            (TOKEN, ANY_ADDRESS, "weir.example", "Bearer to:ken", Ok(())),
            (TOKEN, ANY_ADDRESS, "weir.example", "Basic YW55OnRvOmtlbg==", Ok(())),
            (TOKEN, LOOPBACK, "localhost", "", Err(401)),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header::HOST, host.parse().unwrap());
            headers.insert(header::AUTHORIZATION, authorization.parse().unwrap());
            let checked = AccessPolicy::new(token, listens_on).check(&headers);
            assert_eq!(checked.map_err(|denial| denial.status.as_u16()), expected, "{host} {authorization}");
        }
    }
}
