//! The trace that a message is in, and how far along it the message has got.
//!
//! Span ids are computed from the record's place and the message's way, so a retry gives the same ones.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Buf, BufMut, Bytes};

use super::headers::{Headers, put_field, take_field};
use super::trace_id::{SpanId, SpanRef, TraceId, TracePosition};
use super::traceparent::{self, TRACEPARENT, TRACESTATE, Traceparent};

/// Where a message's trace id came from. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceOrigin {
    /// Its events have no span ids, so the converter makes those.
    Correlation = 0,
    Header = 1,
    /// The host began the trace.
    New = 2,
}

/// One message's place in its trace. A clone goes its own way from there.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceContext {
    pub trace_id: TraceId,
    pub origin: TraceOrigin,
    /// As a `traceparent` has them.
    pub flags: u8,
    /// The correlation value, if the id is a hash of it.
    pub correlation: Option<Bytes>,
    /// The key of the source record, if the events are to show it.
    pub source_key: Option<Bytes>,
    /// It tells this message from others that have the same last span.
    pub seed: u64,
    last_span: LastSpan,
}

/// The span of the latest event on a message's way, or 0. Parts share messages, so it moves through a shared reference.
#[derive(Debug, Default)]
struct LastSpan(AtomicU64);

/// The ids of one event.
pub struct EventIds {
    pub span_id: SpanId,
    pub parent_span_id: Option<SpanId>,
}

impl TraceContext {
    /// At least the bytes that [`headers_for_output`](Self::headers_for_output) adds to a record.
    pub const HEADER_BYTES: usize = 2 * size_of::<i32>() + TRACEPARENT.len() + traceparent::LENGTH;

    pub fn new(trace_id: TraceId, origin: TraceOrigin, is_sampled: bool) -> Self {
        let flags = if is_sampled { traceparent::SAMPLED_FLAG } else { 0 };
        Self { trace_id, origin, flags, correlation: None, source_key: None, seed: 0, last_span: LastSpan::default() }
    }

    pub fn of_header(Traceparent { span, flags }: Traceparent) -> Self {
        let last_span = LastSpan(span.span_id.0.get().into());
        Self {
            flags: flags & traceparent::KNOWN_FLAGS,
            last_span,
            ..Self::new(span.trace_id, TraceOrigin::Header, false)
        }
    }

    #[inline]
    pub fn is_sampled(&self) -> bool {
        self.flags & traceparent::SAMPLED_FLAG != 0
    }

    pub fn position(&self) -> TracePosition {
        TracePosition { trace_id: self.trace_id, span_id: self.last_span.get() }
    }

    /// The span that a link or an exemplar names for the message, if there will be one.
    #[inline]
    pub fn sampled_span(&self) -> Option<SpanRef> {
        if self.is_sampled() { self.position().span() } else { None }
    }

    /// Moves on to the next event. Gives its ids, unless those are the converter's to make.
    pub fn next_event(&self) -> Option<EventIds> {
        if self.origin == TraceOrigin::Correlation {
            return None;
        }
        let ids = EventIds { span_id: self.next_span(), parent_span_id: self.last_span.get() };
        self.last_span.0.store(ids.span_id.0.get(), Relaxed);
        Some(ids)
    }

    /// Takes over the events that a clone of this context has had.
    pub fn catch_up_with(&self, clone: &Self) {
        self.last_span.0.store(clone.last_span.0.load(Relaxed), Relaxed);
    }

    /// The context of one of the messages that this one leads to. Each `index` gives other span ids.
    #[inline]
    pub fn branch(&self, index: usize) -> Box<Self> {
        Box::new(Self { seed: scramble(scramble(self.seed) ^ index as u64), ..self.clone() })
    }

    /// Whether the message's outputs get a `traceparent` from the host. One that is not sampled passes as it came.
    #[inline]
    pub fn writes_header(&self) -> bool {
        self.origin == TraceOrigin::New || (self.origin == TraceOrigin::Header && self.is_sampled())
    }

