//! Reads numbers, text and bytes from JSON, for the field types that are no messages.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::types::{Enum, Integer};
use crate::message::json;
use crate::schema::datum::Misfit;
use crate::schema::number::{NumberFault, is_number, scaled};

/// The text of a number, or of a string, which may hold one.
pub fn number_text(value: &[u8]) -> Option<Cow<'_, str>> {
    match value.first()? {
        b'-' | b'0'..=b'9' => str::from_utf8(value).ok().map(Cow::Borrowed),
        _ => json::string(value),
    }
}

/// The bits of an integer on the wire.
pub fn integer(kind: Integer, value: &[u8]) -> Result<u64, Misfit> {
    let name = match kind {
        Integer::Int32 => "an int32",
        Integer::Int64 => "an int64",
        Integer::Uint32 => "a uint32",
        Integer::Uint64 => "a uint64",
        Integer::Sint32 => "an sint32",
        Integer::Sint64 => "an sint64",
        Integer::Fixed32 => "a fixed32",
        Integer::Fixed64 => "a fixed64",
        Integer::Sfixed32 => "an sfixed32",
        Integer::Sfixed64 => "an sfixed64",
    };
    let number = number_text(value).ok_or(NumberFault::NoNumber).and_then(|text| scaled(text.as_bytes(), 0));
    number.and_then(|number| kind.bits(number).ok_or(NumberFault::TooLarge)).map_err(|fault| match fault {
        NumberFault::NoNumber => Misfit::wrong_type(value, name),
        NumberFault::Fraction => Misfit::new(format_args!("has a fraction, where {name} is expected")),
        NumberFault::TooLarge => out_of_range(name),
    })
}

pub fn float(value: &[u8]) -> Result<u64, Misfit> {
    real(value, "a float", f32::is_finite).map(|number| number.to_bits().into())
}

pub fn double(value: &[u8]) -> Result<u64, Misfit> {
    real(value, "a double", f64::is_finite).map(f64::to_bits)
}

fn real<T: std::str::FromStr + Copy>(value: &[u8], name: &str, is_finite: fn(T) -> bool) -> Result<T, Misfit> {
    let text = number_text(value).unwrap_or_default();
    let is_word = matches!(&*text, "NaN" | "Infinity" | "-Infinity");
    if !is_word && !is_number(text.as_bytes()) {
        return Err(Misfit::wrong_type(value, name));
    }
    text.parse().ok().filter(|&number| is_word || is_finite(number)).ok_or_else(|| out_of_range(name))
}

pub fn out_of_range(name: &str) -> Misfit {
    Misfit::new(format_args!("is out of range for {name}"))
}

pub fn boolean(value: &[u8]) -> Result<u64, Misfit> {
    match value {
        b"true" => Ok(1),
        b"false" => Ok(0),
        _ => Err(Misfit::wrong_type(value, "a boolean")),
    }
}

/// Takes a name, or any number.
pub fn enum_value(declared: &Enum, value: &[u8]) -> Result<u64, Misfit> {
    if declared.is_null && value == b"null" {
        return Ok(0);
    }
    let Some(text) = number_text(value) else {
        return Err(Misfit::wrong_type(value, format_args!("a value of the enum `{}`", declared.name)));
    };
    match declared.numbers.get(&*text) {
        Some(&number) => Ok(i64::from(number) as u64),
        None => integer(Integer::Int32, value)
            .map_err(|_| Misfit::new(format_args!("is no value of the enum `{}`", declared.name))),
    }
}

pub fn string(value: &[u8]) -> Result<Cow<'_, str>, Misfit> {
    json::string(value).ok_or_else(|| match value {
        [b'"', ..] => Misfit::new("has half a surrogate pair, which UTF-8 cannot hold"),
        _ => Misfit::wrong_type(value, "a string"),
    })
}

/// Takes both alphabets of base64, with or without padding.
pub fn bytes(value: &[u8]) -> Result<Vec<u8>, Misfit> {
    let text = json::string(value).ok_or_else(|| Misfit::wrong_type(value, "a string in base64"))?;
    let text = text.trim_end_matches('=');
    let decoded = STANDARD_NO_PAD.decode(text).or_else(|_| URL_SAFE_NO_PAD.decode(text));
    decoded.map_err(|_| Misfit::new("is not base64"))
}
