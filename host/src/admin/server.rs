//! Starts the server, and lists its routes.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::runtime::Handle;

use super::state::Admin;
use super::viewer::Viewer;
use super::{console, exposition, health};
use crate::telemetry::TEAM;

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

/// A team's token gives that team's series alone. With no token, the declared metrics of a team that has one are left
/// out, since they can show its data and the other teams reach this port too.
async fn metrics(State(admin): State<Arc<Admin>>, headers: HeaderMap) -> impl IntoResponse {
    let (config, metrics) = (admin.services().config(), &admin.services().telemetry.metrics);
    let has_token = |team: &str| config.teams.get(team).is_some_and(|team| team.token.is_some());

    let mut points = metrics.points();
    match Viewer::with_token(&headers, &config) {
        Some(Viewer::Operator) => {}
        Some(Viewer::Team(team)) => points.retain(|point| point.label(TEAM) == Some(&team)),
        None => points.retain(|point| !(point.instrument.is_declared() && point.label(TEAM).is_some_and(has_token))),
    }
    metrics.count_size_of(&points);

    let text = exposition::encode(points, &config.namespace, config.environment.as_deref());
    ([(header::CONTENT_TYPE, exposition::CONTENT_TYPE)], text)
}
