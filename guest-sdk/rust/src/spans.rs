//! Sends OpenTelemetry spans. Only the converter may: the host refuses to load any other guest that uses this.

use crate::Context;
use crate::bindings::weir::streams::spans;
pub use crate::bindings::weir::streams::spans::{Link, Span, SpanKind};

/// Stages a span for the collector, on behalf of the current message.
pub fn emit<S>(cx: &Context<S>, span: &Span) {
    spans::emit(cx.input, span);
}

/// As [`emit`], for a span with links to others.
pub fn emit_linked<S>(cx: &Context<S>, span: &Span, links: &[Link]) {
    spans::emit_linked(cx.input, span, links);
}
