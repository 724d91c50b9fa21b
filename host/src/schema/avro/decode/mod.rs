//! Writes JSON text as it reads an Avro datum.
//!
//! Inlining is forced only in an optimised build. In another, it would take too much stack at each level of nesting.

mod fault;
mod input;
mod show;

use super::decimal::{Decimal, MAX_DIGITS};
use super::types::{Record, Type, TypeId, Types};
use super::wire;
use crate::limit::Limit;
use crate::message::{Bounds, KnownMembers, Malformed};
use crate::schema::datum::Datum;
use crate::schema::number::show_float;
use fault::{Fault, Result};
use input::Input;

/// An element and its comma take at least so many bytes of JSON.
const MIN_ELEMENT_BYTES: u64 = 2;

pub fn decode(types: &Types, root: TypeId, datum: &[u8], bounds: Bounds) -> std::result::Result<Datum, Malformed> {
    let likely_size = (datum.len() * 2 + 256).min(bounds.size);
    let mut decoder = Decoder {
        types,
        input: Input(datum),
        out: Vec::with_capacity(likely_size),
        bounds,
        depth: 0,
        known_members: KnownMembers::default(),
    };
    match decoder.datum(root) {
        Ok(is_record) => {
            Ok(Datum { json: decoder.out, is_record, known_members: is_record.then_some(decoder.known_members) })
        }
        Err(fault) => Err(fault.into_malformed()),
    }
}

struct Decoder<'a> {
    types: &'a Types,
    input: Input<'a>,
    out: Vec<u8>,
    bounds: Bounds,
    depth: usize,
    known_members: KnownMembers,
}

impl<'a> Decoder<'a> {
    /// Reads all the bytes, and tells whether they were a record.
    fn datum(&mut self, root: TypeId) -> Result<bool> {
        let kind = self.resolve(root)?;
        self.value_of(kind)?;
        self.need_room(0)?;
        match self.input.0.len() {
            0 => Ok(matches!(kind, Type::Record(_))),
            1 => Err(Fault::new("has 1 byte left over after its datum")),
            count => Err(Fault::new(format_args!("has {count} bytes left over after its datum"))),
        }
    }

