use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::document::{Location, Result};

const NAMES: [&str; 3] = ["application.yaml", "application.yml", "application.json"];

/// The manifests that `paths` name or hold, each once, however many links lead to it.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut search = Search { found: Vec::new(), seen: HashSet::new() };
    for path in paths {
        let unreadable = |error| Location::whole(path).invalid(format_args!("cannot read it: {error}"));
        if path.metadata().map_err(unreadable)?.is_dir() {
            search.folder(path)?;
        } else if search.is_new(path) {
            search.found.push(path.clone());
        }
    }
    Ok(search.found)
}

struct Search {
    found: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Search {
    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn folder(&mut self, folder: &Path) -> Result<()> {
        if !self.is_new(folder) {
            return Ok(());
        }
        let unreadable = |error| Location::whole(folder).invalid(format_args!("cannot search it: {error}"));
        let mut entries: Vec<_> =
            folder.read_dir().map_err(unreadable)?.flatten().map(|entry| entry.file_name()).collect();
        entries.sort();
        for name in entries.iter().filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
            let path = folder.join(name);
            if NAMES.iter().any(|manifest| name == manifest) {
                if self.is_new(&path) {
                    self.found.push(path);
                }
            } else if path.is_dir() && !is_build_output(&path) {
                self.folder(&path)?;
            }
        }
        Ok(())
    }
}

/// These are huge, and an `application.json` in them is someone else's.
fn is_build_output(folder: &Path) -> bool {
    folder.ends_with("node_modules") || folder.join("CACHEDIR.TAG").exists()
}
