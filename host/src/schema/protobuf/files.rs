//! Compiles a schema. Its imports come from its references and the built-in files, and never from a disk.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use prost_reflect::{DescriptorPool, FileDescriptor};

use super::{built_in, names};
use crate::schema::source::{InvalidSchema, MAX_NAME_BYTES, Reference, Source};

/// The name of the schema's own file, which the registry does not keep.
const OWN_NAME: &str = "the schema";
/// prost-reflect searches all of a file's locations for each fault. So a fault in a larger file is told with no line.
const MAX_LOCATIONS: usize = 20_000;
const NO_EDITIONS: &str = "it uses Protobuf editions, and weir reads only `proto2` and `proto3`";

pub fn compile(source: &Source) -> Result<FileDescriptor, InvalidSchema> {
    let references = source.all_references();
    let mut compiler = Compiler { pool: DescriptorPool::new(), references, open: Vec::new(), name_bytes: 0 };
    compiler.add(OWN_NAME, read(&source.text)?)
}

pub fn serialize(file: &FileDescriptor) -> Vec<u8> {
    // The name is the one that Confluent's registry gives.
    let name = Some("default".to_owned());
    FileDescriptorProto { name, source_code_info: None, ..file.file_descriptor_proto().clone() }.encode_to_vec()
}

struct Compiler<'a> {
    pool: DescriptorPool,
    references: Vec<&'a Reference>,
    /// The files that wait for their imports.
    open: Vec<String>,
    /// The size of the full names in the files so far.
    name_bytes: usize,
}

impl Compiler<'_> {
    fn add(&mut self, path: &str, mut file: FileDescriptorProto) -> Result<FileDescriptor, InvalidSchema> {
        self.name_bytes += names::total_bytes(&file);
        if self.name_bytes > MAX_NAME_BYTES {
            return Err(InvalidSchema::new(format_args!("its full names come to more than {MAX_NAME_BYTES} bytes")));
        }

        self.open.push(path.to_owned());
        for import in &file.dependency {
            self.import(import)?;
        }
        self.open.pop();

        file.name = Some(path.to_owned());
        self.pool.add_file_descriptor_proto(file).map_err(|error| {
            let line = error.line().map(|line| line + 1);
            located(path, InvalidSchema { reason: error.to_string(), line })
        })?;
        Ok(self.pool.get_file_by_name(path).expect("it was just added"))
    }

    fn import(&mut self, path: &str) -> Result<(), InvalidSchema> {
        if self.pool.get_file_by_name(path).is_some() {
            return Ok(());
        }
        if self.open.iter().any(|open| open == path) {
            return Err(InvalidSchema::new(format_args!("`{path}` imports itself, directly or through other files")));
        }

        let file = match self.references.iter().find(|reference| reference.name == path) {
            Some(reference) => read(&reference.source.text).map_err(|error| located(path, error))?,
            None => built_in::file(path).ok_or_else(|| {
                InvalidSchema::new(format_args!("the import `{path}` is neither built in nor among its references"))
            })?,
        };
        self.add(path, file).map(drop)
    }
}

/// Says which import has the fault, unless the schema itself does.
fn located(path: &str, error: InvalidSchema) -> InvalidSchema {
    match error.line {
        _ if path == OWN_NAME => error,
        Some(line) => InvalidSchema::new(format_args!("in `{path}`, line {line}: {error}")),
        None => InvalidSchema::new(format_args!("in `{path}`: {error}")),
    }
}

/// Parses one file, without looking at its imports.
pub fn read(text: &str) -> Result<FileDescriptorProto, InvalidSchema> {
    let text = text.trim_start_matches('\u{feff}');
    // Every statement of a `.proto` file has a mark that base64 lacks.
    let mut file = match STANDARD.decode(text.trim()) {
        Ok(bytes) => read_descriptor(&bytes)?,
        Err(_) => read_text(text)?,
    };
    keep_only_encoding_options(&mut file);
    file.source_code_info.take_if(|info| info.location.len() > MAX_LOCATIONS);
    Ok(file)
}

fn read_descriptor(bytes: &[u8]) -> Result<FileDescriptorProto, InvalidSchema> {
    let Ok(file) = FileDescriptorProto::decode(bytes) else {
        return Err(InvalidSchema::new("it is neither `.proto` text nor a file's descriptor in base64"));
    };
    let syntax = match file.syntax() {
        "" | "proto2" => None,
        "proto3" => file.syntax.clone(),
        "editions" => return Err(InvalidSchema::new(NO_EDITIONS)),
        // prost-reflect panics while it reports any other.
        _ => return Err(InvalidSchema::new("its syntax is neither `proto2` nor `proto3`")),
    };
    // The lines would be those of a text that nobody has.
    Ok(FileDescriptorProto { syntax, source_code_info: None, ..file })
}

fn read_text(text: &str) -> Result<FileDescriptorProto, InvalidSchema> {
    protox_parse::parse(OWN_NAME, text).map_err(|error| {
        let span = error.span();
        let line = span.as_ref().map(|span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1);
        let is_edition = span.and_then(|span| text.get(span)) == Some("edition");
        InvalidSchema { reason: if is_edition { NO_EDITIONS.to_owned() } else { error.to_string() }, line }
    })
}

/// Leaves out what has no bearing on a record. A registry takes custom options that nothing declares, and
/// prost-reflect would parse their values with no limit on the nesting.
fn keep_only_encoding_options(file: &mut FileDescriptorProto) {
    file.options = None;
    file.service.clear();
    file.message_type.iter_mut().for_each(trim_message);
    file.enum_type.iter_mut().for_each(trim_enum);
    file.extension.iter_mut().for_each(trim_field);
}

/// Both parsers limit how deeply messages are nested.
fn trim_message(message: &mut DescriptorProto) {
    if let Some(options) = &mut message.options {
        options.uninterpreted_option.clear();
    }
    message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
    message.extension_range.iter_mut().for_each(|range| range.options = None);
    message.field.iter_mut().chain(&mut message.extension).for_each(trim_field);
    message.enum_type.iter_mut().for_each(trim_enum);
    message.nested_type.iter_mut().for_each(trim_message);
}

fn trim_field(field: &mut FieldDescriptorProto) {
    if let Some(options) = &mut field.options {
        options.packed = take_flag(&mut options.uninterpreted_option, "packed").or(options.packed);
    }
}

fn trim_enum(declared: &mut EnumDescriptorProto) {
    if let Some(options) = &mut declared.options {
        options.allow_alias = take_flag(&mut options.uninterpreted_option, "allow_alias").or(options.allow_alias);
    }
    declared.value.iter_mut().for_each(|value| value.options = None);
}

/// Removes all the options, and gives the value of one. prost-reflect would read `packed` too late to heed it.
fn take_flag(options: &mut Vec<UninterpretedOption>, flag: &str) -> Option<bool> {
    let is_flag =
        |option: &UninterpretedOption| matches!(&option.name[..], [it] if !it.is_extension && it.name_part == flag);
    options.drain(..).find(is_flag).map(|option| option.identifier_value() == "true")
}
