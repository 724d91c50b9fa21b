//! `/healthz` and `/readyz`.
//!
//! Anyone may ask for these, so they have states and not their causes, which can quote a record.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::state::Admin;
use crate::runtime::Status;

pub async fn liveness(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    report(&admin, "alive")
}

pub async fn readiness(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    if admin.is_ready.load(SeqCst) {
        (StatusCode::OK, report(&admin, "ready"))
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, report(&admin, "not ready"))
    }
}

fn report(admin: &Admin, status: &str) -> Json<Value> {
    let kafka = if admin.is_connected() { "connected" } else { "unreachable" };
    let applications: Vec<_> = admin.supervisor.statuses().iter().map(application_report).collect();
    Json(json!({
        "status": status,
        "instance": admin.services().config().instance,
        "kafka": kafka,
        "applications": applications,
    }))
}

fn application_report(status: &Status) -> Value {
    let manifest = &status.revision.compiled.manifest;
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "revision": status.revision.number,
        "state": status.health.state,
        "healthy": status.health.state.is_healthy(),
    })
}
