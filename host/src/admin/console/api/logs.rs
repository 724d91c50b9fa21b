//! `/api/logs`: the latest log records of this instance.

use std::sync::Arc;

use axum::Extension;
use axum::Json;
use axum::extract::{Query, State};
use serde_json::Value;

use super::{ApiResult, Parameters};
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::config::Level;
use crate::runtime::Services;
use crate::telemetry::LogRecord;

const MAX_RECORDS: usize = 200;
/// The levels that a request may name. With any other name, all records are listed.
const SELECTABLE_LEVELS: [Level; 5] = [Level::Fine, Level::Config, Level::Info, Level::Warning, Level::Severe];

pub async fn list(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    let selected = SELECTABLE_LEVELS.into_iter().find(|level| level.name() == parameters.level);
    let min_level = selected.unwrap_or(Level::Finest);
    let application = parameters.checked_application(&viewer, &admin.services().config())?;

    Ok(Json(latest_records(admin.services(), &viewer, |record| {
        record.level >= min_level && application.is_none_or(|name| record.source.application_name() == Some(name))
    })))
}

/// The latest records that the viewer may see and for which `is_wanted` holds, oldest first.
pub(super) fn latest_records(services: &Services, viewer: &Viewer, is_wanted: impl Fn(&LogRecord) -> bool) -> Value {
    let mut records = services.telemetry.logs.recent();
    records.retain(|record| viewer.team().is_none_or(|team| record.source.team.as_deref() == Some(team)));
    records.retain(|record| is_wanted(record));
    let too_many = records.len().saturating_sub(MAX_RECORDS);
    records.iter().skip(too_many).map(|record| record.to_json()).collect()
}
