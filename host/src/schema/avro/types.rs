//! A schema in the form that the decoder and the encoder walk. Types refer to each other by index, so they can recur.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use wide::u8x16;

use super::decimal::Decimal;
use super::time::Time;
use super::wire::{self, SHORT_BYTES};

pub const UUID_BYTES: usize = 16;
pub const DURATION_BYTES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeId(usize);

#[derive(Default)]
pub struct Types {
    types: Vec<Type>,
    names: Vec<String>,
}

impl Types {
    pub fn add(&mut self, name: &str, kind: Type) -> TypeId {
        self.types.push(kind);
        self.names.push(name.to_owned());
        TypeId(self.types.len() - 1)
    }

    pub fn default_bytes(&self) -> usize {
        let fields = self.types.iter().flat_map(|kind| match kind {
            Type::Record(record) => &record.fields[..],
            _ => &[],
        });
        fields.flat_map(|field| &field.default).map(|default| default.len()).sum()
    }

    /// What a union calls this branch: a full name, or a word such as `long` or `array`.
    pub fn name(&self, id: TypeId) -> &str {
        &self.names[id.0]
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    #[inline]
    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

impl IndexMut<TypeId> for Types {
    fn index_mut(&mut self, id: TypeId) -> &mut Type {
        &mut self.types[id.0]
    }
}

#[repr(u8)]
pub enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    /// A float in a union that also has a double. It is shown with a double's digits, or its 0.1 would come back as
    /// the double 0.1, which is another number.
    WideFloat,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Decimal(Decimal),
    Time(Time),
    UuidString,
    UuidFixed,
    /// It is laid out as a record of three `DurationPart`s.
    Duration(Box<Record>),
    /// Four bytes, unsigned and little-endian.
    DurationPart,
    Enum(Box<Enum>),
    Array(TypeId),
    Map(TypeId),
    Record(Box<Record>),
    Union(Box<[TypeId]>),
}

impl Type {
    pub fn is_named(&self) -> bool {
        matches!(self, Self::Record(_) | Self::Enum(_)) || self.fixed_size().is_some()
    }

    /// Whether it is `bytes`, with or without a logical type.
    pub fn is_bytes(&self) -> bool {
        matches!(self, Self::Bytes | Self::Decimal(Decimal { fixed_size: None, .. }))
    }

    /// The size of a `fixed`, with or without a logical type.
    pub fn fixed_size(&self) -> Option<usize> {
        match self {
            Self::Fixed(size) => Some(*size),
            Self::Decimal(decimal) => decimal.fixed_size,
            Self::UuidFixed => Some(UUID_BYTES),
            Self::Duration(_) => Some(DURATION_BYTES),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Record {
    pub fields: Vec<Field>,
    pub by_name: HashMap<Box<[u8]>, FieldName>,
}

/// What a member's name means to a record.
#[derive(Clone, Copy)]
pub struct FieldName {
    pub index: usize,
    pub is_alias: bool,
}

pub struct Field {
    pub name: String,
    pub label: Label,
    pub type_id: TypeId,
    /// What is written if the field is missing.
    pub default: Option<Box<[u8]>>,
}

/// A field's name as JSON text, with a colon after it.
pub struct Label {
    /// The text, with zeros after it up to `SHORT_BYTES`.
    padded: Box<[u8]>,
    pub length: usize,
}

impl Label {
    fn of(name: &str) -> Self {
        let mut padded = format!("{}:", quote(name)).into_bytes();
        let length = padded.len();
        padded.resize(length.max(SHORT_BYTES), 0);
        Self { padded: padded.into(), length }
    }

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        wire::append_start(&self.padded, self.length, out);
    }

    #[inline(always)]
    pub fn starts(&self, json: &[u8]) -> bool {
        match (self.padded.as_array::<SHORT_BYTES>(), json.first_chunk()) {
            (Some(label), Some(chunk)) => {
                let equal = u8x16::from_array(*label).simd_eq(u8x16::from_array(*chunk));
                equal.to_bitmask().trailing_ones() as usize >= self.length
            }
            _ => json.starts_with(&self.padded[..self.length]),
        }
    }
}

impl Record {
    /// Adds a field with no default, unless the name is taken.
    pub fn add(&mut self, name: &str, type_id: TypeId) -> bool {
        let meaning = FieldName { index: self.fields.len(), is_alias: false };
        self.fields.push(Field { name: name.to_owned(), label: Label::of(name), type_id, default: None });
        self.by_name.insert(name.as_bytes().into(), meaning).is_none_or(|earlier| earlier.is_alias)
    }

    /// Gives the last field another name, unless the name is taken.
    pub fn add_alias(&mut self, alias: &str) {
        let meaning = FieldName { index: self.fields.len() - 1, is_alias: true };
        self.by_name.entry(alias.as_bytes().into()).or_insert(meaning);
    }
}

pub struct Enum {
    /// Each symbol as JSON text.
    pub quoted: Vec<String>,
    pub by_symbol: HashMap<Box<[u8]>, usize>,
}

impl Enum {
    pub fn new(symbols: &[&str]) -> Self {
        Self {
            quoted: symbols.iter().copied().map(quote).collect(),
            by_symbol: symbols.iter().enumerate().map(|(index, symbol)| (symbol.as_bytes().into(), index)).collect(),
        }
    }
}

fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
