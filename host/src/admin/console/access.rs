//! Who may see the console. It shows payloads, so it needs either a token or a loopback address.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::config::Config;

/// The browser holds the page to its own origin, whatever a payload may smuggle in.
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const CHALLENGE: &str = "Basic realm=\"weir: any name, and your token\"";

/// Why a request is not answered.
struct Denial {
    status: StatusCode,
    advice: &'static str,
}

/// Says who has made a request, if the console may answer it.
fn check(config: &Config, listens_on: IpAddr, headers: &HeaderMap) -> Result<Viewer, Denial> {
    // Once a team has a token, having none must not open more than that does.
    if config.admin.token.is_some() || config.teams.iter().any(|team| team.token.is_some()) {
        let advice = "Give admin.token, or your team's token, as the password or as a bearer token.\n";
        return Viewer::with_token(headers, config).ok_or(Denial { status: StatusCode::UNAUTHORIZED, advice });
    }
    if !listens_on.is_loopback() {
        let advice = "The console shows payloads, so on this address it needs admin.token. Set that.\n";
        return Err(Denial { status: StatusCode::FORBIDDEN, advice });
    }
    // Another site can point a name of its own at loopback, and then read the console from a browser.
    if !is_local(header_text(headers, header::HOST)) {
        let advice = "Open the console as localhost or 127.0.0.1, or set admin.token.\n";
        return Err(Denial { status: StatusCode::FORBIDDEN, advice });
    }
    Ok(Viewer::Operator)
}

/// The middleware that gives a request its [`Viewer`], and adds the security headers to every response.
pub async fn enforce(
    State((admin, listens_on)): State<(Arc<Admin>, IpAddr)>,
    mut request: Request,
    next: Next,
) -> Response {
    let mut response = match check(&admin.services().config(), listens_on, request.headers()) {
        Ok(viewer) => {
            request.extensions_mut().insert(viewer);
            next.run(request).await
        }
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
    const TOKEN: &str = "admin.token = \"the:operators:token\"";
    const TEAM: &str = "teams.a.token = the-token-of-team-a";

    #[test]
    fn the_console_is_open_only_on_loopback_under_a_local_name_or_with_the_token() {
        let team = || Ok(Viewer::Team("a".into()));
        for (config, listens_on, host, authorization, expected) in [
            ("", LOOPBACK, "localhost:1", "", Ok(Viewer::Operator)),
            ("", LOOPBACK, "[::1]:1", "", Ok(Viewer::Operator)),
            ("", LOOPBACK, "localhost.example:1", "", Err(403)),
            ("", LOOPBACK, "", "", Err(403)),
            ("", ANY_ADDRESS, "localhost", "Bearer ", Err(403)),
            (TOKEN, ANY_ADDRESS, "weir.example", "", Err(401)),
            (TOKEN, ANY_ADDRESS, "weir.example", "Bearer the:operators:toke", Err(401)),
            (TOKEN, ANY_ADDRESS, "weir.example", "Bearer the:operators:token", Ok(Viewer::Operator)),
            (TOKEN, ANY_ADDRESS, "weir.example", "Basic YW55OnRoZTpvcGVyYXRvcnM6dG9rZW4=", Ok(Viewer::Operator)),
            (TOKEN, LOOPBACK, "localhost", "", Err(401)),
            (TEAM, LOOPBACK, "localhost", "", Err(401)),
            (TEAM, ANY_ADDRESS, "weir.example", "Bearer the-token-of-team-a", team()),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header::HOST, host.parse().unwrap());
            headers.insert(header::AUTHORIZATION, authorization.parse().unwrap());
            let checked = check(&crate::config::tests::load(config, &[]).unwrap(), listens_on, &headers);
            assert_eq!(checked.map_err(|denial| denial.status.as_u16()), expected, "{host} {authorization}");
        }
    }
}
