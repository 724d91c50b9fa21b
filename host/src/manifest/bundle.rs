//! A manifest together with the files that it names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::{Disk, Files, Manifest};
use crate::config::Config;
use crate::document::{ReadError, Result};
use crate::limit::Limit;
use crate::message::object::digest;

#[derive(Clone, Default)]
pub struct Bundle {
    /// Its own name among the files.
    pub manifest: String,
    /// By their paths from the manifest's folder.
    pub files: BTreeMap<String, Bytes>,
}

impl Bundle {
    /// It changes with any file's content, and with nothing else.
    pub fn digest(&self) -> String {
        digest(
            self.files.iter().map(|(name, bytes)| format!("{name:?}{}", digest(bytes))).collect::<String>().as_bytes(),
        )
    }

    /// Reads it as if it lay in `folder`. Nothing is read from disk.
    pub fn load(&self, folder: &Path, config: &Config) -> Result<Manifest> {
        let files: BTreeMap<PathBuf, Bytes> =
            self.files.iter().map(|(name, bytes)| (folder.join(name), bytes.clone())).collect();
        super::load(&folder.join(&self.manifest), &files, config)
    }
}

/// Reads from disk and keeps what it read. `before` hears of each path first, even of one that is missing.
pub struct Recorder<F> {
    before: F,
    read: RefCell<Vec<(PathBuf, Bytes)>>,
}

impl<F: Fn(&Path)> Recorder<F> {
    pub fn new(before: F) -> Self {
        Self { before, read: RefCell::default() }
    }

    pub fn into_bundle(self, manifest: &Path) -> Bundle {
        let folder = manifest.parent().unwrap_or(Path::new(""));
        let name = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned();
        Bundle {
            manifest: name(manifest),
            files: self.read.into_inner().into_iter().map(|(path, bytes)| (name(&path), bytes)).collect(),
        }
    }
}

impl<F: Fn(&Path)> Files for Recorder<F> {
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> std::result::Result<Bytes, ReadError> {
        (self.before)(path);
        Disk.read(path, max_size, limit).inspect(|bytes| self.read.borrow_mut().push((path.into(), bytes.clone())))
    }
}
