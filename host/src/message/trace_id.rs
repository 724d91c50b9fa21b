//! The ids of traces and spans.

use std::fmt;
use std::num::NonZero;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use super::corr::{self, Corr};
use super::object::short_hash;

const HEX_LENGTH: usize = 32;

/// The id of a trace. It is shown in a UUID's dashed form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TraceId(pub NonZero<u128>);

/// The id of a span within its trace. It is shown as 16 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanId(pub NonZero<u64>);

/// One span of one trace, as a link or an exemplar names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpanRef {
    pub trace_id: TraceId,
    pub span_id: SpanId,
}

/// Where a message is in its trace, as a log record about it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TracePosition {
    pub trace_id: TraceId,
    /// The span of its latest event, if the host knows that.
    pub span_id: Option<SpanId>,
}

impl SpanRef {
    /// The bytes that [`put`](Self::put) writes.
    pub const BYTES: usize = 24;

    /// Writes the trace id and then the span id, for a stored format.
    pub fn put(self, out: &mut impl BufMut) {
        out.put_slice(&self.trace_id.to_bytes());
        out.put_slice(&self.span_id.to_bytes());
    }

    /// Gives none if the bytes are damaged.
    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        let trace_id = TraceId::new(bytes.try_get_u128().ok()?)?;
        Some(Self { trace_id, span_id: SpanId::new(bytes.try_get_u64().ok()?)? })
    }
}

impl TracePosition {
    /// The span of the latest event, or else the trace's root.
    pub fn span(self) -> Option<SpanRef> {
        Some(SpanRef { trace_id: self.trace_id, span_id: self.span_id.or(self.trace_id.root_span_id())? })
    }
}

impl TraceId {
    pub fn new(id: u128) -> Option<Self> {
        NonZero::new(id).map(Self)
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Option<Self> {
        Self::new(u128::from_be_bytes(bytes))
    }

    /// Reads a dashed UUID or 32 hex digits, in either letter case.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::from_bytes(parse_uuid(text)?)
    }

    /// The trace that a correlation value names. An empty value names none, and neither does an id of zeroes.
    pub fn of_correlation(value: &[u8]) -> Option<Self> {
        if value.is_empty() {
            return None;
        }
        Self::from_bytes(parse_uuid(value).unwrap_or_else(|| short_hash(value)))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.get().to_be_bytes()
    }

    /// The dashed form, in lower case.
    pub fn dashed(self) -> [u8; corr::LENGTH] {
        let mut text = [0; corr::LENGTH];
        Uuid::from_u128(self.0.get()).hyphenated().encode_lower(&mut text);
        text
    }

    /// The id that the converter gives the root of a trace whose events have no span ids.
    pub fn root_span_id(self) -> Option<SpanId> {
        SpanId::new((self.0.get() >> u64::BITS) as u64)
    }
}

fn parse_uuid(text: &[u8]) -> Option<[u8; 16]> {
    // The crate also reads UUIDs in braces and as URNs, which have other lengths.
    if !matches!(text.len(), HEX_LENGTH | corr::LENGTH) {
        return None;
    }
    Uuid::try_parse_ascii(text).ok().map(Uuid::into_bytes)
}

impl From<Corr> for TraceId {
    fn from(corr: Corr) -> Self {
        Self::parse(corr.as_received()).expect("a `Corr` is a UUID other than nil")
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Uuid::from_u128(self.0.get()).fmt(f)
    }
}

impl SpanId {
    pub fn new(id: u64) -> Option<Self> {
        NonZero::new(id).map(Self)
    }

    /// Reads 16 hex digits, in either letter case.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text, &mut bytes).ok()?;
        Self::new(u64::from_be_bytes(bytes))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.get().to_be_bytes()
    }

    pub fn to_hex(self) -> [u8; 16] {
        let mut digits = [0; 16];
        hex::encode_to_slice(self.to_bytes(), &mut digits).expect("each byte has two digits");
        digits
    }
}

impl fmt::Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Has an id take the form in JSON in which it is shown.
macro_rules! serde_as_text {
    ($id:ty) => {
        impl Serialize for $id {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $id {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                Self::parse(text.as_bytes()).ok_or_else(|| serde::de::Error::custom("it is no id"))
            }
        }
    };
}

serde_as_text!(TraceId);
serde_as_text!(SpanId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_correlation_value_is_its_own_id_or_is_hashed() {
        let id = |value: &str| TraceId::of_correlation(value.as_bytes()).map(|id| id.to_string());
        let dashed = "4bf92f35-77b3-4da6-a3ce-929d0e0e4736";
        for spelling in [dashed, &dashed.to_uppercase(), &dashed.replace('-', "")] {
            assert_eq!(id(spelling).unwrap(), dashed);
        }
        // This is the start of `printf abc | sha256sum`.
        assert_eq!(id("abc").unwrap(), "ba7816bf-8f01-cfea-4141-40de5dae2223");
        assert_ne!(id(&format!("{{{dashed}}}")).unwrap(), dashed);
        for nothing in ["", &"0".repeat(32), "00000000-0000-0000-0000-000000000000"] {
            assert_eq!(id(nothing), None);
        }
    }
}
