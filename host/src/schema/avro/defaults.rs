//! Encodes each field's default, once for each schema.
//!
//! A default is in Avro's own JSON, where bytes are Latin-1 text and a logical type is its base type. One that is
//! invalid, contains itself or is too large counts as none: a registry takes such schemas, and they can still be read.

use foldhash::HashMap;
use serde_json::Value;

use super::types::{Record, Type, TypeId, Types};
use super::wire;

/// How many values and bytes the defaults of one schema may come to. Defaults that use others can double at each step.
const MAX_WORK: usize = 4 << 20;
const WORK_PER_VALUE: usize = 8;
const MAX_DEPTH: usize = 128;

/// A field, with its default as the schema's text has it.
pub struct Declared {
    pub record: TypeId,
    pub index: usize,
    pub default: Option<Value>,
}

/// A record, and the index of one of its fields.
type FieldId = (TypeId, usize);

pub fn fill_in(types: &mut Types, fields: &[Declared]) {
    let declared = fields.iter().filter_map(|field| Some(((field.record, field.index), field.default.as_ref()?)));
    let mut writer = Writer { types, declared: declared.collect(), done: HashMap::default(), work: 0, depth: 0 };
    for field in fields {
        writer.default_of((field.record, field.index));
    }
    for ((record, index), default) in writer.done {
        if let Type::Record(record) = &mut types[record] {
            record.fields[index].default = default;
        }
    }
}

struct Writer<'a> {
    types: &'a Types,
    declared: HashMap<FieldId, &'a Value>,
    done: HashMap<FieldId, Option<Box<[u8]>>>,
    work: usize,
    depth: usize,
}

impl Writer<'_> {
    fn default_of(&mut self, field: FieldId) -> Option<&[u8]> {
        if !self.done.contains_key(&field) {
            let Type::Record(record) = &self.types[field.0] else { return None };
            let type_id = record.fields[field.1].type_id;

            // A default that contains itself finds this entry.
            self.done.insert(field, None);
            let mut out = Vec::new();
            let declared = self.declared.get(&field).copied();
            let written = declared.and_then(|json| self.value(type_id, json, &mut out)).map(|()| out);
            self.done.insert(field, written.or_else(|| self.null_of(type_id)).map(Vec::into));
        }
        self.done[&field].as_deref()
    }

    /// Null as this type has it, if it does.
    fn null_of(&self, id: TypeId) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        match &self.types[id] {
            Type::Null => {}
            Type::Union(branches) => {
                let index = branches.iter().position(|&branch| matches!(self.types[branch], Type::Null))?;
                wire::write_count(index, &mut out);
            }
            _ => return None,
        }
        Some(out)
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.work += work;
        (self.work <= MAX_WORK).then_some(())
    }

    fn value(&mut self, id: TypeId, json: &Value, out: &mut Vec<u8>) -> Option<()> {
        self.spend(WORK_PER_VALUE + json.as_str().map_or(0, str::len))?;
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let written = self.value_of_type(id, json, out);
        self.depth -= 1;
        written
    }

    fn value_of_type(&mut self, id: TypeId, json: &Value, out: &mut Vec<u8>) -> Option<()> {
        match &self.types[id] {
            Type::Record(record) => self.record(id, record, json, out)?,
            Type::Array(items) => {
                let elements = json.as_array()?;
                wire::write_count(elements.len(), out);
                for element in elements {
                    self.value(*items, element, out)?;
                }
                out.extend((!elements.is_empty()).then_some(0));
            }
            Type::Map(values) => {
                let members = json.as_object()?;
                wire::write_count(members.len(), out);
                for (name, value) in members {
                    self.spend(name.len())?;
                    wire::write_bytes(name.as_bytes(), out);
                    self.value(*values, value, out)?;
                }
                out.extend((!members.is_empty()).then_some(0));
            }
            Type::Union(branches) => {
                let start = out.len();
                branches.iter().enumerate().find_map(|(index, &branch)| {
                    out.truncate(start);
                    wire::write_count(index, out);
                    self.value(branch, json, out)
                })?;
            }
            scalar => write_scalar(scalar, json, out)?,
        }
        Some(())
    }

    fn record(&mut self, id: TypeId, record: &Record, json: &Value, out: &mut Vec<u8>) -> Option<()> {
        let members = json.as_object()?;
        for (index, field) in record.fields.iter().enumerate() {
            self.spend(field.name.len())?;
            if let Some(member) = members.get(&field.name) {
                self.value(field.type_id, member, out)?;
            } else {
                let start = out.len();
                out.extend_from_slice(self.default_of((id, index))?);
                self.spend(WORK_PER_VALUE + out.len() - start)?;
            }
        }
        Some(())
    }
}

fn write_scalar(kind: &Type, json: &Value, out: &mut Vec<u8>) -> Option<()> {
    let int = || json.as_i64().filter(|&value| i32::try_from(value).is_ok());
    // Java takes a string too, which is the only way to write NaN.
    let double = || json.as_f64().or_else(|| json.as_str()?.parse().ok());
    let latin1 = || json.as_str()?.chars().map(|char| u8::try_from(char).ok()).collect::<Option<Vec<u8>>>();
    match kind {
        Type::Null => json.as_null()?,
        Type::Boolean => out.push(json.as_bool()?.into()),
        Type::Int => wire::write_long(int()?, out),
        Type::Time(time) if time.is_int() => wire::write_long(int()?, out),
        Type::Long | Type::Time(_) => wire::write_long(json.as_i64()?, out),
        Type::Float | Type::WideFloat => out.extend((double()? as f32).to_le_bytes()),
        Type::Double => out.extend(double()?.to_le_bytes()),
        Type::String | Type::UuidString => wire::write_bytes(json.as_str()?.as_bytes(), out),
        Type::Enum(symbols) => wire::write_count(*symbols.by_symbol.get(json.as_str()?.as_bytes())?, out),
        _ if kind.is_bytes() => wire::write_bytes(&latin1()?, out),
        _ => out.extend(latin1().filter(|bytes| kind.fixed_size() == Some(bytes.len()))?),
    }
    Some(())
}
