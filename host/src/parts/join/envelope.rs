//! What a join adds to each record of its repartition topic: the header `weir.join`, after the message's own.
//!
//! docs/formats.md has the bytes. A record without the header is of format 1.

use bytes::{Buf, BufMut};

use super::version::{MessageId, MessageVersion};
use crate::message::Headers;

const HEADER: &[u8] = b"weir.join";
const FORMAT_VERSION: u8 = 2;
/// The bytes of the format, the partition and the kind of content.
const FIXED_BYTES: usize = 6;

const CONTENT_NOTHING: u8 = 0;
const CONTENT_TOMBSTONE: u8 = 1;
const CONTENT_MESSAGE: u8 = 2;

const NOTICE_SENT: u8 = 0;
const NOTICE_REMOVED: u8 = 1;
const NOTICE_OUTDATED: u8 = 2;
const NOTICE_UNJOINED: u8 = 3;
const NOTICE_REPLACED: u8 = 4;

/// The header `weir.join`, taken apart.
#[derive(Debug, PartialEq)]
pub struct Envelope {
    /// The partition that the record was sent to.
    pub partition: i32,
    pub content: Content,
    /// They go with any record for their partition, since a record costs more than its bytes. They take effect before
    /// the content does.
    pub notices: Vec<Notice>,
}

/// What the record in an envelope is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// The record only carries notices.
    Nothing,
    Tombstone,
    Message(MessageVersion),
}

/// What one partition tells another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notice {
    /// To the directory: this version was sent to its group.
    Sent(MessageVersion),
    /// To the directory: a version came that has no `on` value.
    Unjoined(MessageId),
    /// To the directory: a tombstone has removed this version.
    Removed(MessageVersion),
    /// From the directory: this version must go.
    Outdated(MessageVersion),
    /// From the directory of a left or outer join: this version has been replaced by one with the time `at`.
    Replaced { version: MessageVersion, at: i64 },
}

/// The header is damaged, or from a later release.
#[derive(Debug, PartialEq)]
pub struct UnknownFormat;

impl Notice {
    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_u8(match self {
            Self::Sent(_) => NOTICE_SENT,
            Self::Removed(_) => NOTICE_REMOVED,
            Self::Outdated(_) => NOTICE_OUTDATED,
            Self::Unjoined(_) => NOTICE_UNJOINED,
            Self::Replaced { .. } => NOTICE_REPLACED,
        });
        match self {
            Self::Sent(version) | Self::Removed(version) | Self::Outdated(version) => version.put(out),
            Self::Unjoined(id) => id.put(out),
            Self::Replaced { version, at } => {
                version.put(out);
                out.put_i64(*at);
            }
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        match bytes.try_get_u8().ok()? {
            NOTICE_SENT => MessageVersion::take(bytes).map(Self::Sent),
            NOTICE_REMOVED => MessageVersion::take(bytes).map(Self::Removed),
            NOTICE_OUTDATED => MessageVersion::take(bytes).map(Self::Outdated),
            NOTICE_UNJOINED => MessageId::take(bytes).map(Self::Unjoined),
            NOTICE_REPLACED => {
                Some(Self::Replaced { version: MessageVersion::take(bytes)?, at: bytes.try_get_i64().ok()? })
            }
            _ => None,
        }
    }
}

/// A message's headers with an envelope added. `notices` is what calls of [`Notice::put`] wrote.
pub fn attach(headers: &Headers, partition: i32, content: Content, notices: &[u8]) -> Headers {
    let mut value = Vec::with_capacity(FIXED_BYTES + MessageVersion::BYTES + notices.len());
    value.put_u8(FORMAT_VERSION);
    value.put_i32(partition);
    match content {
        Content::Nothing => value.put_u8(CONTENT_NOTHING),
        Content::Tombstone => value.put_u8(CONTENT_TOMBSTONE),
        Content::Message(version) => {
            value.put_u8(CONTENT_MESSAGE);
            version.put(&mut value);
        }
    }
    value.put_slice(notices);
    headers.with_last(HEADER, &value)
}

/// Takes the envelope off a record's headers, if they have one.
pub fn detach(headers: &mut Headers) -> Result<Option<Envelope>, UnknownFormat> {
    let Some((value, message_headers)) = headers.split_last(HEADER) else { return Ok(None) };
    let envelope = read(value).ok_or(UnknownFormat)?;
    *headers = message_headers;
    Ok(Some(envelope))
}

fn read(value: &[u8]) -> Option<Envelope> {
    let mut rest = value.strip_prefix(&[FORMAT_VERSION])?;
    let partition = rest.try_get_i32().ok()?;
    let content = match rest.try_get_u8().ok()? {
        CONTENT_NOTHING => Content::Nothing,
        CONTENT_TOMBSTONE => Content::Tombstone,
        CONTENT_MESSAGE => Content::Message(MessageVersion::take(&mut rest)?),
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
    use crate::parts::join::version::{Age, Scope, Serial};
    use crate::parts::side::Side;

    fn random_version(random: &mut fastrand::Rng) -> MessageVersion {
        let age = [Age::StoredInFormat1, Age::QueuedInFormat1, Age::Current][random.usize(..3)];
        MessageVersion {
            group: random.u128(..).to_be_bytes(),
            id: MessageId { identity: random.u128(..).to_be_bytes(), side: Side::BOTH[random.usize(..2)] },
            scope: [Scope::Nowhere, Scope::Group, Scope::Anywhere, Scope::AnywhereByKey][random.usize(..4)],
            partition: random.i32(0..),
            serial: Serial { age, sender: random.u64(..), number: random.u64(..) },
            time: random.i64(..),
        }
    }

    #[test]
    fn an_envelope_comes_off_whole_and_a_damaged_one_is_not_taken_for_it() {
        let random = &mut fastrand::Rng::with_seed(5);
        for partition in 0..2000 {
            let content =
                [Content::Nothing, Content::Tombstone, Content::Message(random_version(random))][random.usize(..3)];
            let [a, b, c, d] = [(); 4].map(|()| random_version(random));
            let mut notices = vec![Notice::Sent(a), Notice::Unjoined(b.id), Notice::Removed(c), Notice::Outdated(d)];
            notices.push(Notice::Replaced { version: a, at: b.time });
            notices.retain(|_| random.bool());
            let mut written = Vec::new();
            for notice in &notices {
                notice.put(&mut written);
            }
            // The message may have a header of the same name.
            let mut own = Headers::default();
            if random.bool() {
                own = own.with_last(HEADER, b"a user's");
            }

            let mut headers = attach(&own, partition, content, &written);
            let whole = headers.get("weir.join").unwrap().to_vec();
            let envelope = Some(Envelope { partition, content, notices });
            assert_eq!((&detach(&mut headers).unwrap(), headers), (&envelope, own));
            let mut damaged = whole.clone();
            damage(random, &mut damaged);
            assert_eq!(read(&damaged) == envelope, damaged == whole);
        }
    }
}
