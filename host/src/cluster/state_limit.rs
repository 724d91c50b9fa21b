//! Bounds the memory that a team's control topic takes in a host, whatever its deployers write to it.

use std::collections::HashMap;

use bytes::Bytes;

use super::records::{CHUNK_BYTES, Key};

pub const MAX_STATE_BYTES: usize = 32 << 20;
const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 2 * CHUNK_BYTES;
/// Parsed, JSON takes about this many times its size.
const PARSED_SIZE_FACTOR: usize = 4;
const CHUNK_ENTRY_BYTES: usize = 512;
/// Any other record also leads to work and to an answer, so there may be only some thousands.
const ENTRY_BYTES: usize = 8 << 10;

/// What the records that a state has kept cost.
#[derive(Clone, Default)]
pub struct StateLimit {
    costs: HashMap<Bytes, usize>,
    total: usize,
    /// How many records had no room.
    pub dropped: u64,
}

impl StateLimit {
    /// Says whether a record may be kept. In any case it replaces the earlier one with its key.
    pub fn admit(&mut self, raw_key: &[u8], key: Option<&Key>, value: Option<&Bytes>) -> bool {
        self.total -= self.costs.remove(raw_key).unwrap_or(0);
        let Some(value) = value else { return true };

        let cost = match key {
            Some(Key::Chunk(_)) => CHUNK_ENTRY_BYTES,
            Some(_) => ENTRY_BYTES + PARSED_SIZE_FACTOR * value.len(),
            None => ENTRY_BYTES,
        };
        if raw_key.len() > MAX_KEY_BYTES || value.len() > MAX_VALUE_BYTES || self.total + cost > MAX_STATE_BYTES {
            self.dropped += 1;
            return false;
        }
        self.total += cost;
        self.costs.insert(Bytes::copy_from_slice(raw_key), cost);
        true
    }
}
