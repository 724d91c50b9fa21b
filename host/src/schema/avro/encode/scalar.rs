//! Writes the values that have no others inside. Only a float or a double is ever rounded.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::str::FromStr;

use base64::Engine;
use uuid::Uuid;

use super::text::{self, Result, misfit, wrong_type};
use crate::message::scan::{self, Peeked};
use crate::schema::avro::time::{BadTime, Time};
use crate::schema::avro::types::Type;
use crate::schema::avro::wire;
use crate::schema::datum::{BASE64, Misfit};
use crate::schema::number::{self, Number, NumberFault};

const INT: RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;
const LONG: RangeInclusive<i64> = i64::MIN..=i64::MAX;
const DURATION_PART: RangeInclusive<i64> = 0..=u32::MAX as i64;
/// Any number of so many digits fits in an `i64`.
const I64_DIGITS: usize = 18;

/// Whether a value that starts with this byte can be of this type.
#[inline(always)]
pub fn can_start(kind: &Type, byte: u8) -> bool {
    match kind {
        Type::Null => byte == b'n',
        Type::Boolean => matches!(byte, b't' | b'f'),
        Type::Array(_) => byte == b'[',
        Type::Record(_) | Type::Duration(_) | Type::Map(_) => byte == b'{',
        Type::String | Type::Bytes | Type::Fixed(_) | Type::UuidString | Type::UuidFixed | Type::Enum(_) => {
            byte == b'"'
        }
        Type::Int | Type::Long | Type::DurationPart | Type::Time(_) | Type::Decimal(_) => can_start_number(byte),
        Type::Float | Type::WideFloat | Type::Double => can_start_number(byte),
        Type::Union(_) => true,
    }
}

/// A number may come inside a string.
#[inline(always)]
fn can_start_number(byte: u8) -> bool {
    matches!(byte, b'"' | b'-' | b'0'..=b'9')
}

/// What an error calls a value of this type.
pub fn expected(kind: &Type) -> &'static str {
    match kind {
        Type::Null => "null",
        Type::Boolean => "a boolean",
        Type::Int => "an int",
        Type::Long => "a long",
        Type::Float | Type::WideFloat => "a float",
        Type::Double => "a double",
        Type::Bytes | Type::Fixed(_) => "base64 text",
        Type::String => "a string",
        Type::Decimal(_) => "a decimal",
        Type::Time(time) => time.expected(),
        Type::UuidString | Type::UuidFixed => "a UUID",
        Type::Duration(_) => "an object with `months`, `days` and `milliseconds`",
        Type::DurationPart => "an unsigned int",
        Type::Enum(_) => "a symbol of its enum",
        Type::Array(_) => "an array",
        Type::Map(_) => "a map",
        Type::Record(_) => "a record",
        Type::Union(_) => "a union",
    }
}

/// Writes the value that starts at `first` if it is a string without escapes, and gives the index after it.
#[inline(always)]
pub fn write_plain_string(json: &[u8], first: Peeked, out: &mut Vec<u8>) -> Option<usize> {
    if first.byte != b'"' {
        return None;
    }
    let start = first.at + 1;
    let string = scan::rest_of_string(json, start).ok().filter(|string| !string.has_escapes)?;
    let length = string.end - 1 - start;
    wire::write_count(length, out);
    wire::append_start(&json[start..], length, out);
    Some(string.end)
}

/// Writes the value that starts at `first`, and gives the index after it. The simplest cases are handled here.
#[inline(always)]
pub fn write(kind: &Type, json: &[u8], first: Peeked, out: &mut Vec<u8>) -> Result<usize> {
    match (kind, first.byte) {
        (Type::Int | Type::Long, b'0'..=b'9') => {
            if let Some((value, end)) = plain_integer(json, first.at)
                && (matches!(kind, Type::Long) || INT.contains(&value))
            {
                wire::write_long(value, out);
                return Ok(end);
            }
        }
        (Type::Null, b'n') => return Ok(first.at + "null".len()),
        (Type::Boolean, b't' | b'f') => {
            let value = first.byte == b't';
            out.push(value.into());
            return Ok(first.at + if value { "true".len() } else { "false".len() });
        }
        _ => {}
    }
    write_any(kind, json, first, out)
}

/// Reads a number that is nothing but a few digits.
#[inline(always)]
fn plain_integer(json: &[u8], start: usize) -> Option<(i64, usize)> {
    let mut value = 0;
    for at in start..start + I64_DIGITS {
        match json.get(at) {
            Some(digit @ b'0'..=b'9') => value = value * 10 + i64::from(digit - b'0'),
            Some(b'.' | b'e' | b'E') => return None,
            _ => return Some((value, at)),
        }
    }
    None
}

