//! Prints the counts by part whenever they have changed, and now and then a trace.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Collector, table, timeline};
use crate::telemetry::{Metrics, instruments};

const TICK: Duration = Duration::from_millis(500);
const COUNTS_INTERVAL: Duration = Duration::from_secs(5);
const TRACE_INTERVAL: Duration = Duration::from_secs(15);

pub fn start(metrics: Arc<Metrics>, collector: Collector) -> std::io::Result<()> {
    let report = move || -> std::io::Result<()> {
        let (mut shown, mut counts_due, mut trace_due) =
            (String::new(), Instant::now() + 2 * TICK, Instant::now() + 8 * TICK);
        loop {
            std::thread::sleep(TICK);
            let (now, counts) = (Instant::now(), counts(&metrics));
            if now >= counts_due && counts != shown {
                write!(std::io::stdout(), "\nMessages by part\n{counts}")?;
                (shown, counts_due) = (counts, now + COUNTS_INTERVAL);
            }
            if let Some((id, events)) = (now >= trace_due).then(|| collector.take_finished()).flatten() {
                write!(std::io::stdout(), "\n{}", timeline(&id, &events))?;
                trace_due = now + TRACE_INTERVAL;
            }
        }
    };
    std::thread::Builder::new().name("report".into()).spawn(report).map(drop)
}

fn counts(metrics: &Metrics) -> String {
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    let others = [
        (&instruments::FILTERED, "filtered"),
        (&instruments::SKIPPED, "skipped"),
        (&instruments::DEAD_LETTERED, "dead-lettered"),
    ];
    for point in metrics.points().iter().filter(|point| point.value > 0) {
        let Some((application, label)) = point.label("application").zip(point.label("part")) else { continue };
        let (part, subpart) = match others.iter().find(|(instrument, _)| instrument.name == point.instrument.name) {
            Some((_, name)) => (label, *name),
            None if point.instrument.name == instruments::MESSAGES.name => label.split_once('.').unwrap_or_default(),
            None => continue,
        };
        parts.entry((application.to_owned(), part.to_owned())).or_default().push(format!("{subpart} {}", point.value));
    }
    table(
        &parts
            .into_iter()
            .map(|((application, part), counts)| [format!("  {application}"), part, counts.join(", ")])
            .collect::<Vec<_>>(),
    )
}
