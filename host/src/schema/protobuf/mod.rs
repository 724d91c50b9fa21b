//! Protobuf's binary encoding, to and from JSON.
//!
//! - `files` compiles a schema with its imports and the `built_in` ones, if its `names` are within their limit.
//! - `types` is what is kept of the result.
//! - `decode` reads the `wire` format into a JSON `output`. `encode` does the reverse, with the help of `scalar`.
//! - `well_known` has the text forms of Google's types.
//!
//! Neither direction goes through prost-reflect's messages. Those have no bound on their size, keep a map in random
//! order, and misread numbers under serde_json's `arbitrary_precision`.

mod built_in;
mod decode;
mod encode;
mod files;
mod names;
mod output;
mod scalar;
#[cfg(test)]
mod tests;
mod types;
mod well_known;
mod wire;

use std::sync::Arc;

use prost_reflect::MessageDescriptor;

use self::types::{Form, Types};
use super::datum::{Datum, Misfit, TopLevel, UnknownFields};
use super::source::{InvalidSchema, Source};
use crate::message::{Bounds, Malformed};

/// An error lists at most so many of a file's messages.
const MAX_LISTED_NAMES: usize = 20;

/// One `.proto` file, with its imports.
pub struct ProtobufSchema {
    top_level: Vec<Declared>,
    serialized: Vec<u8>,
    name_bytes: usize,
}

/// A message that the file itself declares.
struct Declared {
    /// It is `None` for the hidden type of a map's entries.
    message: Option<MessageType>,
    nested: Vec<Declared>,
}

/// A message type of a [`ProtobufSchema`]. It is cheap to clone.
#[derive(Clone)]
pub struct MessageType {
    types: Arc<Types>,
    id: usize,
    indexes: Arc<[usize]>,
}

impl ProtobufSchema {
    /// The text is that of a `.proto` file, or its `FileDescriptorProto` in base64.
    pub fn parse(source: &Source) -> Result<Self, InvalidSchema> {
        let file = files::compile(source)?;
        let types = Arc::new(Types::new(file.parent_pool())?);
        let top_level = declare(&types, file.messages(), &[]);
        // A type has its name twice, once for itself and once to be found by.
        let name_bytes = 2 * file.parent_pool().file_descriptor_protos().map(names::total_bytes).sum::<usize>();
        Ok(Self { top_level, serialized: files::serialize(&file), name_bytes })
    }

    /// The memory that its full names take, with those of its imports.
    pub fn name_bytes(&self) -> usize {
        self.name_bytes
    }

    /// The file's `FileDescriptorProto`, with only the options that bear on a record.
    pub fn serialized(&self) -> Vec<u8> {
        self.serialized.clone()
    }

    /// The paths that a file imports, apart from those that are built in.
    pub fn imports(text: &str) -> Result<Vec<String>, InvalidSchema> {
        let mut imports = files::read(text)?.dependency;
        imports.retain(|path| built_in::file(path).is_none());
        Ok(imports)
    }

    /// The type that a framed record's indexes name.
    ///
    /// Java counts the messages in the file's text. Python also counts the hidden type of each map's entries.
    pub fn message_at(&self, indexes: &[usize]) -> Option<MessageType> {
        let follow = |counts: fn(&&Declared) -> bool| {
            let (first, rest) = indexes.split_first().unwrap_or((&0, &[]));
            let mut declared = self.top_level.get(*first)?;
            for &index in rest {
                declared = declared.nested.iter().filter(counts).nth(index)?;
            }
            declared.message.clone()
        };
        follow(|declared| declared.message.is_some()).or_else(|| follow(|_| true))
    }

    /// The type with this full name, or with none the file's only top-level one. The error lists the names to choose
    /// from.
    pub fn message_named(&self, name: Option<&str>) -> Result<MessageType, InvalidSchema> {
        let mut all = Vec::new();
        gather(&self.top_level, &mut all);
        let found = match name {
            Some(name) => all.iter().find(|message| message.name() == name),
            None => all.first().filter(|_| self.top_level.len() == 1),
        };
        if let Some(&message) = found {
            return Ok(message.clone());
        }

        let names: Vec<_> = all.iter().take(MAX_LISTED_NAMES).map(|message| format!("`{}`", message.name())).collect();
        let names = names.join(", ") + if all.len() > MAX_LISTED_NAMES { " and others" } else { "" };
        Err(InvalidSchema::new(match name {
            _ if all.is_empty() => "it declares no message".to_owned(),
            Some(name) => format!("it has no message `{name}`, only {names}"),
            None => format!("it has several messages, so name one of {names}"),
        }))
    }
}

/// `outer` are the indexes of the message that has these inside it.
fn declare(types: &Arc<Types>, messages: impl Iterator<Item = MessageDescriptor>, outer: &[usize]) -> Vec<Declared> {
    let mut all = Vec::new();
    let mut index = 0;
    for descriptor in messages {
        let indexes = [outer, &[index]].concat();
        let nested = declare(types, descriptor.child_messages(), &indexes);
        let id = types.find(descriptor.full_name()).filter(|_| !descriptor.is_map_entry());
        let message = id.map(|id| MessageType { types: types.clone(), id, indexes: indexes.into() });
        index += usize::from(message.is_some());
        all.push(Declared { message, nested });
    }
    all
}

fn gather<'a>(declared: &'a [Declared], all: &mut Vec<&'a MessageType>) {
    for Declared { message, nested } in declared {
        all.extend(message);
        gather(nested, all);
    }
}

impl MessageType {
    pub fn name(&self) -> &str {
        &self.types.messages[self.id].name
    }

    /// What a framed record has for this type.
    pub fn indexes(&self) -> Vec<usize> {
        self.indexes.to_vec()
    }

    pub fn top_level(&self) -> TopLevel {
        let message = &self.types.messages[self.id];
        match message.form {
            Form::Plain | Form::Any => TopLevel::Records,
            Form::Bare if message.fields[0].is_map() => TopLevel::Records,
            Form::Bare | Form::Timestamp | Form::Duration | Form::FieldMask | Form::Value => TopLevel::Others,
        }
    }

    pub fn decode(&self, datum: &[u8], bounds: Bounds) -> Result<Datum, Malformed> {
        let json = decode::decode(&self.types, self.id, datum, bounds)?;
        Ok(Datum { json, is_record: self.top_level() == TopLevel::Records, known_members: None })
    }

    /// `json` is one validated value. Appends to `out`, in which an error may leave a part of the datum.
    pub fn encode(&self, json: &[u8], unknown: UnknownFields, out: &mut Vec<u8>) -> Result<(), Misfit> {
        encode::encode(&self.types, self.id, json.trim_ascii(), unknown, out)
    }
}
