//! Writes JSON as a datum. Fields go in the order of their numbers and maps in the order of their keys, so equal values
//! give equal bytes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use prost::encoding::{WireType, encode_key, encode_varint};

use super::scalar;
use super::types::{Count, Field, Form, Kind, Message, Types};
use super::well_known::{self, ANY_BYTES, ANY_TYPE, ANY_VALUE, Time};
use super::wire;
use crate::message::json;
use crate::schema::datum::{Misfit, UnknownFields};
use crate::schema::number::{NumberFault, scaled};

type Result<T = ()> = std::result::Result<T, Misfit>;

/// The members of a map by their keys, each with its name as JSON and its value.
type Entries<'j> = BTreeMap<(i128, Cow<'j, str>), (&'j [u8], &'j [u8])>;

struct Encoder<'a> {
    types: &'a Types,
    unknown: UnknownFields,
    out: &'a mut Vec<u8>,
}

pub fn encode(types: &Types, id: usize, json: &[u8], unknown: UnknownFields, out: &mut Vec<u8>) -> Result {
    Encoder { types, unknown, out }.message(&types.messages[id], json)
}

impl Encoder<'_> {
    fn message(&mut self, message: &Message, value: &[u8]) -> Result {
        match message.form {
            Form::Bare => self.field(&message.fields[0], value),
            Form::Value => self.field(&message.fields[member_of_value(value)], value),
            Form::Any if is_object(value) => self.any(value),
            _ if is_object(value) => self.fields(message, value, None),
            Form::Timestamp => timestamp(value).map(|time| self.time(time)),
            Form::Duration => duration(value).map(|time| self.time(time)),
            Form::FieldMask => self.mask(value),
            Form::Plain | Form::Any => Err(Misfit::wrong_type(value, "an object")),
        }
    }

    /// The member named `skipped` is no field.
    fn fields(&mut self, message: &Message, object: &[u8], skipped: Option<&str>) -> Result {
        for (index, value) in self.given_fields(message, object, skipped)? {
            let field = &message.fields[index];
            self.field(field, value).map_err(|misfit| misfit.in_field(&field.name))?;
        }
        Ok(())
    }

    /// The value of each field that is set, by the field's index.
    fn given_fields<'j>(
        &self,
        message: &Message,
        object: &'j [u8],
        skipped: Option<&str>,
    ) -> Result<Vec<(usize, &'j [u8])>> {
        let mut given = BTreeMap::new();
        for (name, value) in json::members(object) {
            let name = name_text(name);
            match message.by_name.get(&*name) {
                Some(&index) if value == b"null" && !self.holds_null(&message.fields[index]) => given.remove(&index),
                Some(&index) => given.insert(index, value),
                None if skipped == Some(&name) || self.unknown.drops(name.as_bytes()) => None,
                None => return Err(Misfit::unknown_field(&name)),
            };
        }

        if let Some(&missing) = message.required.iter().find(|index| !given.contains_key(index)) {
            return Err(Misfit::new("is missing, and the schema requires it").in_field(&message.fields[missing].name));
        }

        let mut oneofs = BTreeSet::new();
        let fields = given.keys().map(|&index| &message.fields[index]);
        if let Some(second) = fields.clone().find(|field| field.oneof.is_some_and(|oneof| !oneofs.insert(oneof))) {
            let first = fields.clone().find(|field| field.oneof == second.oneof).unwrap_or(second);
            let problem = format!("is set along with `{}`, and their oneof takes only one", first.name);
            return Err(Misfit::new(problem).in_field(&second.name));
        }
        Ok(given.into_iter().collect())
    }

    /// For any other field, null means that it is absent.
    fn holds_null(&self, field: &Field) -> bool {
        match field.kind {
            _ if field.is_list() => false,
            Kind::Enum(id) => self.types.enums[id].is_null,
            Kind::Message(id) => self.types.messages[id].form == Form::Value,
            _ => false,
        }
    }

    fn field(&mut self, field: &Field, value: &[u8]) -> Result {
        match field.count {
            Count::Map => self.map(field, value),
            Count::List | Count::Packed => self.list(field, value),
            Count::One | Count::Optional | Count::Required => {
                let start = self.out.len();
                let after_key = self.keyed(field, value)?;
                // The default of every type is all zeros, be it a number or a length.
                if field.count == Count::One && self.out[after_key..].iter().all(|&byte| byte == 0) {
                    self.out.truncate(start);
                }
                Ok(())
            }
        }
    }

    /// Writes a key and one value. Gives the index of the value.
    fn keyed(&mut self, field: &Field, value: &[u8]) -> Result<usize> {
        encode_key(field.number, field.kind.wire_type(), self.out);
        let start = self.out.len();
        match field.kind {
            Kind::Message(id) => {
                self.message(&self.types.messages[id], value)?;
                wire::insert_length(self.out, start);
            }
            Kind::Group(id) => {
                self.message(&self.types.messages[id], value)?;
                encode_key(field.number, WireType::EndGroup, self.out);
            }
            kind => self.scalar(kind, value)?,
        }
        Ok(start)
    }

    fn scalar(&mut self, kind: Kind, value: &[u8]) -> Result {
        let bits = match kind {
            Kind::Integer(integer) => scalar::integer(integer, value)?,
            Kind::Float => scalar::float(value)?,
            Kind::Double => scalar::double(value)?,
            Kind::Bool => scalar::boolean(value)?,
            Kind::Enum(id) => scalar::enum_value(&self.types.enums[id], value)?,
            Kind::String => return scalar::string(value).map(|text| self.delimited(text.as_bytes())),
            Kind::Bytes => return scalar::bytes(value).map(|bytes| self.delimited(&bytes)),
            Kind::Message(_) | Kind::Group(_) => unreachable!("a message is no scalar"),
        };
        wire::write_bits(kind.wire_type(), bits, self.out);
        Ok(())
    }

    fn delimited(&mut self, bytes: &[u8]) {
        encode_varint(bytes.len() as u64, self.out);
        self.out.extend_from_slice(bytes);
    }

    fn list(&mut self, field: &Field, array: &[u8]) -> Result {
        if !array.starts_with(b"[") {
            return Err(Misfit::wrong_type(array, "an array"));
        }
        let is_packed = field.count == Count::Packed && field.kind.can_be_packed();
        let start = self.out.len();
        for (index, element) in json::elements(array).enumerate() {
            let written =
                if is_packed { self.scalar(field.kind, element) } else { self.keyed(field, element).map(drop) };
            written.map_err(|misfit| misfit.in_element(index))?;
        }
        if is_packed {
            wire::make_field(self.out, start, field.number);
        }
        Ok(())
    }

    fn map(&mut self, field: &Field, object: &[u8]) -> Result {
        let entry = self.types.entry(field);
        for (name, value) in entries(entry.fields[0].kind, object)? {
            let start = self.out.len();
            // The text of a key that is a boolean is between the quotes.
            let key = if entry.fields[0].kind == Kind::Bool { &name[1..name.len() - 1] } else { name };
            let written = self.keyed(&entry.fields[0], key).and_then(|_| self.keyed(&entry.fields[1], value));
            written.map_err(|misfit| misfit.in_field(&name_text(name)))?;
            wire::make_field(self.out, start, field.number);
        }
        Ok(())
    }

    fn any(&mut self, object: &[u8]) -> Result {
        let url = json::member(object, ANY_TYPE).map(scalar::string).transpose();
        let url = url.map_err(|misfit| misfit.in_field(ANY_TYPE))?.unwrap_or_default();
        let start = self.out.len();
        self.out.extend(url.as_bytes());
        wire::make_field(self.out, start, 1);

        let start = self.out.len();
        match (json::member(object, ANY_BYTES), self.types.find_by_url(&url)) {
            (Some(bytes), _) => {
                self.refuse_others(object, ANY_BYTES)?;
                self.out.extend(scalar::bytes(bytes).map_err(|misfit| misfit.in_field(ANY_BYTES))?);
            }
            (None, Some(message)) if message.form == Form::Plain => self.fields(message, object, Some(ANY_TYPE))?,
            (None, Some(message)) => {
                self.refuse_others(object, ANY_VALUE)?;
                let value = json::member(object, ANY_VALUE).ok_or_else(|| Misfit::missing_field(ANY_VALUE))?;
                self.message(message, value).map_err(|misfit| misfit.in_field(ANY_VALUE))?;
            }
            (None, None) if json::members(object).all(|(name, _)| name.starts_with(b"\"_")) => {}
            (None, None) => return Err(Misfit::new("must name a message of the schema").in_field(ANY_TYPE)),
        }
        wire::make_field(self.out, start, 2);
        Ok(())
    }

    /// For an `Any` whose message is all in one member.
    fn refuse_others(&self, object: &[u8], member: &str) -> Result {
        let is_refused = |name: &Cow<str>| name != member && name != ANY_TYPE && !self.unknown.drops(name.as_bytes());
        let refused = json::members(object).map(|(name, _)| name_text(name)).find(is_refused);
        refused.map_or(Ok(()), |name| Err(Misfit::unknown_field(&name)))
    }

    fn time(&mut self, time: Time) {
        for (number, value) in [(1, time.seconds), (2, time.nanos.into())] {
            if value != 0 {
                encode_key(number, WireType::Varint, self.out);
                encode_varint(value as u64, self.out);
            }
        }
    }

    fn mask(&mut self, value: &[u8]) -> Result {
        for path in well_known::mask_paths(&scalar::string(value)?) {
            encode_key(1, WireType::LengthDelimited, self.out);
            self.delimited(path.as_bytes());
        }
        Ok(())
    }
}

