//! Writes a datum as JSON, with no tree in between.
//!
//! A field's values can be anywhere in a message, so each message is first cut into pieces, which are sorted by field.

use std::collections::BTreeMap;
use std::ops::Range;

use prost::encoding::WireType;

use super::output::{Fault, Output, Result};
use super::types::{Field, Form, Kind, Message, Types};
use super::well_known::{self, ANY_BYTES, ANY_TYPE, ANY_VALUE, Time};
use super::wire::{self, Piece};
use crate::limit::Limit;
use crate::message::{Bounds, Malformed};

/// An error names at most so many of the fields that lead to the damage.
const MAX_NAMED_FIELDS: usize = 8;

/// Some of [`Decoder::pieces`].
type Pieces = Range<usize>;

struct Decoder<'a> {
    types: &'a Types,
    datum: &'a [u8],
    /// The pieces of each message that is being written, the innermost last.
    pieces: Vec<Piece>,
    /// The fields that are being written. An error leaves them here.
    path: Vec<&'a str>,
    out: Output<'a>,
}

pub fn decode(types: &Types, id: usize, datum: &[u8], bounds: Bounds) -> std::result::Result<Vec<u8>, Malformed> {
    let end = u32::try_from(datum.len()).map_err(|_| Malformed::too_large(datum.len(), bounds.size))?;
    let mut decoder = Decoder {
        types,
        datum,
        pieces: vec![Piece { field: 0, start: 0, end }],
        path: Vec::new(),
        out: Output::new(&types.enums, bounds, 2 * datum.len()),
    };
    match decoder.message(&types.messages[id], 0..1).and_then(|()| decoder.out.check_size(0)) {
        Ok(()) => Ok(decoder.out.json),
        Err(Fault::TooDeep) => Err(Malformed::too_deep(bounds.depth)),
        Err(Fault::TooLarge) => {
            Err(Malformed::exceeded(Limit::MessageSize, format_args!("over {} bytes as JSON", bounds.size)))
        }
        Err(Fault::Damaged(damage)) if decoder.path.is_empty() => {
            Err(Malformed::new(format_args!("Protobuf that {damage}")))
        }
        Err(Fault::Damaged(damage)) => {
            let path = decoder.path[decoder.path.len().saturating_sub(MAX_NAMED_FIELDS)..].join(".");
            Err(Malformed::new(format_args!("Protobuf that {damage}, in `{path}`")))
        }
    }
}

impl<'a> Decoder<'a> {
    /// A message that is given several times has the fields of all its `bodies`.
    fn message(&mut self, message: &'a Message, bodies: Pieces) -> Result {
        let pieces = self.cut(message, bodies)?;
        let first = pieces.start;
        match message.form {
            Form::Bare => self.field(&message.fields[0], pieces)?,
            Form::Value if pieces.is_empty() => self.out.write(&()),
            Form::Value => self.single(message.fields[self.pieces[first].field as usize].kind, pieces)?,
            Form::Any => self.any(pieces)?,
            _ => {
                if !self.text_form(message.form, pieces.clone()) {
                    self.out.open(b'{')?;
                    self.members(message, pieces)?;
                    self.out.close(b'}');
                }
            }
        }
        self.pieces.truncate(first);
        Ok(())
    }

    /// Adds a message's pieces, in the order of its fields and then of the datum.
    fn cut(&mut self, message: &Message, bodies: Pieces) -> Result<Pieces> {
        let first = self.pieces.len();
        self.pieces.extend(message.always_shown.iter().map(|&field| Piece::absent(field)));
        for body in bodies {
            let mut body = self.pieces[body];
            while let Some(piece) = wire::next_piece(message, self.datum, &mut body)? {
                self.pieces.push(piece);
                // Each takes two bytes or more, both in the datum and in JSON.
                if self.pieces.len() - first > self.out.max_size / 2 + message.always_shown.len() {
                    return Err(Fault::TooLarge);
                }
            }
        }
        wire::settle_oneofs(message, &mut self.pieces, first);
        self.pieces[first..].sort_unstable_by_key(|piece| (piece.field, piece.start));
        Ok(first..self.pieces.len())
    }

    /// Those of a message's pieces that belong to one field.
    fn of_field(&self, pieces: &Pieces, field: u32) -> Pieces {
        let before = |field| pieces.start + self.pieces[pieces.clone()].partition_point(|piece| piece.field < field);
        before(field)..before(field + 1)
    }

