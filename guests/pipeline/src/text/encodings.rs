//! Base64, and the encoding of forms, over UTF-8.

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, PAD};

use crate::failure::{Failure, Result};

/// Like Java, it reads text without its padding too.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent).with_decode_allow_trailing_bits(true),
);

pub fn base64_encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64.encode(bytes)
}

pub fn bytes_of_base64(text: &str) -> Result<Vec<u8>> {
    BASE64.decode(text).map_err(|_| Failure::new("the text is not Base64"))
}

pub fn base64_decode(text: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes_of_base64(text)?).into())
}

pub fn uri_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub fn uri_decode(text: &str) -> Result<String> {
    let starts_with_hex = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(starts_with_hex) {
        return Err(Failure::new("the text has a `%` without two hexadecimal digits"));
    }
    Ok(percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into())
}
