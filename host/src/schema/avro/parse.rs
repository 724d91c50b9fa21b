//! Reads a schema's JSON.
//!
//! It takes what a registry takes, which is more than Avro's specification and the `apache-avro` crate do: any
//! characters in names, defaults of the wrong type, and unions in which a type comes twice.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::decimal::Decimal;
use super::defaults::{self, Declared};
use super::time::Time;
use super::types::{DURATION_BYTES, Enum, Record, Type, TypeId, Types, UUID_BYTES};
use crate::schema::source::{InvalidSchema, Source, parse_json};

/// Each type in a namespace has a copy of it, so a long one would multiply the size of a schema.
const MAX_FULL_NAME_BYTES: usize = 512;

type Result<T> = std::result::Result<T, InvalidSchema>;

/// Gives all the types, and the one at the top level.
pub fn parse(source: &Source) -> Result<(Types, TypeId)> {
    let mut parser = Parser::default();
    for reference in source.all_references() {
        let in_reference = |error| InvalidSchema::new(format_args!("in the reference `{}`: {error}", reference.name));
        parser.document(&reference.source.text).map_err(in_reference)?;
    }
    let root = parser.document(&source.text)?;
    defaults::fill_in(&mut parser.types, &parser.fields);
    Ok((parser.types, root))
}

#[derive(Default)]
struct Parser {
    types: Types,
    by_full_name: HashMap<String, TypeId>,
    /// Two references may each spell out a type that they share, but one text may not do so twice.
    defined_in_this_text: HashSet<String>,
    fields: Vec<Declared>,
}

impl Parser {
    fn document(&mut self, text: &str) -> Result<TypeId> {
        // The limit on its nesting bounds the recursion here.
        let json = parse_json(text)?;
        self.defined_in_this_text.clear();
        self.schema(&json, "")
    }

    fn schema(&mut self, json: &Value, namespace: &str) -> Result<TypeId> {
        let word = match json {
            Value::String(word) => word,
            Value::Array(branches) => return self.union(branches, namespace),
            Value::Object(_) => match required(json, "type", "a type")? {
                Value::String(word) => word,
                inner => return self.schema(inner, namespace),
            },
            _ => return Err(InvalidSchema::new("a type must be a name, an object or an array")),
        };
        let kind = match word.as_str() {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes,
            "string" => Type::String,
            _ if json.is_string() => return self.look_up(word, namespace),
            "array" => Type::Array(self.schema(required(json, "items", "an array")?, namespace)?),
            "map" => Type::Map(self.schema(required(json, "values", "a map")?, namespace)?),
            "record" | "error" => return self.record(json, namespace),
            "enum" => return self.enumeration(json, namespace),
            "fixed" => return self.fixed(json, namespace),
            _ => return self.look_up(word, namespace),
        };
        let kind = self.logical_type(json, &kind).unwrap_or(kind);
        Ok(self.types.add(word, kind))
    }

    /// Avro says to ignore a logical type that is unknown or invalid.
    fn logical_type(&mut self, json: &Value, base: &Type) -> Option<Type> {
        match (json["logicalType"].as_str()?, base) {
            ("decimal", Type::Bytes | Type::Fixed(_)) => {
                let scale = json.get("scale").map_or(Some(0), count)?;
                Decimal::new(count(&json["precision"])?, scale, base.fixed_size()).map(Type::Decimal)
            }
            ("uuid", Type::String) => Some(Type::UuidString),
            ("uuid", Type::Fixed(UUID_BYTES)) => Some(Type::UuidFixed),
            ("duration", Type::Fixed(DURATION_BYTES)) => Some(self.duration()),
            (name, Type::Int) => Time::named(name).filter(|time| time.is_int()).map(Type::Time),
            (name, Type::Long) => Time::named(name).filter(|time| !time.is_int()).map(Type::Time),
            _ => None,
        }
    }

