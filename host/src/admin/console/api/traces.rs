//! What the page asks for.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::super::Admin;
use super::super::traces::{self, Event, Trace};
use crate::config::Level;
use crate::kafka::Kafka;
use crate::message::{Body, Codec, Corr, Format, Incoming};
use crate::parts::dead_letter::{self, DeadLetter};
use crate::runtime::Services;
use crate::telemetry::{LogRecord, clock, cut};

const MAX_ROWS: usize = 200;
/// How many of a topic's last offsets are searched for recent traces.
const RECENT_OFFSETS: i64 = 4000;
/// A trace that goes round a loop of topics has no end.
const MAX_EVENTS: usize = 1000;
const MAX_EVENT_BYTES: usize = 8 << 20;
const LONGEST_VALUE: usize = 8192;

type Answer = Result<Json<Value>, (StatusCode, String)>;

#[derive(Deserialize)]
pub struct Filter {
    #[serde(default)]
    application: String,
    #[serde(default)]
    level: String,
    /// Only the traces in which something failed, if it is not empty.
    #[serde(default)]
    failed: String,
    /// When a trace began, in milliseconds since the epoch.
    began: Option<i64>,
}

pub async fn overview(State(admin): State<Arc<Admin>>) -> Json<Value> {
    let Services { config, telemetry, .. } = &*admin.supervisor.services;
    let (points, mut by_application) = (telemetry.metrics.points(), HashMap::<_, Vec<_>>::new());
    points.iter().for_each(|point| by_application.entry(point.label("application")).or_default().push(point));
    let application = |status: &crate::runtime::Status| {
        super::graph::application(
            status,
            by_application.get(&Some(&*status.revision.compiled.manifest.name)).map_or(&[], Vec::as_slice),
        )
    };
    Json(json!({
        "time": clock::millis(),
        "weir": crate::VERSION,
        "namespace": config.namespace,
        "instance": config.instance,
        "isConnected": admin.member.is_heard(),
        "applications": admin.supervisor.statuses().iter().map(application).collect::<Value>(),
        "cluster": admin.member.overview(),
    }))
}

/// The latest that `is_wanted` holds for, oldest first.
fn log_records(services: &Services, is_wanted: impl Fn(&LogRecord) -> bool) -> Value {
    let wanted: Vec<_> = services.telemetry.logs.recent().into_iter().filter(|record| is_wanted(record)).collect();
    wanted[wanted.len().saturating_sub(MAX_ROWS)..].iter().map(|record| record.to_json()).collect()
}

pub async fn logs(State(admin): State<Arc<Admin>>, Query(filter): Query<Filter>) -> Json<Value> {
    let least = [Level::Fine, Level::Config, Level::Info, Level::Warning, Level::Severe]
        .into_iter()
        .find(|level| level.name() == filter.level);
    // The runtime's own lines about an application start with its name.
    let is_its = |record: &LogRecord| match record.speaker.application_name() {
        Some(name) => name == filter.application,
        None => record.text.split([' ', ':']).next() == Some(&filter.application),
    };
    Json(log_records(&admin.supervisor.services, |record| {
        Some(record.level) >= least && (filter.application.is_empty() || is_its(record))
    }))
}

/// Runs a question to Kafka off the network's threads, and only a few at a time.
async fn ask(admin: Arc<Admin>, question: impl FnOnce(&Services) -> anyhow::Result<Value> + Send + 'static) -> Answer {
    static READERS: Semaphore = Semaphore::const_new(3);
    let unavailable = |text: String| (StatusCode::SERVICE_UNAVAILABLE, text);
    let place = tokio::time::timeout(Duration::from_secs(10), READERS.acquire()).await;
    let place = place
        .map_err(|_| unavailable("Other questions to Kafka are still open. This one will be asked again.".into()))?;
    let answered = tokio::task::spawn_blocking(move || {
        let (services, _place) = (&admin.supervisor.services, place);
        question(services).map_err(|error| services.config.secrets.mask(&error.to_string()).into_owned())
    });
    answered.await.unwrap_or_else(|error| Err(error.to_string())).map(Json).map_err(unavailable)
}

/// Visits about the last `count` offsets of a topic, if it exists.
fn tail(kafka: &Kafka, topic: &str, count: i64, mut visit: impl FnMut(Incoming)) -> anyhow::Result<()> {
    let Some(partitions) = kafka.partition_count(topic)? else { return Ok(()) };
    let share = (count / i64::from(partitions)).max(10);
    let offset_ranges: Vec<_> = (0..)
        .zip(kafka.offset_ranges(topic, 0..partitions, None)?)
        .map(|(number, all)| (number, all.start.max(all.end - share)..all.end))
        .collect();
    Ok(kafka.scan(topic, &offset_ranges, |_, incoming| {
        visit(incoming);
        ControlFlow::Continue(())
    })?)
}

