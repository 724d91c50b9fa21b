//! Applications as their manifests describe them, checked whole.

mod bundle;
mod components;
mod converter;
mod find;
mod graph;
mod model;
mod names;
mod parameters;
mod parts;

use std::io;
use std::path::Path;

use bytes::Bytes;

pub use bundle::{Bundle, Recorder};
pub use components::{NamedComponent, components};
pub use converter::{CONVERTER, converter};
pub use find::find;
pub use model::*;

use crate::config::Config;
use crate::document::{self, Fields, Location, Node, ReadError, Result, yaml};
use crate::limit::Limit;

const FIELDS: &[&str] = &[
    "application",
    "description",
    "guarantee",
    "limits",
    "onError",
    "onGap",
    "parameters",
    "parts",
    "startAt",
    "title",
    "trace",
    "version",
];

/// Each part has a topic of its own, which every worker subscribes to.
const MAX_PARTS: usize = 1000;

/// Where a manifest and the files that it names come from.
pub trait Files {
    /// Reads a file of at most `max_size` bytes, which is the value of `limit`.
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> std::result::Result<Bytes, ReadError>;
}

pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> std::result::Result<Bytes, ReadError> {
        document::read_bytes(path, max_size, limit).map(Bytes::from)
    }
}

/// Files in memory, by the paths under which a manifest asks for them.
impl Files for std::collections::BTreeMap<std::path::PathBuf, Bytes> {
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> std::result::Result<Bytes, ReadError> {
        let bytes = self.get(path).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        document::check_size(bytes.len(), max_size, limit).map(|()| bytes.clone())
    }
}

pub fn load(path: &Path, files: &dyn Files, config: &Config) -> Result<Manifest> {
    let (name, resolved) = resolve(path, files, config)?;
    let secrets = resolved.secrets.clone();
    read(name, resolved, files, config).map_err(|error| secrets.mask_error(error))
}

/// The application's name, and its manifest with the parameters filled in.
fn resolve(path: &Path, files: &dyn Files, config: &Config) -> Result<(String, parameters::Resolved)> {
    let bytes = files.read(path, config.limits.file_size, Limit::FileSize);
    let bytes = bytes.map_err(|error| Location::whole(path).unreadable("it", &error))?;
    let written = yaml::parse(&document::decode_text(&bytes, path)?, path, config.limits.file_size)?;

    let fields = parts::strict_fields(&written, FIELDS)?;
    let name = fields.required("application", |node| application_name(node, config))?;
    let resolved = parameters::resolve(&written, &name, config)?;
    Ok((name, resolved))
}

fn read(name: String, resolved: parameters::Resolved, files: &dyn Files, config: &Config) -> Result<Manifest> {
    let fields = Fields::lenient(&resolved.manifest)?;
    let allowed = config.limits_of(&name)?;
    let limits = fields.optional("limits", |node| allowed.lowered(node))?.unwrap_or(allowed);
    let on_error = fields.optional("onError", parts::on_error)?.unwrap_or(OnError::DeadLetter);
    let reader = parts::Reader { files, config, limits, on_error };
    let parts = fields.required("parts", |node| match node.list()? {
        [] => Err(node.invalid("an application needs at least one part")),
        parts if parts.len() > MAX_PARTS => {
            Err(node.invalid(format_args!("an application has at most {MAX_PARTS} parts; split it")))
        }
        parts => graph::order(parts.iter().map(|part| reader.part(part)).collect::<Result<_>>()?),
    })?;
    names::check_within(&name, &parts)?;

    let stateful = parts.iter().find(|part| part.has_state());
    let guarantee = |node: &Node| match (node.one_of(&[("at-least-once", false), ("exactly-once", true)])?, stateful) {
        (false, Some(part)) => {
            Err(node.invalid(format_args!("part `{}` has state, so the application is always exactly-once", part.name)))
        }
        (exactly_once, _) => Ok(exactly_once),
    };
    let version = |node: &Node| node.parsed("1 to 128 characters", |text| is_label(text).then(|| text.to_owned()));
    Ok(Manifest {
        version: fields.required("version", version)?,
        at: fields.required("application", |node| Ok(node.at.clone()))?,
        traced: fields.optional("trace", Node::boolean)?.unwrap_or(true),
        exactly_once: fields
            .optional("guarantee", guarantee)?
            .unwrap_or(stateful.is_some() || config.kafka.exactly_once),
        start_at_latest: fields
            .optional("startAt", |node| node.one_of(&[("earliest", false), ("latest", true)]))?
            .unwrap_or(false),
        skips_gaps: fields
            .optional("onGap", |node| node.one_of(&[("stop", false), ("continue", true)]))?
            .unwrap_or(false),
        group: config.group_id_suffix.as_ref().map_or_else(|| name.clone(), |suffix| format!("{name}-{suffix}")),
        name,
        limits,
        parts,
        secrets: resolved.secrets,
        shown: resolved.shown,
        has_stand_ins: resolved.has_stand_ins,
    })
}

/// Refuses an application that would share a name, a topic of its own or an aggregate type with one of `others`,
/// or make a loop with them that nothing can end.
pub fn check_against<'a>(application: &'a Manifest, others: impl IntoIterator<Item = &'a Manifest>) -> Result<()> {
    let others = Vec::from_iter(others);
    for other in &others {
        if other.name == application.name {
            return Err(application
                .at
                .invalid(format_args!("the application `{}` is also defined at {}", other.name, other.at)));
        }
        names::check_between(application, other)?;
        for (part, aggregate) in application.aggregates() {
            if other.aggregates().any(|(_, theirs)| theirs.aggregate_type == aggregate.aggregate_type) {
                let owner = format!("the application `{}` at {}", other.name, other.at);
                return Err(part
                    .at
                    .invalid(format_args!("the aggregate type `{}` belongs to {owner}", aggregate.aggregate_type)));
            }
        }
    }
    graph::check_loops([application].into_iter().chain(others).map(|own| &own.parts[..]))
}

/// Whether a manifest may give an application this name.
pub fn is_application_name(name: &str) -> bool {
    parts::is_name(name) && name != CONVERTER && name != "net"
}

fn application_name(node: &Node, config: &Config) -> Result<String> {
    match parts::name(&parameters::resolve_name(node, config)?)? {
        name if name == CONVERTER => Err(node.invalid("the name `traces` belongs to the converter; choose another")),
        name if name == "net" => Err(node.invalid("the name `net` belongs to weir's own loggers; choose another")),
        name => Ok(name),
    }
}

fn is_label(text: &str) -> bool {
    (1..=128).contains(&text.len()) && !text.contains(char::is_control)
}

#[cfg(test)]
mod tests;
