//! What a join adds to each record of its repartition topic: the header `weir.join`, after the message's own.
//!
//! docs/formats.md has the bytes. A record without it is of format 1.

use bytes::{Buf, BufMut};

use super::label::{Label, Name};
use crate::message::Headers;
use crate::message::headers::pack;

const HEADER: &[u8] = b"weir.join";
const FORMAT_VERSION: u8 = 2;

#[derive(Debug, PartialEq)]
pub struct Envelope {
    /// The partition that it was sent to.
    pub partition: i32,
    pub content: Content,
    /// They ride with whatever goes to their partition, since a record costs more than its bytes. They come first.
    pub notices: Vec<Notice>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Nothing,
    Tombstone,
    Message(Label),
}

/// What one partition tells another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notice {
    /// To the directory: this version was sent to its group.
    Sent(Label),
    /// To the directory: a version came that has no `on` value.
    Unjoined(Name),
    /// To the directory: a tombstone has removed this version.
    Removed(Label),
    /// From the directory: this version must go.
    Outdated(Label),
}

/// The header is damaged, or from a later release.
#[derive(Debug, PartialEq)]
pub struct UnknownFormat;

impl Notice {
    pub fn put(&self, out: &mut Vec<u8>) {
        let (kind, label) = match self {
            Self::Sent(label) => (0, label),
            Self::Removed(label) => (1, label),
            Self::Outdated(label) => (2, label),
            Self::Unjoined(name) => {
                out.put_u8(3);
                return name.put(out);
            }
        };
        out.put_u8(kind);
        label.put(out);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        match bytes.try_get_u8().ok()? {
            0 => Label::take(bytes).map(Self::Sent),
            1 => Label::take(bytes).map(Self::Removed),
            2 => Label::take(bytes).map(Self::Outdated),
            3 => Name::take(bytes).map(Self::Unjoined),
            _ => None,
        }
    }
}

/// A message's headers with the envelope. `notices` is what calls of [`Notice::put`] wrote.
pub fn seal(own: &Headers, partition: i32, content: Content, notices: &[u8]) -> Headers {
    let mut value = Vec::with_capacity(6 + Label::BYTES + notices.len());
    value.put_u8(FORMAT_VERSION);
    value.put_i32(partition);
    match content {
        Content::Nothing => value.put_u8(0),
        Content::Tombstone => value.put_u8(1),
        Content::Message(label) => {
            value.put_u8(2);
            label.put(&mut value);
        }
    }
    value.put_slice(notices);
    let mut packed = Vec::with_capacity(own.packed().len() + packed_size(&value));
    packed.put_slice(own.packed());
    pack(&mut packed, (HEADER, Some(&value)));
    Headers::from_packed(packed.into())
}

/// Takes the envelope off a record's headers, if they have one.
pub fn open(headers: &mut Headers) -> Result<Option<Envelope>, UnknownFormat> {
    let Some((HEADER, Some(value))) = headers.iter().last() else { return Ok(None) };
    let envelope = read(value).ok_or(UnknownFormat)?;
    let own = headers.packed().len() - packed_size(value);
    *headers = Headers::from_packed(headers.packed().slice(..own));
    Ok(Some(envelope))
}

fn packed_size(value: &[u8]) -> usize {
    8 + HEADER.len() + value.len()
}

fn read(value: &[u8]) -> Option<Envelope> {
    let mut rest = value.strip_prefix(&[FORMAT_VERSION])?;
    let partition = rest.try_get_i32().ok()?;
    let content = match rest.try_get_u8().ok()? {
        0 => Content::Nothing,
        1 => Content::Tombstone,
        2 => Content::Message(Label::take(&mut rest)?),
        _ => return None,
    };
    let mut notices = Vec::new();
    while !rest.is_empty() {
        notices.push(Notice::take(&mut rest)?);
    }
    Some(Envelope { partition, content, notices })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random::damage;
    use crate::parts::join::label::{Age, Scope, Stamp};

    fn label(random: &mut fastrand::Rng) -> Label {
        let age = [Age::Stored, Age::Queued, Age::Current][random.usize(..3)];
        Label {
            group: random.u128(..).to_be_bytes(),
            name: Name { identity: random.u128(..).to_be_bytes(), side: random.usize(..2) },
            scope: [Scope::Nowhere, Scope::Group, Scope::Anywhere, Scope::AnywhereByKey][random.usize(..4)],
            partition: random.i32(0..),
            stamp: Stamp { age, sender: random.u64(..), number: random.u64(..) },
            time: random.i64(..),
        }
    }

    #[test]
    fn an_envelope_comes_off_whole_and_a_damaged_one_is_not_taken_for_it() {
        let random = &mut fastrand::Rng::with_seed(5);
        for partition in 0..2000 {
            let content = [Content::Nothing, Content::Tombstone, Content::Message(label(random))][random.usize(..3)];
            let [a, b, c, d] = [(); 4].map(|()| label(random));
            let mut notices = vec![Notice::Sent(a), Notice::Unjoined(b.name), Notice::Removed(c), Notice::Outdated(d)];
            notices.retain(|_| random.bool());
            let mut written = Vec::new();
            notices.iter().for_each(|notice| notice.put(&mut written));
            let own: Headers = random.bool().then_some((HEADER, Some(&b"a user's"[..]))).into_iter().collect();

            let mut headers = seal(&own, partition, content, &written);
            let whole = headers.get("weir.join").unwrap().to_vec();
            let envelope = Some(Envelope { partition, content, notices });
            assert_eq!((&open(&mut headers).unwrap(), headers), (&envelope, own));
            let mut damaged = whole.clone();
            damage(random, &mut damaged);
            assert_eq!(read(&damaged) == envelope, damaged == whole);
        }
    }
}
