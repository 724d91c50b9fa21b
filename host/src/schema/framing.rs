//! Confluent's framing, which says with which of a registry's schemas a key or a value was written.
//!
//! A frame is byte 0 and a 32-bit id, or byte 1 and a GUID. For Protobuf the indexes of the message's type follow.
//! The frame comes before the datum, or else is the value of a header.

use std::fmt;

use prost::encoding::{decode_varint, encode_varint};
use uuid::Uuid;

use crate::message::Malformed;

/// The header that holds the frame of a record's value.
pub const VALUE_SCHEMA_HEADER: &str = "__value_schema_id";
/// The header that holds the frame of a record's key.
pub const KEY_SCHEMA_HEADER: &str = "__key_schema_id";

const NUMBER_MAGIC: u8 = 0;
const GUID_MAGIC: u8 = 1;
/// No `.proto` file nests its messages deeper.
const MAX_INDEXES: usize = 100;

/// What a registry knows a schema by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}

/// A key or a value whose frame has been read as far as the id. The schema's type decides about the rest.
#[derive(Clone, Copy, Debug)]
pub struct Framed<'a> {
    pub id: SchemaId,
    after_id: &'a [u8],
    /// The whole key or value, if the frame is in a header.
    unprefixed: Option<&'a [u8]>,
}

impl<'a> Framed<'a> {
    /// Takes the frame from `header` if there is one, and else from the start of `bytes`.
    #[inline]
    pub fn read(bytes: &'a [u8], header: Option<&'a [u8]>) -> Option<Self> {
        let (id, after_id) = match header.unwrap_or(bytes).split_first()? {
            (&NUMBER_MAGIC, rest) => {
                let (number, after_id) = rest.split_first_chunk()?;
                (SchemaId::Number(u32::from_be_bytes(*number)), after_id)
            }
            (&GUID_MAGIC, rest) => {
                let (guid, after_id) = rest.split_first_chunk()?;
                (SchemaId::Guid(Uuid::from_bytes(*guid)), after_id)
            }
            _ => return None,
        };
        Some(Self { id, after_id, unprefixed: header.map(|_| bytes) })
    }

    /// The datum, for a frame that has no indexes.
    #[inline]
    pub fn datum(&self) -> &'a [u8] {
        self.unprefixed.unwrap_or(self.after_id)
    }

    /// The indexes of a Protobuf message's type, and the message.
    pub fn indexes_and_datum(&self) -> Result<(Vec<usize>, &'a [u8]), Malformed> {
        let mut rest = self.after_id;
        let indexes =
            take_indexes(&mut rest).ok_or_else(|| Malformed::new("framed with unreadable message indexes"))?;
        Ok((indexes, self.unprefixed.unwrap_or(rest)))
    }
}

/// The frame to put before each datum. Only Protobuf has `indexes`.
pub fn prefix(id: u32, indexes: Option<&[usize]>) -> Vec<u8> {
    let mut prefix = vec![NUMBER_MAGIC];
    prefix.extend(id.to_be_bytes());
    match indexes {
        None => {}
        // The first message of a file is the usual one, and has a short form.
        Some([0]) => prefix.push(0),
        Some(indexes) => {
            put_zigzag(indexes.len(), &mut prefix);
            indexes.iter().for_each(|&index| put_zigzag(index, &mut prefix));
        }
    }
    prefix
}

fn take_indexes(rest: &mut &[u8]) -> Option<Vec<usize>> {
    match take_zigzag(rest)? {
        0 => Some(vec![0]),
        count @ ..=MAX_INDEXES => (0..count).map(|_| take_zigzag(rest)).collect(),
        _ => None,
    }
}

/// Gives none for a negative number.
fn take_zigzag(rest: &mut &[u8]) -> Option<usize> {
    let zigzag = decode_varint(rest).ok()?;
    if zigzag % 2 == 0 { usize::try_from(zigzag / 2).ok() } else { None }
}

fn put_zigzag(number: usize, out: &mut Vec<u8>) {
    encode_varint(2 * number as u64, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_reads_back_from_a_prefix_and_from_a_header_but_not_when_it_is_cut_short() {
        let random = &mut fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let id = random.u32(..);
            let indexes: Vec<_> = (0..random.usize(1..4)).map(|_| [0, 1, 64, 9000][random.usize(..4)]).collect();
            let datum: Vec<_> = (0..random.usize(..4)).map(|_| random.u8(..2)).collect();
            let frame = prefix(id, Some(&indexes));

            let prefixed = [&frame[..], &datum].concat();
            for framed in [Framed::read(&prefixed, None), Framed::read(&datum, Some(&frame))] {
                let framed = framed.unwrap();
                assert_eq!(framed.id, SchemaId::Number(id));
                assert_eq!(framed.indexes_and_datum().unwrap(), (indexes.clone(), &datum[..]));
            }
            let cut = &frame[..random.usize(..frame.len())];
            assert!(Framed::read(cut, None).is_none_or(|framed| framed.indexes_and_datum().is_err()));
        }
    }

    #[test]
    fn indexes_are_zigzag_and_neither_negative_nor_countless() {
        assert_eq!(hex::encode(prefix(268, Some(&[1, 1, 0]))), "000000010c06020200");
        assert_eq!(hex::encode(prefix(268, Some(&[0]))), "000000010c00");
        for indexes in ["01", "0201", "feffffffffffffff7f00"] {
            let bytes = hex::decode(format!("000000010c{indexes}")).unwrap();
            assert!(Framed::read(&bytes, None).unwrap().indexes_and_datum().is_err(), "{indexes}");
        }
    }
}
