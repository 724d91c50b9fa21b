//! SHA-256, in the two forms that weir stores and shows.

use sha2::{Digest, Sha256};

/// The SHA-256 in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first half of the SHA-256.
pub fn short_hash(bytes: &[u8]) -> [u8; 16] {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|index| digest[index])
}
