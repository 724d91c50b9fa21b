//! The console: its files, who may see it, and its routes.
//!
//! Traces and dead letters are read from Kafka when they are asked for, so the data path does
//! nothing for the console. The routes under `/api` serve the page alone, and are no promise.

mod graph;
mod queries;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::Engine;

use super::Admin;
use crate::message::object::digest;

const ASSETS: [(&str, &str); 8] = [
    ("index.html", include_str!("assets/index.html")),
    ("console.css", include_str!("assets/console.css")),
    ("icon.svg", include_str!("assets/icon.svg")),
    ("main.js", include_str!("assets/main.js")),
    ("dom.js", include_str!("assets/dom.js")),
    ("graph.js", include_str!("assets/graph.js")),
    ("applications.js", include_str!("assets/applications.js")),
    ("records.js", include_str!("assets/records.js")),
];

/// The browser holds the page to its own origin, whatever a payload may smuggle in.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct Door {
    /// The token's digest, so that comparing takes no time that depends on the token.
    token: Option<String>,
    is_loopback: bool,
}

pub fn routes(admin: &Admin, bound: SocketAddr) -> Router<Arc<Admin>> {
    let token = admin.supervisor.services.config.admin.token.as_ref().map(|token| digest(token.as_bytes()));
    Router::new()
        .route("/", get(|| asset(Path("index.html".into()))))
        .route("/assets/{name}", get(asset))
        .route("/api/overview", get(queries::overview))
        .route("/api/logs", get(queries::logs))
        .route("/api/traces", get(queries::traces))
        .route("/api/traces/{corr}", get(queries::trace))
        .route("/api/dead-letters/{application}", get(queries::dead_letters))
        .layer(axum::middleware::from_fn_with_state(Door { token, is_loopback: bound.ip().is_loopback() }, guard))
}

async fn asset(Path(name): Path<String>) -> Response {
    let Some((_, content)) = ASSETS.iter().find(|(own, _)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    ([(header::CONTENT_TYPE, kind)], *content).into_response()
}

async fn guard(State(door): State<Door>, request: Request, next: Next) -> Response {
    let mut response = match door.refusal(request.headers()) {
        None => next.run(request).await,
        Some((status, reason)) => {
            (status, [(header::WWW_AUTHENTICATE, "Basic realm=\"weir: any name, and admin.token\"")], reason)
                .into_response()
        }
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl Door {
    fn refusal(&self, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match &self.token {
            Some(token) if given_token(header(header::AUTHORIZATION)).is_some_and(|given| digest(&given) == *token) => {
                None
            }
            Some(_) => Some((StatusCode::UNAUTHORIZED, "Give admin.token as the password, or as a bearer token.\n")),
            None if !self.is_loopback => Some((
                StatusCode::FORBIDDEN,
                "The console shows payloads, so on this address it needs admin.token. Set that.\n",
            )),
            // Another site can point a name of its own at loopback.
            None if !is_local(header(header::HOST)) => {
                Some((StatusCode::FORBIDDEN, "Open the console as localhost or 127.0.0.1, or set admin.token.\n"))
            }
            None => None,
        }
    }
}

fn given_token(authorization: &str) -> Option<Vec<u8>> {
    match authorization.split_once(' ')? {
        (scheme, token) if scheme.eq_ignore_ascii_case("bearer") => Some(token.into()),
        (scheme, encoded) if scheme.eq_ignore_ascii_case("basic") => {
            base64::prelude::BASE64_STANDARD.decode(encoded).ok()?.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}

fn is_local(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_console_is_open_only_on_loopback_under_a_local_name_or_with_the_token() {
        for (has_token, is_loopback, host, authorization, status) in [
            (false, true, "localhost:1", "", None),
            (false, true, "[::1]:1", "", None),
            (false, true, "localhost.example:1", "", Some(403)),
            (false, true, "", "", Some(403)),
            (false, false, "localhost", "Bearer ", Some(403)),
            (true, false, "weir.example", "", Some(401)),
            (true, false, "weir.example", "Bearer to:ke", Some(401)),
            (true, false, "weir.example", "Bearer to:ken", None),
            (true, false, "weir.example", "Basic YW55OnRvOmtlbg==", None),
            (true, true, "localhost", "", Some(401)),
        ] {
            let headers = [(header::HOST, host), (header::AUTHORIZATION, authorization)]
                .map(|(name, value)| (name, value.parse().unwrap()));
            let door = Door { token: has_token.then(|| digest(b"to:ken")), is_loopback };
            assert_eq!(
                door.refusal(&headers.into_iter().collect()).map(|(status, _)| status.as_u16()),
                status,
                "{host} {authorization}"
            );
        }
    }
}
