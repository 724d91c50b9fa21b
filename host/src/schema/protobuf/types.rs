//! A schema's messages and enums, in the form that decoding and encoding need.

use std::collections::HashMap;

use prost::encoding::WireType;
use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::{self as reflect, DescriptorPool, EnumDescriptor, MessageDescriptor};

use crate::schema::source::InvalidSchema;

/// Types name each other by their index in these lists.
pub struct Types {
    pub messages: Vec<Message>,
    pub enums: Vec<Enum>,
    /// The index of each message and enum, by its full name.
    ids: HashMap<String, usize>,
}

pub struct Message {
    pub name: String,
    pub form: Form,
    /// In the order of their numbers.
    pub fields: Vec<Field>,
    /// The index of each field, by its `.proto` name and by its JSON name.
    pub by_name: HashMap<String, usize>,
    /// The fields that JSON has even if a record lacks them.
    pub always_shown: Vec<usize>,
    pub required: Vec<usize>,
}

/// What a message looks like in JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// An object with a member for each field.
    Plain,
    /// The value of its only field: `Struct`, `ListValue` and the wrappers.
    Bare,
    /// The value of the field that is set.
    Value,
    Timestamp,
    Duration,
    FieldMask,
    Any,
}

pub struct Field {
    /// An extension's is its full name in brackets.
    pub name: String,
    pub number: u32,
    pub kind: Kind,
    pub count: Count,
    /// It is `None` for the oneof that stands behind `optional` too.
    pub oneof: Option<i32>,
}

