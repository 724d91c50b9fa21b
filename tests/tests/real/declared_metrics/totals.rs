//! The values of declared series: those that a test expects, those in Prometheus and those in a host's `/metrics`.

use std::collections::BTreeMap;

use weir_tests::services::{OTLP, prometheus};
use weir_tests::*;

/// Each series' value, by a text such as `app_shop_orders_total country=NL part=p`.
pub type Totals = BTreeMap<String, f64>;

/// A rig whose hosts export their metrics often.
pub fn exporting_rig() -> Rig {
    let rig = Rig::real();
    rig.configure(OTLP).configure("otlp.metricsInterval = 500ms");
    rig
}

/// A selector for all of a rig's declared series.
pub fn selector(rig: &Rig) -> String {
    format!("{{__name__=~'app_.+', service_namespace='{}'}}", rig.id)
}

pub fn in_prometheus(rig: &Rig) -> Totals {
    totals(prometheus(&selector(rig)))
}

pub fn on_host(host: &Host) -> Totals {
    totals(host.scrape())
}

/// Waits until Prometheus has these totals and no others. A failure shows only the series that differ.
#[track_caller]
pub fn await_in_prometheus(rig: &Rig, expected: &Totals) {
    let differences = || {
        let found = in_prometheus(rig);
        let differing = expected.keys().chain(found.keys()).filter(|key| expected.get(*key) != found.get(*key));
        let describe = |key: &String| format!("{key}: {:?}, not {:?}", found.get(key), expected.get(key));
        differing.map(describe).collect::<Vec<_>>()
    };
    until(differences, Vec::is_empty);
}

fn totals(series: Vec<(Value, f64)>) -> Totals {
    let mut totals = Totals::new();
    for (labels, value) in series {
        if labels["__name__"].as_str().unwrap().starts_with("app_") {
            assert_eq!(totals.insert(key(&labels), value), None, "{labels} is there twice");
        }
    }
    totals
}

/// This leaves out the labels that all of an application's series share. It would keep an `instance`.
fn key(labels: &Value) -> String {
    let is_shared = |name: &str| {
        ["__name__", "application", "deployment_environment_name", "job"].contains(&name)
            || name.starts_with("otel_scope_")
            || name.starts_with("service_")
    };
    let mut words = Vec::new();
    for (name, value) in labels.as_object().unwrap() {
        match (name.as_str(), value.as_str().unwrap()) {
            // To Prometheus an empty label is an absent one.
            (_, "") => {}
            (name, _) if is_shared(name) => {}
            // OpenMetrics writes the bound 10 as `10.0`.
            ("le", bound) => words.push(format!("le={}", bound.parse::<f64>().unwrap())),
            (name, value) => words.push(format!("{name}={value}")),
        }
    }
    words.sort();
    words.insert(0, labels["__name__"].as_str().unwrap().to_owned());
    words.join(" ")
}

/// Adds up what a test expects. It counts in hundredths, so that its sums are exact.
#[derive(Default)]
pub struct Tally(BTreeMap<String, i64>);

impl Tally {
    /// `labels` is an object, and `name` lacks the suffix `_total`.
    pub fn count(&mut self, name: &str, labels: &Value, amount: f64) {
        self.add(&format!("{name}_total"), labels.clone(), amount);
    }

    pub fn observe(&mut self, name: &str, labels: &Value, bounds: &[f64], value: f64) {
        self.add(&format!("{name}_count"), labels.clone(), 1.0);
        self.add(&format!("{name}_sum"), labels.clone(), value);
        for bound in bounds.iter().chain(&[f64::INFINITY]) {
            let mut labels = labels.clone();
            labels["le"] = bound.to_string().into();
            self.add(&format!("{name}_bucket"), labels, if value <= *bound { 1.0 } else { 0.0 });
        }
    }

    fn add(&mut self, name: &str, mut labels: Value, amount: f64) {
        labels["__name__"] = name.into();
        *self.0.entry(key(&labels)).or_default() += (amount * 100.0).round() as i64;
    }

    pub fn totals(self) -> Totals {
        self.0.into_iter().map(|(key, hundredths)| (key, hundredths as f64 / 100.0)).collect()
    }
}
