//! What the reader and the writer of CBOR agree on.
//!
//! Both follow JSON Streams, which departs from the standard in two ways: a bignum's bytes are two's complement, and
//! a negative bignum holds `abs(n)` and not `-1 - n`. That is why no library converts the values.

pub const POSITIVE_BIGNUM_TAG: u64 = 2;
pub const NEGATIVE_BIGNUM_TAG: u64 = 3;
/// Tags an array of an exponent and a mantissa.
pub const DECIMAL_TAG: u64 = 4;

/// The longest number that crosses between JSON and CBOR, since converting one takes quadratic time.
pub const MAX_DIGITS: usize = 10_000;
