//! `/api/overview`: this instance, its applications and the cluster. Every page asks for it.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Extension;
use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::graph;
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::telemetry::{Point, clock};

pub async fn show(State(admin): State<Arc<Admin>>, Extension(viewer): Extension<Viewer>) -> Json<Value> {
    let (services, config) = (admin.services(), admin.services().config());
    let points = services.telemetry.metrics.points();
    // The page works out rates from this time, so it is read right after the counts.
    let time = clock::millis();

    let points_by_application = group_by_application(&points);
    let mut applications = Vec::new();
    for status in admin.supervisor.statuses_where(|name| viewer.sees(&config, name)) {
        let name = status.revision.compiled.manifest.name.as_str();
        let points = points_by_application.get(name).map(Vec::as_slice).unwrap_or_default();
        applications.push(graph::describe(&status, points));
    }

    Json(json!({
        "time": time,
        "weir": crate::VERSION,
        "namespace": config.namespace,
        "instance": config.instance,
        "isConnected": admin.is_connected(),
        "applications": applications,
        "cluster": admin.member.overview(viewer.team()),
        "team": viewer.team(),
    }))
}

fn group_by_application(points: &[Point]) -> HashMap<&str, Vec<&Point>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for point in points {
        if let Some(application) = point.label("application") {
            groups.entry(application).or_default().push(point);
        }
    }
    groups
}
