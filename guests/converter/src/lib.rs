//! Turns each event trace into one span. The first event of a trace becomes its root.
//!
//! `event_trace` reads a record and makes its span, `ids` derives the ids, and `roots` remembers each trace's root.

mod event_trace;
mod ids;
mod roots;

use std::time::Duration;

use serde::Deserialize;
use weir_guest::{Context, Result, spans};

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
    let trace = TraceId::parse(&event.trace_id)?;
    // The record is checked before the root is chosen, so that a bad record never becomes one.
    let mut span = event.into_root_span(trace)?;

    let position = RecordPosition { partition: cx.partition(), offset: cx.offset() };
    let retention = Duration::from_millis(cx.settings().retention_millis);
    let root = roots::get_or_insert(&cx.state(), trace, position, retention);
    if root != position {
        span.parent_span_id = Some(trace.root_span_id());
        span.span_id = trace.child_span_id(position);
    }
    spans::emit(cx, &span);
    Ok(())
}

weir_guest::stream!(convert);
