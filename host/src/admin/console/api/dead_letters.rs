//! `/api/dead-letters`: an application's latest dead letters.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::ApiResult;
use super::dead_letter_traces::TraceFinder;
use super::dead_letter_values::ValueDecoder;
use super::kafka::{run_query, visit_tail};
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::formats::Recogniser;
use crate::manifest::Manifest;
use crate::message::{Body, Codec, Record};
use crate::parts::CompiledApplication;
use crate::parts::dead_letter::{self, DeadLetter};
use crate::runtime::{Clients, Services};
use crate::telemetry::cut;

/// How many of the topic's last offsets are read.
const RECENT_OFFSETS: i64 = 200;
const MAX_ROWS: usize = 50;
const MAX_VALUE_BYTES: usize = 8192;

/// A dead letter as the page shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// The dead letter's timestamp, in milliseconds since the epoch.
    time: Option<i64>,
    part: Option<String>,
    /// For a join, `left` or `right`.
    side: Option<String>,
    /// What failed had waited for its time: a window's result, an unmatched message or a timer.
    is_due: bool,
    version: Option<String>,
    error: Option<String>,
    /// The topic, partition and offset of the record that failed.
    origin: Option<String>,
    trace_id: Option<String>,
    /// The value of the record that failed, masked and cut.
    value: Option<String>,
    /// Whether the dead letter has its record. If so, one without a value is a tombstone.
    is_whole: bool,
    /// Why the value is shown as its bytes, though it is framed or its topic has a format.
    undecoded: Option<String>,
}

pub async fn list(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Path(application): Path<String>,
) -> ApiResult {
    viewer.require_access(&admin.services().config(), &application)?;
    let supervisor = &admin.supervisor;
    let Some((status, clients)) = supervisor.status(&application).zip(supervisor.clients_in_use(&application)) else {
        return Err((StatusCode::NOT_FOUND, "No such application runs here.".into()));
    };
    run_query(admin, move |services| latest_rows(services, &status.revision.compiled, &clients)).await
}

/// The latest dead letters, latest first.
fn latest_rows(services: &Services, application: &CompiledApplication, clients: &Clients) -> anyhow::Result<Value> {
    let manifest = &application.manifest;
    let traces = TraceFinder::new(services, &clients.kafka, application)?;
    let mut values = ValueDecoder::new(
        &application.formats,
        Recogniser { lookups: clients.lookups.clone(), bounds: manifest.limits.message() },
    );
    let topic = dead_letter::topic(&services.config(), &manifest.name);
    let mut rows = Vec::new();
    visit_tail(&clients.kafka, &topic, RECENT_OFFSETS, |incoming| {
        if let Some(row) = Row::read(&incoming.record, manifest, &traces, &mut values) {
            rows.push(row);
        }
    })?;

    rows.sort_by_key(|row| row.time);
    rows.reverse();
    rows.truncate(MAX_ROWS);
    Ok(json!(rows))
}

impl Row {
    /// Gives `None` for a record that is no dead letter.
    fn read(record: &Record, manifest: &Manifest, traces: &TraceFinder, values: &mut ValueDecoder) -> Option<Self> {
        let dead_letter = DeadLetter::read(record)?;
        let stored_value = dead_letter.record.value.as_ref();

        // A value that can be decoded is shown as JSON, whatever its encoding. Any other is shown as it is.
        let body = Codec::json(manifest.limits.message()).decode(stored_value);
        let has_kept_bytes = dead_letter.is_undecoded() || matches!(body, Body::Undecodable(_));
        let decoded = stored_value.filter(|_| has_kept_bytes).and_then(|value| values.decode(&dead_letter, value));
        let value = match (&decoded, &body) {
            (Some(Ok(json)), _) | (_, Body::Object(json)) => Some(json.bytes()),
            _ => stored_value,
        };

        Some(Self {
            time: record.timestamp,
            part: dead_letter.header("part").map(String::from),
            side: dead_letter.header("side").map(String::from),
            is_due: dead_letter.header("due").is_some(),
            is_whole: dead_letter.is_whole(),
            version: dead_letter.header("version").map(String::from),
            error: dead_letter.header("error").map(String::from),
            origin: dead_letter.origin().map(|origin| origin.to_string()),
            trace_id: traces.trace_of(&dead_letter, body.clone()).map(|id| id.to_string()),
            value: value.map(|value| value_to_show(value, manifest)),
            undecoded: decoded.and_then(Result::err).map(|reason| value_to_show(reason.as_bytes(), manifest)),
        })
    }
}

fn value_to_show(value: &[u8], manifest: &Manifest) -> String {
    let text = String::from_utf8_lossy(value);
    cut(&manifest.secrets.mask(&text), MAX_VALUE_BYTES).into_owned()
}
