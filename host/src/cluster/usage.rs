//! Works out from this host's metrics what each application and part uses, for its heartbeats.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::records::{ApplicationUsage, Usage};
use crate::telemetry::instruments::{APPLICATION_CPU_TIME, MEMORY, MESSAGES, PART_TIME, READ, STATE_SIZE, WRITTEN};
use crate::telemetry::{Metrics, Point};

const IN_SUBPARTS: [&str; 6] = ["in", "left.in", "right.in", "merged", "put", "delete"];
const OUT_SUBPARTS: [&str; 6] = ["out", "left.out", "right.out", "merged", "left.unmatched", "right.unmatched"];

/// By application.
type Usages = BTreeMap<String, ApplicationUsage>;

/// Remembers the counters of its last measurement, which has totals in the place of rates.
#[derive(Default)]
pub struct UsageMeter(Option<(Instant, Usages)>);

impl UsageMeter {
    pub fn measure_if_due(&mut self, metrics: &Metrics, interval: Duration) -> Option<Usages> {
        if self.0.as_ref().is_some_and(|(at, _)| at.elapsed() < interval) {
            return None;
        }
        let used = [&READ, &WRITTEN, &MESSAGES, &APPLICATION_CPU_TIME, &PART_TIME, &MEMORY, &STATE_SIZE];
        let mut totals = Usages::new();
        for point in metrics.own_points(|name| used.iter().any(|instrument| instrument.name == name)) {
            add_point(&mut totals, &point);
        }

        let now = Instant::now();
        let (then, before) = self.0.replace((now, totals.clone()))?;
        let seconds = (now - then).as_secs_f64();
        for (name, usage) in &mut totals {
            let before = before.get(name);
            to_rates(&mut usage.all, before.map(|it| &it.all), seconds);
            for (part, usage) in &mut usage.parts {
                to_rates(usage, before.and_then(|it| it.parts.get(part)), seconds);
            }
        }
        Some(totals)
    }
}

fn add_point(totals: &mut Usages, point: &Point) {
    let Some(application) = point.label("application") else { return };
    let ApplicationUsage { all, parts } = totals.entry(application.into()).or_default();
    let (name, value) = (&point.instrument.name, point.value.as_f64());

    let Some(label) = point.label("part") else {
        if *name == READ.name {
            all.in_rate += value;
        } else if *name == WRITTEN.name {
            all.out_rate += value;
        } else if *name == APPLICATION_CPU_TIME.name {
            all.cpu += value;
        }
        return;
    };

    let (part, subpart) = label.split_once('.').unwrap_or((label, ""));
    let part = parts.entry(part.into()).or_default();
    if *name == PART_TIME.name {
        part.cpu += value;
    } else if *name == MEMORY.name {
        part.memory += value as u64;
        all.memory += value as u64;
    } else if *name == STATE_SIZE.name {
        part.state += value as u64;
        all.state += value as u64;
    }
    if IN_SUBPARTS.contains(&subpart) || subpart.starts_with("command.") {
        part.in_rate += value;
    }
    if OUT_SUBPARTS.contains(&subpart) || subpart.starts_with("event.") {
        part.out_rate += value;
    }
}

fn to_rates(usage: &mut Usage, before: Option<&Usage>, seconds: f64) {
    // Three decimals keep a heartbeat short.
    let rate = |total: f64, before: f64| ((total - before).max(0.0) / seconds * 1000.0).round() / 1000.0;
    let before = before.copied().unwrap_or_default();
    usage.in_rate = rate(usage.in_rate, before.in_rate);
    usage.out_rate = rate(usage.out_rate, before.out_rate);
    usage.cpu = rate(usage.cpu, before.cpu);
}
