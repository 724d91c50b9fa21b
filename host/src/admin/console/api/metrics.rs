//! `/api/metrics`: an application's declared metrics, and the age of its messages.

use std::sync::Arc;

use axum::Extension;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::json;

use super::ApiResult;
use crate::admin::largest_series::{LabelledSums, LargestSeries, Sums};
use crate::admin::state::Admin;
use crate::admin::viewer::Viewer;
use crate::manifest::{Manifest, Metric, MetricKind};
use crate::telemetry::{Point, clock, instruments};

/// A metric may have thousands of series. The others are added up.
const MAX_SERIES: usize = 8;

/// One metric of one part, as the page shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Chart<'a> {
    name: &'a str,
    part: &'a str,
    unit: &'a str,
    description: &'a str,
    is_histogram: bool,
    labels: &'a [String],
    series_count: usize,
    all: Sums,
    largest: Vec<LabelledSums<'a>>,
    rest: Option<Sums>,
    buckets: Vec<Bucket>,
}

/// A bucket of all of a histogram's series together.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bucket {
    /// The last bucket has none.
    up_to: Option<f64>,
    count: u64,
    /// The latest of any series.
    exemplar: Option<Exemplar>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Exemplar {
    value: f64,
    /// About when its trace began, in milliseconds since the epoch.
    began: u64,
    trace_id: String,
    span_id: String,
}

pub async fn show(
    State(admin): State<Arc<Admin>>,
    Extension(viewer): Extension<Viewer>,
    Path(application): Path<String>,
) -> ApiResult {
    viewer.require_access(&admin.services().config(), &application)?;
    let Some(status) = admin.supervisor.status(&application) else {
        return Err((StatusCode::NOT_FOUND, "No such application runs here.".into()));
    };
    // Reading thousands of series would hold up the probes, which share the network's threads.
    let answer = tokio::task::spawn_blocking(move || {
        let metrics = &admin.services().telemetry.metrics;
        let mut points = metrics.points();
        // The page works out rates from this time, so it is read right after the totals.
        let time = clock::millis();
        points.retain(|point| point.label("application") == Some(&application));

        let manifest = &status.revision.compiled.manifest;
        let mut declared = Vec::new();
        for part in manifest.written_parts() {
            declared.extend(part.metrics.iter().map(|metric| declared_chart(manifest, &part.name, metric, &points)));
        }
        let ages: Vec<_> = manifest.written_parts().filter_map(|part| age_chart(&part.name, &points)).collect();
        json!({"time": time, "hasTotals": metrics.totals.has(&application), "declared": declared, "ages": ages})
    });
    answer.await.map(Json).map_err(|panicked| (StatusCode::SERVICE_UNAVAILABLE, panicked.to_string()))
}

fn declared_chart<'a>(manifest: &Manifest, part: &'a str, metric: &'a Metric, points: &'a [Point]) -> Chart<'a> {
    let points = points_of(points, &metric.exported_name(&manifest.name), part);
    let LargestSeries { all, largest, rest } = LargestSeries::of(&points, &metric.labels, MAX_SERIES);
    Chart {
        name: &metric.name,
        part,
        unit: &metric.unit,
        description: &metric.description,
        is_histogram: metric.kind != MetricKind::Counter,
        labels: &metric.labels,
        series_count: points.len(),
        all,
        largest,
        rest,
        buckets: match &metric.kind {
            MetricKind::Histogram(bounds) => buckets(&points, bounds),
            MetricKind::Counter => Vec::new(),
        },
    }
}

/// Gives none for a part that has committed no output here.
fn age_chart<'a>(part: &'a str, points: &'a [Point]) -> Option<Chart<'a>> {
    let age = &instruments::MESSAGE_AGE;
    let points = points_of(points, &age.name, part);
    let LargestSeries { all, largest, rest } = LargestSeries::of(&points, &[], MAX_SERIES);
    let mut buckets = buckets(&points, &age.bounds);
    for exemplar in buckets.iter_mut().flat_map(|bucket| &mut bucket.exemplar) {
        // The trace of an old message may have begun that long ago.
        exemplar.began = exemplar.began.saturating_sub((exemplar.value * 1000.0) as u64);
    }
    (all.count > 0).then_some(Chart {
        name: &age.name,
        part,
        unit: &age.unit,
        description: &age.description,
        is_histogram: true,
        labels: &[],
        series_count: points.len(),
        all,
        largest,
        rest,
        buckets,
    })
}

fn points_of<'a>(points: &'a [Point], instrument: &str, part: &str) -> Vec<&'a Point> {
    points.iter().filter(|point| point.instrument.name == instrument && point.label("part") == Some(part)).collect()
}

fn buckets(points: &[&Point], bounds: &[f64]) -> Vec<Bucket> {
    let bucket = |index| {
        let exemplars = points.iter().filter_map(|point| point.exemplars.get(&index));
        Bucket {
            up_to: bounds.get(index).copied(),
            count: points.iter().filter_map(|point| point.buckets.get(index)).sum(),
            exemplar: exemplars.max_by_key(|exemplar| exemplar.nanos).map(|exemplar| Exemplar {
                value: exemplar.value,
                began: exemplar.nanos / clock::NANOS_PER_MILLI,
                trace_id: exemplar.span.trace_id.to_string(),
                span_id: exemplar.span.span_id.to_string(),
            }),
        }
    };
    (0..=bounds.len()).map(bucket).collect()
}
