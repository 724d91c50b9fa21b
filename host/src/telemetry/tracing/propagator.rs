//! Decides which trace a message is in: where it enters an application, and when a guest has made it of another.

use std::sync::Arc;

use bytes::Bytes;

use super::sampler::{Sampler, Samplers};
use crate::config::{Config, Secrets, TraceDetail, TraceSource};
use crate::manifest::{Correlation, Manifest, Tracing};
use crate::message::headers::Header;
use crate::message::object::{self, short_hash};
use crate::message::traceparent::{BAGGAGE, TRACEPARENT, TRACESTATE, Traceparent};
use crate::message::{Corr, Headers, Message, TraceContext, TraceId, TraceOrigin, TracePosition, scramble};

/// The most bytes of a correlation value or a key that an event shows.
pub const MAX_SHOWN_BYTES: usize = 256;
/// What `traceRedact` may call a record's key.
const KEY_NAMES: [&str; 2] = ["$key", "$messaging.kafka.message.key"];

/// Applies one application's `traceContext`, `correlation` and `traceDetail`.
pub struct Propagator {
    tracing: Tracing,
    /// `None` if the application makes no event traces. Its messages then have no contexts.
    sampler: Option<Arc<Sampler>>,
    shows_key: bool,
    shows_correlation: bool,
    secrets: Secrets,
}

/// Stands for one partition of one topic, in the ids that are derived from a record's place.
#[derive(Clone, Copy)]
pub struct PartitionHash(u128);

impl PartitionHash {
    /// For the ids of new traces, which are the same in every application that reads the partition.
    pub fn for_traces(topic: &str, topic_id: u128, partition: i32) -> Self {
        Self::for_spans("", topic, topic_id, partition)
    }

    /// For span ids, which differ between the consumer groups that read the partition.
    pub fn for_spans(group: &str, topic: &str, topic_id: u128, partition: i32) -> Self {
        Self(u128::from_be_bytes(short_hash(format!("{group}/{topic}/{topic_id:x}/{partition}").as_bytes())))
    }

    /// The bits for the record at an offset.
    #[inline]
    pub fn at(self, offset: i64) -> u128 {
        let half = |bits: u128| u128::from(scramble(bits as u64 ^ offset as u64));
        half(self.0 >> u64::BITS) << u64::BITS | half(self.0)
    }
}

impl Propagator {
    pub fn new(config: &Config, manifest: &Manifest, samplers: &Samplers) -> Self {
        let tracing = manifest.tracing.clone();
        let redacted = &config.traces.redact;
        let hides_key = redacted.iter().any(|path| KEY_NAMES.contains(&path.to_string().as_str()));
        let hides_correlation = match &tracing.correlation {
            Correlation::Field(field) => redacted.iter().any(|path| field.starts_with(path)),
            Correlation::Corr | Correlation::Header(_) => false,
        };
        Self {
            sampler: (tracing.is_on && config.traces.topic.is_some()).then(|| samplers.of(&manifest.name)),
            shows_key: tracing.detail == TraceDetail::Full && !hides_key,
            shows_correlation: !hides_correlation,
            secrets: manifest.secrets.clone(),
            tracing,
        }
    }

