//! `/api/traces`: a list of recent traces or of those with a key, and the events of one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::kafka::{run_query, visit_tail};
use super::logs::latest_records;
use super::{ApiResult, Parameters};
use crate::admin::state::Admin;
use crate::admin::traces::tree::{self, Row};
use crate::admin::traces::{Event, KEY_ADVICE, Search, Trace, TraceQuery, shorten};
use crate::admin::viewer::Viewer;
use crate::config::Config;
use crate::kafka::Kafka;
use crate::runtime::Services;
use crate::telemetry::clock;

/// How many of the topic's last offsets are searched for recent traces.
const RECENT_OFFSETS: i64 = 4000;
const MAX_SUMMARIES: usize = 50;

/// A trace that goes round a loop of topics has no end, so only its start is shown.
const MAX_EVENTS: usize = 1000;
const MAX_EVENT_BYTES: usize = 8 << 20;
/// How far back a trace is searched for when the request does not say when it began.
const DEFAULT_SEARCH_AGE: Duration = Duration::from_secs(24 * 3600);
/// The list may have seen only a trace's later events, so the search starts this much earlier.
const SEARCH_MARGIN: Duration = Duration::from_secs(600);
/// A trace whose first event has one of these subparts may have begun long before, and waited in a part's state.
const LATER_SUBPARTS: [&str; 6] = [".out", ".unmatched", ".timer", ".filtered", ".dead-letter", ".skipped"];
/// About 35 years. It keeps the arithmetic on any time that a request gives from overflowing.
const MAX_AGE_MILLIS: i64 = 1 << 40;

/// A trace as the list shows it.
#[derive(Serialize)]
struct Summary {
    id: String,
    /// The times of its earliest and latest events, in milliseconds since the epoch.
    began: u64,
    ended: u64,
    events: usize,
    applications: BTreeSet<String>,
    /// The name of the earliest event, and of the latest.
    first: String,
    last: String,
    #[serde(skip)]
    nanos: RangeInclusive<u64>,
    /// Whether it has an event of the application and the part that were asked about.
    #[serde(skip)]
    is_asked_about: bool,
    /// The name of the first event that was read, and is a failure that was asked about.
    failure: Option<String>,
}

impl Summary {
    /// Makes a summary that starts at this event, and has not yet counted it.
    fn starting_at(event: &Event) -> Self {
        let millis = event.nanos / clock::NANOS_PER_MILLI;
        Self {
            id: shorten(&event.trace_id),
            began: millis,
            ended: millis,
            events: 0,
            applications: BTreeSet::new(),
            first: shorten(&event.name),
            last: shorten(&event.name),
            nanos: event.nanos..=event.nanos,
            is_asked_about: false,
            failure: None,
        }
    }

    fn add(&mut self, event: &Event, parameters: &Parameters) {
        let millis = event.nanos / clock::NANOS_PER_MILLI;
        if event.nanos < *self.nanos.start() {
            (self.began, self.first) = (millis, shorten(&event.name));
            self.nanos = event.nanos..=*self.nanos.end();
        }
        if event.nanos >= *self.nanos.end() {
            (self.ended, self.last) = (millis, shorten(&event.name));
            self.nanos = *self.nanos.start()..=event.nanos;
        }
        self.events += 1;
        self.is_asked_about |= is_asked_about(event, parameters);
        self.applications.insert(shorten(&event.application));
        if event.is_failure && self.failure.is_none() && is_asked_about(event, parameters) {
            self.failure = Some(shorten(&event.name));
        }
    }

    fn matches(&self, parameters: &Parameters) -> bool {
        if parameters.failed.is_empty() { self.is_asked_about } else { self.failure.is_some() }
    }
}

fn is_asked_about(event: &Event, Parameters { application, part, .. }: &Parameters) -> bool {
    let is_of_part = || event.name.strip_prefix(part).is_some_and(|subpart| subpart.starts_with('.'));
    (application.is_empty() || event.application == *application) && (part.is_empty() || is_of_part())
}

pub async fn list(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    parameters.checked_application(&viewer, &admin.services().config())?;
    run_query(admin, move |services| recent_traces(services, &viewer, &parameters)).await
}

/// Summarizes the traces at the end of the topic, latest first.
fn recent_traces(services: &Services, viewer: &Viewer, parameters: &Parameters) -> anyhow::Result<Value> {
    let config = services.config();
    let mut by_id = HashMap::new();
    visit_tail(&services.kafka(), traces_topic(&config)?, RECENT_OFFSETS, |_, incoming| {
        if let Some(event) = Event::read(&incoming.record) {
            let summary = by_id.entry(shorten(&event.trace_id)).or_insert_with(|| Summary::starting_at(&event));
            summary.add(&event, parameters);
        }
    })?;

    let mut summaries: Vec<_> = by_id.into_values().filter(|summary| summary.matches(parameters)).collect();
    summaries.retain(|summary| summary.applications.iter().any(|application| viewer.sees(&config, application)));
    summaries.sort_by(|a, b| (b.began, &b.id).cmp(&(a.began, &a.id)));
    summaries.truncate(MAX_SUMMARIES);
    Ok(json!(summaries))
}

