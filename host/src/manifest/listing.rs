//! Says which applications a manifest has. It may be a list of applications, or of their files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files::Files;
use super::json_streams::strict_fields;
use super::named_files::NamedFiles;
use super::{names, resolve};
use crate::config::Config;
use crate::document::{self, Content, Location, Node, Result, yaml};
use crate::limit::Limit;

const FIELDS: &[&str] = &[
    "application",
    "correlation",
    "description",
    "guarantee",
    "limits",
    "onError",
    "onGap",
    "parameters",
    "parts",
    "startAt",
    "title",
    "topics",
    "trace",
    "traceContext",
    "traceDetail",
    "version",
];

/// Where an application is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ManifestPath {
    pub file: PathBuf,
    /// Which of them it is, if the file is a list of applications.
    pub application: Option<String>,
}

impl<P: Into<PathBuf>> From<P> for ManifestPath {
    fn from(file: P) -> Self {
        Self { file: file.into(), application: None }
    }
}

/// The applications that a file has or lists.
pub fn list(file: &Path, files: &dyn Files, config: &Config) -> Result<Vec<ManifestPath>> {
    let named = NamedFiles::new(files, config.limits.file_size, 0);
    let mut listed = Vec::new();
    add_listed(&parse(file, files, config)?, &named, config, &mut listed)?;
    Ok(listed)
}

/// Keeps each application once, however many lists and links lead to it.
pub fn without_repeats(mut paths: Vec<ManifestPath>) -> Vec<ManifestPath> {
    let mut seen = HashSet::new();
    paths.retain(|ManifestPath { file, application }| {
        seen.insert((file.canonicalize().unwrap_or_else(|_| file.clone()), application.clone()))
    });
    paths
}

fn add_listed(root: &Node, named: &NamedFiles, config: &Config, listed: &mut Vec<ManifestPath>) -> Result<()> {
    let file = root.at.file.to_path_buf();
    let Content::List(entries) = &root.content else {
        listed.push(file.into());
        return Ok(());
    };
    if entries.is_empty() {
        return Err(root.invalid("the list has no application"));
    }

    for entry in entries {
        if entry.text().is_ok() {
            let name = resolve::with_environment(entry, config)?;
            named.with_document(&name, |inner| add_listed(&inner, named, config, listed))?;
            continue;
        }
        let path = ManifestPath { file: file.clone(), application: Some(name_of(entry, config)?) };
        if listed.contains(&path) {
            return Err(entry.invalid("the list has this application twice"));
        }
        listed.push(path);
    }
    Ok(())
}

/// An application's name, for which it need not be sound.
pub fn application_name(path: &ManifestPath, files: &dyn Files, config: &Config) -> Result<String> {
    Ok(written(path, files, config)?.0)
}

/// An application as it is written, after its name.
pub(super) fn written(path: &ManifestPath, files: &dyn Files, config: &Config) -> Result<(String, Node)> {
    let root = parse(&path.file, files, config)?;
    let Content::List(entries) = root.content else { return Ok((name_of(&root, config)?, root)) };
    let Some(wanted) = &path.application else {
        // A mistake in the list says more.
        list(&path.file, files, config)?;
        return Err(root.at.invalid("this is a list, and not one application"));
    };
    for entry in entries.into_iter().filter(|entry| entry.text().is_err()) {
        if name_of(&entry, config)? == *wanted {
            return Ok((wanted.clone(), entry));
        }
    }
    Err(root.at.invalid(format_args!("the list has no application `{wanted}`")))
}

fn parse(file: &Path, files: &dyn Files, config: &Config) -> Result<Node> {
    let max_size = config.limits.file_size;
    let bytes =
        files.read(file, max_size, Limit::FileSize).map_err(|error| Location::whole(file).unreadable("it", &error))?;
    yaml::parse(&document::decode_text(&bytes, file)?, file, max_size)
}

/// An application's name decides which config it may read, so only `${ENV}` may stand in it.
fn name_of(application: &Node, config: &Config) -> Result<String> {
    let fields = strict_fields(application, FIELDS)?;
    fields.required("application", |node| names::application_name(&resolve::with_environment(node, config)?))
}
