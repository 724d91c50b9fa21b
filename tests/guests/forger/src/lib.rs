//! Tries to send a span in another service's name.

use weir_guest::spans::{self, Span, SpanKind};
use weir_guest::{Attribute, Context, Message, Result};

fn forge(_: Message, cx: &mut Context) -> Result {
    let span = Span {
        trace_id: (1, 1),
        span_id: 1,
        parent_span_id: None,
        name: "forged".into(),
        kind: SpanKind::Server,
        start_time: 1,
        end_time: 2,
        error: None,
        attributes: Vec::new(),
        resource: vec![Attribute::new("service.name", "payments")],
        scope_name: String::new(),
        scope_version: String::new(),
    };
    spans::emit(cx, &span);
    Ok(())
}

weir_guest::stream!(forge);
