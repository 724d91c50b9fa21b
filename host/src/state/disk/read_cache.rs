//! Caches the values that were lately read from disk, since a lookup there follows some twenty pointers.

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

const MAX_BYTES: u64 = 8 << 20;
/// Roughly what an entry takes besides its key and value.
const ENTRY_OVERHEAD_BYTES: u64 = 160;
/// The size of an entry by which the cache estimates how many it will hold.
const TYPICAL_ENTRY_BYTES: u64 = 512;

/// Weighs an entry by the memory that it takes.
#[derive(Clone)]
struct ByteWeighter;

impl Weighter<Vec<u8>, Bytes> for ByteWeighter {
    fn weight(&self, key: &Vec<u8>, value: &Bytes) -> u64 {
        ENTRY_OVERHEAD_BYTES + (key.len() + value.len()) as u64
    }
}

/// The cache of all the tables in a database. Only one thread at a time may use a given key.
pub struct ReadCache(Cache<Vec<u8>, Bytes, ByteWeighter>);

impl ReadCache {
    pub fn new() -> Self {
        let estimated_entries = (MAX_BYTES / TYPICAL_ENTRY_BYTES) as usize;
        Self(Cache::with_weighter(estimated_entries, MAX_BYTES, ByteWeighter))
    }

    /// Gives the cached value, or else calls `read` and caches what that finds.
    pub fn get_or_read<E>(
        &self,
        key: Vec<u8>,
        read: impl FnOnce(&[u8]) -> Result<Option<Bytes>, E>,
    ) -> Result<Option<Bytes>, E> {
        if let Some(value) = self.0.get(&key) {
            return Ok(Some(value));
        }
        let Some(value) = read(&key)? else { return Ok(None) };
        self.0.insert(key, value.clone());
        Ok(Some(value))
    }

    /// Keeps the cache in step with a write. A key that has not been read stays out, as most of those never will be.
    pub fn on_write(&self, key: Vec<u8>, value: Option<Bytes>) {
        match value {
            Some(value) => drop(self.0.replace(key, value, true)),
            None => drop(self.0.remove(&key)),
        }
    }

    pub fn clear(&self) {
        self.0.clear();
    }
}
