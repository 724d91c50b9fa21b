//! Values that were lately read from disk, since a lookup there follows some twenty pointers.

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

const MAX_BYTES: u64 = 8 << 20;
/// Roughly what an entry takes besides its key and value.
const ENTRY_BYTES: u64 = 160;

#[derive(Clone)]
struct Size;

impl Weighter<Vec<u8>, Bytes> for Size {
    fn weight(&self, key: &Vec<u8>, value: &Bytes) -> u64 {
        ENTRY_BYTES + (key.len() + value.len()) as u64
    }
}

/// One thread at a time may use a key.
pub struct Recent(Cache<Vec<u8>, Bytes, Size>);

impl Recent {
    pub fn new() -> Self {
        Self(Cache::with_weighter((MAX_BYTES / 512) as usize, MAX_BYTES, Size))
    }

    pub fn get_or_read<E>(
        &self,
        key: Vec<u8>,
        read: impl FnOnce(&[u8]) -> Result<Option<Bytes>, E>,
    ) -> Result<Option<Bytes>, E> {
        match self.0.get(&key) {
            Some(value) => Ok(Some(value)),
            None => Ok(read(&key)?.inspect(|value| self.0.insert(key, value.clone()))),
        }
    }

    /// Follows a write. What has not been read stays out, as most of that never will be.
    pub fn note(&self, key: &[u8], value: Option<&[u8]>) {
        if let Some(((key, _), value)) = self.0.remove(key).zip(value) {
            self.0.insert(key, Bytes::copy_from_slice(value));
        }
    }

    pub fn clear(&self) {
        self.0.clear();
    }
}
