//! A Bloom filter that says, with one access to memory, that a run does not have a key.

const KEYS_PER_WORD: u64 = 4;
const BITS_PER_KEY: u32 = 5;
/// A filter has at most 4 MiB, so that memory does not grow with a table.
const MAX_WORDS: u64 = 1 << 19;
/// With more keys it would let too many through to be worth its memory.
const MAX_KEYS: u64 = 2 * KEYS_PER_WORD * MAX_WORDS;

/// One with no words lets every key through.
pub struct Filter(Vec<u64>);

impl Filter {
    pub fn for_keys(count: u64) -> Self {
        let words = if count > MAX_KEYS { 0 } else { count.div_ceil(KEYS_PER_WORD).min(MAX_WORDS) };
        Self(vec![0; words as usize])
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn insert(&mut self, hash: u64) {
        let index = self.index_of(hash);
        if let Some(word) = self.0.get_mut(index) {
            *word |= bits_of(hash);
        }
    }

    #[inline]
    pub fn may_have(&self, hash: u64) -> bool {
        let bits = bits_of(hash);
        self.0.get(self.index_of(hash)).is_none_or(|word| word & bits == bits)
    }

    #[inline]
    fn index_of(&self, hash: u64) -> usize {
        scale(hash, self.0.len() as u64) as usize
    }
}

/// Maps a hash to one of `count` places, by its high bits. So hashes in order give places in order.
#[inline]
pub fn scale(hash: u64, count: u64) -> u64 {
    ((u128::from(hash) * u128::from(count)) >> u64::BITS) as u64
}

/// These come from the low bits, six for each.
#[inline]
fn bits_of(hash: u64) -> u64 {
    (0..BITS_PER_KEY).fold(0, |bits, index| bits | 1 << ((hash >> (6 * index)) & 63))
}
