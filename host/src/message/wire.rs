//! The two forms of a record's value: JSON text, and CBOR inside gzip.

use std::cell::RefCell;

use bytes::Bytes;
use libdeflater::{CompressionLvl, Compressor, Decompressor};

use super::{Body, Json, Malformed, cbor_read, cbor_write};
use crate::limit::Limit;

/// The longest number that crosses between JSON and CBOR, since converting one takes quadratic time.
pub(super) const MAX_DIGITS: usize = 10_000;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    CborGzip,
}

/// How large a message may be, after decompression.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub size: usize,
    pub depth: usize,
}

impl Bounds {
    pub fn parse(self, text: Bytes) -> Result<Json, Malformed> {
        admit(text.len(), self.size)?;
        Json::parse(text, self.depth)
    }
}

fn admit(size: usize, limit: usize) -> Result<(), Malformed> {
    if size > limit {
        return Err(Malformed::exceeded(Limit::MessageSize, format_args!("{size} bytes, over the limit of {limit}")));
    }
    Ok(())
}

/// Turns record values into JSON objects and back. Parts see only the JSON.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    format: Format,
    bounds: Bounds,
}

impl Codec {
    /// `format` is the one to write. Any format is read.
    pub fn new(format: Format, bounds: Bounds) -> Self {
        Self { format, bounds }
    }

    pub fn decode(&self, value: Option<&Bytes>) -> Body {
        decode(value, self.bounds)
    }

    /// `json` must be validated text.
    pub fn encode(&self, json: &Bytes) -> Result<Bytes, Malformed> {
        encode(json, self.format)
    }
}

pub fn decode(value: Option<&Bytes>, bounds: Bounds) -> Body {
    let Some(value) = value else { return Body::Tombstone };
    let text = if value.starts_with(GZIP_MAGIC) {
        gunzip(value, bounds.size).and_then(|cbor| from_cbor(&cbor, bounds))
    } else if value.starts_with(BYTE_ORDER_MARK) {
        Ok(value.slice(BYTE_ORDER_MARK.len()..))
    } else {
        Ok(value.clone())
    };
    text.and_then(|text| bounds.parse(text)).map_or_else(Body::Undecodable, Body::Object)
}

fn from_cbor(cbor: &[u8], bounds: Bounds) -> Result<Bytes, Malformed> {
    cbor_read::to_json(cbor, bounds).map(Bytes::from).map_err(|error| {
        let mut unreadable = Malformed::new(format_args!("gzip with unreadable CBOR: {error}"));
        unreadable.limit = error.downcast_ref::<Malformed>().and_then(|cause| cause.limit);
        unreadable
    })
}

/// Writes validated JSON text in a wire format.
pub fn encode(json: &Bytes, format: Format) -> Result<Bytes, Malformed> {
    match format {
        Format::Json => Ok(json.clone()),
        Format::CborGzip => match cbor_write::from_json(json) {
            Ok(cbor) => Ok(gzip(&cbor).into()),
            Err(error) => Err(Malformed::new(format_args!("not writable as CBOR: {error}"))),
        },
    }
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    thread_local!(static COMPRESSOR: RefCell<Compressor> = RefCell::new(Compressor::new(CompressionLvl::new(1).unwrap_or_default())));
    COMPRESSOR.with_borrow_mut(|compressor| {
        let mut packed = vec![0; compressor.gzip_compress_bound(plain.len())];
        let length = compressor.gzip_compress(plain, &mut packed).expect("the buffer has the size of the bound");
        packed.truncate(length);
        packed
    })
}