/// How many values a field has.
#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    /// One, which a record leaves out if it is the default.
    One,
    Optional,
    Required,
    List,
    Packed,
    /// The field's kind is a message that has a key and a value.
    Map,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer(Integer),
    Float,
    Double,
    Bool,
    String,
    Bytes,
    Enum(usize),
    Message(usize),
    Group(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Integer {
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
}

pub struct Enum {
    pub name: String,
    pub names: HashMap<i32, String>,
    pub numbers: HashMap<String, i32>,
    /// It is `google.protobuf.NullValue`.
    pub is_null: bool,
}

impl Types {
    pub fn new(pool: &DescriptorPool) -> Result<Self, InvalidSchema> {
        let message_ids = pool.all_messages().map(|message| message.full_name().to_owned()).zip(0..);
        let enum_ids = pool.all_enums().map(|declared| declared.full_name().to_owned()).zip(0..);
        let enums = pool.all_enums().map(|declared| Enum::new(&declared)).collect();
        let mut types = Self { messages: Vec::new(), enums, ids: message_ids.chain(enum_ids).collect() };
        types.messages = pool.all_messages().map(|message| types.message(&message)).collect::<Result<_, _>>()?;
        Ok(types)
    }

    /// The index of the message with this full name.
    pub fn find(&self, name: &str) -> Option<usize> {
        // The name may be an enum's.
        self.ids.get(name).copied().filter(|&id| self.messages.get(id).is_some_and(|message| message.name == name))
    }

    /// The message that an `Any` holds, if the schema has it.
    pub fn find_by_url(&self, url: &str) -> Option<&Message> {
        Some(&self.messages[self.find(url.rsplit_once('/')?.1)?])
    }

    /// The type of a map's entries. Its fields are the key and the value.
    pub fn entry(&self, map: &Field) -> &Message {
        let (Kind::Message(id) | Kind::Group(id)) = map.kind else { unreachable!("a map's entries are messages") };
        &self.messages[id]
    }

    fn message(&self, descriptor: &MessageDescriptor) -> Result<Message, InvalidSchema> {
        let mut fields = Vec::new();
        for field in descriptor.fields() {
            let count = match () {
                () if field.is_map() => Count::Map,
                () if field.is_list() => Count::of_list(field.is_packed()),
                () if field.is_required() => Count::Required,
                () if field.supports_presence() => Count::Optional,
                () => Count::One,
            };
            let declared = field.field_descriptor_proto();
            let oneof = declared.oneof_index.filter(|_| !declared.proto3_optional());
            let kind = self.kind(field.kind(), field.is_group());
            fields.push(Field { name: field.name().to_owned(), number: field.number(), kind, count, oneof });
        }
        for field in descriptor.extensions() {
            let count = if field.is_list() { Count::of_list(field.is_packed()) } else { Count::Optional };
            let kind = self.kind(field.kind(), field.is_group());
            fields.push(Field { name: field.json_name().to_owned(), number: field.number(), kind, count, oneof: None });
        }
        fields.sort_by_key(|field| field.number);

        if descriptor.is_map_entry() && !is_key_and_value(&fields) {
            return Err(InvalidSchema::new(format_args!("`{}` is no entry of a map", descriptor.full_name())));
        }

        let mut by_name = HashMap::new();
        for field in descriptor.fields() {
            by_name.insert(field.json_name().to_owned(), fields.partition_point(|other| other.number < field.number()));
        }
        by_name.extend(fields.iter().map(|field| field.name.clone()).zip(0..));

        let having = |counts: &[Count]| (0..fields.len()).filter(|&at| counts.contains(&fields[at].count)).collect();
        Ok(Message {
            name: descriptor.full_name().to_owned(),
            form: form(descriptor),
            always_shown: having(&[Count::One, Count::List, Count::Packed, Count::Map]),
            required: having(&[Count::Required]),
            by_name,
            fields,
        })
    }

    fn kind(&self, kind: reflect::Kind, is_group: bool) -> Kind {
        match kind {
            reflect::Kind::Int32 => Kind::Integer(Integer::Int32),
            reflect::Kind::Int64 => Kind::Integer(Integer::Int64),
            reflect::Kind::Uint32 => Kind::Integer(Integer::Uint32),
            reflect::Kind::Uint64 => Kind::Integer(Integer::Uint64),
            reflect::Kind::Sint32 => Kind::Integer(Integer::Sint32),
            reflect::Kind::Sint64 => Kind::Integer(Integer::Sint64),
            reflect::Kind::Fixed32 => Kind::Integer(Integer::Fixed32),
            reflect::Kind::Fixed64 => Kind::Integer(Integer::Fixed64),
            reflect::Kind::Sfixed32 => Kind::Integer(Integer::Sfixed32),
            reflect::Kind::Sfixed64 => Kind::Integer(Integer::Sfixed64),
            reflect::Kind::Float => Kind::Float,
            reflect::Kind::Double => Kind::Double,
            reflect::Kind::Bool => Kind::Bool,
            reflect::Kind::String => Kind::String,
            reflect::Kind::Bytes => Kind::Bytes,
            reflect::Kind::Enum(declared) => Kind::Enum(self.ids[declared.full_name()]),
            reflect::Kind::Message(message) if is_group => Kind::Group(self.ids[message.full_name()]),
            reflect::Kind::Message(message) => Kind::Message(self.ids[message.full_name()]),
        }
    }
}

/// A descriptor can call any message a map's entry.
fn is_key_and_value(fields: &[Field]) -> bool {
    let is_single = |field: &Field| matches!(field.count, Count::One | Count::Optional) && field.oneof.is_none();
    let [key, value] = fields else { return false };
    matches!(key.kind, Kind::Integer(_) | Kind::Bool | Kind::String) && is_single(key) && is_single(value)
}

fn form(message: &MessageDescriptor) -> Form {
    let form = match message.full_name().strip_prefix("google.protobuf.") {
        Some("Timestamp") => Form::Timestamp,
        Some("Duration") => Form::Duration,
        Some("FieldMask") => Form::FieldMask,
        Some("Any") => Form::Any,
        Some("Value") => Form::Value,
        Some("Struct" | "ListValue" | "BoolValue" | "StringValue" | "BytesValue") => Form::Bare,
        Some("Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value" | "FloatValue" | "DoubleValue") => Form::Bare,
        _ => return Form::Plain,
    };

    // Any schema can declare a type of that name, with other fields.
    let outline = |message: &MessageDescriptor| -> Vec<_> {
        let fields = message.fields().map(|field| FieldDescriptorProto {
            json_name: None,
            options: None,
            ..field.field_descriptor_proto().clone()
        });
        fields.collect()
    };
    let googles = DescriptorPool::global().get_message_by_name(message.full_name());
    let is_googles = googles.is_some_and(|googles| outline(&googles) == outline(message));
    if is_googles && message.extensions().len() == 0 { form } else { Form::Plain }
}

impl Field {
    pub fn is_map(&self) -> bool {
        self.count == Count::Map
    }

    pub fn is_list(&self) -> bool {
        matches!(self.count, Count::List | Count::Packed)
    }
}

impl Count {
    fn of_list(is_packed: bool) -> Self {
        if is_packed { Self::Packed } else { Self::List }
    }
}

impl Kind {
    pub fn wire_type(self) -> WireType {
        match self {
            Self::Float | Self::Integer(Integer::Fixed32 | Integer::Sfixed32) => WireType::ThirtyTwoBit,
            Self::Double | Self::Integer(Integer::Fixed64 | Integer::Sfixed64) => WireType::SixtyFourBit,
            Self::Integer(_) | Self::Bool | Self::Enum(_) => WireType::Varint,
            Self::String | Self::Bytes | Self::Message(_) => WireType::LengthDelimited,
            Self::Group(_) => WireType::StartGroup,
        }
    }

    pub fn can_be_packed(self) -> bool {
        !matches!(self.wire_type(), WireType::LengthDelimited | WireType::StartGroup)
    }
}

impl Enum {
    fn new(descriptor: &EnumDescriptor) -> Self {
        let values = &descriptor.enum_descriptor_proto().value;
        Self {
            name: descriptor.full_name().to_owned(),
            // In reverse, so that the first of several aliases stays.
            names: values.iter().rev().map(|value| (value.number(), value.name().to_owned())).collect(),
            numbers: values.iter().map(|value| (value.name().to_owned(), value.number())).collect(),
            is_null: descriptor.full_name() == "google.protobuf.NullValue",
        }
    }
}
