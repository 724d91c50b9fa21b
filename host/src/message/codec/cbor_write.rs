//! Validated JSON text to CBOR that JSON Streams reads, with every digit kept.

use anyhow::{Context, Result, ensure};
use minicbor::Encoder;
use minicbor::data::{Int, Tag};
use num_bigint::{BigInt, Sign};

use super::cbor::{DECIMAL_TAG, MAX_DIGITS, NEGATIVE_BIGNUM_TAG, POSITIVE_BIGNUM_TAG};
use crate::message::json;

/// CBOR that is being written.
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
            b't' => cbor.bool(true)?,
            b'f' => cbor.bool(false)?,
            b'n' => cbor.null()?,
            _ => write_number(&mut cbor, str::from_utf8(token)?)?,
        };
    }
    Ok(cbor.into_writer())
}

/// A number with a point or an exponent becomes a decimal, since a float would lose digits.
fn write_number<'c>(cbor: &'c mut Cbor, text: &str) -> Result<&'c mut Cbor> {
    ensure!(text.len() <= MAX_DIGITS, "a number has more than {MAX_DIGITS} digits");
    if !text.contains(['.', 'e', 'E']) {
        return write_integer(cbor, text);
    }

    let (mantissa, written_exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let written_exponent = written_exponent.parse::<i32>().ok();
    let exponent = written_exponent
        .and_then(|exponent| exponent.checked_sub(fraction.len() as i32))
        .context("a number's exponent is too large")?;

    cbor.tag(Tag::new(DECIMAL_TAG))?.array(2)?.i32(exponent)?;
    write_integer(cbor, &[whole, fraction].concat())
}

fn write_integer<'c>(cbor: &'c mut Cbor, digits: &str) -> Result<&'c mut Cbor> {
    if let Ok(number) = digits.parse::<i128>()
        && let Ok(small) = Int::try_from(number)
    {
        return Ok(cbor.int(small)?);
    }

    let (sign, mut magnitude) = digits.parse::<BigInt>()?.to_bytes_be();
    // The reader takes the bytes for two's complement, so a leading zero keeps them positive.
    magnitude.insert(0, 0);
    let tag = if sign == Sign::Minus { NEGATIVE_BIGNUM_TAG } else { POSITIVE_BIGNUM_TAG };
    Ok(cbor.tag(Tag::new(tag))?.bytes(&magnitude)?)
}
