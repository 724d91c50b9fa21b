//! The wire format: where a message's fields are in a datum, and how numbers are written.

use std::collections::BTreeMap;

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use super::types::{Integer, Message};

/// What is wrong with a datum. It completes "Protobuf that ...".
pub type Damage = &'static str;

const ENDS_TOO_SOON: Damage = "ends too soon";

/// Where one value of a field is in the datum, without its key or its length. It is small, since a datum can have one
/// for every two bytes.
#[derive(Clone, Copy, Default)]
pub struct Piece {
    /// The field's index in its message.
    pub field: u32,
    pub start: u32,
    pub end: u32,
}

impl Piece {
    /// It stands for a field that the record lacks. It has no bytes, and so reads as the default.
    pub fn absent(field: usize) -> Self {
        Self { field: field as u32, start: 0, end: 0 }
    }

    pub fn is_absent(self) -> bool {
        self.end == 0
    }

    pub fn bytes(self, datum: &[u8]) -> &[u8] {
        &datum[self.start as usize..self.end as usize]
    }
}

/// Reads the next field that the message's type knows, and moves the start of `body` past it.
pub fn next_piece(message: &Message, datum: &[u8], body: &mut Piece) -> Result<Option<Piece>, Damage> {
    let mut rest = body.bytes(datum);
    while !rest.is_empty() {
        let (number, wire_type) = key(&mut rest)?;
        let length = match wire_type {
            WireType::StartGroup => group_length(number, rest)?,
            _ => value_length(wire_type, &mut rest)?,
        };
        let start = body.end - rest.len() as u32;
        rest = &rest[length..];
        if wire_type == WireType::StartGroup {
            key(&mut rest)?;
        }
        body.start = body.end - rest.len() as u32;

        let Ok(index) = message.fields.binary_search_by_key(&number, |field| field.number) else { continue };
        let field = &message.fields[index];
        // A reader must take a list of numbers whether it is packed or not.
        let is_packed = wire_type == WireType::LengthDelimited && field.is_list() && field.kind.can_be_packed();
        if wire_type != field.kind.wire_type() && !is_packed {
            return Err("has a field of another type than its schema gives");
        }
        return Ok(Some(Piece { field: index as u32, start, end: start + length as u32 }));
    }
    Ok(None)
}

/// Of each oneof, keeps only what was set after all its other members. `pieces` from `first` on are one message's.
pub fn settle_oneofs(message: &Message, pieces: &mut Vec<Piece>, first: usize) {
    let oneof_of = |piece: &Piece| message.fields[piece.field as usize].oneof;
    let mut winners = BTreeMap::new();
    for piece in &pieces[first..] {
        if let Some(oneof) = oneof_of(piece)
            && winners.get(&oneof).is_none_or(|winner: &Piece| winner.field != piece.field)
        {
            winners.insert(oneof, *piece);
        }
    }
    let has_lost = |piece: &mut Piece| oneof_of(piece).is_some_and(|oneof| piece.start < winners[&oneof].start);
    pieces.extract_if(first.., has_lost).for_each(drop);
}

fn key(rest: &mut &[u8]) -> Result<(u32, WireType), Damage> {
    decode_key(rest).map_err(|_| "has an invalid field key")
}

/// How many bytes the next value has. Moves past its length, if it has one.
pub fn value_length(wire_type: WireType, rest: &mut &[u8]) -> Result<usize, Damage> {
    let length = match wire_type {
        WireType::Varint => {
            let mut after = *rest;
            varint(&mut after)?;
            (rest.len() - after.len()) as u64
        }
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => varint(rest)?,
        WireType::StartGroup | WireType::EndGroup => return Err("ends a group that has not started"),
    };
    if length > rest.len() as u64 { Err(ENDS_TOO_SOON) } else { Ok(length as usize) }
}

/// How many bytes come before the key that ends a group.
fn group_length(number: u32, bytes: &[u8]) -> Result<usize, Damage> {
    let mut rest = bytes;
    let mut inner_groups = 0;
    while !rest.is_empty() {
        let length = bytes.len() - rest.len();
        match key(&mut rest)? {
            (_, WireType::StartGroup) => inner_groups += 1,
            (_, WireType::EndGroup) if inner_groups > 0 => inner_groups -= 1,
            (ended, WireType::EndGroup) if ended == number => return Ok(length),
            (_, wire_type) => {
                let skipped = value_length(wire_type, &mut rest)?;
                rest = &rest[skipped..];
            }
        }
    }
    Err(ENDS_TOO_SOON)
}

fn varint(rest: &mut &[u8]) -> Result<u64, Damage> {
    let is_short = rest.len() < 10;
    decode_varint(rest).map_err(|_| if is_short { ENDS_TOO_SOON } else { "has a number of more than 64 bits" })
}

/// The bits of a number whose bytes have been found. No bytes stand for zero.
pub fn read_bits(wire_type: WireType, mut bytes: &[u8]) -> u64 {
    match wire_type {
        WireType::Varint if !bytes.is_empty() => decode_varint(&mut bytes).unwrap_or_default(),
        _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

pub fn write_bits(wire_type: WireType, bits: u64, out: &mut Vec<u8>) {
    match wire_type {
        WireType::ThirtyTwoBit => out.extend((bits as u32).to_le_bytes()),
        WireType::SixtyFourBit => out.extend(bits.to_le_bytes()),
        _ => encode_varint(bits, out),
    }
}

/// Puts their length before the bytes from `start` on.
pub fn insert_length(out: &mut Vec<u8>, start: usize) {
    let length = out.len() - start;
    encode_varint(length as u64, out);
    let added = out.len() - start - length;
    out[start..].rotate_right(added);
}

/// Makes the bytes from `start` on the value of a field, unless there are none.
pub fn make_field(out: &mut Vec<u8>, start: usize, number: u32) {
    let length = out.len() - start;
    if length > 0 {
        encode_key(number, WireType::LengthDelimited, out);
        encode_varint(length as u64, out);
        let added = out.len() - start - length;
        out[start..].rotate_right(added);
    }
}

impl Integer {
    pub fn read(self, bits: u64) -> i128 {
        let unzigzag = |bits: u64| i128::from(bits >> 1) ^ -i128::from(bits & 1);
        match self {
            Self::Int32 | Self::Sfixed32 => (bits as i32).into(),
            Self::Int64 | Self::Sfixed64 => (bits as i64).into(),
            Self::Uint32 | Self::Fixed32 => (bits as u32).into(),
            Self::Uint64 | Self::Fixed64 => bits.into(),
            Self::Sint32 => unzigzag((bits as u32).into()),
            Self::Sint64 => unzigzag(bits),
        }
    }

    /// The bits for a number, if it is in the type's range.
    pub fn bits(self, number: i128) -> Option<u64> {
        let bits = match self {
            Self::Sint32 | Self::Sint64 => (number << 1 ^ number >> 127) as u64,
            _ => number as u64,
        };
        (self.read(bits) == number).then_some(bits)
    }
}