    /// Whether the application makes event traces.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.sampler.is_some()
    }

    /// The context of a message from one of the application's inputs.
    ///
    /// `place` gives the bits of the source record's place, and `on_malformed` is told of a header that is ignored.
    #[inline]
    pub fn enter(
        &self,
        message: &Message,
        place: impl FnOnce() -> u128,
        on_malformed: impl FnOnce(),
    ) -> Option<Box<TraceContext>> {
        let sampler = self.sampler.as_ref()?;
        let mut context = match self.find_given(message, on_malformed) {
            Some(GivenTrace::Header(header)) => TraceContext::of_header(header),
            Some(GivenTrace::Correlation(correlated)) => self.context_of(correlated)?,
            None if self.tracing.sources.contains(&TraceSource::New) => {
                let trace_id = TraceId::new(place())?;
                TraceContext::new(trace_id, TraceOrigin::New, sampler.keeps(&trace_id.dashed()))
            }
            None => return None,
        };

        let key = message.record.key.as_deref().filter(|_| self.shows_key);
        context.source_key = key.and_then(|key| self.shown(key));
        Some(Box::new(context))
    }

    /// The context of a message that came through a repartition topic with none. It can only be in the trace that its
    /// own correlation value names, since any other would have come along.
    #[inline]
    pub fn resume(&self, message: &Message) -> Option<Box<TraceContext>> {
        self.context_of(self.correlated(message)?).map(Box::new)
    }

    /// The context of one of a guest's outputs. `index` tells it from the input's other outputs.
    ///
    /// As in JSON Streams, a trace that a correlation value names goes where that value does.
    #[inline]
    pub fn follow(&self, input: &Message, output: &Message, index: usize) -> Option<Box<TraceContext>> {
        let inherited = || input.trace.as_ref().map(|trace| trace.branch(index));
        let has_span_ids = input.trace.as_ref().is_some_and(|trace| trace.origin != TraceOrigin::Correlation);
        let has_same_corr = matches!(self.tracing.correlation, Correlation::Corr) && input.corr() == output.corr();
        if !self.is_on() || has_span_ids || has_same_corr {
            return inherited();
        }

        match self.correlated(output) {
            Some(correlated) => {
                let mut context = self.context_of(correlated)?;
                context.source_key = input.trace.as_ref().and_then(|trace| trace.source_key.clone());
                Some(Box::new(context))
            }
            None if self.tracing.detail == TraceDetail::Full => inherited(),
            None => None,
        }
    }

    /// The ids for a log record about a message. It has them even if it is not traced.
    pub fn position_of(&self, message: &Message) -> Option<TracePosition> {
        if let Some(trace) = &message.trace {
            return Some(trace.position());
        }
        match self.find_given(message, || {})? {
            GivenTrace::Header(header) => Some(TraceContext::of_header(header).position()),
            GivenTrace::Correlation(correlated) => {
                Some(TracePosition { trace_id: correlated.trace_id(), span_id: None })
            }
        }
    }

    /// Whether the headers of trace context are the host's, so that no guest may set them.
    #[inline]
    pub fn owns_headers(&self) -> bool {
        self.tracing.sources != [TraceSource::Corr]
    }

    /// The headers that a guest has set, with those of trace context as its input has them.
    pub fn restore_headers(set_by_guest: &Headers, of_input: &Headers) -> Headers {
        let of_guest = set_by_guest.iter().filter(|header| !is_of_trace_context(header));
        of_guest.chain(of_input.iter().filter(is_of_trace_context)).collect()
    }

    /// The most bytes that [`restore_headers`](Self::restore_headers) adds.
    pub fn restored_bytes(of_input: &Headers) -> usize {
        let size = |(name, value): Header| 2 * size_of::<i32>() + name.len() + value.map_or(0, <[u8]>::len);
        of_input.iter().filter(is_of_trace_context).map(size).sum()
    }

    /// The first source that a message has, apart from `new`.
    #[inline]
    fn find_given(&self, message: &Message, on_malformed: impl FnOnce()) -> Option<GivenTrace> {
        let mut on_malformed = Some(on_malformed);
        self.tracing.sources.iter().find_map(|source| match source {
            TraceSource::Corr => self.correlated(message).map(GivenTrace::Correlation),
            TraceSource::W3c => {
                let header = Traceparent::parse(message.record.headers.get(TRACEPARENT)?);
                if header.is_none() {
                    on_malformed.take()?();
                }
                header.map(GivenTrace::Header)
            }
            TraceSource::New => None,
        })
    }

    /// Gives none unless `corr` is among the sources.
    #[inline]
    fn correlated(&self, message: &Message) -> Option<Correlated> {
        if !self.tracing.sources.contains(&TraceSource::Corr) {
            return None;
        }
        let value: Vec<u8> = match &self.tracing.correlation {
            Correlation::Corr => return message.corr().map(Correlated::Corr),
            Correlation::Header(name) => message.record.headers.get(name)?.into(),
            Correlation::Field(path) => match path.find(message.json()?.bytes())? {
                text_or_number @ [b'"' | b'-' | b'0'..=b'9', ..] => object::as_key(text_or_number).into_owned().into(),
                _ => return None,
            },
        };
        let trace_id = TraceId::of_correlation(&value)?;
        Some(Correlated::Value(value, trace_id))
    }

    /// A message that the sampler drops needs no context, unless it may yet get an event for a failure.
    #[inline]
    fn context_of(&self, correlated: Correlated) -> Option<TraceContext> {
        let sampler = self.sampler.as_ref()?;
        let is_sampled = match &correlated {
            Correlated::Corr(corr) => sampler.keeps(corr.as_received()),
            Correlated::Value(_, trace_id) => sampler.keeps(&trace_id.dashed()),
        };
        if !is_sampled && self.tracing.detail == TraceDetail::Basic {
            return None;
        }

        let mut context = TraceContext::new(correlated.trace_id(), TraceOrigin::Correlation, is_sampled);
        if let Correlated::Value(value, _) = &correlated
            && self.shows_correlation
            && TraceId::parse(value).is_none()
        {
            context.correlation = self.shown(value);
        }
        Some(context)
    }

    /// Bytes as an event may show them, if they are text. They are masked first, since half a secret is not found.
    fn shown(&self, bytes: &[u8]) -> Option<Bytes> {
        let masked = self.secrets.mask(str::from_utf8(bytes).ok()?);
        Some(Bytes::copy_from_slice(masked[..masked.floor_char_boundary(MAX_SHOWN_BYTES)].as_bytes()))
    }
}

/// Which trace a message says that it is in.
enum GivenTrace {
    Correlation(Correlated),
    Header(Traceparent),
}

/// A message's correlation value.
enum Correlated {
    /// It is kept as text, from which the sampler drops most messages with no further work.
    Corr(Corr),
    /// The value of what `correlation` names, and the trace that this gives.
    Value(Vec<u8>, TraceId),
}

impl Correlated {
    fn trace_id(&self) -> TraceId {
        match self {
            Self::Corr(corr) => (*corr).into(),
            Self::Value(_, trace_id) => *trace_id,
        }
    }
}

/// Some readers ignore the letter case of a header's name.
fn is_of_trace_context((name, _): &Header) -> bool {
    [TRACEPARENT, TRACESTATE, BAGGAGE].iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}
