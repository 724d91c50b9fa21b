//! Reads the files of a case: those with messages, and those in YAML.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::config::Config;
use crate::document::{self, Location, Node, Result, yaml};
use crate::limit::Limit;

/// A file that has any number of JSON values, one after another.
pub struct MessageFile {
    pub path: PathBuf,
    pub messages: Vec<FileMessage>,
}

/// One JSON value from a file of messages.
pub struct FileMessage {
    /// The value as it is written.
    pub json: Bytes,
    pub value: Value,
}

/// A YAML file of a case.
pub struct YamlFile {
    pub text: String,
    pub root: Node,
}

impl MessageFile {
    pub fn read(path: PathBuf, config: &Config) -> Result<Self> {
        let text = read_text(&path, config.limits.message_size, Limit::MessageSize)?;
        let raw_values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
        let messages: serde_json::Result<Vec<_>> = raw_values.map(|raw| FileMessage::parse(raw?)).collect();
        let messages = messages.map_err(|error| {
            let location = Location { line: error.line(), ..Location::whole(&path) };
            location.invalid(format_args!("this is not JSON: {error}"))
        })?;
        Ok(Self { path, messages })
    }
}

impl FileMessage {
    fn parse(raw: &RawValue) -> serde_json::Result<Self> {
        let json = Bytes::copy_from_slice(raw.get().as_bytes());
        Ok(Self { json, value: serde_json::from_str(raw.get())? })
    }
}

impl YamlFile {
    pub fn read(path: &Path, config: &Config) -> Result<Self> {
        let text = read_text(path, config.limits.file_size, Limit::FileSize)?;
        let root = yaml::parse(&text, path, config.limits.file_size)?;
        Ok(Self { text, root })
    }
}

/// `limit` is the limit that sets `max_bytes`, which the error for a larger file names.
fn read_text(file: &Path, max_bytes: usize, limit: Limit) -> Result<String> {
    let bytes = document::read_bytes(file, max_bytes, limit)
        .map_err(|error| Location::whole(file).invalid(format_args!("cannot read it: {error}")))?;
    document::decode_text(&bytes, file)
}