/// Unpacks no more than the trailer declares, so a bomb is refused before it costs anything.
pub fn gunzip(packed: &[u8], limit: usize) -> Result<Vec<u8>, Malformed> {
    const BEST_RATIO: usize = 1032;
    thread_local!(static DECOMPRESSOR: RefCell<Decompressor> = RefCell::new(Decompressor::new()));
    let damaged = || Malformed::new("damaged gzip");
    let declared = packed.last_chunk().map(|size| u32::from_le_bytes(*size) as usize);
    let declared = declared.filter(|size| size / BEST_RATIO <= packed.len()).ok_or_else(damaged)?;
    admit(declared, limit)?;
    let mut plain = vec![0; declared];
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.gzip_decompress(packed, &mut plain))
        .map_err(|_| damaged())?;
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::message::random;

    const BOUNDS: Bounds = Bounds { size: 1 << 20, depth: 128 };

    fn read(value: impl Into<Bytes>) -> Result<String, String> {
        match decode(Some(&value.into()), BOUNDS) {
            Body::Object(json) => Ok(String::from_utf8(json.bytes().to_vec()).unwrap()),
            Body::Undecodable(cause) => Err(cause.to_string()),
            Body::Tombstone => unreachable!(),
        }
    }

    fn vectors(section: &str) -> Vec<Value> {
        let all: Value = serde_json::from_str(include_str!("../../tests/vectors/wire.json")).unwrap();
        all[section].as_array().unwrap().clone()
    }

    fn bytes(text: &Value) -> Vec<u8> {
        hex::decode(text.as_str().unwrap()).unwrap()
    }

    #[test]
    fn reads_what_json_streams_writes() {
        for vector in vectors("written") {
            assert_eq!(read(bytes(&vector["wire"])).unwrap(), vector["json"]);
        }
    }

    #[test]
    fn reads_and_refuses_what_json_streams_does() {
        // Through a tree, which keeps digits and resolves a repeated name.
        let tree = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        for vector in vectors("read") {
            assert_eq!(
                read(gzip(&bytes(&vector["cbor"]))).ok().as_deref().map(tree),
                vector["json"].as_str().map(tree),
                "{vector}"
            );
        }
    }

    #[test]
    fn writes_numbers_in_the_forms_that_json_streams_reads() {
        for (number, cbor) in [
            ("-1", "20"),
            ("18446744073709551615", "1bffffffffffffffff"),
            ("-18446744073709551616", "3bffffffffffffffff"),
            ("18446744073709551616", "c24a00010000000000000000"),
            ("-18446744073709551617", "c34a00010000000000000001"),
            ("1.0", "c482200a"),
            ("-1.5", "c482202e"),
            ("1e3", "c4820301"),
        ] {
            let written = cbor_write::from_json(format!("{{\"a\":{number}}}").as_bytes()).unwrap();
            assert_eq!(hex::encode(written), format!("bf6161{cbor}ff"));
        }
    }

    #[test]
    fn any_object_survives_cbor_and_damaged_cbor_never_panics() {
        let random = &mut fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let text = random::object(random, 2).to_string();
            assert_eq!(read(encode(&text.clone().into(), Format::CborGzip).unwrap()).unwrap(), text);
            let mut cbor = cbor_write::from_json(text.as_bytes()).unwrap();
            random::damage(random, &mut cbor);
            if let Ok(text) = read(gzip(&cbor)) {
                serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap();
            }
        }
    }

    #[test]
    fn small_fractions_keep_their_digits() {
        for number in ["0.001", "-0.10", "1e-400", "0.0"] {
            let text = format!("{{\"a\":{number}}}");
            assert_eq!(read(encode(&text.clone().into(), Format::CborGzip).unwrap()).unwrap(), text);
        }
    }

    #[test]
    fn bombs_are_refused_by_name() {
        assert!(read(gzip(&vec![0; 2 << 20])).unwrap_err().contains("limits.messageSize"));
        assert!(read(gzip(&[0x81; 10_000])).unwrap_err().contains("limits.messageDepth"));
        let mut lying = gzip(&vec![0; 2 << 20]);
        lying.splice(lying.len() - 4.., 10_u32.to_le_bytes());
        assert_eq!(read(lying).unwrap_err(), "damaged gzip");
    }

    #[test]
    fn a_passed_limit_is_carried_in_either_form() {
        let limit = |value: Vec<u8>| match decode(Some(&value.into()), Bounds { size: 1000, depth: 8 }) {
            Body::Undecodable(cause) => cause.limit,
            _ => unreachable!(),
        };
        // The `false`s of this array are five times as long in JSON.
        let growing = [&[0x9f][..], &[0xf4; 500]].concat();
        let deep = format!("{{\"a\":{}", "[".repeat(20)).into_bytes();
        assert_eq!([vec![b' '; 2000], gzip(&[0; 2000]), gzip(&growing)].map(limit), [Some(Limit::MessageSize); 3]);
        assert_eq!([deep, gzip(&[0x81; 20])].map(limit), [Some(Limit::MessageDepth); 2]);
        assert_eq!([b"{".to_vec(), gzip(&[0x81])].map(limit), [None; 2]);
    }

    #[test]
    fn a_byte_order_mark_is_dropped() {
        assert_eq!(read(&b"\xef\xbb\xbf{}"[..]).unwrap(), "{}");
    }
}
