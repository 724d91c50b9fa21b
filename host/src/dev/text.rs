//! Tables and timelines for a terminal.

use crate::admin::traces::Event;
use crate::telemetry::{clock, cut, printable};

const RULER_WIDTH: usize = 20;

/// Rows with their columns lined up. No cell can drive the terminal.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| printable(&row[column]).chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", printable(cell))).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

/// `events` are in the order of their times.
pub fn timeline(id: &str, events: &[Event]) -> String {
    let (first, last) = (events.first().map_or(0, |event| event.nanos), events.last().map_or(0, |event| event.nanos));
    let row = |event: &Event| {
        let after = (event.nanos - first) as f64;
        let place = (after / (last - first).max(1) as f64 * (RULER_WIDTH - 1) as f64).round() as usize;
        let ruler = (0..RULER_WIDTH).map(|at| {
            if at != place {
                '·'
            } else if event.is_failure {
                '✗'
            } else {
                '●'
            }
        });
        let payload = cut(event.payload.as_deref().unwrap_or_default(), 100).into_owned();
        [
            format!("  {:>11}", format!("+{:.3} ms", after / 1e6)),
            ruler.collect(),
            event.application.clone(),
            event.name.clone(),
            payload,
        ]
    };
    format!("Trace {id}, from {}\n{}", clock::text(first), table(&events.iter().map(row).collect::<Vec<_>>()))
}
