//! A message as a join stores it. docs/formats.md has the bytes.

use bytes::{Buf, BufMut, Bytes};

use super::encoding::{Hash, take_expiry, take_hash, take_text};
use super::version::MessageVersion;
use crate::state::Expiry;

const WITHOUT_KEY: u8 = 0;
const WITH_KEY: u8 = 1;

/// One stored message, which is a member of the group of its `on` value.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub version: MessageVersion,
    /// The hash of its record's key, if the index of keys has it.
    pub key_hash: Option<Hash>,
    pub expiry: Expiry,
    pub text: Bytes,
}

impl Member {
    /// The most bytes that a member has besides its text: the version, a byte and the key's hash, the two times of
    /// expiry, and the text's length.
    pub const MAX_OVERHEAD: usize =
        MessageVersion::BYTES + 1 + size_of::<Hash>() + 2 * size_of::<i64>() + size_of::<u32>();

    /// At least as many bytes as [`put`](Self::put) writes.
    pub fn max_size(&self) -> usize {
        Self::MAX_OVERHEAD + self.text.len()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.max_size());
        self.put(&mut bytes);
        bytes
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        self.version.put(out);
        match &self.key_hash {
            Some(key_hash) => {
                out.put_u8(WITH_KEY);
                out.put_slice(key_hash);
            }
            None => out.put_u8(WITHOUT_KEY),
        }
        out.put_i64(self.expiry.clock);
        out.put_i64(self.expiry.record_time);
        out.put_u32(self.text.len() as u32);
        out.put_slice(&self.text);
    }

    /// Gives none if the bytes are damaged.
    pub fn take(stored: &mut Bytes) -> Option<Self> {
        let version = MessageVersion::take(stored)?;
        let key_hash = match stored.try_get_u8().ok()? {
            WITHOUT_KEY => None,
            WITH_KEY => Some(take_hash(stored)?),
            _ => return None,
        };
        let expiry = take_expiry(stored)?;
        let text = take_text(stored)?;
        Some(Self { version, key_hash, expiry, text })
    }
}