fn is_object(value: &[u8]) -> bool {
    value.starts_with(b"{")
}

/// A name with half a surrogate pair stays as it is written.
fn name_text(quoted: &[u8]) -> Cow<'_, str> {
    json::string(quoted).unwrap_or_else(|| String::from_utf8_lossy(&quoted[1..quoted.len() - 1]))
}

/// The index of the field of `google.protobuf.Value` that holds such JSON.
fn member_of_value(value: &[u8]) -> usize {
    match value.first() {
        Some(b'n') => 0,
        Some(b'"') => 2,
        Some(b't' | b'f') => 3,
        Some(b'{') => 4,
        Some(b'[') => 5,
        _ => 1,
    }
}

/// The name and the value of the last member for each key, in the order of the keys.
fn entries(key: Kind, object: &[u8]) -> Result<Vec<(&[u8], &[u8])>> {
    if !is_object(object) {
        return Err(Misfit::wrong_type(object, "an object"));
    }
    let mut entries = Entries::new();
    for (name, value) in json::members(object) {
        let text = name_text(name);
        let unfit = || Misfit::new("is a name that does not fit the type of the map's keys").in_field(&text);
        let order = match key {
            Kind::Integer(integer) => (integer.read(scalar::integer(integer, name).map_err(|_| unfit())?), "".into()),
            Kind::Bool if !matches!(name, b"\"true\"" | b"\"false\"") => return Err(unfit()),
            _ => (0, text),
        };
        entries.insert(order, (name, value));
    }
    Ok(entries.into_values().collect())
}

