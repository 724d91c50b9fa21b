//! `/api/dead-letters` and `/api/dead-letter-causes`: an application's latest dead letters, and its open ones.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Query, State};
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::{Value, json};

use super::dead_letter_traces::TraceFinder;
use super::dead_letter_values::ValueDecoder;
use super::kafka::{run_query, visit_tail};
use super::local_application::LocalApplication;
use super::{ApiResult, Parameters};
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::formats::Recogniser;
use crate::message::{Body, Codec};
use crate::operations::dead_letters::{CauseGroup, Filter, Letter, OpenLetters, Report, Summary};
use crate::parts::dead_letter;
use crate::runtime::Services;

/// How many of the topic's last offsets are read for the latest letters, and for those of one part or the open ones.
const RECENT_OFFSETS: i64 = 200;
const SEARCHED_OFFSETS: i64 = 10_000;
const MAX_ROWS: usize = 50;

/// A dead letter as the page shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    /// Its place in the dead-letter topic.
    id: String,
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
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    let application = LocalApplication::find(&admin, &viewer, &application)?;
    run_query(admin, move |services| latest_rows(services, &application, &parameters.part)).await
}

pub async fn list_causes(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Path(application): Path<String>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    let application = LocalApplication::find(&admin, &viewer, &application)?;
    run_query(admin, move |services| open_causes(services, &application, &parameters.part)).await
}

/// The latest dead letters, latest first. An empty `part` stands for all.
fn latest_rows(services: &Services, application: &LocalApplication, part: &str) -> anyhow::Result<Value> {
    let topic = dead_letter::topic(&services.config(), &application.compiled.manifest.name);
    let offsets = if part.is_empty() { RECENT_OFFSETS } else { SEARCHED_OFFSETS };
    let mut rows = RowMaker::new(services, application)?;
    let mut latest = Vec::new();
    visit_tail(&application.clients.kafka, &topic, offsets, |partition, incoming| {
        let letter = Letter::read(partition, incoming).filter(|letter| part.is_empty() || letter.part() == part);
        if let Some(row) = letter.and_then(|letter| rows.make(&letter)) {
            latest.insert(latest.partition_point(|other: &Row| other.time > row.time), row);
            latest.truncate(MAX_ROWS);
        }
    })?;
    Ok(json!(latest))
}

/// The open dead letters by part and cause, with the largest group first.
fn open_causes(services: &Services, application: &LocalApplication, part: &str) -> anyhow::Result<Value> {
    let (stored, bar) = (application.stored(&services.config())?, ProgressBar::hidden());
    let mut letters = OpenLetters::find(&stored, &mut Report::new(&|_| {}), &bar)?;
    let has_more = letters.keep_latest(SEARCHED_OFFSETS);
    let filter = if part.is_empty() { Filter::default() } else { letters.filter_for(part)? };
    let Summary { groups, .. } = Summary::of(&letters, &filter)?;

    let groups = groups.iter().map(|group @ CauseGroup { part, cause, count, first_time, example }| {
        json!({
            "part": part,
            "cause": cause,
            "filterText": group.filter_text(),
            "count": count,
            "first": first_time,
            "last": example.time(),

        })
    });
    Ok(json!({ "hasMore": has_more, "groups": Vec::from_iter(groups)}))
}

/// Makes the rows of one request.
struct RowMaker<'a> {
    application: &'a LocalApplication,
    traces: TraceFinder,
    values: ValueDecoder<'a>,
}

impl<'a> RowMaker<'a> {
    fn new(services: &Services, application: &'a LocalApplication) -> anyhow::Result<Self> {
        let LocalApplication { compiled, clients, .. } = application;
        let recogniser = Recogniser { lookups: clients.lookups.clone(), bounds: compiled.manifest.limits.message() };
        Ok(Self {
            application,
            traces: TraceFinder::new(services, &clients.kafka, compiled)?,
            values: ValueDecoder::new(&compiled.formats, recogniser),
        })
    }

    /// Gives `None` for a record that is no dead letter.
    fn make(&mut self, letter: &Letter) -> Option<Row> {
        let dead_letter = letter.content.as_ref()?;
        let stored_value = dead_letter.record.value.as_ref();

        // A value that can be decoded is shown as JSON, whatever its encoding. Any other is shown as it is.
        let body = Codec::json(self.application.compiled.manifest.limits.message()).decode(stored_value);
        let has_kept_bytes = dead_letter.is_undecoded() || matches!(body, Body::Undecodable(_));
        let decoded = stored_value.filter(|_| has_kept_bytes).and_then(|value| self.values.decode(dead_letter, value));
        let value = match (&decoded, &body) {
            (Some(Ok(json)), _) | (_, Body::Object(json)) => Some(json.bytes()),
            _ => stored_value,
        };

        Some(Row {
            id: format!("{}/{}", letter.partition, letter.offset),
            time: letter.record.timestamp,
            part: dead_letter.header("part").map(String::from),
            side: dead_letter.header("side").map(String::from),
            is_due: dead_letter.header("due").is_some(),
            is_whole: dead_letter.is_whole(),
            version: dead_letter.header("version").map(String::from),
            error: dead_letter.header("error").map(String::from),
            origin: dead_letter.origin().map(|origin| origin.to_string()),
            trace_id: self.traces.trace_of(dead_letter, body.clone()).map(|id| id.to_string()),
            value: value.map(|value| self.application.show(value)),
            undecoded: decoded.and_then(Result::err).map(|reason| self.application.show(reason.as_bytes())),
        })
    }
}
