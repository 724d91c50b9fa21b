//! Validated JSON text to CBOR that JSON Streams reads, with every digit kept.

use anyhow::{Context, Result, ensure};
use minicbor::Encoder;
use minicbor::data::{Int, Tag};
use num_bigint::{BigInt, Sign};

use super::json;
use super::wire::MAX_DIGITS;

type Cbor = Encoder<Vec<u8>>;

pub fn from_json(text: &[u8]) -> Result<Vec<u8>> {
    let mut cbor = Encoder::new(Vec::with_capacity(text.len()));
    for token in json::tokens(text) {
        match token[0] {
            b',' | b':' => continue,
            b'{' => cbor.begin_map()?,
            b'[' => cbor.begin_array()?,
            b'}' | b']' => cbor.end()?,
            b'"' => cbor.str(&json::string(token).context("a string has half a surrogate pair")?)?,
            first @ (b't' | b'f') => cbor.bool(first == b't')?,
            b'n' => cbor.null()?,
            _ => number(&mut cbor, str::from_utf8(token)?)?,
        };
    }
    Ok(cbor.into_writer())
}

fn number<'c>(cbor: &'c mut Cbor, text: &str) -> Result<&'c mut Cbor> {
    ensure!(text.len() <= MAX_DIGITS, "a number has more than {MAX_DIGITS} digits");
    if !text.contains(['.', 'e', 'E']) {
        return integer(cbor, text);
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = exponent.parse::<i32>().ok().and_then(|exponent| exponent.checked_sub(fraction.len() as i32));
    cbor.tag(Tag::new(4))?.array(2)?.i32(exponent.context("a number's exponent is too large")?)?;
    integer(cbor, &[whole, fraction].concat())
}

fn integer<'c>(cbor: &'c mut Cbor, digits: &str) -> Result<&'c mut Cbor> {
    if let Some(small) = digits.parse::<i128>().ok().and_then(|number| Int::try_from(number).ok()) {
        return Ok(cbor.int(small)?);
    }
    let (sign, mut magnitude) = digits.parse::<BigInt>()?.to_bytes_be();
    // The reader takes the bytes for two's complement.
    magnitude.insert(0, 0);
    Ok(cbor.tag(Tag::new(if sign == Sign::Minus { 3 } else { 2 }))?.bytes(&magnitude)?)
}
