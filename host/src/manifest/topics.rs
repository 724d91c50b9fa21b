//! Reads a manifest's `topics`, which say in what format each topic's keys and values are.

use std::sync::Arc;

use super::files::Files;
use super::schema_files::{self, SchemaFile};
use crate::config::{Limits, SubjectStrategy};
use crate::document::{Fields, Location, Node, Result};
use crate::schema::{SchemaType, UnknownFields};

/// The fields that describe a topic's values, and those that describe its keys.
const VALUE_FIELDS: FieldNames =
    FieldNames { format: "format", schema: "schema", message: "message", subject: "subject" };
const KEY_FIELDS: FieldNames =
    FieldNames { format: "keyFormat", schema: "keySchema", message: "keyMessage", subject: "keySubject" };

const FORMATS: &[(&str, DataFormat)] = &[
    ("json", DataFormat::Json),
    ("cbor-gzip", DataFormat::CborGzip),
    ("avro", DataFormat::Schema(SchemaType::Avro)),
    ("protobuf", DataFormat::Schema(SchemaType::Protobuf)),
    ("json-schema", DataFormat::Schema(SchemaType::Json)),
    ("json-value", DataFormat::JsonValue),
    ("text", DataFormat::Text),
    ("bytes", DataFormat::Bytes),
];
const KEY_ONLY_FORMATS: &[(&str, DataFormat)] = &[("long", DataFormat::Long), ("int", DataFormat::Int)];
/// Each value of `framing`, with whether it means that there is a frame.
const FRAMINGS: &[(&str, bool)] = &[("confluent", true), ("none", false)];
const UNKNOWN_FIELDS: &[(&str, UnknownFields)] = &[("fail", UnknownFields::Fail), ("drop", UnknownFields::Drop)];

/// What a manifest says about one topic.
#[derive(Clone, Debug)]
pub struct TopicSpec {
    pub name: String,
    pub at: Location,
    /// With none, values are JSON objects, written as the host's `serialisation` says.
    pub value: Option<FormatSpec>,
    /// With none, keys are bytes that weir leaves alone.
    pub key: Option<FormatSpec>,
    /// A key or a value with a schema names that by its id in the registry.
    pub is_framed: bool,
    pub unknown_fields: UnknownFields,
}

/// The format of a topic's keys or of its values. Only one with a schema has more than `format`.
#[derive(Clone, Debug)]
pub struct FormatSpec {
    pub format: DataFormat,
    pub file: Option<Arc<SchemaFile>>,
    /// The full name of a Protobuf message.
    pub message: Option<String>,
    pub subject: Option<String>,
}

/// A value of `format` or `keyFormat`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataFormat {
    Json,
    CborGzip,
    Schema(SchemaType),
    JsonValue,
    Text,
    Bytes,
    Long,
    Int,
}

/// Which half of a record is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyOrValue {
    Key,
    Value,
}

struct FieldNames {
    format: &'static str,
    schema: &'static str,
    message: &'static str,
    subject: &'static str,
}

impl DataFormat {
    /// Each with its name.
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        FORMATS.iter().chain(KEY_ONLY_FORMATS).copied()
    }

    /// As a manifest writes it.
    pub fn name(self) -> &'static str {
        Self::all().find(|(_, format)| *format == self).map_or("", |(name, _)| name)
    }
}

impl FormatSpec {
    /// The full name of the record's type, if the manifest or the file gives it.
    pub fn record_name(&self) -> Option<&str> {
        self.file.as_ref().and_then(|file| file.datum_type.name()).or(self.message.as_deref())
    }
}

impl KeyOrValue {
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    fn field_names(self) -> FieldNames {
        match self {
            Self::Key => KEY_FIELDS,
            Self::Value => VALUE_FIELDS,
        }
    }
}

