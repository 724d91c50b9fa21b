//! Where a manifest and the files that it names come from.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::document::{self, Node, ReadError};
use crate::limit::Limit;

/// A source of files.
pub trait Files {
    /// Reads a file of at most `max_size` bytes, which is the value of `limit`.
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> Result<Bytes, ReadError>;
}

/// The file system.
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> Result<Bytes, ReadError> {
        document::read_bytes(path, max_size, limit).map(Bytes::from)
    }
}

/// Files in memory, by the paths under which a manifest asks for them.
impl Files for BTreeMap<PathBuf, Bytes> {
    fn read(&self, path: &Path, max_size: usize, limit: Limit) -> Result<Bytes, ReadError> {
        let Some(bytes) = self.get(path) else { return Err(ReadError::Io(io::ErrorKind::NotFound.into())) };
        document::check_size(bytes.len(), max_size, limit)?;
        Ok(bytes.clone())
    }
}

/// The path that `node` names, taken from the folder of its manifest.
pub fn named_path(node: &Node) -> document::Result<PathBuf> {
    let folder = node.at.file.parent().unwrap_or(Path::new(""));
    Ok(folder.join(node.text()?))
}
