//! A JSON number, which loses no digit and is compared by its value.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use bigdecimal::BigDecimal;

use crate::failure::{Failure, Result};

/// Exact arithmetic takes and gives numbers of at most so many digits, with the zeros that an exponent stands for.
pub const MAX_DIGITS: u64 = 100_000;
/// A key has an exponent in place of more zeros than this, as the host's keys do.
const MAX_ZEROS: i128 = 40;
const MAX_INTEGER_DIGITS: i128 = 19;

/// A JSON number.
#[derive(Clone, Debug)]
pub enum Number {
    Integer(i64),
    /// The JSON text of any other number.
    Written(Rc<str>),
}

/// A number as `0.<digits>` times ten to the power of `point`. Each value has one.
#[derive(PartialEq)]
struct Scientific {
    is_negative: bool,
    /// They neither start nor end with a zero, so zero has none.
    digits: String,
    point: i128,
}

impl Number {
    /// `text` is a valid JSON number.
    pub fn of_json(text: &str) -> Self {
        match text.parse() {
            Ok(integer) if text != "-0" => Self::Integer(integer),
            _ => Self::Written(text.into()),
        }
    }

    /// Reads a number as Java does, with `+1`, `007` and `.5`.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        if !is_plain || text.parse::<f64>().is_err() {
            return None;
        }
        Self::of_decimal(&Self::Written(text.into()).to_decimal().ok()?).ok()
    }

    /// A whole number is written without a fraction.
    pub fn of_decimal(decimal: &BigDecimal) -> Result<Self> {
        check_digits(decimal.digits().max(decimal.fractional_digit_count().unsigned_abs()))?;
        let text =
            if decimal.is_integer() { decimal.with_scale(0).to_plain_string() } else { decimal.to_plain_string() };
        Ok(Self::of_json(&text))
    }

    /// It is written with a fraction or an exponent.
    pub fn of_double(double: f64) -> Result<Self> {
        if !double.is_finite() {
            return Err(Failure::new("the result is not a finite number"));
        }
        Ok(Self::Written(format!("{double:?}").into()))
    }

    pub fn to_decimal(&self) -> Result<BigDecimal> {
        match self {
            Self::Integer(integer) => Ok((*integer).into()),
            Self::Written(text) => {
                check_digits(text.len() as u64)?;
                check_digits(exponent_of(text).1.unsigned_abs().try_into().unwrap_or(u64::MAX))?;
                text.parse().map_err(|_| Failure::new("a number cannot be read"))
            }
        }
    }

    pub fn to_double(&self) -> f64 {
        match self {
            Self::Integer(integer) => *integer as f64,
            Self::Written(text) => text.parse().unwrap_or(f64::NAN),
        }
    }

    /// Gives none unless its value is whole and fits.
    pub fn to_integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self {
            return Some(*integer);
        }
        let scientific = self.to_scientific();
        let is_whole = (scientific.digits.len() as i128..=MAX_INTEGER_DIGITS).contains(&scientific.point);
        is_whole.then(|| scientific.to_string().parse().ok()).flatten()
    }

    pub fn is_zero(&self) -> bool {
        self.to_double() == 0.0 && self.to_scientific().digits.is_empty()
    }

    /// Whether it is written without a fraction and an exponent.
    pub fn is_written_whole(&self) -> bool {
        match self {
            Self::Integer(_) => true,
            Self::Written(text) => !text.contains(['.', 'e', 'E']),
        }
    }

    /// The one text that its value has.
    pub fn to_canonical(&self) -> String {
        match self {
            Self::Integer(integer) => integer.to_string(),
            Self::Written(_) => self.to_scientific().to_string(),
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        if let (Self::Integer(left), Self::Integer(right)) = (self, other) {
            return left.cmp(right);
        }
        // Rounding keeps the order, so only numbers with the same double need their digits.
        match self.to_double().partial_cmp(&other.to_double()) {
            Some(Ordering::Equal) | None => self.to_scientific().compare(&other.to_scientific()),
            Some(order) => order,
        }
    }

    fn to_scientific(&self) -> Scientific {
        let text = self.to_string();
        let (mantissa, exponent) = exponent_of(text.trim_start_matches('-'));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [whole, fraction].concat();
        let digits = all_digits.trim_matches('0');
        if digits.is_empty() {
            return Scientific { is_negative: false, digits: String::new(), point: 0 };
        }
        let leading_zeros = all_digits.len() - all_digits.trim_start_matches('0').len();
        let point = exponent + whole.len() as i128 - leading_zeros as i128;
        Scientific { is_negative: text.starts_with('-'), digits: digits.into(), point }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.compare(other).is_eq()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Written(text) => f.write_str(text),
        }
    }
}

impl Scientific {
    fn compare(&self, other: &Self) -> Ordering {
        let sign = |number: &Self| if number.is_negative { -1 } else { i8::from(!number.digits.is_empty()) };
        let by_size = (self.point, &self.digits).cmp(&(other.point, &other.digits));
        sign(self).cmp(&sign(other)).then(if self.is_negative { by_size.reverse() } else { by_size })
    }
}

impl fmt::Display for Scientific {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { digits, point, .. } = self;
        let power = point - digits.len() as i128;
        let zeros = |count: i128| "0".repeat(count as usize);
        f.write_str(if self.is_negative { "-" } else { "" })?;
        match *point {
            _ if digits.is_empty() => f.write_str("0"),
            _ if power > MAX_ZEROS || *point < -MAX_ZEROS => write!(f, "{digits}e{power}"),
            _ if power >= 0 => write!(f, "{digits}{}", zeros(power)),
            ..=0 => write!(f, "0.{}{digits}", zeros(-point)),
            _ => write!(f, "{}.{}", &digits[..*point as usize], &digits[*point as usize..]),
        }
    }
}

/// Splits a number's text. An exponent past 64 bits counts as the largest or the least that fits.
fn exponent_of(text: &str) -> (&str, i128) {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return (text, 0) };
    let extreme = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
    (mantissa, exponent.parse().unwrap_or(extreme).into())
}

fn check_digits(count: u64) -> Result {
    if count > MAX_DIGITS {
        return Err(Failure::new(format_args!("a number has more than {MAX_DIGITS} digits")));
    }
    Ok(())
}