impl TopicSpec {
    /// Reads one entry of `topics`. Its files are found from the folder of the file in which `node` stands.
    pub fn read(name: &str, node: &Node, files: &dyn Files, limits: &Limits) -> Result<Self> {
        let known = [VALUE_FIELDS, KEY_FIELDS].map(|names| [names.format, names.schema, names.message, names.subject]);
        let fields = Fields::strict(node, &[known.as_flattened(), &["framing", "unknownFields"]].concat())?;
        let is_framed = fields.optional("framing", |node| node.one_of(FRAMINGS))?.unwrap_or(true);
        let reader = FormatReader { fields: &fields, is_framed, files, limits };
        let spec = Self {
            name: name.into(),
            at: node.at.clone(),
            value: reader.read(KeyOrValue::Value)?,
            key: reader.read(KeyOrValue::Key)?,
            is_framed,
            unknown_fields: fields
                .optional("unknownFields", |node| node.one_of(UNKNOWN_FIELDS))?
                .unwrap_or(UnknownFields::Fail),
        };

        if let Some(framing) = fields.node("framing").filter(|_| !spec.has_schema()) {
            return Err(framing.invalid("`framing` needs a `format` or `keyFormat` of avro, protobuf or json-schema"));
        }
        Ok(spec)
    }

    pub fn needs_registry(&self) -> bool {
        self.is_framed && self.has_schema()
    }

    fn has_schema(&self) -> bool {
        self.value.iter().chain(&self.key).any(|spec| matches!(spec.format, DataFormat::Schema(_)))
    }

    pub fn format_of(&self, half: KeyOrValue) -> Option<&FormatSpec> {
        match half {
            KeyOrValue::Key => self.key.as_ref(),
            KeyOrValue::Value => self.value.as_ref(),
        }
    }

    /// The subject in which the schema for writing is. `spec` is the format of `half`.
    pub fn subject(&self, half: KeyOrValue, spec: &FormatSpec, strategy: SubjectStrategy) -> Result<String> {
        match (&spec.subject, strategy, spec.record_name()) {
            (Some(subject), _, _) => Ok(subject.clone()),
            (None, SubjectStrategy::Topic, _) => Ok(format!("{}-{}", self.name, half.name())),
            (None, SubjectStrategy::Record, Some(record_name)) => Ok(record_name.into()),
            (None, SubjectStrategy::TopicAndRecord, Some(record_name)) => Ok(format!("{}-{record_name}", self.name)),
            (None, _, None) => Err(self.at.invalid(format_args!(
                "`kafka.{}.subject.name.strategy` goes by the record's name, which is not known; write `{}`",
                half.name(),
                half.field_names().subject
            ))),
        }
    }
}

/// Reads the formats of one topic.
struct FormatReader<'a> {
    fields: &'a Fields<'a>,
    is_framed: bool,
    files: &'a dyn Files,
    limits: &'a Limits,
}

impl FormatReader<'_> {
    fn read(&self, half: KeyOrValue) -> Result<Option<FormatSpec>> {
        let names = half.field_names();
        let choices = if half == KeyOrValue::Key { [FORMATS, KEY_ONLY_FORMATS].concat() } else { FORMATS.to_vec() };
        let format = self.fields.optional(names.format, |node| node.one_of(&choices))?;
        let Some(DataFormat::Schema(schema_type)) = format else {
            let need = format!("`{}` to be avro, protobuf or json-schema", names.format);
            self.refuse_any(&[names.schema, names.message, names.subject], &need)?;
            return Ok(format.map(|format| FormatSpec { format, file: None, message: None, subject: None }));
        };
        if schema_type != SchemaType::Protobuf {
            self.refuse_any(&[names.message], &format!("`{}: protobuf`", names.format))?;
        }

        let message = self.fields.optional(names.message, Node::string)?;
        let subject = self.fields.optional(names.subject, |node| node.checked_string("a subject", is_subject))?;
        let file = self.fields.optional(names.schema, |node| {
            schema_files::read(node, schema_type, message.as_deref(), self.files, self.limits).map(Arc::new)
        })?;
        if let Some(framing) = self.fields.node("framing").filter(|_| !self.is_framed) {
            self.refuse_any(&[names.subject], "a registry, which `framing: none` does without")?;
            if file.is_none() {
                return Err(framing.invalid(format_args!("`framing: none` needs a file in `{}`", names.schema)));
            }
        }
        Ok(Some(FormatSpec { format: DataFormat::Schema(schema_type), file, message, subject }))
    }

    /// Fails if one of these fields is there.
    fn refuse_any(&self, names: &[&str], need: &str) -> Result<()> {
        for name in names {
            if let Some(node) = self.fields.node(name) {
                return Err(node.invalid(format_args!("`{name}` needs {need}")));
            }
        }
        Ok(())
    }
}

/// A subject is one segment of a URL's path, in which `.` and `..` have a meaning.
fn is_subject(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(char::is_control)
}
