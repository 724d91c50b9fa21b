//! CBOR to JSON text, read as JSON Streams reads it.
//!
//! That departs from the standard in two ways: a bignum's bytes are two's complement, and tag 3
//! holds `abs(n)` and not `-1 - n`.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use minicbor::Decoder;
use minicbor::data::Type;
use num_bigint::BigInt;

use super::Malformed;
use super::wire::{Bounds, MAX_DIGITS};
use crate::limit::Limit;

pub fn to_json(cbor: &[u8], bounds: Bounds) -> Result<Vec<u8>> {
    let mut reader = Reader { cbor: Decoder::new(cbor), out: Vec::with_capacity(cbor.len() * 3 / 2), bounds };
    reader.item(0)?;
    Ok(reader.out)
}

struct Reader<'a> {
    cbor: Decoder<'a>,
    out: Vec<u8>,
    bounds: Bounds,
}

impl<'a> Reader<'a> {
    fn item(&mut self, depth: usize) -> Result<()> {
        loop {
            match self.cbor.datatype()? {
                Type::Tag => match self.cbor.tag()?.as_u64() {
                    tag @ (2 | 3) => {
                        let digits = self.bignum(tag)?;
                        self.out.extend(digits.bytes());
                    }
                    4 => self.decimal()?,
                    _ => continue,
                },
                Type::Map | Type::MapIndef => self.container(depth, true)?,
                Type::Array | Type::ArrayIndef => self.container(depth, false)?,
                Type::String | Type::StringIndef => {
                    let text = self.text()?;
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
            if self.out.len() > self.bounds.size {
                bail!(Malformed::exceeded(
                    Limit::MessageSize,
                    format_args!("more than {} bytes as JSON", self.bounds.size)
                ));
            }
            return Ok(());
        }
    }

    fn container(&mut self, depth: usize, is_map: bool) -> Result<()> {
        ensure!(depth < self.bounds.depth, Malformed::too_deep(self.bounds.depth));
        let (length, [open, close]) = if is_map { (self.cbor.map()?, *b"{}") } else { (self.cbor.array()?, *b"[]") };
        self.out.push(open);
        for index in 0..length.unwrap_or(u64::MAX) {
            if length.is_none() && self.take_break()? {
                break;
            }
            self.out.extend((index > 0).then_some(b','));
            if is_map {
                let name = match self.cbor.datatype()? {
                    Type::String | Type::StringIndef => self.text()?,
                    _ => self.cbor.int()?.to_string().into(),
                };
                serde_json::to_writer(&mut self.out, &name)?;
                self.out.push(b':');
            }
            self.item(depth + 1)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn take_break(&mut self) -> Result<bool> {
        let found = self.cbor.datatype()? == Type::Break;
        self.cbor.set_position(self.cbor.position() + usize::from(found));
        Ok(found)
    }

    fn text(&mut self) -> Result<Cow<'a, str>> {
        Ok(match self.cbor.datatype()? {
            Type::String => self.cbor.str()?.into(),
            _ => self.cbor.str_iter()?.collect::<Result<String, _>>()?.into(),
        })
    }

    fn bignum(&mut self, tag: u64) -> Result<String> {
        let bytes = self.cbor.bytes()?;
        ensure!(bytes.len() <= MAX_DIGITS / 2, "a number is too long");
        let number = BigInt::from_signed_bytes_be(bytes);
        Ok(if tag == 3 { -number } else { number }.to_string())
    }

    fn decimal(&mut self) -> Result<()> {
        let length = self.cbor.array()?;
        let exponent = self.cbor.i64()?;
        let mantissa = match self.cbor.datatype()? {
            Type::Tag => match self.cbor.tag()?.as_u64() {
                tag @ (2 | 3) => self.bignum(tag)?,
                tag => bail!("a decimal's mantissa has tag {tag}"),
            },
            _ => self.cbor.int()?.to_string(),
        };
        ensure!(length.map_or_else(|| self.take_break(), |length| Ok(length == 2))?, "a decimal is not a pair");

        const MAX_LEADING_ZEROES: u64 = 32;
        let (sign, digits) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
        if exponent == 0 {
            write!(self.out, "{mantissa}")?;
        } else if exponent > 0 || exponent.unsigned_abs() > digits.len() as u64 + MAX_LEADING_ZEROES {
            write!(self.out, "{mantissa}e{exponent}")?;
        } else {
            let scale = exponent.unsigned_abs() as usize;
            let padded = format!("{digits:0>width$}", width = scale + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            write!(self.out, "{sign}{whole}.{fraction}")?;
        }
        Ok(())
    }
}