    /// These headers, with a last `traceparent` that names the latest event.
    pub fn headers_for_output(&self, headers: &Headers) -> Headers {
        // A new trace that is not sampled has had no event, and yet the next service must learn of the decision.
        let span_id = self.last_span.get().unwrap_or_else(|| self.next_span());
        let value = Traceparent { span: SpanRef { trace_id: self.trace_id, span_id }, flags: self.flags }.to_text();

        // A `tracestate` belongs to the trace of the header that it came with.
        let is_of_other_trace = |name: &[u8]| self.origin == TraceOrigin::New && name == TRACESTATE.as_bytes();
        let kept = headers.iter().filter(|(name, _)| *name != TRACEPARENT.as_bytes() && !is_of_other_trace(name));
        kept.chain([(TRACEPARENT.as_bytes(), Some(&value[..]))]).collect()
    }

    fn next_span(&self) -> SpanId {
        let id = scramble(self.seed ^ scramble(self.last_span.0.load(Relaxed)));
        SpanId(id.try_into().unwrap_or(std::num::NonZero::<u64>::MAX))
    }

    /// Writes all but the seed. docs/formats.md has the bytes.
    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_slice(&[self.origin as u8, self.flags]);
        out.put_u128(self.trace_id.0.get());
        out.put_u64(self.last_span.0.load(Relaxed));
        put_field(out, self.correlation.as_deref());
        put_field(out, self.source_key.as_deref());
    }

    /// Gives none if the bytes are damaged.
    pub fn take(bytes: &mut &[u8]) -> Option<Self> {
        let origins = [TraceOrigin::Correlation, TraceOrigin::Header, TraceOrigin::New];
        Some(Self {
            origin: *origins.get(usize::from(bytes.try_get_u8().ok()?))?,
            flags: bytes.try_get_u8().ok()?,
            trace_id: TraceId::new(bytes.try_get_u128().ok()?)?,
            last_span: LastSpan(bytes.try_get_u64().ok()?.into()),
            correlation: take_field(bytes)?.map(Bytes::copy_from_slice),
            source_key: take_field(bytes)?.map(Bytes::copy_from_slice),
            seed: 0,
        })
    }
}

impl LastSpan {
    fn get(&self) -> Option<SpanId> {
        SpanId::new(self.0.load(Relaxed))
    }
}

impl Clone for LastSpan {
    fn clone(&self) -> Self {
        Self(self.0.load(Relaxed).into())
    }
}

impl PartialEq for LastSpan {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// One step of SplitMix64. It is a permutation, so values that differ stay different.
#[inline]
pub fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn context() -> TraceContext {
        TraceContext::new(TraceId::of_correlation(b"a").unwrap(), TraceOrigin::New, true)
    }

    #[test]
    fn no_two_events_of_a_tree_have_one_id() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut ids = HashSet::new();
            let mut waiting = vec![Box::new(TraceContext { seed, ..context() })];
            while ids.len() < 2000 {
                let message = waiting.swap_remove(random.usize(..waiting.len()));
                for _ in 0..random.u8(..3) {
                    let parent = message.position().span_id;
                    let event = message.next_event().unwrap();
                    assert!(event.parent_span_id == parent && ids.insert(event.span_id), "seed {seed}");
                }
                waiting.extend((0..random.usize(1..4)).map(|index| message.branch(index)));
            }
        }
    }

    #[test]
    fn a_context_is_read_as_it_was_written_and_never_from_a_part_of_that() {
        let written = TraceContext { correlation: Some("order 7".into()), ..context() };
        written.next_event();
        let mut bytes = Vec::new();
        written.put(&mut bytes);

        assert_eq!(TraceContext::take(&mut &bytes[..]), Some(written));
        assert!((0..bytes.len()).all(|length| TraceContext::take(&mut &bytes[..length]).is_none()));
    }
}
