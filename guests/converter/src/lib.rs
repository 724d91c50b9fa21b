//! Turns each event trace into one span. An event with a `spanId` keeps its ids. Of a trace's events without one, the
//! first becomes the root of the others.
//!
//! `event_trace` reads a record and makes its span, with `span_name`. `ids` reads and derives the ids, and `roots`
//! remembers each trace's root.

mod event_trace;
mod ids;
mod roots;
mod span_name;

use std::time::Duration;

use serde::Deserialize;
use weir_guest::spans::{self, Span};
use weir_guest::{Context, Result};

use crate::event_trace::EventTrace;
use crate::ids::{RecordPosition, TraceId};

/// What the host passes to `start`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// How long a trace's root is remembered after the trace's latest event.
    retention_millis: u64,
}

fn convert(event: EventTrace, cx: &mut Context<Settings>) -> Result {
    // The record is checked before the root is chosen, so that a bad record never becomes one.
    let trace = event.trace_id()?;
    let given_ids = event.given_ids()?;
    let links = event.links()?;
    let mut span = event.into_span(trace, given_ids)?;

    if given_ids.is_none() {
        hang_below_root(&mut span, trace, cx);
    }
    spans::emit_linked(cx, &span, &links);
    Ok(())
}

/// Takes a span with the root's id, and leaves it so if its record is the trace's first.
fn hang_below_root(span: &mut Span, trace: TraceId, cx: &Context<Settings>) {
    let position = RecordPosition { partition: cx.partition(), offset: cx.offset() };
    let retention = Duration::from_millis(cx.settings().retention_millis);
    if roots::get_or_insert(&cx.state(), trace, position, retention) != position {
        span.parent_span_id = Some(span.span_id);
        span.span_id = trace.child_span_id(position);
    }
}

weir_guest::stream!(convert);
