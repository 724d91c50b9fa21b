//! Measures the full names of a file's declarations. Each has its package and its outer messages in it, so a short
//! file can have very long ones.

use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto};

pub fn total_bytes(file: &FileDescriptorProto) -> usize {
    in_scope(file.package().len(), &file.message_type, &file.enum_type, &file.extension)
}

/// `scope` is the length of the full name of the package or the message in which these are declared.
fn in_scope(
    scope: usize,
    messages: &[DescriptorProto],
    enums: &[EnumDescriptorProto],
    extensions: &[FieldDescriptorProto],
) -> usize {
    let messages: usize = messages.iter().map(|message| of_message(scope, message)).sum();
    let enum_names = enums.iter().map(|declared| declared.name());
    let value_names = enums.iter().flat_map(|declared| &declared.value).map(|value| value.name());
    messages + of_names(scope, enum_names.chain(value_names).chain(extensions.iter().map(|field| field.name())))
}

/// Both parsers limit how deeply messages are nested.
fn of_message(outer_scope: usize, message: &DescriptorProto) -> usize {
    let scope = outer_scope + message.name().len();
    let field_names = message.field.iter().map(|field| field.name());
    let oneof_names = message.oneof_decl.iter().map(|oneof| oneof.name());
    let nested = in_scope(scope, &message.nested_type, &message.enum_type, &message.extension);
    scope + of_names(scope, field_names.chain(oneof_names)) + nested
}

fn of_names<'a>(scope: usize, names: impl Iterator<Item = &'a str>) -> usize {
    names.map(|name| scope + name.len()).sum()
}
