//! The format of one topic's keys and values.

use std::sync::Arc;

use super::serde::{FramedSerde, PlainSerde, Serde, WriteRules};
use super::{keys, values};
use crate::config::FilePolicy;
use crate::document::Result;
use crate::manifest::{DataFormat, FormatSpec, KeyOrValue, TopicSpec};
use crate::message::{Bounds, Codec, Format, Record};
use crate::registry::{Lookups, Registry, Wanted, WantedVersion, WriterSchema};
use crate::schema::{KEY_SCHEMA_HEADER, SchemaType, VALUE_SCHEMA_HEADER};

/// One entry of `topics`, ready for use.
pub struct TopicFormat {
    pub(super) key: Option<Serde>,
    pub(super) value: Option<Serde>,
    pub(super) rules: WriteRules,
}

/// How a topic's schemas are found.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// With no registry. A `schema` file is used with no frame, and a format that lacks one is taken to be JSON.
    Offline,
    /// In the registry, for a topic that is only read.
    Read(&'a Arc<Lookups>),
    /// In the registry, for a topic that is written and may be read.
    Write(&'a Arc<Lookups>),
}

impl TopicFormat {
    /// The registry is not asked anything yet.
    pub fn new(topic: &TopicSpec, bounds: Bounds, access: Access) -> Result<Self> {
        let serde_of = |half| topic.format_of(half).map(|spec| serde(topic, half, spec, bounds, access)).transpose();
        Ok(Self {
            key: serde_of(KeyOrValue::Key)?.flatten(),
            value: serde_of(KeyOrValue::Value)?.flatten(),
            rules: WriteRules { unknown_fields: topic.unknown_fields, bounds },
        })
    }

    /// Whether its values are JSON objects, as those of a topic with no format are.
    pub fn has_json_values(&self) -> bool {
        matches!(self.value, None | Some(Serde::Object(_)))
    }

    /// The schemas that the registry must give before anything can be encoded.
    pub fn writer_schemas(&self) -> impl Iterator<Item = &Arc<WriterSchema>> {
        self.key.iter().chain(&self.value).filter_map(|serde| match serde {
            Serde::Framed(framed) => framed.writer.as_ref(),
            Serde::Object(_) | Serde::Plain(_) => None,
        })
    }

    /// Encodes a record whose value, if it has one, is a validated JSON object. The error says why it does not fit.
    ///
    /// `has_string_key` is as in a `Message`. `default_codec` is for a topic that has a format only for its keys.
    pub fn encode(
        &self,
        mut record: Record,
        has_string_key: bool,
        default_codec: &Codec,
    ) -> std::result::Result<Record, String> {
        if let Some(value) = &mut record.value {
            let default_serde = Serde::Object(*default_codec);
            let serde = self.value.as_ref().unwrap_or(&default_serde);
            *value = values::encode(serde, value, self.rules).map_err(|misfit| misfit.to_string())?;
        }
        if let Some(serde) = &self.key
            && let Some(key) = &mut record.key
        {
            *key = keys::encode(serde, key, has_string_key, self.rules).map_err(|misfit| misfit.about("its key"))?;
        }
        self.remove_schema_headers(&mut record);
        Ok(record)
    }

    /// Such a header would go on naming a schema for bytes that are no longer those of that schema.
    #[inline]
    pub fn remove_schema_headers(&self, record: &mut Record) {
        if record.headers.is_empty() {
            return;
        }
        for (serde, header) in [(&self.key, KEY_SCHEMA_HEADER), (&self.value, VALUE_SCHEMA_HEADER)] {
            // Bytes that pass from one such topic to another are the same, and so their header still holds.
            if !matches!(serde, None | Some(Serde::Plain(PlainSerde::Bytes))) {
                record.headers.remove(header);
            }
        }
    }
}

/// Gives none for a format that is to be treated as if there were none.
fn serde(
    topic: &TopicSpec,
    half: KeyOrValue,
    spec: &FormatSpec,
    bounds: Bounds,
    access: Access,
) -> Result<Option<Serde>> {
    let plain = match spec.format {
        DataFormat::Json => return Ok(Some(Serde::Object(Codec::new(Format::Json, bounds)))),
        DataFormat::CborGzip => return Ok(Some(Serde::Object(Codec::new(Format::CborGzip, bounds)))),
        DataFormat::Schema(schema_type) => return schema_serde(topic, half, spec, schema_type, access),
        DataFormat::JsonValue => PlainSerde::JsonValue,
        DataFormat::Text => PlainSerde::Text,
        DataFormat::Bytes => PlainSerde::Bytes,
        DataFormat::Long => PlainSerde::Long,
        DataFormat::Int => PlainSerde::Int,
    };
    Ok(Some(Serde::Plain(plain)))
}

fn schema_serde(
    topic: &TopicSpec,
    half: KeyOrValue,
    spec: &FormatSpec,
    schema_type: SchemaType,
    access: Access,
) -> Result<Option<Serde>> {
    let (lookups, writer) = match access {
        Access::Read(lookups) if topic.is_framed => (lookups, None),
        Access::Write(lookups) if topic.is_framed => {
            let registry = &lookups.registry;
            (lookups, Some(WriterSchema::new(registry.clone(), wanted(topic, half, spec, schema_type, registry)?)))
        }
        _ => return Ok(spec.file.as_ref().map(|file| Serde::Plain(PlainSerde::Schema(file.datum_type.clone())))),
    };
    Ok(Some(Serde::Framed(FramedSerde { schema_type, lookups: lookups.clone(), writer })))
}

fn wanted(
    topic: &TopicSpec,
    half: KeyOrValue,
    spec: &FormatSpec,
    schema_type: SchemaType,
    registry: &Registry,
) -> Result<Wanted> {
    let settings = &registry.settings;
    let strategy = if half == KeyOrValue::Key { settings.key_strategy } else { settings.value_strategy };
    let version = match (&spec.file, settings.file_policy) {
        (_, FilePolicy::UseId(id)) if half == KeyOrValue::Value => WantedVersion::Id(id),
        (None, _) | (_, FilePolicy::UseLatest) => WantedVersion::Latest,
        (Some(file), policy) => WantedVersion::File {
            source: file.source.clone(),
            datum_type: file.datum_type.clone(),
            registers: policy == FilePolicy::Register,
        },
    };
    let message = spec.record_name().filter(|_| schema_type == SchemaType::Protobuf).map(str::to_owned);
    Ok(Wanted { subject: topic.subject(half, spec, strategy)?, schema_type, version, message })
}
