//! Turns each event trace into one span. The first event of a trace becomes its root.

mod event_trace;
mod ids;
mod roots;

use std::time::Duration;

use serde::Deserialize;
use weir_guest::{Context, Result, spans};

use crate::event_trace::EventTrace;
use crate::ids::{Position, TraceId};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    retention_millis: u64,
}

fn convert(event: EventTrace, cx: &mut Context<Settings>) -> Result {
    let trace = TraceId::parse(&event.trace_id)?;
    // Checked before the root is chosen, so that a bad record never becomes one.
    let mut span = event.into_span(trace)?;
    let position = Position { partition: cx.partition(), offset: cx.offset() };
    let retention = Duration::from_millis(cx.settings().retention_millis);
    if roots::find_or_become(&cx.state(), trace, position, retention) != position {
        span.parent_span_id = Some(trace.root_span_id());
        span.span_id = trace.child_span_id(position);
    }
    spans::emit(cx, &span);
    Ok(())
}

weir_guest::stream!(convert);