    /// The bytes of the value that counts for a field that is no list.
    fn last(&self, pieces: Pieces) -> &'a [u8] {
        self.pieces[pieces].last().map_or(&[], |piece| piece.bytes(self.datum))
    }

    fn members(&mut self, message: &'a Message, mut pieces: Pieces) -> Result {
        while !pieces.is_empty() {
            let index = self.pieces[pieces.start].field;
            let own = self.of_field(&pieces, index);
            pieces.start = own.end;

            let field = &message.fields[index as usize];
            self.path.push(&field.name);
            self.out.name(&field.name)?;
            self.field(field, own)?;
            self.path.pop();
        }
        Ok(())
    }

    fn field(&mut self, field: &'a Field, mut pieces: Pieces) -> Result {
        if self.pieces[pieces.clone()].first().is_some_and(|piece| piece.is_absent()) {
            pieces.start += 1;
        }
        match field {
            _ if field.is_map() => self.map(self.types.entry(field), pieces),
            _ if field.is_list() => self.list(field.kind, pieces),
            _ => self.single(field.kind, pieces),
        }
    }

    fn single(&mut self, kind: Kind, pieces: Pieces) -> Result {
        match kind {
            Kind::Message(id) | Kind::Group(id) => self.message(&self.types.messages[id], pieces),
            _ => self.out.scalar(kind, self.last(pieces)),
        }
    }

    fn list(&mut self, kind: Kind, pieces: Pieces) -> Result {
        self.out.open(b'[')?;
        for at in pieces {
            if kind.can_be_packed() {
                self.numbers(kind, self.pieces[at].bytes(self.datum))?;
            } else {
                self.out.separate()?;
                self.single(kind, at..at + 1)?;
            }
        }
        self.out.close(b']');
        Ok(())
    }

    fn numbers(&mut self, kind: Kind, mut rest: &[u8]) -> Result {
        while !rest.is_empty() {
            let length = wire::value_length(kind.wire_type(), &mut rest)?;
            self.out.separate()?;
            self.out.scalar(kind, &rest[..length])?;
            rest = &rest[length..];
        }
        Ok(())
    }

    fn map(&mut self, entry: &'a Message, entries: Pieces) -> Result {
        self.out.open(b'{')?;
        for at in self.by_key(entry, entries)? {
            let pieces = self.cut(entry, at..at + 1)?;
            self.out.key(entry.fields[0].kind, self.last(self.of_field(&pieces, 0)))?;
            self.single(entry.fields[1].kind, self.of_field(&pieces, 1))?;
            self.pieces.truncate(pieces.start);
        }
        self.out.close(b'}');
        Ok(())
    }

    /// The last entry for each key, in the order of the keys.
    fn by_key(&mut self, entry: &Message, entries: Pieces) -> Result<Vec<usize>> {
        let kind = entry.fields[0].kind;
        let mut sorted = BTreeMap::new();
        for at in entries {
            let pieces = self.cut(entry, at..at + 1)?;
            let bytes = self.last(self.of_field(&pieces, 0));
            let key: (i128, &[u8]) = match kind {
                Kind::Integer(integer) => (integer.read(wire::read_bits(kind.wire_type(), bytes)), &[]),
                Kind::Bool => ((wire::read_bits(WireType::Varint, bytes) != 0).into(), &[]),
                _ => (0, bytes),
            };
            sorted.insert(key, at);
            self.pieces.truncate(pieces.start);
        }
        Ok(sorted.into_values().collect())
    }

    fn any(&mut self, pieces: Pieces) -> Result {
        let url = self.last(self.of_field(&pieces, 0));
        // Only the last value counts, since it is bytes and no message.
        let value = pieces.end - 1..pieces.end;

        self.out.open(b'{')?;
        if !url.is_empty() {
            self.out.name(ANY_TYPE)?;
            self.out.scalar(Kind::String, url)?;
        }
        match str::from_utf8(url).ok().and_then(|url| self.types.find_by_url(url)) {
            Some(message) if message.form == Form::Plain => {
                let pieces = self.cut(message, value)?;
                self.members(message, pieces)?;
            }
            Some(message) => {
                self.out.name(ANY_VALUE)?;
                self.message(message, value)?;
            }
            None if url.is_empty() && self.last(value.clone()).is_empty() => {}
            None => {
                self.out.name(ANY_BYTES)?;
                self.single(Kind::Bytes, value)?;
            }
        }
        self.out.close(b'}');
        Ok(())
    }

    /// Writes a time or a mask as a string, if it has that form. One that is out of range keeps its fields.
    fn text_form(&mut self, form: Form, pieces: Pieces) -> bool {
        let number = |field| wire::read_bits(WireType::Varint, self.last(self.of_field(&pieces, field)));
        let time = || Time { seconds: number(0) as i64, nanos: number(1) as i32 };
        let text = match form {
            Form::Timestamp => time().timestamp_text(),
            Form::Duration => time().duration_text(),
            Form::FieldMask => {
                let paths = self.pieces[pieces.clone()].iter().filter(|piece| !piece.is_absent());
                well_known::mask_text(paths.map(|piece| piece.bytes(self.datum)))
            }
            _ => None,
        };
        text.map(|text| self.out.write(&text)).is_some()
    }
}
