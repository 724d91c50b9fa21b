//! A window's `compute`. Each function keeps a partial value, and those merge to the same in any order.

use std::num::NonZero;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Zero};
use bytes::{Buf, BufMut, Bytes};

use super::encoding::{Place, take_shared};
use crate::manifest::{Computed, Function};
use crate::message::headers::put_field;
use crate::message::object::quote;
use crate::message::{PathId, PathSet};
use crate::parts::failure::Failure;

/// A number may have so many digits, and its point so far from the last. That takes in every 64-bit float.
const MAX_DIGITS: usize = 400;
/// An average is rounded to so many significant digits.
const AVERAGE_DIGITS: NonZero<u64> = NonZero::new(28).unwrap();

/// The entries of one `compute`.
pub struct Computation {
    entries: Vec<Entry>,
    paths: PathSet,
}

struct Entry {
    written: Computed,
    quoted_name: Vec<u8>,
    path: Option<PathId>,
}

/// What one entry knows of some messages. Those that lack its field are left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Partial {
    Nothing,
    Count(u64),
    /// The sum, the least or the greatest of so many numbers.
    Number(u64, BigDecimal),
    /// The JSON text of the first or the last value.
    Value(Place, Bytes),
}

impl Computation {
    pub fn new(entries: &[Computed]) -> Self {
        let mut paths = PathSet::default();
        let entry = |written: &Computed| Entry {
            written: written.clone(),
            quoted_name: quote(&written.name),
            path: written.field.as_ref().map(|field| paths.insert(field)),
        };
        Self { entries: entries.iter().map(entry).collect(), paths }
    }

    /// The partial value of each entry for one message, whose text is `object`.
    pub fn start(&self, object: &Bytes, place: Place) -> Result<Vec<Partial>, Failure> {
        let found = self.paths.find(object);
        let partial = |entry: &Entry| {
            let Some(value) = entry.path.map_or(Some(&object[..]), |path| found.get(path)) else {
                return Ok(Partial::Nothing);
            };
            match entry.written.function {
                Function::Count => Ok(Partial::Count(1)),
                Function::First | Function::Last => Ok(Partial::Value(place, object.slice_ref(value))),
                Function::Sum | Function::Avg | Function::Min | Function::Max => {
                    Ok(Partial::Number(1, parse_number(value).map_err(|problem| entry.refuse(&problem))?))
                }
            }
        };
        self.entries.iter().map(partial).collect()
    }

    /// Of two values from the same place, that in `added` came later.
    pub fn merge(&self, partials: &mut [Partial], added: &[Partial]) {
        for ((entry, partial), added) in self.entries.iter().zip(partials).zip(added) {
            partial.merge(added, entry.written.function);
        }
    }

    /// The window's value, as a JSON object.
    pub fn finish(&self, partials: &[Partial]) -> Vec<u8> {
        let member = |(entry, partial): (&Entry, &Partial)| {
            [&entry.quoted_name[..], b":", &partial.finish(entry.written.function)].concat()
        };
        let members: Vec<_> = self.entries.iter().zip(partials).map(member).collect();
        [&b"{"[..], &members.join(&b','), b"}"].concat()
    }

    pub fn take_partials(&self, bytes: &mut Bytes) -> Option<Vec<Partial>> {
        self.entries.iter().map(|_| Partial::take(bytes)).collect()
    }
}

impl Entry {
    #[cold]
    fn refuse(&self, problem: &str) -> Failure {
        let Computed { name, function, field } = &self.written;
        let field = field.as_ref().map(ToString::to_string).unwrap_or_default();
        Failure::new(format!("its {field} {problem}, so it has no place in the {} that is `{name}`", function.name()))
    }
}

