//! Starts the server, and lists its routes.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::runtime::Handle;

use super::state::Admin;
use super::{console, exposition, health};

impl Admin {
    /// Starts to serve on `runtime`. Gives the address that it bound, which tells the port if `address` has 0.
    pub fn listen(self: &Arc<Self>, address: SocketAddr, runtime: &Handle) -> Result<SocketAddr> {
        let listener = runtime
            .block_on(TcpListener::bind(address))
            .with_context(|| format!("cannot listen on {address}; choose another admin.listen"))?;
        let bound = listener.local_addr()?;

        let router = Router::new()
            .route("/healthz", get(health::liveness))
            .route("/readyz", get(health::readiness))
            .route("/metrics", get(metrics))
            .merge(console::routes(self, bound))
            .with_state(self.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Ok(bound)
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    let services = admin.services();
    let config = &services.config;
    let text =
        exposition::encode(services.telemetry.metrics.points(), &config.namespace, config.environment.as_deref());
    ([(header::CONTENT_TYPE, exposition::CONTENT_TYPE)], text)
}
