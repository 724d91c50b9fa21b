//! The forms of a record's value on a topic with no `format`: JSON text, and CBOR inside gzip.
//!
//! The [`Codec`] tells the forms apart. `gzip`, `cbor_read` and `cbor_write` do the work of the second, and the last
//! two share the constants in `cbor`.

mod cbor;
mod cbor_read;
mod cbor_write;
mod gzip;
#[cfg(test)]
mod tests;

use bytes::Bytes;

pub use self::gzip::{gunzip, gzip};
use super::bounds::Bounds;
use super::decoded::Body;
use super::malformed::Malformed;
use super::validated::Json;

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A form in which record values are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    CborGzip,
}

/// Turns record values into JSON objects and back. Parts see only the JSON.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    format: Format,
    bounds: Bounds,
}

impl Codec {
    /// `format` is the one to write. Any format is read, within `bounds`.
    pub fn new(format: Format, bounds: Bounds) -> Self {
        Self { format, bounds }
    }

    /// A codec that writes JSON text. It too reads any format.
    pub fn json(bounds: Bounds) -> Self {
        Self::new(Format::Json, bounds)
    }

    pub fn decode(&self, value: Option<&Bytes>) -> Body {
        let Some(value) = value else { return Body::Tombstone };
        match self.decode_object(value) {
            Ok(json) => Body::Object(json),
            Err(cause) => Body::Undecodable(cause),
        }
    }

    /// `json` must be validated text.
    #[inline]
    pub fn encode(&self, json: &Bytes) -> Result<Bytes, Malformed> {
        match self.format {
            Format::Json => Ok(json.clone()),
            Format::CborGzip => json_to_cbor_gzip(json),
        }
    }

    /// As [`encode`](Self::encode), which saves a copy of the handle.
    #[inline]
    pub fn encode_in_place(&self, json: &mut Bytes) -> Result<(), Malformed> {
        if self.format == Format::CborGzip {
            *json = json_to_cbor_gzip(json)?;
        }
        Ok(())
    }

    /// The memory that a value from [`encode`](Self::encode) takes, besides the text from which it was made.
    #[inline]
    pub fn allocated_bytes(&self, encoded: &Bytes) -> usize {
        match self.format {
            // The value shares the text's buffer.
            Format::Json => 0,
            Format::CborGzip => encoded.len(),
        }
    }

    #[inline]
    pub fn decode_object(&self, value: &Bytes) -> Result<Json, Malformed> {
        let text = if value.starts_with(GZIP_MAGIC) {
            cbor_gzip_to_json(value, self.bounds)?
        } else if value.starts_with(BYTE_ORDER_MARK) {
            value.slice(BYTE_ORDER_MARK.len()..)
        } else {
            value.clone()
        };
        self.bounds.parse(text)
    }
}

/// The text that it gives has yet to be validated.
fn cbor_gzip_to_json(value: &[u8], bounds: Bounds) -> Result<Bytes, Malformed> {
    let cbor = gunzip(value, bounds.size)?;
    match cbor_read::to_json(&cbor, bounds) {
        Ok(text) => Ok(text.into()),
        Err(error) => {
            let mut unreadable = Malformed::new(format_args!("gzip with unreadable CBOR: {error}"));
            unreadable.limit = error.downcast_ref::<Malformed>().and_then(|cause| cause.limit);
            Err(unreadable)
        }
    }
}

fn json_to_cbor_gzip(json: &[u8]) -> Result<Bytes, Malformed> {
    match cbor_write::from_json(json) {
        Ok(cbor) => Ok(gzip(&cbor).into()),
        Err(error) => Err(Malformed::new(format_args!("not writable as CBOR: {error}"))),
    }
}
