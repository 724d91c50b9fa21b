//! CBOR to JSON text, read as JSON Streams reads it.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use minicbor::Decoder;
use minicbor::data::Type;
use num_bigint::BigInt;

use super::cbor::{DECIMAL_TAG, MAX_DIGITS, NEGATIVE_BIGNUM_TAG, POSITIVE_BIGNUM_TAG};
use crate::limit::Limit;
use crate::message::bounds::Bounds;
use crate::message::malformed::Malformed;

/// A decimal that would need more zeros after its point is written with an exponent.
const MAX_LEADING_ZEROS: u64 = 32;

/// The error is a [`Malformed`] if a limit was exceeded.
pub fn to_json(cbor: &[u8], bounds: Bounds) -> Result<Vec<u8>> {
    let likely_size = cbor.len() * 3 / 2;
    let mut reader = Reader { cbor: Decoder::new(cbor), out: Vec::with_capacity(likely_size), bounds };
    reader.convert_item(0)?;
    Ok(reader.out)
}

/// Writes JSON text as it reads CBOR.
struct Reader<'a> {
    cbor: Decoder<'a>,
    out: Vec<u8>,
    bounds: Bounds,
}

impl<'a> Reader<'a> {
    fn convert_item(&mut self, depth: usize) -> Result<()> {
        // The loop is repeated only to skip a tag that means nothing in JSON.
        loop {
            match self.cbor.datatype()? {
                Type::Tag => match self.cbor.tag()?.as_u64() {
                    tag @ (POSITIVE_BIGNUM_TAG | NEGATIVE_BIGNUM_TAG) => {
                        let digits = self.read_bignum(tag)?;
                        self.out.extend(digits.bytes());
                    }
                    DECIMAL_TAG => self.convert_decimal()?,
                    _ => continue,
                },
                Type::Map | Type::MapIndef => self.convert_map(depth)?,
                Type::Array | Type::ArrayIndef => self.convert_array(depth)?,
                Type::String | Type::StringIndef => {
                    let text = self.read_text()?;
                    serde_json::to_writer(&mut self.out, &text)?;
                }
                Type::Bool => write!(self.out, "{}", self.cbor.bool()?)?,
                Type::Null | Type::Undefined => {
                    self.cbor.skip()?;
                    self.out.extend(b"null");
                }
                // Non-finite numbers come out as `NaN` and `inf`, which the JSON check refuses.
                Type::F16 | Type::F32 => write!(self.out, "{:?}", self.cbor.f32()?)?,
                Type::F64 => write!(self.out, "{:?}", self.cbor.f64()?)?,
                Type::Bytes | Type::BytesIndef => bail!("a byte string has no JSON form"),
                _ => write!(self.out, "{}", self.cbor.int()?)?,
            }
            return self.check_size();
        }
    }

    fn convert_map(&mut self, depth: usize) -> Result<()> {
        self.check_depth(depth)?;
        let length = self.cbor.map()?;
        self.out.push(b'{');
        let mut count = 0;
        while !self.take_end(length, count)? {
            if count > 0 {
                self.out.push(b',');
            }
            let name = match self.cbor.datatype()? {
                Type::String | Type::StringIndef => self.read_text()?,
                _ => self.cbor.int()?.to_string().into(),
            };
            serde_json::to_writer(&mut self.out, &name)?;
            self.out.push(b':');
            self.convert_item(depth + 1)?;
            count += 1;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn convert_array(&mut self, depth: usize) -> Result<()> {
        self.check_depth(depth)?;
        let length = self.cbor.array()?;
        self.out.push(b'[');
        let mut count = 0;
        while !self.take_end(length, count)? {
            if count > 0 {
                self.out.push(b',');
            }
            self.convert_item(depth + 1)?;
            count += 1;
        }
        self.out.push(b']');
        Ok(())
    }

    fn convert_decimal(&mut self) -> Result<()> {
        let length = self.cbor.array()?;
        let exponent = self.cbor.i64()?;
        let mantissa = match self.cbor.datatype()? {
            Type::Tag => match self.cbor.tag()?.as_u64() {
                tag @ (POSITIVE_BIGNUM_TAG | NEGATIVE_BIGNUM_TAG) => self.read_bignum(tag)?,
                tag => bail!("a decimal's mantissa has tag {tag}"),
            },
            _ => self.cbor.int()?.to_string(),
        };
        let is_pair = self.take_end(length, 2)?;
        ensure!(is_pair, "a decimal is not a pair");
        write_decimal(&mut self.out, &mantissa, exponent)
    }

    /// Says whether a map or an array ends after `count` items. One with no `length` ends at a break, which is taken.
    fn take_end(&mut self, length: Option<u64>, count: u64) -> Result<bool> {
        if let Some(length) = length {
            return Ok(count == length);
        }
        if self.cbor.datatype()? != Type::Break {
            return Ok(false);
        }
        self.cbor.set_position(self.cbor.position() + 1);
        Ok(true)
    }

    fn read_text(&mut self) -> Result<Cow<'a, str>> {
        if self.cbor.datatype()? == Type::String {
            return Ok(self.cbor.str()?.into());
        }
        let joined: String = self.cbor.str_iter()?.collect::<Result<_, _>>()?;
        Ok(joined.into())
    }

    /// Gives the number in decimal digits.
    fn read_bignum(&mut self, tag: u64) -> Result<String> {
        let bytes = self.cbor.bytes()?;
        // A byte holds more than two decimal digits.
        ensure!(bytes.len() <= MAX_DIGITS / 2, "a number is too long");
        let mut number = BigInt::from_signed_bytes_be(bytes);
        if tag == NEGATIVE_BIGNUM_TAG {
            number = -number;
        }
        Ok(number.to_string())
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        ensure!(depth < self.bounds.depth, Malformed::too_deep(self.bounds.depth));
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let max_size = self.bounds.size;
        if self.out.len() > max_size {
            bail!(Malformed::exceeded(Limit::MessageSize, format_args!("more than {max_size} bytes as JSON")));
        }
        Ok(())
    }
}

/// Writes `mantissa` times ten to the `exponent`, with every digit kept.
fn write_decimal(out: &mut Vec<u8>, mantissa: &str, exponent: i64) -> Result<()> {
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    let digits = &mantissa[sign.len()..];
    if exponent == 0 {
        write!(out, "{mantissa}")?;
    } else if exponent > 0 || exponent.unsigned_abs() > digits.len() as u64 + MAX_LEADING_ZEROS {
        write!(out, "{mantissa}e{exponent}")?;
    } else {
        let fraction_length = exponent.unsigned_abs() as usize;
        let padded = format!("{digits:0>width$}", width = fraction_length + 1);
        let (whole, fraction) = padded.split_at(padded.len() - fraction_length);
        write!(out, "{sign}{whole}.{fraction}")?;
    }
    Ok(())
}
