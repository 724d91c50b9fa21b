//! Trace and span ids. A replay must give the same ones, so none of this may ever change.

use weir_guest::{Error, Result};

/// Where a record lies in the traces topic.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub struct TraceId(pub u128);

impl TraceId {
    pub fn parse(uuid: &str) -> Result<Self> {
        let invalid = || Error::new("`traceId` is not a UUID");
        if uuid.len() != 36 {
            return Err(invalid());
        }
        let mut id = 0;
        for (index, byte) in uuid.bytes().enumerate() {
            match (matches!(index, 8 | 13 | 18 | 23), char::from(byte).to_digit(16)) {
                (false, Some(digit)) => id = id << 4 | u128::from(digit),
                (true, _) if byte == b'-' => {}
                _ => return Err(invalid()),
            }
        }
        match Self(id).root_span_id() {
            0 => Err(Error::new("the first half of `traceId` is zero, which no span id may be")),
            _ => Ok(Self(id)),
        }
    }

    pub fn halves(self) -> (u64, u64) {
        ((self.0 >> 64) as u64, self.0 as u64)
    }

    pub fn root_span_id(self) -> u64 {
        self.halves().0
    }

    /// Differs for every position with an offset below 2^48, since `scramble` is a permutation.
    pub fn child_span_id(self, position: Position) -> u64 {
        let packed = (position.partition as u64) << 48 ^ position.offset as u64;
        let mut id = scramble(packed ^ self.halves().1);
        while id == 0 || id == self.root_span_id() {
            id = scramble(id);
        }
        id
    }
}

/// One step of SplitMix64.
fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
