//! The routes under `/api`. They serve the page alone, and are no promise. `assets/api.d.ts` has their types.
//!
//! `overview`, with each application's `graph`, `history`, `metrics` and `logs` answer from memory. `traces`, `state`
//! and `dead_letters`, with its `dead_letter_traces` and `dead_letter_values`, read from `kafka` when they are asked,
//! the last two about a `local_application`. So the data path does nothing for the console.

mod dead_letter_traces;
mod dead_letter_values;
pub mod dead_letters;
mod graph;
pub mod history;
mod kafka;
mod local_application;
pub mod logs;
pub mod metrics;
pub mod overview;
pub mod state;
pub mod traces;

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use crate::admin::viewer::Viewer;
use crate::config::Config;

/// The JSON that a route answers with, or a status and a sentence for the page to show.
type ApiResult = Result<Json<Value>, (StatusCode, String)>;

/// The query string of a request. The page passes on that of its own address, and each route takes what it needs.
#[derive(Default, Deserialize)]
pub struct Parameters {
    /// If this is not empty, only what is about this application is listed.
    #[serde(default)]
    application: String,
    /// If this is not empty, only what is about this part is listed.
    #[serde(default)]
    part: String,
    /// The least level of the log records to list.
    #[serde(default)]
    level: String,
    /// If this is not empty, only the traces in which something failed are listed.
    #[serde(default)]
    failed: String,
    /// The key of the source records whose traces are listed, or of the state to show.
    #[serde(default)]
    key: String,
    /// When the trace to show began, in milliseconds since the epoch.
    began: Option<i64>,
}

impl Parameters {
    /// The application that is asked about, if any is. It fails for one that the viewer may not see.
    fn checked_application(&self, viewer: &Viewer, config: &Config) -> Result<Option<&str>, (StatusCode, String)> {
        if self.application.is_empty() {
            return Ok(None);
        }
        viewer.require_access(config, &self.application)?;
        Ok(Some(&self.application))
    }
}
