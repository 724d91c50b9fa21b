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
use crate::cluster::ApplicationOverview;
use crate::telemetry::{Point, clock};

pub async fn show(State(admin): State<Arc<Admin>>, Extension(viewer): Extension<Viewer>) -> Json<Value> {
    let (services, config) = (admin.services(), admin.services().config());
    let points = services.telemetry.metrics.points();
    // The page works out rates from this time, so it is read right after the counts.
    let time = clock::millis();

    let points_by_application = group_by_application(&points);
    let cluster = admin.member.overview(viewer.team());
    let mut applications = Vec::new();
    for status in admin.supervisor.statuses_where(|name| viewer.sees(&config, name)) {
        let name = status.revision.compiled.manifest.name.as_str();
        let points = points_by_application.get(name).map(Vec::as_slice).unwrap_or_default();
        let mut application = graph::describe(&status, points);

        let in_cluster = cluster.iter().flat_map(|cluster| &cluster.applications).find(|other| other.name == name);
        if let Some(ApplicationOverview { worst: Some((state, instance)), last_error, .. }) = in_cluster
            && *state > status.health.state
            && *instance != config.instance
        {
            let detail = last_error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            application["state"] = json!(state);
            application["problem"] = format!("It is {state} on the instance {instance}{detail}").into();
        }
        applications.push(application);
    }

    Json(json!({
        "time": time,
        "weir": crate::VERSION,
        "namespace": config.namespace,
        "instance": config.instance,
        "isConnected": admin.is_connected(),
        "applications": applications,
        "cluster": cluster,
        "followsDeployments": admin.member.follows_deployments(),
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
