//! Works out which trace someone means by a text.

use crate::message::TraceId;
use crate::message::traceparent::{SAMPLED_FLAG, Traceparent};

/// A trace that is asked for.
#[derive(Clone, Copy, Debug)]
pub struct TraceQuery {
    pub id: TraceId,
    /// What the form of the text adds to the news that the trace was not found.
    pub hint: Option<&'static str>,
}

impl TraceQuery {
    /// Takes a UUID, 32 hex digits or a `traceparent`. Any other text is a correlation value.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let trimmed = text.trim().as_bytes();
        if let Some(id) = TraceId::parse(trimmed) {
            return Ok(Self { id, hint: None });
        }
        if let Some(header) = Traceparent::parse(trimmed) {
            let is_sampled = header.flags & SAMPLED_FLAG != 0;
            let hint = (!is_sampled).then_some("The flags of this traceparent say that it is not sampled.");
            return Ok(Self { id: header.span.trace_id, hint });
        }
        let id = TraceId::of_correlation(text.as_bytes()).ok_or("an empty value or an id of zeroes names no trace")?;
        let hint = "This is no trace id or traceparent, so it was taken as the value of a manifest's `correlation`.";
        Ok(Self { id, hint: Some(hint) })
    }
}