    /// The type of the next value. For a union, that reads which branch it has.
    #[inline(always)]
    fn resolve(&mut self, id: TypeId) -> Result<&'a Type> {
        let types = self.types;
        match &types[id] {
            Type::Union(branches) => Ok(&types[*self.input.choice(branches, "has a branch that its union lacks")?]),
            kind => Ok(kind),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, id: TypeId) -> Result<()> {
        let kind = self.resolve(id)?;
        self.value_of(kind)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value_of(&mut self, kind: &Type) -> Result<()> {
        match kind {
            Type::String | Type::UuidString => self.string(),
            Type::Record(record) | Type::Duration(record) => self.record(record),
            Type::Array(items) => self.blocks(*b"[]", |decoder| decoder.value(*items)),
            Type::Map(values) => self.blocks(*b"{}", |decoder| {
                decoder.string()?;
                decoder.out.push(b':');
                decoder.value(*values)
            }),
            _ => self.scalar(kind),
        }
    }

    /// It is apart from `value_of`, so that its variables take no room on the stack at each level of nesting.
    #[inline(never)]
    fn scalar(&mut self, kind: &Type) -> Result<()> {
        match kind {
            Type::Null => self.out.extend_from_slice(b"null"),
            Type::Boolean => match self.input.chunk()? {
                [0] => self.out.extend_from_slice(b"false"),
                [1] => self.out.extend_from_slice(b"true"),
                _ => return Err(Fault::new("has a boolean that is neither 0 nor 1")),
            },
            Type::Int => show::integer(self.input.int()?, &mut self.out),
            Type::Long => show::integer(self.input.long()?, &mut self.out),
            Type::DurationPart => show::integer(u32::from_le_bytes(self.input.chunk()?).into(), &mut self.out),
            Type::Float => show_float(f32::from_le_bytes(self.input.chunk()?), &mut self.out),
            Type::WideFloat => show_float(f64::from(f32::from_le_bytes(self.input.chunk()?)), &mut self.out),
            Type::Double => show_float(f64::from_le_bytes(self.input.chunk()?), &mut self.out),
            Type::Bytes => self.input.length().and_then(|length| self.base64(length))?,
            Type::Fixed(size) => self.base64(*size)?,
            Type::Decimal(decimal) => self.decimal(*decimal)?,
            Type::Time(time) => {
                let count = if time.is_int() { self.input.int()? } else { self.input.long()? };
                time.show(count, &mut self.out);
            }
            Type::UuidFixed => show::uuid(self.input.chunk()?, &mut self.out),
            Type::Enum(symbols) => {
                let quoted = self.input.choice(&symbols.quoted, "has a symbol that its enum lacks")?;
                self.out.extend_from_slice(quoted.as_bytes());
            }
            _ => unreachable!("a union is resolved first, and `value_of` has the other types"),
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string(&mut self) -> Result<()> {
        let length = self.input.length()?;
        let with_rest = self.input.0;
        let bytes = self.input.take(length)?;
        self.need_room(length)?;
        if !show::is_plain(with_rest, length) {
            return self.escaped_string(bytes);
        }
        self.out.push(b'"');
        wire::append_start(with_rest, length, &mut self.out);
        self.out.push(b'"');
        Ok(())
    }

    #[inline(never)]
    fn escaped_string(&mut self, bytes: &[u8]) -> Result<()> {
        let text = str::from_utf8(bytes).map_err(|_| Fault::new("has a string that is not UTF-8"))?;
        self.need_room(show::escaped_length(text))?;
        show::string(text, &mut self.out);
        Ok(())
    }

    #[inline(never)]
    fn base64(&mut self, length: usize) -> Result<()> {
        let bytes = self.input.take(length)?;
        self.need_room(length / 3 * 4)?;
        show::base64(bytes, &mut self.out);
        Ok(())
    }

    #[inline(never)]
    fn decimal(&mut self, decimal: Decimal) -> Result<()> {
        let length = decimal.fixed_size.map_or_else(|| self.input.length(), Ok)?;
        let shown = decimal.show(self.input.take(length)?, &mut self.out);
        shown.map_err(|_| Fault::new(format_args!("has a decimal of more than {MAX_DIGITS} digits")))
    }

    #[inline(never)]
    fn record(&mut self, record: &Record) -> Result<()> {
        self.open(b'{')?;
        for field in &record.fields {
            field.label.write(&mut self.out);
            let start = self.out.len();
            self.value(field.type_id).map_err(|fault| fault.in_field(&field.name))?;
            if self.depth == 1 {
                self.known_members.note(&field.name, start..self.out.len());
            }
            self.end_item()?;
        }
        self.close(b'}');
        Ok(())
    }

    /// Reads an array or a map.
    #[inline(never)]
    fn blocks(&mut self, [opening, closing]: [u8; 2], item: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        self.open(opening)?;
        loop {
            let count = self.input.long()?;
            if count == 0 {
                break;
            }
            if count < 0 {
                // The block's size in bytes follows, for readers that skip it.
                self.input.length()?;
            }
            // Nulls and empty records take no bytes, so only the output bounds their count.
            self.need_room(count.unsigned_abs().saturating_mul(MIN_ELEMENT_BYTES) as usize)?;
            for _ in 0..count.unsigned_abs() {
                item(self)?;
                self.end_item()?;
            }
        }
        self.close(closing);
        Ok(())
    }

    #[inline]
    fn open(&mut self, bracket: u8) -> Result<()> {
        if self.depth == self.bounds.depth {
            return Err(Fault::of(Malformed::too_deep(self.bounds.depth)));
        }
        self.depth += 1;
        self.out.push(bracket);
        Ok(())
    }

    #[inline]
    fn end_item(&mut self) -> Result<()> {
        self.out.push(b',');
        self.need_room(0)
    }

    /// The bracket takes the place of the last item's comma.
    #[inline]
    fn close(&mut self, bracket: u8) {
        self.depth -= 1;
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    #[inline]
    fn need_room(&self, bytes: usize) -> Result<()> {
        if self.out.len().saturating_add(bytes) > self.bounds.size { Err(self.too_large()) } else { Ok(()) }
    }

    #[cold]
    fn too_large(&self) -> Box<Fault> {
        let what = format_args!("Avro that comes to more than {} bytes of JSON", self.bounds.size);
        Fault::of(Malformed::exceeded(Limit::MessageSize, what))
    }
}
