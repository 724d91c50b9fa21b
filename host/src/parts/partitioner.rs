//! Picks a key's partition as Kafka's Java client does, so that weir's records and other producers' agree.

/// The partition that Kafka's default partitioner gives a key.
pub fn partition_of(key: &[u8], partitions: i32) -> i32 {
    let positive_hash = (murmur2(key) & 0x7fff_ffff) as i32;
    positive_hash % partitions
}

/// MurmurHash2, with Kafka's seed.
#[inline]
fn murmur2(bytes: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const MULTIPLIER: u32 = 0x5bd1_e995;

    let mut hash = SEED ^ bytes.len() as u32;
    let (words, tail) = bytes.as_chunks();
    for word in words {
        let mut mixed = u32::from_le_bytes(*word).wrapping_mul(MULTIPLIER);
        mixed ^= mixed >> 24;
        hash = hash.wrapping_mul(MULTIPLIER) ^ mixed.wrapping_mul(MULTIPLIER);
    }

    if !tail.is_empty() {
        for (index, &byte) in tail.iter().enumerate() {
            hash ^= u32::from(byte) << (8 * index);
        }
        hash = hash.wrapping_mul(MULTIPLIER);
    }

    hash ^= hash >> 13;
    hash = hash.wrapping_mul(MULTIPLIER);
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_hashed_as_the_java_client_does() {
        // These are the hashes that Kafka's own tests expect of murmur2.
        for (key, hash) in [
            ("21", -973_932_308_i32),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
            ("abc", 479_470_107),
        ] {
            assert_eq!(partition_of(key.as_bytes(), 1_000_003), (hash & 0x7fff_ffff) % 1_000_003, "{key}");
        }
    }
}
