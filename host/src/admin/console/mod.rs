//! The console, a web page that shows what a host does.
//!
//! `assets` serves the page's files, `api` answers the page's requests, and `access` decides who may have either.

mod access;
mod api;
mod assets;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::routing::get;
use axum::{Router, middleware};

use super::state::Admin;

/// The console's routes, for a server that listens on `bound`.
pub fn routes(admin: &Arc<Admin>, bound: SocketAddr) -> Router<Arc<Admin>> {
    Router::new()
        .route("/", get(assets::index))
        .route("/assets/{name}", get(assets::file))
        .route("/api/overview", get(api::overview::show))
        .route("/api/logs", get(api::logs::list))
        .route("/api/metrics/{application}", get(api::metrics::show))
        .route("/api/traces", get(api::traces::list))
        .route("/api/traces-by-key", get(api::traces::list_by_key))
        .route("/api/traces/{trace}", get(api::traces::show))
        .route("/api/dead-letters/{application}", get(api::dead_letters::list))
        .route("/api/dead-letter-causes/{application}", get(api::dead_letters::list_causes))
        .route("/api/history/{application}", get(api::history::list))
        .route("/api/state/{application}", get(api::state::show))
        .layer(middleware::from_fn_with_state((admin.clone(), bound.ip()), access::enforce))
}
