//! `/api/traces`: a list of recent traces, and the events of one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::kafka::{run_query, visit_tail};
use super::logs::latest_records;
use super::{ApiResult, Parameters};
use crate::admin::state::Admin;
use crate::admin::traces::{self, Event, Trace};
use crate::message::Corr;
use crate::runtime::Services;
use crate::telemetry::{clock, cut};

/// How many of the topic's last offsets are searched for recent traces.
const RECENT_OFFSETS: i64 = 4000;
const MAX_SUMMARIES: usize = 50;
/// Any program may write to the topic, so the ids and names in a summary are cut.
const MAX_NAME_BYTES: usize = 200;

/// A trace that goes round a loop of topics has no end, so only its start is shown.
const MAX_EVENTS: usize = 1000;
const MAX_EVENT_BYTES: usize = 8 << 20;
/// How far back a trace is searched for when the request does not say when it began.
const DEFAULT_SEARCH_AGE: Duration = Duration::from_secs(24 * 3600);
/// The list may have seen only a trace's later events, so the search starts this much earlier.
const SEARCH_MARGIN: Duration = Duration::from_secs(600);
/// About 35 years. It keeps the arithmetic on any time that a request gives from overflowing.
const MAX_AGE_MILLIS: i64 = 1 << 40;

const NANOS_PER_MILLI: u64 = 1_000_000;

/// A trace as the list shows it.
#[derive(Serialize)]
struct Summary {
    id: String,
    /// The times of its earliest and latest events, in milliseconds since the epoch.
    began: u64,
    ended: u64,
    events: usize,
    applications: BTreeSet<String>,
    /// The name of the first event that was read.
    first: String,
    /// The name of the first event that was read and is a failure.
    failure: Option<String>,
}

impl Summary {
    /// Makes a summary that starts at this event, and has not yet counted it.
    fn starting_at(event: &Event) -> Self {
        let millis = event.nanos / NANOS_PER_MILLI;
        Self {
            id: shorten(&event.trace_id),
            began: millis,
            ended: millis,
            events: 0,
            applications: BTreeSet::new(),
            first: shorten(&event.name),
            failure: None,
        }
    }

    fn add(&mut self, event: &Event) {
        let millis = event.nanos / NANOS_PER_MILLI;
        self.began = self.began.min(millis);
        self.ended = self.ended.max(millis);
        self.events += 1;
        self.applications.insert(shorten(&event.application));
        if event.is_failure && self.failure.is_none() {
            self.failure = Some(shorten(&event.name));
        }
    }

    fn matches(&self, parameters: &Parameters) -> bool {
        let application_matches =
            parameters.application.is_empty() || self.applications.contains(&parameters.application);
        let failure_matches = parameters.failed.is_empty() || self.failure.is_some();
        application_matches && failure_matches
    }
}

fn shorten(name: &str) -> String {
    cut(name, MAX_NAME_BYTES).into_owned()
}

pub async fn list(State(admin): State<Arc<Admin>>, Query(parameters): Query<Parameters>) -> ApiResult {
    run_query(admin, move |services| recent_traces(services, &parameters)).await
}

/// Summarizes the traces at the end of the topic, latest first.
fn recent_traces(services: &Services, parameters: &Parameters) -> anyhow::Result<Value> {
    let mut by_id = HashMap::new();
    visit_tail(&services.kafka, traces_topic(services)?, RECENT_OFFSETS, |incoming| {
        if let Some(event) = Event::read(&incoming.record) {
            let summary = by_id.entry(shorten(&event.trace_id)).or_insert_with(|| Summary::starting_at(&event));
            summary.add(&event);
        }
    })?;

    let mut summaries: Vec<_> = by_id.into_values().filter(|summary| summary.matches(parameters)).collect();
    summaries.sort_by(|a, b| (b.began, &b.id).cmp(&(a.began, &a.id)));
    summaries.truncate(MAX_SUMMARIES);
    Ok(json!(summaries))
}

pub async fn show(
    State(admin): State<Arc<Admin>>,
    Path(corr): Path<String>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    let Some(corr) = Corr::parse(corr.trim().as_bytes()) else {
        return Err((StatusCode::BAD_REQUEST, "Only a message whose _corr is a UUID has a trace.".into()));
    };
    let max_age = search_age(parameters.began);
    run_query(admin, move |services| timeline(services, corr, max_age)).await
}

/// How far back to search for a trace.
fn search_age(began_millis: Option<i64>) -> Duration {
    let Some(began_millis) = began_millis else {
        return DEFAULT_SEARCH_AGE;
    };
    let age_millis = clock::millis().saturating_sub(began_millis).clamp(0, MAX_AGE_MILLIS);
    Duration::from_secs(age_millis as u64 / 1000) + SEARCH_MARGIN
}

/// A trace's events, with this instance's log records about it.
fn timeline(services: &Services, corr: Corr, max_age: Duration) -> anyhow::Result<Value> {
    let topic = traces_topic(services)?;
    let mut trace = Trace::up_to(MAX_EVENTS, MAX_EVENT_BYTES);
    if let Some(partitions) = services.kafka.partition_count(topic)? {
        traces::visit(&services.kafka, topic, partitions, corr, max_age, |event| trace.add(event))?;
    }

    let count = trace.count;
    let end_nanos = trace.end_nanos;
    let events = trace.into_events();
    let start_nanos = events.first().map_or(0, |event| event.nanos);
    let millis_after_start = |nanos: u64| (nanos - start_nanos) as f64 / NANOS_PER_MILLI as f64;
    let moments = events.iter().map(|event| json!({"after": millis_after_start(event.nanos), "event": event}));

    let trace_id = corr.lower_case();
    let logs = latest_records(services, |record| record.trace.is_some_and(|at| at.trace_id.dashed() == trace_id));
    Ok(json!({
        "began": start_nanos / NANOS_PER_MILLI,
        "lasts": millis_after_start(end_nanos),
        "count": count,
        "moments": moments.collect::<Value>(),
        "logs": logs,
    }))
}

fn traces_topic(services: &Services) -> anyhow::Result<&str> {
    services.config.traces.topic.as_deref().context("Event traces are off. Set tracesTopic in the config.")
}
