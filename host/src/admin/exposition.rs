//! Metrics in Prometheus' text format.
//!
//! They have the names and labels that they would have after an OpenTelemetry Collector, so one dashboard
//! works for both.

use std::fmt;

use prometheus_client::collector::Collector;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::manifest::prometheus;
use crate::telemetry::declared::ENVIRONMENT_ATTRIBUTE;
use crate::telemetry::{Instrument, InstrumentKind, Number, Point, SERVICE};

/// Gives the body of a response to a scrape. `points` must be ordered by instrument.
pub fn encode(points: Vec<Point>, namespace: &str, environment: Option<&str>) -> String {
    let mut registry = Registry::default();
    let scrape = Scrape { points, namespace: namespace.into(), environment: environment.map(Into::into) };
    registry.register_collector(Box::new(scrape));

    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("writing to a string does not fail");
    text
}

/// The points of one scrape.
#[derive(Debug)]
struct Scrape {
    points: Vec<Point>,
    namespace: String,
    environment: Option<String>,
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for points in self.points.chunk_by(|a, b| a.instrument.name == b.instrument.name) {
            let instrument = &points[0].instrument;
            let name = family_name(instrument);
            let mut family =
                encoder.encode_descriptor(&name, &instrument.description, None, metric_type(instrument))?;

            for point in points {
                let labels = self.labels(point);
                encode_value(point, family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

impl Scrape {
    /// The point's labels, followed by the attributes of the process's resource.
    fn labels<'a>(&'a self, point: &'a Point) -> Vec<(String, &'a str)> {
        let mut labels: Vec<_> = point.labels.iter().map(|(name, value)| (&**name, value.as_str())).collect();
        labels.extend([("service.name", SERVICE), ("service.namespace", &self.namespace)]);
        if !point.instrument.is_declared() {
            labels.push(("service.version", crate::VERSION));
        } else if let Some(environment) = &self.environment {
            labels.push((ENVIRONMENT_ATTRIBUTE, environment));
        }
        labels.into_iter().map(|(name, value)| (prometheus::label_name(name), value)).collect()
    }
}

fn family_name(instrument: &Instrument) -> String {
    let name = prometheus::family_name(&instrument.name, &instrument.unit, instrument.kind == InstrumentKind::Counter);
    let is_ratio = instrument.kind == InstrumentKind::Gauge && instrument.unit == "1";
    if is_ratio { name + "_ratio" } else { name }
}

fn metric_type(instrument: &Instrument) -> MetricType {
    match instrument.kind {
        InstrumentKind::Counter => MetricType::Counter,
        InstrumentKind::Gauge => MetricType::Gauge,
        InstrumentKind::Histogram => MetricType::Histogram,
    }
}

fn encode_value(point: &Point, mut encoder: MetricEncoder) -> fmt::Result {
    // Whole numbers go to the encoder as integers, since it would write a float as `3.0`.
    match (point.instrument.kind, point.value) {
        (InstrumentKind::Counter, Number::Real(value)) => encoder.encode_counter::<NoLabelSet, f64, f64>(&value, None),
        (InstrumentKind::Counter, Number::Whole(value)) => encoder.encode_counter::<NoLabelSet, u64, f64>(&value, None),
        (InstrumentKind::Gauge, Number::Real(value)) => encoder.encode_gauge(&value),
        (InstrumentKind::Gauge, Number::Whole(value)) => encoder.encode_gauge(&value),
        (InstrumentKind::Histogram, sum) => {
            let upper_bounds = point.instrument.bounds.iter().copied().chain([f64::INFINITY]);
            let buckets: Vec<_> = upper_bounds.zip(point.buckets.iter().copied()).collect();
            let count = point.buckets.iter().sum();
            encoder.encode_histogram::<NoLabelSet>(sum.as_f64(), count, &buckets, None)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::telemetry::{Metrics, instruments};

    /// The lines of a scrape, with `…` for the labels that every series has.
    fn scrape(metrics: &Metrics) -> Vec<String> {
        let shared = format!(
            r#"instance="i",service_name="json-streams",service_namespace="n",service_version="{}""#,
            crate::VERSION
        );
        encode(metrics.points(), "n", None).lines().map(|line| line.replace(&shared, "…")).collect()
    }

    #[test]
    fn awkward_label_values_are_escaped_and_stay_on_their_line() {
        let metrics = Metrics::new("i");
        metrics.series(&instruments::READ, &[("topic", "a\"b\\c\nd} 1,é=\t\\n")]).add(3);
        metrics.series(&instruments::READ, &[("topic", "")]).add(4);
        assert_eq!(
            scrape(&metrics),
            [
                "# HELP weir_records_read_total Records read from a topic that the manifest names",
                "# TYPE weir_records_read_total counter",
                r#"weir_records_read_total{topic="",…} 4"#,
                "weir_records_read_total{topic=\"a\\\"b\\\\c\\nd} 1,é=\t\\\\n\",…} 3",
            ]
        );
    }

    #[test]
    fn units_become_the_suffixes_that_a_collector_gives_them() {
        let metrics = Metrics::new("i");
        metrics.series(&instruments::DESIRED_INSTANCES, &[]).set(2);
        metrics.series(&instruments::CPU_TIME, &[]).record(Duration::from_millis(1500));
        metrics.series(&instruments::MEMORY, &[]).set(65536);
        let lines = scrape(&metrics);
        for expected in [
            "# TYPE json_streams_desired_instances_ratio gauge",
            "weir_guest_cpu_time_seconds_total{…} 1.5",
            "weir_guest_memory_usage_bytes{…} 65536",
        ] {
            assert!(lines.iter().any(|line| line == expected), "{expected} is not in {lines:#?}");
        }
    }

    #[test]
    fn a_histogram_has_cumulative_buckets_a_sum_and_a_count() {
        let metrics = Metrics::new("i");
        let durations = metrics.series(&instruments::BATCH_DURATION, &[]);
        durations.record(Duration::from_millis(500));
        durations.record(Duration::from_secs(7));
        let lines = scrape(&metrics);
        assert_eq!(lines[2], r#"weir_batch_duration_seconds_bucket{…,le="0.0001"} 0"#);
        assert_eq!(
            lines[10..],
            [
                r#"weir_batch_duration_seconds_bucket{…,le="0.25"} 0"#,
                r#"weir_batch_duration_seconds_bucket{…,le="1"} 1"#,
                r#"weir_batch_duration_seconds_bucket{…,le="5"} 1"#,
                r#"weir_batch_duration_seconds_bucket{…,le="+Inf"} 2"#,
                "weir_batch_duration_seconds_sum{…} 7.5",
                "weir_batch_duration_seconds_count{…} 2",
            ]
        );
    }
}