/// Takes RFC 3339, or milliseconds since the epoch.
fn timestamp(value: &[u8]) -> Result<Time> {
    let text = scalar::number_text(value).ok_or_else(|| Misfit::wrong_type(value, "a timestamp"))?;
    match scaled(text.as_bytes(), 6) {
        Err(NumberFault::NoNumber) => Time::parse_timestamp(&text)
            .ok_or_else(|| Misfit::new("is no timestamp like 2026-03-14T09:26:53Z, in the years 1 to 9999")),
        Err(NumberFault::Fraction) => Err(Misfit::new("is finer than the nanoseconds of a timestamp")),
        nanos => nanos.ok().and_then(Time::timestamp).ok_or_else(|| scalar::out_of_range("a timestamp")),
    }
}

fn duration(value: &[u8]) -> Result<Time> {
    let text = json::string(value).ok_or_else(|| Misfit::wrong_type(value, "a duration like \"1.5s\""))?;
    match text.strip_suffix('s').ok_or(NumberFault::NoNumber).and_then(|seconds| scaled(seconds.as_bytes(), 9)) {
        Err(NumberFault::NoNumber) => Err(Misfit::new("is no duration like \"1.5s\"")),
        Err(NumberFault::Fraction) => Err(Misfit::new("is finer than the nanoseconds of a duration")),
        nanos => nanos.ok().and_then(Time::duration).ok_or_else(|| scalar::out_of_range("a duration")),
    }
}
