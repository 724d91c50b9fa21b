//! Draws a trace in a terminal.

use super::text::table;
use crate::admin::traces::tree::{self, Placement, Row};
use crate::admin::traces::{Event, Link, shorten};
use crate::message::TraceId;
use crate::telemetry::{clock, cut};

/// The number of characters in the bar that shows when in its trace an event happened.
const BAR_WIDTH: usize = 20;
/// A payload is cut after this many bytes.
const MAX_PAYLOAD_BYTES: usize = 100;

/// The time, the bar, the application, the event's name in the tree, and a remark.
type Line = [String; 5];

/// Shows a trace with a line for each event. `events` must be in the order of their times.
pub fn timeline(id: TraceId, events: &[Event]) -> String {
    let start_nanos = events.first().map_or(0, |event| event.nanos);
    let end_nanos = events.last().map_or(0, |event| event.nanos);
    let duration_nanos = (end_nanos - start_nanos).max(1) as f64;

    let mut lines = Vec::new();
    for row in tree::rows(events) {
        if row.placement == Placement::Root && !lines.is_empty() {
            lines.push(Line::default());
        }
        let event = row.event;
        let elapsed_nanos = (event.nanos - start_nanos) as f64;
        let elapsed = format!("+{:.3} ms", elapsed_nanos / clock::NANOS_PER_MILLI as f64);
        let mut remarks = remarks(&row).into_iter();
        lines.push([
            format!("  {elapsed:>11}"),
            time_bar(event, elapsed_nanos / duration_nanos),
            shorten(&event.application),
            indentation(&row, row.placement) + &shorten(&event.name),
            remarks.next().unwrap_or_default(),
        ]);
        for remark in remarks {
            lines.push([String::new(), String::new(), String::new(), indentation(&row, Placement::Next), remark]);
        }
    }
    format!("Trace {id}, from {}\n{}", clock::text(start_nanos), table(&lines))
}

/// A row of dots with the event's symbol at `fraction` of its width, from 0 to 1.
fn time_bar(event: &Event, fraction: f64) -> String {
    let symbol = if event.is_failure { '✗' } else { '●' };
    let symbol_column = (fraction * (BAR_WIDTH - 1) as f64).round() as usize;
    (0..BAR_WIDTH).map(|column| if column == symbol_column { symbol } else { '·' }).collect()
}

/// The tree's lines to the left of a row. One that is too deep to indent gets its level as a number.
fn indentation(row: &Row, placement: Placement) -> String {
    let mut pieces: Vec<_> = row.open_forks.iter().map(|&is_open| if is_open { "│  " } else { "   " }).collect();
    let branch = match placement {
        Placement::Branch => Some("├─ "),
        Placement::LastBranch => Some("└─ "),
        Placement::Root | Placement::Next => None,
    };
    if row.level > pieces.len() {
        return format!("{}[{}] {}", pieces.concat(), row.level, branch.unwrap_or("   "));
    }
    if let (Some(branch), Some(last)) = (branch, pieces.last_mut()) {
        *last = branch;
    }
    pieces.concat()
}

/// What is said to the right of an event, a line each.
fn remarks(row: &Row) -> Vec<String> {
    let details = &row.details;
    let origin = [
        details.source.as_ref().map(|source| format!("from {source}")),
        details.key.as_ref().map(|key| format!("key {key:?}")),
        details.correlation.as_ref().map(|value| format!("correlation {value:?}")),
    ];
    let origin: Vec<_> = origin.into_iter().flatten().collect();
    let remarks = [
        details.reason.as_ref().map(|reason| format!("reason: {reason}")),
        row.event.payload.as_ref().map(|payload| cut(payload, MAX_PAYLOAD_BYTES).into_owned()),
        (!origin.is_empty()).then(|| origin.join(", ")),
        row.outside_parent.map(|parent| format!("below outside span {parent}")),
        (row.copies > 1).then(|| format!("delivered {} times", row.copies)),
    ];
    let links = row.event.links.iter().map(|Link(span)| format!("links to {}, span {}", span.trace_id, span.span_id));
    remarks.into_iter().flatten().chain(links).collect()
}