impl Partial {
    fn merge(&mut self, added: &Self, function: Function) {
        match (&mut *self, added) {
            (Self::Nothing, _) => *self = added.clone(),
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Number(count, number), Self::Number(more, other)) => {
                *count += more;
                match function {
                    Function::Sum | Function::Avg => *number += other,
                    Function::Min if *other < *number => number.clone_from(other),
                    Function::Max if *other > *number => number.clone_from(other),
                    _ => {}
                }
            }
            (Self::Value(place, _), Self::Value(other, _)) if (other < place) == (function == Function::First) => {
                *self = added.clone();
            }
            _ => {}
        }
    }

    /// As JSON text.
    fn finish(&self, function: Function) -> Vec<u8> {
        let plain = |number: &BigDecimal| number.normalized().to_plain_string().into_bytes();
        match (self, function) {
            (Self::Nothing, Function::Count | Function::Sum) => b"0".into(),
            (Self::Nothing, _) => b"null".into(),
            (Self::Count(count), _) => count.to_string().into(),
            (Self::Number(count, sum), Function::Avg) => {
                plain(&(sum / BigDecimal::from(*count)).with_precision_round(AVERAGE_DIGITS, RoundingMode::HalfEven))
            }
            (Self::Number(_, number), _) => plain(number),
            (Self::Value(_, json), _) => json.to_vec(),
        }
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Nothing => out.put_u8(0),
            Self::Count(count) => {
                out.put_u8(1);
                out.put_u64(*count);
            }
            Self::Number(count, number) => {
                let (digits, scale) = number.as_bigint_and_scale();
                out.put_u8(2);
                out.put_u64(*count);
                // No sum has a larger scale than its numbers have.
                out.put_i16(scale as i16);
                put_field(out, Some(&digits.to_signed_bytes_be()));
            }
            Self::Value(place, json) => {
                out.put_u8(3);
                place.put(out);
                put_field(out, Some(json));
            }
        }
    }

    fn take(bytes: &mut Bytes) -> Option<Self> {
        Some(match bytes.try_get_u8().ok()? {
            0 => Self::Nothing,
            1 => Self::Count(bytes.try_get_u64().ok()?),
            2 => {
                let count = bytes.try_get_u64().ok().filter(|&count| count > 0)?;
                let scale = bytes.try_get_i16().ok()?;
                Self::Number(count, BigDecimal::new(BigInt::from_signed_bytes_be(&take_shared(bytes)??), scale.into()))
            }
            3 => Self::Value(Place::take(bytes)?, take_shared(bytes)??),
            _ => return None,
        })
    }
}

/// Reads a value of validated JSON. The error says what is wrong with it.
fn parse_number(value: &[u8]) -> Result<BigDecimal, String> {
    if !matches!(value, [b'-' | b'0'..=b'9', ..]) {
        return Err("is no number".into());
    }
    if let Some(number) = parse_short_number(value) {
        return Ok(number);
    }
    let text = str::from_utf8(value).ok().filter(|text| text.len() <= MAX_DIGITS);
    match text.and_then(|text| text.parse::<BigDecimal>().ok()) {
        Some(number) if number.is_zero() => Ok(BigDecimal::zero()),
        Some(number) if number.fractional_digit_count().unsigned_abs() <= MAX_DIGITS as u64 => Ok(number),
        _ => Err(format!("has more than {MAX_DIGITS} digits")),
    }
}

/// Most numbers are a few digits with at most a point, for which the general parser allocates three times.
fn parse_short_number(value: &[u8]) -> Option<BigDecimal> {
    let unsigned = value.strip_prefix(b"-").unwrap_or(value);
    let append = |number: i64, byte: &u8| number.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into());
    let digits = unsigned.iter().filter(|&&byte| byte != b'.').try_fold(0, append)?;
    let scale = unsigned.iter().rev().position(|&byte| byte == b'.').filter(|_| digits != 0).unwrap_or(0);
    let signed = if unsigned.len() < value.len() { -digits } else { digits };
    (scale <= MAX_DIGITS).then(|| BigDecimal::new(signed.into(), scale as i64))
}
