//! The `decimal` logical type: a big-endian integer in two's complement, with a point at a fixed place.

use num_bigint::{BigInt, Sign};

use super::wire;
use crate::schema::datum::Misfit;
use crate::schema::number::{I128_DIGITS, Number};

/// The time to convert a number grows with the square of its length, so no decimal may have more digits.
pub const MAX_DIGITS: usize = 1000;
/// The bytes that so many digits can need.
const MAX_BYTES: usize = 416;

#[derive(Clone, Copy)]
pub struct Decimal {
    precision: usize,
    scale: usize,
    /// It is absent for `bytes`.
    pub fixed_size: Option<usize>,
}

pub struct TooManyDigits;

impl Decimal {
    /// Gives nothing for attributes that Avro calls invalid, or for a scale that no number here can have.
    pub fn new(precision: usize, scale: usize, fixed_size: Option<usize>) -> Option<Self> {
        let digits_in = |size: usize| ((size as f64 * 8.0 - 1.0) * std::f64::consts::LOG10_2) as usize;
        let has_room = fixed_size.is_none_or(|size| precision <= digits_in(size));
        let is_valid = precision > 0 && scale <= precision.min(MAX_DIGITS) && has_room;
        is_valid.then_some(Self { precision: precision.min(MAX_DIGITS), scale, fixed_size })
    }

    /// Writes a JSON number that has all the decimal places of the scale.
    pub fn show(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), TooManyDigits> {
        let bytes = without_sign_extension(bytes);
        if bytes.len() <= size_of::<i64>() {
            self.place_point(itoa::Buffer::new().format(to_i128(bytes) as i64), out);
        } else if bytes.len() <= size_of::<i128>() {
            self.place_point(itoa::Buffer::new().format(to_i128(bytes)), out);
        } else if bytes.len() <= MAX_BYTES {
            self.place_point(&BigInt::from_signed_bytes_be(bytes).to_string(), out);
        } else {
            return Err(TooManyDigits);
        }
        Ok(())
    }

    fn place_point(self, unscaled: &str, out: &mut Vec<u8>) {
        let mut digits = unscaled.as_bytes();
        if let [b'-', rest @ ..] = digits {
            out.push(b'-');
            digits = rest;
        }
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(self.scale));
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if self.scale > 0 {
            out.push(b'.');
            out.resize(out.len() + self.scale - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }

    pub fn write(self, number: &Number, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let Self { precision, scale, .. } = self;
        let Some(count) = number.whole_digits(scale) else {
            return Err(Misfit::new(format_args!("has more decimal places than the schema's scale of {scale}")));
        };
        if count > precision {
            let most = precision - scale;
            return Err(Misfit::new(format_args!("has more than the {most} digits before the point that fit")));
        }

        if count <= I128_DIGITS {
            self.write_unscaled(without_sign_extension(&number.to_i128(count).to_be_bytes()), out);
        } else {
            let sign = if number.is_negative { Sign::Minus } else { Sign::Plus };
            let digits: Vec<u8> = number.padded_digits(count).collect();
            let unscaled = BigInt::from_radix_be(sign, &digits, 10).expect("the digits are decimal");
            self.write_unscaled(&unscaled.to_signed_bytes_be(), out);
        }
        Ok(())
    }

    fn write_unscaled(self, bytes: &[u8], out: &mut Vec<u8>) {
        match self.fixed_size {
            // `new` has seen to it that every number within the precision has room.
            Some(size) => out.resize(out.len() + size - bytes.len(), sign_extension(bytes)),
            None => wire::write_count(bytes.len(), out),
        }
        out.extend_from_slice(bytes);
    }
}

/// The byte that can be put before a number without changing it.
fn sign_extension(bytes: &[u8]) -> u8 {
    if bytes.first().is_some_and(|&first| (first as i8) < 0) { u8::MAX } else { 0 }
}

fn without_sign_extension(mut bytes: &[u8]) -> &[u8] {
    while bytes.len() > 1 && bytes[0] == sign_extension(&bytes[1..]) {
        bytes = &bytes[1..];
    }
    bytes
}

fn to_i128(bytes: &[u8]) -> i128 {
    bytes.iter().fold(i128::from(sign_extension(bytes) as i8), |sum, &byte| sum << 8 | i128::from(byte))
}
