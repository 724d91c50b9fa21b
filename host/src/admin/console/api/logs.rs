//! `/api/logs`: the latest log records of this instance.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use serde_json::Value;

use super::Parameters;
use crate::admin::state::Admin;
use crate::config::Level;
use crate::runtime::Services;
use crate::telemetry::LogRecord;

const MAX_RECORDS: usize = 200;
/// The levels that a request may name. With any other name, all records are listed.
const SELECTABLE_LEVELS: [Level; 5] = [Level::Fine, Level::Config, Level::Info, Level::Warning, Level::Severe];

pub async fn list(State(admin): State<Arc<Admin>>, Query(parameters): Query<Parameters>) -> Json<Value> {
    let selected = SELECTABLE_LEVELS.into_iter().find(|level| level.name() == parameters.level);
    let min_level = selected.unwrap_or(Level::Finest);
    let application = &parameters.application;
    Json(latest_records(admin.services(), |record| {
        record.level >= min_level && (application.is_empty() || is_about(record, application))
    }))
}

/// The latest records for which `is_wanted` holds, oldest first.
pub(super) fn latest_records(services: &Services, is_wanted: impl Fn(&LogRecord) -> bool) -> Value {
    let mut records = services.telemetry.logs.recent();
    records.retain(|record| is_wanted(record));
    let too_many = records.len().saturating_sub(MAX_RECORDS);
    records.iter().skip(too_many).map(|record| record.to_json()).collect()
}

fn is_about(record: &LogRecord, application: &str) -> bool {
    if let Some(name) = record.source.application_name() {
        return name == application;
    }
    // The runtime's own records have no field for an application. Those about one start with its name.
    let first_word = record.text.split([' ', ':']).next();
    first_word == Some(application)
}
