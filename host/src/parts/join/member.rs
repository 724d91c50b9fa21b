//! A message as a join stores it. docs/formats.md has the bytes.

use bytes::{Buf, BufMut, Bytes};

use super::encoding::{Hash, damaged, take_expiry, take_hash, take_text};
use super::timing::Timing;
use super::version::MessageVersion;
use crate::message::SpanRef;
use crate::state::{Expiry, Result};

const KEY_FLAG: u8 = 1;
const SPAN_FLAG: u8 = 2;
const TIMING_FLAG: u8 = 4;

/// One stored message, which is a member of the group of its `on` value.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub version: MessageVersion,
    /// The hash of its record's key, if the index of keys has it.
    pub key_hash: Option<Hash>,
    /// The span to which its pairs with later messages link, if it is traced.
    pub span: Option<SpanRef>,
    /// Only the members of a left or outer join have this.
    pub timing: Option<Box<Timing>>,
    pub expiry: Expiry,
    pub text: Bytes,
}

impl Member {
    /// The most bytes that a member has besides its own size: the version, the flags and the key's hash, the two times
    /// of expiry, and the text's length.
    pub const MAX_OVERHEAD: usize =
        MessageVersion::BYTES + 1 + size_of::<Hash>() + 2 * size_of::<i64>() + size_of::<u32>();

    /// At least as many bytes as [`put`](Self::put) writes.
    pub fn max_size(&self) -> usize {
        Self::MAX_OVERHEAD + self.own_size()
    }

    /// The bytes of its text, its span and its timing.
    pub fn own_size(&self) -> usize {
        self.text.len() + self.span.map_or(0, |_| SpanRef::BYTES) + self.timing.as_deref().map_or(0, Timing::size)
    }

    pub fn timing(&self) -> Result<&Timing> {
        self.timing.as_deref().ok_or_else(damaged)
    }

    pub fn timing_mut(&mut self) -> Result<&mut Timing> {
        self.timing.as_deref_mut().ok_or_else(damaged)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.max_size());
        self.put(&mut bytes);
        bytes
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        self.version.put(out);
        let timing_flag = self.timing.as_ref().map_or(0, |_| TIMING_FLAG);
        out.put_u8(self.key_hash.map_or(0, |_| KEY_FLAG) | self.span.map_or(0, |_| SPAN_FLAG) | timing_flag);
        if let Some(key_hash) = &self.key_hash {
            out.put_slice(key_hash);
        }
        if let Some(span) = self.span {
            span.put(out);
        }
        if let Some(timing) = &self.timing {
            timing.put(out);
        }
        out.put_i64(self.expiry.clock);
        out.put_i64(self.expiry.record_time);
        out.put_u32(self.text.len() as u32);
        out.put_slice(&self.text);
    }

    /// Gives none if the bytes are damaged.
    pub fn take(stored: &mut Bytes) -> Option<Self> {
        let version = MessageVersion::take(stored)?;
        let flags = stored.try_get_u8().ok().filter(|flags| flags & !(KEY_FLAG | SPAN_FLAG | TIMING_FLAG) == 0)?;
        let key_hash = if flags & KEY_FLAG == 0 { None } else { Some(take_hash(stored)?) };
        let span = if flags & SPAN_FLAG == 0 { None } else { Some(SpanRef::take(stored)?) };
        let timing = if flags & TIMING_FLAG == 0 { None } else { Some(Box::new(Timing::take(stored)?)) };
        let expiry = take_expiry(stored)?;
        let text = take_text(stored)?;
        Some(Self { version, key_hash, span, timing, expiry, text })
    }
}
