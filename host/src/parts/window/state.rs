//! What an open window holds. A message is a window of its own until it is merged into another.

use bytes::{Buf, BufMut, Bytes};

use super::compute::{Computation, Partial};
use super::encoding::{Place, damaged, take_shared};
use super::folds::Folds;
use crate::message::headers::put_field;
use crate::message::{Corr, SpanRef};
use crate::state::Result;

/// A result links to the spans of at most so many of its other messages.
pub const MAX_LINKS: usize = 16;
/// Room for so many bytes saves most states from growing their buffer.
const TYPICAL_BYTES: usize = 256;

/// One open window.
#[derive(Clone)]
pub struct WindowState {
    /// The time of its first message.
    pub first_time: i64,
    pub message_count: u64,
    pub last: LastMessage,
    /// The spans of the first messages to arrive. One of them may be the last message's.
    pub spans: Vec<SpanRef>,
    pub value: Value,
}

/// What a result takes from its window's last message.
#[derive(Clone)]
pub struct LastMessage {
    pub place: Place,
    /// The `_id` is the key as a string, and not the key as JSON.
    pub has_string_id: bool,
    pub corr: Option<Corr>,
    /// The message with its group's key, from `repartition::pack`.
    pub packed: Bytes,
}

/// What the result's value is made from.
#[derive(Clone)]
pub enum Value {
    Computed(Vec<Partial>),
    Reduced(Folds),
}

impl WindowState {
    /// Of two messages from the same place, that in `added` came later.
    pub fn merge(&mut self, added: &Self, computation: Option<&Computation>) {
        self.first_time = self.first_time.min(added.first_time);
        self.message_count += added.message_count;
        if added.last.place >= self.last.place {
            self.last = added.last.clone();
        }
        let room = (MAX_LINKS + 1).saturating_sub(self.spans.len());
        self.spans.extend(added.spans.iter().take(room));

        match (&mut self.value, &added.value, computation) {
            (Value::Computed(partials), Value::Computed(added), Some(computation)) => {
                computation.merge(partials, added)
            }
            (Value::Reduced(folds), Value::Reduced(added), _) => folds.merge(added),
            _ => unreachable!("a window's settings say which kind of value it has"),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(TYPICAL_BYTES);
        out.put_i64(self.first_time);
        out.put_u64(self.message_count);

        self.last.place.put(&mut out);
        out.put_u8(self.last.has_string_id.into());
        put_field(&mut out, self.last.corr.as_ref().map(|corr| &corr.as_received()[..]));
        put_field(&mut out, Some(&self.last.packed));

        out.put_u8(self.spans.len() as u8);
        self.spans.iter().for_each(|span| span.put(&mut out));

        match &self.value {
            Value::Computed(partials) => partials.iter().for_each(|partial| partial.put(&mut out)),
            Value::Reduced(folds) => folds.put(&mut out),
        }
        out
    }

    pub fn decode(mut stored: Bytes, computation: Option<&Computation>) -> Result<Self> {
        Self::take(&mut stored, computation).ok_or_else(damaged)
    }

    fn take(bytes: &mut Bytes, computation: Option<&Computation>) -> Option<Self> {
        Some(Self {
            first_time: bytes.try_get_i64().ok()?,
            message_count: bytes.try_get_u64().ok()?,
            last: LastMessage {
                place: Place::take(bytes)?,
                has_string_id: bytes.try_get_u8().ok()? != 0,
                corr: take_shared(bytes)?.and_then(|text| Corr::parse(&text)),
                packed: take_shared(bytes)??,
            },
            spans: (0..bytes.try_get_u8().ok()?).map(|_| SpanRef::take(bytes)).collect::<Option<_>>()?,
            value: match computation {
                Some(computation) => Value::Computed(computation.take_partials(bytes)?),
                None => Value::Reduced(Folds::take(bytes)?),
            },
        })
    }
}
