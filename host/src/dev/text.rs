//! Tables and timelines for a terminal.

use crate::admin::traces::Event;
use crate::telemetry::{clock, cut, printable};

/// The number of characters in the bar that shows when in its trace an event happened.
const BAR_WIDTH: usize = 20;
/// A timeline cuts a payload after this many bytes.
const MAX_PAYLOAD_BYTES: usize = 100;
const NANOS_PER_MILLI: f64 = 1e6;

/// Lines up the columns of `rows`. Control characters are escaped, so that no cell can drive the terminal.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let mut widths = [0; N];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = printable(cell).chars().count().max(*width);
        }
    }

    let mut text = String::new();
    for row in rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", printable(cell))).collect();
        text.push_str(line.trim_end());
        text.push('\n');
    }
    text
}

/// Shows a trace with a row for each event. `events` must be in the order of their times.
pub fn timeline(id: &str, events: &[Event]) -> String {
    let start_nanos = events.first().map_or(0, |event| event.nanos);
    let end_nanos = events.last().map_or(0, |event| event.nanos);
    let duration_nanos = (end_nanos - start_nanos).max(1) as f64;

    let mut rows = Vec::new();
    for event in events {
        let elapsed_nanos = (event.nanos - start_nanos) as f64;
        let elapsed = format!("+{:.3} ms", elapsed_nanos / NANOS_PER_MILLI);
        let payload = event.payload.as_deref().unwrap_or_default();
        rows.push([
            format!("  {elapsed:>11}"),
            time_bar(event, elapsed_nanos / duration_nanos),
            event.application.clone(),
            event.name.clone(),
            cut(payload, MAX_PAYLOAD_BYTES).into_owned(),
        ]);
    }
    format!("Trace {id}, from {}\n{}", clock::text(start_nanos), table(&rows))
}

/// A row of dots with the event's symbol at `fraction` of its width, from 0 to 1.
fn time_bar(event: &Event, fraction: f64) -> String {
    let symbol = if event.is_failure { '✗' } else { '●' };
    let symbol_column = (fraction * (BAR_WIDTH - 1) as f64).round() as usize;
    (0..BAR_WIDTH).map(|column| if column == symbol_column { symbol } else { '·' }).collect()
}