pub async fn list_by_key(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    run_query(admin, move |services| traces_with_key(services, &viewer, &parameters.key)).await
}

/// Summarizes the latest traces in which a source record has this key, latest first.
fn traces_with_key(services: &Services, viewer: &Viewer, key: &str) -> anyhow::Result<Value> {
    let (config, kafka) = (services.config(), services.kafka());
    let search = search(&config, &kafka, DEFAULT_SEARCH_AGE)?;
    // A match in another team's event would tell which keys that team has.
    let matches = search.traces_with_key(key, MAX_SUMMARIES, |event| viewer.sees(&config, &event.application))?;
    let mut summaries: Vec<_> = matches.ids.iter().map(|_| None).collect();
    search.visit(&matches.ids, |index, event| {
        summaries[index].get_or_insert_with(|| Summary::starting_at(&event)).add(&event, &Parameters::default());
    })?;
    let mut summaries: Vec<_> = summaries.into_iter().flatten().collect();
    summaries.sort_by_key(|summary| Reverse(summary.began));
    Ok(json!({"traces": summaries, "hasMore": matches.has_more, "advice": KEY_ADVICE}))
}

pub async fn show(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Path(text): Path<String>,
    Query(parameters): Query<Parameters>,
) -> ApiResult {
    let query = TraceQuery::parse(&text).map_err(|problem| (StatusCode::BAD_REQUEST, problem.into()))?;
    let max_age = search_age(parameters.began);
    run_query(admin, move |services| timeline(services, &viewer, &query, max_age)).await
}

/// How far back to search for a trace.
fn search_age(began_millis: Option<i64>) -> Duration {
    let Some(began_millis) = began_millis else {
        return DEFAULT_SEARCH_AGE;
    };
    let age_millis = clock::millis().saturating_sub(began_millis).clamp(0, MAX_AGE_MILLIS);
    Duration::from_secs(age_millis as u64 / 1000) + SEARCH_MARGIN
}

/// A row of a trace's tree, with what the page needs as text.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Moment<'a> {
    /// Milliseconds since the trace's first event.
    after: f64,
    span_id: Option<String>,
    outside_parent: Option<String>,
    #[serde(flatten)]
    row: Row<'a>,
}

/// A trace's events, with this instance's log records about it.
fn timeline(services: &Services, viewer: &Viewer, query: &TraceQuery, max_age: Duration) -> anyhow::Result<Value> {
    let (config, kafka) = (services.config(), services.kafka());
    let id = search(&config, &kafka, max_age)?.resolve(query, |event| viewer.sees(&config, &event.application))?;
    let find = |max_age| {
        let mut trace = Trace::up_to(MAX_EVENTS, MAX_EVENT_BYTES);
        let mut has_own_event = false;
        search(&config, &kafka, max_age)?.visit(&[id], |_, event| {
            let is_own = viewer.sees(&config, &event.application);
            has_own_event |= is_own;
            trace.add(if is_own { event } else { event.without_contents() });
        })?;
        // A team is not shown that a trace exists unless it has a part in it.
        anyhow::Ok(if has_own_event { trace } else { Trace::whole() })
    };

    let mut trace = find(max_age)?;
    if trace.first().is_some_and(|event| LATER_SUBPARTS.iter().any(|subpart| event.name.ends_with(subpart))) {
        trace = find(max_age + DEFAULT_SEARCH_AGE)?;
    }

    let count = trace.count;
    let end_nanos = trace.end_nanos;
    let events = trace.into_events();
    let start_nanos = events.first().map_or(0, |event| event.nanos);
    let millis_after_start = |nanos: u64| (nanos - start_nanos) as f64 / clock::NANOS_PER_MILLI as f64;
    let moments = tree::rows(&events).into_iter().map(|row| Moment {
        after: millis_after_start(row.event.nanos),
        span_id: row.event.span_id.map(|id| id.to_string()),
        outside_parent: row.outside_parent.map(|id| id.to_string()),
        row,
    });

    let logs = latest_records(services, viewer, |record| record.trace.is_some_and(|at| at.trace_id == id));
    Ok(json!({
        "id": id.to_string(),
        "hint": query.hint,
        "began": start_nanos / clock::NANOS_PER_MILLI,
        "lasts": millis_after_start(end_nanos),
        "count": count,
        "shown": events.len(),
        "moments": moments.collect::<Vec<_>>(),
        "logs": logs,
    }))
}

fn search<'a>(config: &'a Config, kafka: &'a Kafka, max_age: Duration) -> anyhow::Result<Search<'a>> {
    let topic = traces_topic(config)?;
    Ok(Search { kafka, topic, partitions: kafka.partition_count(topic)?.unwrap_or(0), max_age })
}

fn traces_topic(config: &Config) -> anyhow::Result<&str> {
    config.traces.topic.as_deref().context("Event traces are off. Set tracesTopic in the config.")
}