fn traces_topic(services: &Services) -> anyhow::Result<&str> {
    services.config.traces.topic.as_deref().context("Event traces are off. Set tracesTopic in the config.")
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    id: String,
    /// Milliseconds since the epoch.
    began: u64,
    ended: u64,
    events: usize,
    applications: BTreeSet<String>,
    first: String,
    failure: Option<String>,
}

pub async fn traces(State(admin): State<Arc<Admin>>, Query(filter): Query<Filter>) -> Answer {
    ask(admin, move |services| {
        let mut summaries = HashMap::<String, Summary>::new();
        tail(&services.kafka, traces_topic(services)?, RECENT_OFFSETS, |incoming| {
            let Some(Event { trace_id, nanos, application, name, is_failure, .. }) = Event::read(&incoming.record)
            else {
                return;
            };
            let ([id, application, name], millis) =
                ([trace_id, application, name].map(|text| cut(&text, 200).into_owned()), nanos / 1_000_000);
            let summary = summaries.entry(id.clone()).or_insert_with(|| Summary {
                id,
                began: millis,
                first: name.clone(),
                ..Summary::default()
            });
            (summary.began, summary.ended, summary.events) =
                (summary.began.min(millis), summary.ended.max(millis), summary.events + 1);
            summary.applications.insert(application);
            summary.failure = summary.failure.take().or(is_failure.then_some(name));
        })?;
        let is_wanted = |summary: &Summary| {
            (filter.application.is_empty() || summary.applications.contains(&filter.application))
                && (filter.failed.is_empty() || summary.failure.is_some())
        };
        let mut wanted: Vec<_> = summaries.into_values().filter(is_wanted).collect();
        wanted.sort_by(|a, b| (b.began, &b.id).cmp(&(a.began, &a.id)));
        wanted.truncate(MAX_ROWS / 4);
        Ok(json!(wanted))
    })
    .await
}

pub async fn trace(State(admin): State<Arc<Admin>>, Path(corr): Path<String>, Query(filter): Query<Filter>) -> Answer {
    let corr = Corr::parse(corr.trim().as_bytes())
        .ok_or((StatusCode::BAD_REQUEST, "Only a message whose _corr is a UUID has a trace.".into()))?;
    // The list may have seen only a trace's later events.
    let age = filter
        .began
        .map_or(24 * 3600, |began| clock::millis().saturating_sub(began).clamp(0, 1 << 40) as u64 / 1000 + 600);
    ask(admin, move |services| {
        let topic = traces_topic(services)?;
        let mut trace = Trace::up_to(MAX_EVENTS, MAX_EVENT_BYTES);
        if let Some(partitions) = services.kafka.partition_count(topic)? {
            let since = Duration::from_secs(age);
            traces::visit(&services.kafka, topic, partitions, corr, since, |event| trace.add(event))?;
        }
        let (count, last, events) = (trace.count, trace.end_nanos, trace.into_events());
        let first = events.first().map_or(0, |event| event.nanos);
        let timed = |event: &Event| json!({"after": (event.nanos - first) as f64 / 1e6, "event": event});
        let logs = log_records(services, |record| record.corr.is_some_and(|own| own.lower_case() == corr.lower_case()));
        Ok(json!({
            "began": first / 1_000_000,
            "lasts": (last - first) as f64 / 1e6,
            "count": count,
            "moments": events.iter().map(timed).collect::<Value>(),
            "logs": logs,
        }))
    })
    .await
}

pub async fn dead_letters(State(admin): State<Arc<Admin>>, Path(application): Path<String>) -> Answer {
    let status = admin
        .supervisor
        .status(&application)
        .ok_or((StatusCode::NOT_FOUND, "No such application runs here.".into()))?;
    ask(admin, move |services| {
        let (own, mut letters) = (&status.revision.compiled.manifest, Vec::new());
        tail(&services.kafka, &dead_letter::topic(&services.config, &application), MAX_ROWS as i64, |Incoming { record, .. }| {
            let Some(letter) = DeadLetter::read(&record) else { return };
            let (text, corr) = match Codec::new(Format::Json, own.limits.message()).decode(letter.record.value.as_ref()) {
                Body::Object(json) => (Some(json.bytes().clone()), json.corr()),
                _ => (letter.record.value.clone(), None),
            };
            letters.push(json!({
                "time": record.timestamp,
                "part": letter.fact("part"),
                "version": letter.fact("version"),
                "error": letter.fact("error"),
                "origin": letter.origin().map(|origin| origin.to_string()),
                "traceId": corr.map(|corr| String::from_utf8_lossy(&corr.lower_case()).into_owned()),
                "value": text.map(|text| cut(&own.secrets.mask(&String::from_utf8_lossy(&text)), LONGEST_VALUE).into_owned()),
            }));
        })?;
        letters.sort_by_key(|letter| letter["time"].as_i64());
        Ok(letters.into_iter().rev().take(MAX_ROWS / 4).collect())
    })
    .await
}