#[inline(never)]
fn write_any(kind: &Type, json: &[u8], first: Peeked, out: &mut Vec<u8>) -> Result<usize> {
    if !can_start(kind, first.byte) {
        return Err(wrong_type(first, expected(kind)));
    }
    let is_string = first.byte == b'"';
    let (text, end) = if is_string {
        text::string(json, first)?
    } else {
        text::end_of(json, first).map(|end| (Cow::Borrowed(&json[first.at..end]), end))?
    };
    let scalar = Scalar { kind, text: &text, is_string };

    match kind {
        Type::Int => wire::write_long(scalar.integer(INT)?, out),
        Type::Long => wire::write_long(scalar.integer(LONG)?, out),
        Type::DurationPart => out.extend((scalar.integer(DURATION_PART)? as u32).to_le_bytes()),
        Type::Float | Type::WideFloat => out.extend(scalar.float::<f32>()?.to_le_bytes()),
        Type::Double => out.extend(scalar.float::<f64>()?.to_le_bytes()),
        Type::Decimal(decimal) => decimal.write(&Number::parse(scalar.number()?), out)?,
        Type::Time(time) => wire::write_long(scalar.time(*time)?, out),
        Type::String => wire::write_bytes(&text, out),
        Type::Bytes => wire::write_bytes(&scalar.bytes()?, out),
        Type::Fixed(size) => match scalar.bytes()? {
            bytes if bytes.len() == *size => out.extend(bytes),
            bytes => return Err(misfit(format_args!("has {} bytes, where {size} are expected", bytes.len()))),
        },
        Type::UuidString => scalar.uuid().map(|_| wire::write_bytes(&text, out))?,
        Type::UuidFixed => out.extend(scalar.uuid()?.into_bytes()),
        Type::Enum(symbols) => wire::write_count(*symbols.by_symbol.get(&*text).ok_or_else(|| scalar.other())?, out),
        _ => return Err(wrong_type(first, expected(kind))),
    }
    Ok(end)
}

/// A JSON number or the inside of a string, with the type that it is meant to have.
struct Scalar<'a> {
    kind: &'a Type,
    text: &'a [u8],
    is_string: bool,
}

impl Scalar<'_> {
    fn number(&self) -> Result<&[u8]> {
        if !self.is_string || number::is_number(self.text) { Ok(self.text) } else { Err(self.other()) }
    }

    fn integer(&self, range: RangeInclusive<i64>) -> Result<i64> {
        let value = number::scaled(self.text, 0).map_err(|fault| match fault {
            NumberFault::NoNumber => self.other(),
            NumberFault::Fraction => misfit(format_args!("has a fraction, where {} is expected", expected(self.kind))),
            NumberFault::TooLarge => self.out_of_range(),
        })?;
        i64::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| self.out_of_range())
    }

    fn float<F: FromStr + Into<f64> + Copy>(&self) -> Result<F> {
        let is_word = matches!(self.text, b"NaN" | b"Infinity" | b"-Infinity");
        let text = if is_word { self.text } else { self.number()? };
        let value = str::from_utf8(text).ok().and_then(|text| text.parse::<F>().ok());
        value.filter(|&value| is_word || value.into().is_finite()).ok_or_else(|| self.out_of_range())
    }

    fn time(&self, time: Time) -> Result<i64> {
        match time.parse(self.text) {
            Ok(count) => Ok(count),
            Err(BadTime::Form) => self.integer(if time.is_int() { INT } else { LONG }),
            Err(BadTime::TooFine) => Err(misfit("has a finer fraction of a second than the schema's unit")),
            Err(BadTime::OutOfRange) => Err(self.out_of_range()),
        }
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        BASE64.decode(self.text).map_err(|_| self.other())
    }

    fn uuid(&self) -> Result<Uuid> {
        Uuid::try_parse_ascii(self.text).map_err(|_| self.other())
    }

    #[cold]
    fn other(&self) -> Box<Misfit> {
        misfit(format_args!("is a string that is not {}", expected(self.kind)))
    }

    #[cold]
    fn out_of_range(&self) -> Box<Misfit> {
        let kind = if matches!(self.kind, Type::Time(_)) { "its type" } else { expected(self.kind) };
        misfit(format_args!("is out of range for {kind}"))
    }
}
