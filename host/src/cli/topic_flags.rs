//! The flags of `weir produce` and `weir consume` that say what a manifest's `topics` would.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::config::Config;
use crate::document::{Content, Invalid, Location, Node};
use crate::formats::{Access, TopicFormat};
use crate::manifest::{DataFormat, Disk, TopicSpec};
use crate::registry::{Lookups, Registry};

/// How long a command waits for one answer of the registry.
pub const REGISTRY_PATIENCE: Duration = Duration::from_secs(8);
pub const REGISTRY_ADVICE: &str = "Start it, or name another with --registry or -C.";

/// The flags for both reading and writing.
#[derive(Args)]
#[command(next_help_heading = "Format")]
pub struct FormatFlags {
    /// The format of the values [default: produce writes the config's serialisation, and consume recognises it]
    #[arg(long, value_parser = format_names())]
    format: Option<String>,
    /// The values' schema, to write with or for --framing none
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The full name of the values' Protobuf message
    #[arg(long, value_name = "NAME")]
    message: Option<String>,
    /// The format of the keys
    #[arg(long, value_name = "FORMAT", value_parser = format_names())]
    key_format: Option<String>,
    /// The keys' schema, to write with or for --framing none
    #[arg(long, value_name = "FILE")]
    key_schema: Option<PathBuf>,
    /// The full name of the keys' Protobuf message
    #[arg(long, value_name = "NAME")]
    key_message: Option<String>,
    /// With none, records have no schema id, and no registry is needed [default: confluent]
    #[arg(long, value_parser = ["confluent", "none"])]
    framing: Option<String>,
}

/// The flags only for writing.
#[derive(Args, Default)]
#[command(next_help_heading = "Format")]
pub struct WriteFlags {
    /// The subject of the values' schema [default: <TOPIC>-value]
    #[arg(long)]
    subject: Option<String>,
    /// The subject of the keys' schema [default: <TOPIC>-key]
    #[arg(long, value_name = "SUBJECT")]
    key_subject: Option<String>,
    /// What becomes of a field that the schema lacks [default: fail]
    #[arg(long, value_name = "ACTION", value_parser = ["fail", "drop"])]
    unknown_fields: Option<String>,
}

fn format_names() -> PossibleValuesParser {
    PossibleValuesParser::new(DataFormat::all().map(|(name, _)| name))
}

impl FormatFlags {
    /// Reads the flags as a manifest's entry, so that the same rules hold.
    pub fn spec(self, writing: WriteFlags, topic: &str, config: &Config) -> Result<TopicSpec, Invalid> {
        // A manifest has these for keys alone, but Kafka Streams writes counts in them.
        let number_format =
            [DataFormat::Long, DataFormat::Int].into_iter().find(|it| self.format.as_deref() == Some(it.name()));
        let format = if number_format.is_some() { Some(DataFormat::Bytes.name().into()) } else { self.format };

        let fields = [
            ("format", "--format", format.map(text_node)),
            ("schema", "--schema", self.schema.as_deref().map(file_node)),
            ("message", "--message", self.message.map(text_node)),
            ("subject", "--subject", writing.subject.map(text_node)),
            ("keyFormat", "--key-format", self.key_format.map(text_node)),
            ("keySchema", "--key-schema", self.key_schema.as_deref().map(file_node)),
            ("keyMessage", "--key-message", self.key_message.map(text_node)),
            ("keySubject", "--key-subject", writing.key_subject.map(text_node)),
            ("framing", "--framing", self.framing.map(text_node)),
            ("unknownFields", "--unknown-fields", writing.unknown_fields.map(text_node)),
        ];
        let given = fields.iter().filter_map(|(field, _, node)| Some(((*field).to_owned(), node.clone()?)));
        let entry = Node { content: Content::Map(given.collect()), at: command_line() };

        let mut spec = TopicSpec::read(topic, &entry, &Disk, &config.limits).map_err(|mut invalid| {
            for (field, flag, _) in &fields {
                invalid.message = invalid.message.replace(&format!("`{field}`"), &format!("`{flag}`"));
                invalid.message = invalid.message.replace(&format!("`{field}: "), &format!("`{flag} "));
            }
            invalid
        })?;
        if let Some((value, format)) = spec.value.as_mut().zip(number_format) {
            value.format = format;
        }
        Ok(spec)
    }
}

fn command_line() -> Location {
    Location::whole("the command line")
}

fn text_node(text: String) -> Node {
    Node { content: Content::Text(text), at: command_line() }
}

/// The working folder stands for the application's, in which imports are found. For a file outside it, its own does.
fn file_node(path: &Path) -> Node {
    let is_inside = path.components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
    match path.file_name() {
        Some(name) if !is_inside => Node { at: Location::whole(path), ..text_node(name.to_string_lossy().into()) },
        _ => text_node(path.to_string_lossy().into()),
    }
}

pub fn lookups(config: &Config) -> Option<Arc<Lookups>> {
    Registry::new(&config.registry).map(Lookups::new)
}

/// `access` is none if no registry is set.
pub fn topic_format(spec: &TopicSpec, config: &Config, access: Option<Access>) -> Result<TopicFormat> {
    if access.is_none() && spec.needs_registry() {
        bail!(command_line().invalid(
            "the format needs a schema registry; give --registry, or set `kafka.schema.registry.url` in the config"
        ));
    }
    Ok(TopicFormat::new(spec, config.limits.message(), access.unwrap_or(Access::Offline))?)
}
