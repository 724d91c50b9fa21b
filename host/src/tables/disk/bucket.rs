//! A bucket: the entries of a run whose hashes are in one range, followed by a checksum.

use std::io;

use bytes::{Buf, BufMut, Bytes};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// An entry starts with the lengths of its key and its value.
pub const ENTRY_HEADER_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 8;
/// Stands for the length of the value in an entry that was removed.
const REMOVED: u32 = u32::MAX;

/// The entries of a bucket that are yet to be read.
#[derive(Default)]
pub struct Bucket(Bytes);

/// An entry with no value hides those of earlier runs.
pub fn put_entry(bucket: &mut Vec<u8>, key: &[u8], value: Option<&[u8]>) {
    bucket.put_u32_le(key.len() as u32);
    bucket.put_u32_le(value.map_or(REMOVED, |value| value.len() as u32));
    bucket.put_slice(key);
    bucket.put_slice(value.unwrap_or_default());
}

/// The checksum covers the bucket's number too, so a damaged directory cannot pass one bucket off as another.
pub fn seal(bucket: &mut Vec<u8>, number: u64) {
    bucket.put_u64_le(xxh3_64_with_seed(bucket, number));
}

impl Bucket {
    /// Fails unless these are the bytes that [`seal`] left.
    pub fn unseal(sealed: Vec<u8>, number: u64) -> io::Result<Self> {
        let (entries, checksum) = sealed.split_last_chunk::<CHECKSUM_BYTES>().ok_or_else(damaged)?;
        if xxh3_64_with_seed(entries, number) != u64::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        let length = entries.len();
        let mut entries = Bytes::from(sealed);
        entries.truncate(length);
        Ok(Self(entries))
    }

    /// Gives none if it has no entry for the key.
    #[inline]
    pub fn find(mut self, key: &[u8]) -> io::Result<Option<Option<Bytes>>> {
        while let Some((key_length, value_length)) = self.take_lengths()? {
            let is_match = self.0[..key_length] == *key;
            self.0.advance(key_length);
            if is_match {
                self.0.truncate(value_length.unwrap_or(0));
                return Ok(Some(value_length.map(|_| self.0)));
            }
            self.0.advance(value_length.unwrap_or(0));
        }
        Ok(None)
    }

    /// Takes the next entry's key and value.
    pub fn take_entry(&mut self) -> io::Result<Option<(Bytes, Option<Bytes>)>> {
        let Some((key_length, value_length)) = self.take_lengths()? else { return Ok(None) };
        Ok(Some((self.0.split_to(key_length), value_length.map(|length| self.0.split_to(length)))))
    }

    /// The bucket is known to have as many bytes as it says.
    #[inline]
    fn take_lengths(&mut self) -> io::Result<Option<(usize, Option<usize>)>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key_length = self.0.try_get_u32_le().map_err(|_| damaged())? as usize;
        let value_length = self.0.try_get_u32_le().map_err(|_| damaged())?;
        let value_length = (value_length != REMOVED).then_some(value_length as usize);
        if key_length + value_length.unwrap_or(0) > self.0.len() {
            return Err(damaged());
        }
        Ok(Some((key_length, value_length)))
    }
}

pub fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a file is damaged")
}

/// Whether the table must be loaded anew to get past this error.
pub fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound)
}
