//! Reads the values that a join's stored formats share. Each `take_` function gives none if its bytes are damaged.

use bytes::{Buf, Bytes};

use crate::parts::side::Side;
use crate::state::{Expiry, StateError};

/// The first half of a SHA-256, or 16 bytes that are unique in another way.
pub type Hash = [u8; 16];

/// The error for stored bytes that cannot be read.
pub fn damaged() -> StateError {
    StateError("a join's state is damaged".into())
}

pub fn take_hash(bytes: &mut impl Buf) -> Option<Hash> {
    bytes.try_get_u128().ok().map(u128::to_be_bytes)
}

pub fn take_side(bytes: &mut impl Buf) -> Option<Side> {
    Side::from_byte(bytes.try_get_u8().ok()?)
}

pub fn take_expiry(bytes: &mut impl Buf) -> Option<Expiry> {
    let clock = bytes.try_get_i64().ok()?;
    let record_time = bytes.try_get_i64().ok()?;
    Some(Expiry { clock, record_time })
}

/// Reads a message's JSON text, which comes after its length in 32 bits.
pub fn take_text(bytes: &mut Bytes) -> Option<Bytes> {
    let length = bytes.try_get_u32().ok()? as usize;
    if length > bytes.len() {
        return None;
    }
    Some(bytes.split_to(length))
}