    fn duration(&mut self) -> Type {
        let part = self.types.add("int", Type::DurationPart);
        let mut record = Record::default();
        for name in ["months", "days", "milliseconds"] {
            record.add(name, part);
        }
        Type::Duration(record.into())
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<TypeId> {
        let branches = branches.iter().map(|branch| self.schema(branch, namespace)).collect::<Result<Box<[_]>>>()?;
        let has_double = branches.iter().any(|&branch| matches!(self.types[branch], Type::Double));
        for &branch in &branches {
            match self.types[branch] {
                Type::Union(_) => return Err(InvalidSchema::new("a union may not have a union as a branch")),
                Type::Float if has_double => self.types[branch] = Type::WideFloat,
                _ => {}
            }
        }
        Ok(self.types.add("union", Type::Union(branches)))
    }

    fn record(&mut self, json: &Value, namespace: &str) -> Result<TypeId> {
        // The name is defined first, since the fields may use it.
        let id = self.define(json, namespace, Type::Record(Box::default()))?;
        let full_name = self.types.name(id).to_owned();
        let namespace = full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let invalid = |problem: &str| InvalidSchema::new(format_args!("the record `{full_name}` {problem}"));

        let mut record = Record::default();
        let fields = json["fields"].as_array().ok_or_else(|| invalid("needs `fields`, as an array"))?;
        for (index, field) in fields.iter().enumerate() {
            let name = field["name"].as_str().ok_or_else(|| invalid("has a field with no `name`"))?;
            let type_id = required(field, "type", "it")
                .and_then(|json| self.schema(json, namespace))
                .map_err(|error| InvalidSchema::new(format_args!("in the field `{name}`: {error}")))?;
            if !record.add(name, type_id) {
                return Err(invalid(&format!("has two fields named `{name}`")));
            }
            for alias in field["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                record.add_alias(alias);
            }
            self.fields.push(Declared { record: id, index, default: field.get("default").cloned() });
        }
        self.types[id] = Type::Record(record.into());
        Ok(id)
    }

    fn enumeration(&mut self, json: &Value, namespace: &str) -> Result<TypeId> {
        let symbols = json["symbols"].as_array().and_then(|symbols| symbols.iter().map(Value::as_str).collect());
        let symbols: Vec<_> = symbols.ok_or_else(|| InvalidSchema::new("an enum needs `symbols`, as strings"))?;
        let enumeration = Enum::new(&symbols);
        if enumeration.by_symbol.len() < symbols.len() {
            return Err(InvalidSchema::new("an enum has the same symbol twice"));
        }
        self.define(json, namespace, Type::Enum(enumeration.into()))
    }

    fn fixed(&mut self, json: &Value, namespace: &str) -> Result<TypeId> {
        let size = count(&json["size"]).ok_or_else(|| InvalidSchema::new("a fixed needs `size`, as a whole number"))?;
        let kind = self.logical_type(json, &Type::Fixed(size)).unwrap_or(Type::Fixed(size));
        self.define(json, namespace, kind)
    }

    fn define(&mut self, json: &Value, namespace: &str, kind: Type) -> Result<TypeId> {
        let name = json["name"].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| InvalidSchema::new("a record, an enum or a fixed needs `name`"))?;
        let full_name = qualify(name, json["namespace"].as_str().unwrap_or(namespace));
        if full_name.len() > MAX_FULL_NAME_BYTES {
            let problem = format_args!("the full name `{full_name:.40}…` has more than {MAX_FULL_NAME_BYTES} bytes");
            return Err(InvalidSchema::new(problem));
        }
        if !self.defined_in_this_text.insert(full_name.clone()) {
            return Err(InvalidSchema::new(format_args!("the type `{full_name}` is defined twice")));
        }
        let id = self.types.add(&full_name, kind);
        self.by_full_name.insert(full_name, id);
        Ok(id)
    }

    /// Like Java, it falls back to a type that has no namespace.
    fn look_up(&self, name: &str, namespace: &str) -> Result<TypeId> {
        let found = self.by_full_name.get(&qualify(name, namespace)).or_else(|| self.by_full_name.get(name));
        found.copied().ok_or_else(|| InvalidSchema::new(format_args!("the type `{name}` is not defined")))
    }
}

fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn required<'a>(json: &'a Value, attribute: &str, owner: &str) -> Result<&'a Value> {
    json.get(attribute).ok_or_else(|| InvalidSchema::new(format_args!("{owner} needs `{attribute}`")))
}

/// A size, a precision or a scale, each of which is an int in Java.
fn count(json: &Value) -> Option<usize> {
    i32::try_from(json.as_i64()?).ok()?.try_into().ok()
}
