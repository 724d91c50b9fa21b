//! The read-only HTTP server.

mod console;
mod exposition;
pub mod traces;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::{Context, Result};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::cluster::Member;
use crate::runtime::{Status, Supervisor};

pub struct Admin {
    /// Start-up is over, and no shutdown has begun.
    pub is_ready: AtomicBool,
    supervisor: Arc<Supervisor>,
    member: Arc<Member>,
}

impl Admin {
    pub fn new(supervisor: Arc<Supervisor>, member: Arc<Member>) -> Self {
        Self { is_ready: false.into(), supervisor, member }
    }

    /// Gives the address that it got.
    pub fn listen(self: &Arc<Self>, address: SocketAddr, runtime: &Handle) -> Result<SocketAddr> {
        let listener = runtime.block_on(tokio::net::TcpListener::bind(address));
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another admin.listen"))?;
        let bound = listener.local_addr()?;
        let routes =
            Router::new().route("/healthz", get(healthz)).route("/readyz", get(readyz)).route("/metrics", get(metrics));
        runtime.spawn(
            axum::serve(listener, routes.merge(console::routes(self, bound)).with_state(self.clone())).into_future(),
        );
        Ok(bound)
    }

    /// Anyone may ask, so it has states and not their causes, which can quote a record.
    fn health(&self, status: &str) -> Json<Value> {
        let application = |Status { revision, health, .. }| {
            let application = &revision.compiled.manifest;
            json!({"name": application.name, "version": application.version, "revision": revision.number, "state": health.state, "healthy": health.state.is_healthy()})
        };
        Json(json!({
            "status": status,
            "instance": self.supervisor.services.config.instance,
            "kafka": if self.member.is_heard() { "connected" } else { "unreachable" },
            "applications": self.supervisor.statuses().into_iter().map(application).collect::<Vec<_>>(),
        }))
    }
}

async fn healthz(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    admin.health("alive")
}

async fn readyz(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    match admin.is_ready.load(SeqCst) {
        true => (StatusCode::OK, admin.health("ready")),
        false => (StatusCode::SERVICE_UNAVAILABLE, admin.health("not ready")),
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    let services = &admin.supervisor.services;
    let text = exposition::encode(services.telemetry.metrics.points(), &services.config.namespace);
    ([(header::CONTENT_TYPE, exposition::CONTENT_TYPE)], text)
}
