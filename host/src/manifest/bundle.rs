//! A manifest together with the files that it names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::files::{Disk, Files};
use super::listing::ManifestPath;
use super::load::load;
use super::model::Manifest;
use crate::config::Config;
use crate::document::{self, ReadError};
use crate::limit::Limit;
use crate::message::object::digest;

/// All the files of one version of an application.
#[derive(Clone, Default)]
pub struct Bundle {
    /// The manifest's name among the files.
    pub manifest: String,
    /// The files by their paths from the manifest's folder.
    pub files: BTreeMap<String, Bytes>,
}

impl Bundle {
    /// It changes with any file's name or content, and with nothing else.
    pub fn digest(&self) -> String {
        let listing: String = self.files.iter().map(|(name, bytes)| format!("{name:?}{}", digest(bytes))).collect();
        digest(listing.as_bytes())
    }

    /// Loads the manifest as if the bundle lay in `folder`. Nothing is read from disk.
    pub fn load(&self, folder: &Path, config: &Config) -> document::Result<Manifest> {
        self.load_application(None, folder, config)
    }

    /// As [`load`](Self::load). If the manifest is a list, `name` says which of its applications is meant.
    pub fn load_application(&self, name: Option<&str>, folder: &Path, config: &Config) -> document::Result<Manifest> {
        let files: BTreeMap<PathBuf, Bytes> =
            self.files.iter().map(|(name, bytes)| (folder.join(name), bytes.clone())).collect();
        load(&ManifestPath { file: folder.join(&self.manifest), application: name.map(String::from) }, &files, config)
    }
}

/// Reads files from disk and keeps them, to make a [`Bundle`].
pub struct Recorder<F> {
    before_read: F,
    files: RefCell<Vec<(PathBuf, Bytes)>>,
}

impl<F: Fn(&Path)> Recorder<F> {
    /// `before_read` is called with each path before it is read, even with one that is missing.
    pub fn new(before_read: F) -> Self {
        Self { before_read, files: RefCell::default() }
    }

    pub fn into_bundle(self, manifest: &Path) -> Bundle {
        let folder = manifest.parent().unwrap_or(Path::new(""));
        let name_of = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned();
        Bundle {
            manifest: name_of(manifest),
            files: self.files.into_inner().into_iter().map(|(path, bytes)| (name_of(&path), bytes)).collect(),
        }
    }
}

impl<F: Fn(&Path)> Files for Recorder<F> {
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> Result<Bytes, ReadError> {
        (self.before_read)(path);
        let bytes = Disk.read(path, max_size, limit)?;
        self.files.borrow_mut().push((path.into(), bytes.clone()));
        Ok(bytes)
    }
}
