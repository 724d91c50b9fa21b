//! `/api/history`: a deployed application's revisions.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use serde_json::json;

use super::ApiResult;
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;

pub async fn list(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Path(application): Path<String>,
) -> ApiResult {
    viewer.require_access(&admin.services().config(), &application)?;
    Ok(Json(json!(admin.member.revisions_of(&application))))
}
