//! Metrics in Prometheus' text format, with the names and labels that they have after a Collector.

use std::fmt::Write;

use crate::telemetry::{Instrument, Kind, Point, SERVICE};

fn name(instrument: &Instrument) -> String {
    let unit = match instrument.unit {
        "s" => "_seconds",
        "By" => "_bytes",
        "1" => "_ratio",
        _ => "",
    };
    format!(
        "{}{unit}{}",
        instrument.name.replace('.', "_"),
        if instrument.kind == Kind::Counter { "_total" } else { "" }
    )
}

/// `points` are ordered by instrument.
pub fn write(points: &[Point], namespace: &str) -> String {
    let resource = [("service.name", SERVICE), ("service.namespace", namespace), ("service.version", crate::VERSION)];
    let label = |(name, value): (&str, &str)| {
        format!(
            "{}=\"{}\"",
            name.replace('.', "_"),
            value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
        )
    };
    let mut out = String::new();
    for points in points.chunk_by(|a, b| a.instrument.name == b.instrument.name) {
        let (instrument, name) = (points[0].instrument, name(points[0].instrument));
        let _ = writeln!(
            out,
            "# HELP {name} {}\n# TYPE {name} {}",
            instrument.description,
            format!("{:?}", instrument.kind).to_lowercase()
        );
        for point in points {
            let labels = point.labels.iter().map(|(name, value)| (*name, value.as_str())).chain(resource);
            let (labels, value) = (labels.map(label).collect::<Vec<_>>().join(","), instrument.scaled(point.value));
            if instrument.kind != Kind::Histogram {
                let _ = writeln!(out, "{name}{{{labels}}} {value}");
                continue;
            }
            let mut count = 0;
            for (bound, bucket) in
                Instrument::BOUNDS.iter().map(f64::to_string).chain(["+Inf".into()]).zip(&point.buckets)
            {
                count += bucket;
                let _ = writeln!(out, "{name}_bucket{{{labels},le=\"{bound}\"}} {count}");
            }
            let _ = writeln!(out, "{name}_sum{{{labels}}} {value}\n{name}_count{{{labels}}} {count}");
        }
    }
    out
}
