//! Finds the manifests under the paths that a command is given.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::document::{Location, Result};

const MANIFEST_NAMES: [&str; 3] = ["application.yaml", "application.yml", "application.json"];

/// The manifests that `paths` name or hold, each once, however many links lead to it.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut search = Search::default();
    for path in paths {
        let metadata =
            path.metadata().map_err(|error| Location::whole(path).invalid(format_args!("cannot read it: {error}")))?;
        if metadata.is_dir() {
            search.add_folder(path)?;
        } else {
            search.add_manifest(path);
        }
    }
    Ok(search.manifests)
}

/// A walk through folders.
#[derive(Default)]
struct Search {
    manifests: Vec<PathBuf>,
    /// The canonical paths of the manifests and the folders so far.
    visited: HashSet<PathBuf>,
}

impl Search {
    fn add_manifest(&mut self, path: &Path) {
        let is_new = self.visited.insert(canonical(path));
        if is_new {
            self.manifests.push(path.to_owned());
        }
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let is_new = self.visited.insert(canonical(folder));
        if !is_new {
            return Ok(());
        }

        let entries = folder
            .read_dir()
            .map_err(|error| Location::whole(folder).invalid(format_args!("cannot search it: {error}")))?;
        let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
        names.sort();

        for name in names {
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            if is_hidden {
                continue;
            }
            let path = folder.join(&name);
            if MANIFEST_NAMES.iter().any(|manifest_name| name == *manifest_name) {
                self.add_manifest(&path);
            } else if path.is_dir() && !is_build_output(&path) {
                self.add_folder(&path)?;
            }
        }
        Ok(())
    }
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Such folders are huge, and an `application.json` in them is someone else's.
fn is_build_output(folder: &Path) -> bool {
    folder.ends_with("node_modules") || folder.join("CACHEDIR.TAG").exists()
}
