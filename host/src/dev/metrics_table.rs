//! Shows the totals of declared metrics in a terminal.

use std::collections::BTreeMap;

use super::text::table;
use crate::admin::largest_series::{LargestSeries, Sums, is_overflow};
use crate::telemetry::{InstrumentKind, Point};

/// A metric's other series are added up.
const MAX_SERIES: usize = 5;
/// The labels that the host adds to the declared ones.
const HOST_LABELS: [&str; 2] = ["application", "part"];

/// A table with a row for each of the largest series of each metric.
pub fn metrics_table(points: &[Point]) -> String {
    let mut points_by_metric = BTreeMap::<_, Vec<_>>::new();
    for point in points.iter().filter(|point| point.instrument.is_declared()) {
        let [application, part] = HOST_LABELS.map(|name| point.label(name).unwrap_or_default());
        let name = point.instrument.name.split_once(&format!(".{application}.")).unwrap_or_default().1;
        points_by_metric.entry((application, part, name)).or_default().push(point);
    }

    let mut rows = Vec::new();
    for ((application, part, name), points) in points_by_metric {
        let kind = points[0].instrument.kind;
        let row = |series, sums| [format!("  {application}"), part.into(), name.into(), series, total_text(kind, sums)];
        let names = label_names(&points);
        let LargestSeries { largest, rest, .. } = LargestSeries::of(&points, &names, MAX_SERIES);
        rows.extend(largest.iter().map(|series| row(labels_text(&names, series.labels.as_deref()), series.sums)));
        rows.extend(rest.map(|sums| row(format!("{} smaller series", points.len() - MAX_SERIES), sums)));
    }
    table(&rows)
}

fn label_names(points: &[&Point]) -> Vec<String> {
    let ordinary = points.iter().find(|point| !is_overflow(point));
    let labels = ordinary.into_iter().flat_map(|point| &point.labels);
    labels.map(|(name, _)| name.to_string()).filter(|name| !HOST_LABELS.contains(&name.as_str())).collect()
}

fn labels_text(names: &[String], values: Option<&[&str]>) -> String {
    let Some(values) = values else { return "overflow".into() };
    names.iter().zip(values).map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
}

fn total_text(kind: InstrumentKind, Sums { count, sum }: Sums) -> String {
    // Adding up series leaves noise in the last digits.
    let sum: f64 = format!("{sum:.12e}").parse().unwrap_or(sum);
    if kind == InstrumentKind::Histogram { format!("count {count}, sum {sum}") } else { sum.to_string() }
}
