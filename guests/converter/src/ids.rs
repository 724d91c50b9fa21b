//! Trace and span ids. A replay must give the same ones, so none of this may ever change.

use weir_guest::{Error, Result};

/// The length of a UUID as text.
const UUID_LENGTH: usize = 36;
const SPAN_ID_DIGITS: usize = 16;
/// An offset takes this many low bits of a packed position, and the partition the rest.
const OFFSET_BITS: u32 = 48;

/// Where a record lies in the traces topic.
#[derive(Clone, Copy, PartialEq)]
pub struct RecordPosition {
    pub partition: i32,
    pub offset: i64,
}

/// The 128 bits of a trace's UUID.
#[derive(Clone, Copy)]
pub struct TraceId(pub u128);

impl TraceId {
    /// An error calls the text `field`.
    pub fn parse(uuid: &str, field: &str) -> Result<Self> {
        match parse_uuid(uuid) {
            None => Err(Error::new(format!("{field} is not a UUID"))),
            Some(0) => Err(Error::new(format!("{field} is zero, which no trace id may be"))),
            Some(bits) => Ok(Self(bits)),
        }
    }

    pub fn halves(self) -> (u64, u64) {
        ((self.0 >> 64) as u64, self.0 as u64)
    }

    /// The id of the root, in a trace whose events have no ids of their own.
    pub fn root_span_id(self) -> Result<u64> {
        match self.halves() {
            (0, _) => Err(Error::new("the first half of `traceId` is zero, which no span id may be")),
            (first_half, _) => Ok(first_half),
        }
    }

    /// The id differs for every position with an offset below 2^48, since `scramble` is a permutation.
    pub fn child_span_id(self, position: RecordPosition) -> u64 {
        let packed_position = ((position.partition as u64) << OFFSET_BITS) ^ (position.offset as u64);
        let (root_span_id, second_half) = self.halves();
        let mut id = scramble(packed_position ^ second_half);
        while id == 0 || id == root_span_id {
            id = scramble(id);
        }
        id
    }
}

/// Reads 16 hex digits, in either case. An error calls the text `field`.
pub fn parse_span_id(text: &str, field: &str) -> Result<u64> {
    // `from_str_radix` alone would take a sign.
    let is_hex = text.len() == SPAN_ID_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match u64::from_str_radix(text, 16) {
        Ok(0) if is_hex => Err(Error::new(format!("{field} is zero, which no span id may be"))),
        Ok(id) if is_hex => Ok(id),
        _ => Err(Error::new(format!("{field} is not {SPAN_ID_DIGITS} hex digits"))),
    }
}

/// Takes only the form with hyphens, in either case.
fn parse_uuid(text: &str) -> Option<u128> {
    if text.len() != UUID_LENGTH {
        return None;
    }
    let mut bits = 0;
    for (index, byte) in text.bytes().enumerate() {
        let is_hyphen_index = matches!(index, 8 | 13 | 18 | 23);
        if !is_hyphen_index {
            let digit = char::from(byte).to_digit(16)?;
            bits = (bits << 4) | u128::from(digit);
        } else if byte != b'-' {
            return None;
        }
    }
    Some(bits)
}

/// One step of SplitMix64.
fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
