//! Reads JSON numbers exactly, and writes floats. No step takes time or memory by the size of an exponent.

use serde::Serialize;

use crate::message::scan;

/// A larger exponent counts as this one, which is as far out of every range.
const MAX_EXPONENT: i64 = 1 << 40;
/// Any number of so many digits fits in an `i128`.
pub const I128_DIGITS: usize = 38;

/// The number is its digits times ten to the `exponent`. The digits neither start nor end with zero.
pub struct Number<'a> {
    pub is_negative: bool,
    /// The digits from before the point, and those from after it.
    parts: [&'a [u8]; 2],
    exponent: i64,
}

/// Whether a text, such as the inside of a string, is a JSON number.
pub fn is_number(text: &[u8]) -> bool {
    let first = scan::peek(text, 0);
    matches!(text, [b'-' | b'0'..=b'9', ..]) && scan::value(text, first, 0).is_ok_and(|end| end == text.len())
}

/// Why a text gives no integer.
pub enum NumberFault {
    NoNumber,
    Fraction,
    TooLarge,
}

/// A JSON number times ten to the power of `shift`, exactly. So `7.0` and `1e3` are whole.
///
/// `007` and `+32` are no numbers: they are codes, which would lose their first characters.
pub fn scaled(text: &[u8], shift: usize) -> Result<i128, NumberFault> {
    if !is_number(text) {
        return Err(NumberFault::NoNumber);
    }
    // Most numbers are nothing but a few digits.
    if shift == 0
        && let Some(number) = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok())
    {
        return Ok(number.into());
    }

    let number = Number::parse(text);
    let count = number.whole_digits(shift).ok_or(NumberFault::Fraction)?;
    if count <= I128_DIGITS { Ok(number.to_i128(count)) } else { Err(NumberFault::TooLarge) }
}

impl<'a> Number<'a> {
    /// `text` must be a JSON number.
    pub fn parse(text: &'a [u8]) -> Self {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (mut whole, rest) = split_digits(unsigned);
        let (mut fraction, rest) = split_digits(rest.strip_prefix(b".").unwrap_or(rest));
        let mut exponent = read_exponent(rest);

        fraction = without_trailing_zeros(fraction);
        exponent -= fraction.len() as i64;
        if fraction.is_empty() {
            let kept = without_trailing_zeros(whole);
            exponent += (whole.len() - kept.len()) as i64;
            whole = kept;
        } else if whole == b"0" {
            whole = &[];
            fraction = &fraction[fraction.iter().take_while(|&&digit| digit == b'0').count()..];
        }

        let is_zero = whole.is_empty() && fraction.is_empty();
        Self {
            is_negative: unsigned.len() < text.len() && !is_zero,
            parts: [whole, fraction],
            exponent: if is_zero { 0 } else { exponent },
        }
    }

    /// How many digits the number has once its point is moved `scale` places to the right, if it is then whole.
    pub fn whole_digits(&self, scale: usize) -> Option<usize> {
        match self.digit_count() {
            0 => Some(0),
            count => usize::try_from(self.exponent + scale as i64).ok().map(|zeros| count + zeros),
        }
    }

    /// The values of the digits, with zeros after them up to `count`, which comes from `whole_digits`.
    pub fn padded_digits(&self, count: usize) -> impl Iterator<Item = u8> {
        self.digits().chain(std::iter::repeat_n(0, count - self.digit_count()))
    }

    /// The value of `padded_digits`, with its sign. `count` is at most [`I128_DIGITS`].
    pub fn to_i128(&self, count: usize) -> i128 {
        let magnitude = self.padded_digits(count).fold(0, |sum, digit| sum * 10 + i128::from(digit));
        if self.is_negative { -magnitude } else { magnitude }
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.parts[0].iter().chain(self.parts[1]).map(|digit| digit - b'0')
    }

    fn digit_count(&self) -> usize {
        self.parts[0].len() + self.parts[1].len()
    }
}

impl PartialEq for Number<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.is_negative == other.is_negative && self.exponent == other.exponent && self.digits().eq(other.digits())
    }
}

/// Writes the fewest digits that give the same number, always with a point or an exponent.
#[inline(never)]
pub fn show_float(value: impl Into<f64> + Serialize + Copy, out: &mut Vec<u8>) {
    match value.into() {
        f64::INFINITY => out.extend_from_slice(br#""Infinity""#),
        f64::NEG_INFINITY => out.extend_from_slice(br#""-Infinity""#),
        wide if wide.is_nan() => out.extend_from_slice(br#""NaN""#),
        _ => serde_json::to_writer(out, &value).expect("a vector takes every write"),
    }
}

/// The digits at the start of a text, and the rest.
pub fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

pub fn without_trailing_zeros(mut digits: &[u8]) -> &[u8] {
    while let [rest @ .., b'0'] = digits {
        digits = rest;
    }
    digits
}

/// `text` is empty, or such as `e-7`.
fn read_exponent(text: &[u8]) -> i64 {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let magnitude = digits.fold(0, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(MAX_EXPONENT));
    if text.get(1) == Some(&b'-') { -magnitude } else { magnitude }
}
