//! Prints the counts by part and the declared metrics whenever they have changed, and now and then a trace.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::collector::Collector;
use super::metrics_table::metrics_table;
use super::text::table;
use super::timeline::timeline;
use crate::telemetry::{Metrics, Point, instruments};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const FIRST_COUNTS_DELAY: Duration = Duration::from_secs(1);
const COUNTS_INTERVAL: Duration = Duration::from_secs(5);
const FIRST_TRACE_DELAY: Duration = Duration::from_secs(4);
const TRACE_INTERVAL: Duration = Duration::from_secs(15);

/// Starts the thread that prints. It ends if standard output cannot be written.
pub fn start(metrics: Arc<Metrics>, collector: Collector) -> io::Result<()> {
    std::thread::Builder::new().name("report".into()).spawn(move || print_reports(&metrics, &collector))?;
    Ok(())
}

fn print_reports(metrics: &Metrics, collector: &Collector) -> io::Result<()> {
    let mut printed_counts = String::new();
    let mut counts_due = Instant::now() + FIRST_COUNTS_DELAY;
    let mut trace_due = Instant::now() + FIRST_TRACE_DELAY;
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let now = Instant::now();

        let counts = counts_text(&metrics.points());
        if now >= counts_due && counts != printed_counts {
            write!(io::stdout(), "{counts}")?;
            printed_counts = counts;
            counts_due = now + COUNTS_INTERVAL;
        }

        if now >= trace_due
            && let Some(trace) = collector.take_longest_finished()
        {
            write!(io::stdout(), "\n{}", timeline(trace.id, &trace.events))?;
            trace_due = now + TRACE_INTERVAL;
        }
    }
}

/// The tables that have something to show, each below its heading.
fn counts_text(points: &[Point]) -> String {
    let tables = [("Messages by part", counts_table(points)), ("Declared metrics", metrics_table(points))];
    let filled = tables.iter().filter(|(_, table)| !table.is_empty());
    filled.map(|(heading, table)| format!("\n{heading}\n{table}")).collect()
}

/// A table with a row for each part that has counted something.
fn counts_table(points: &[Point]) -> String {
    let mut counts_by_part = BTreeMap::<_, Vec<String>>::new();
    for point in points.iter().filter(|point| point.value.as_u64() > 0) {
        if let Some(CountName { application, part, subpart }) = count_name(point) {
            counts_by_part.entry((application, part)).or_default().push(format!("{subpart} {}", point.value.as_u64()));
        }
    }

    let rows: Vec<_> = counts_by_part
        .into_iter()
        .map(|((application, part), counts)| [format!("  {application}"), part.to_owned(), counts.join(", ")])
        .collect();
    table(&rows)
}

/// The names under which the table shows a count.
struct CountName<'a> {
    application: &'a str,
    part: &'a str,
    subpart: &'a str,
}

/// Returns `None` for a point that is not a count of a part's messages.
fn count_name(point: &Point) -> Option<CountName<'_>> {
    let application = point.label("application")?;
    let part_label = point.label("part")?;
    let instrument = &*point.instrument.name;

    if instrument == instruments::MESSAGES.name {
        // This instrument's label is `<part>.<subpart>`.
        let (part, subpart) = part_label.split_once('.').unwrap_or_default();
        return Some(CountName { application, part, subpart });
    }
    let subpart = if instrument == instruments::FILTERED.name {
        "filtered"
    } else if instrument == instruments::SKIPPED.name {
        "skipped"
    } else if instrument == instruments::DEAD_LETTERED.name {
        "dead-lettered"
    } else {
        return None;
    };
    Some(CountName { application, part: part_label, subpart })
}
