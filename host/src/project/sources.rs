//! Lists the files in a guest's source folder.

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The tools write these files and folders themselves, so a change in them calls for no build.
const GENERATED: [&str; 4] = ["node_modules", "__pycache__", "Cargo.lock", "package-lock.json"];
/// A folder that has one of these is an environment of Python's venv or of conda.
const ENVIRONMENT_MARKERS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

/// A source file as it was when it was listed. Saving the file makes it compare as different.
#[derive(PartialEq)]
pub struct SourceFile {
    pub path: PathBuf,
    /// This is `None` if the file cannot be examined, as with a broken link.
    version: Option<FileVersion>,
}

/// What tells one content of a file from the next without reading it.
#[derive(PartialEq)]
struct FileVersion {
    modified: SystemTime,
    size: u64,
}

impl FileVersion {
    fn of(metadata: &Metadata) -> Option<Self> {
        Some(Self { modified: metadata.modified().ok()?, size: metadata.len() })
    }
}

/// The source files under `root` at any depth, sorted by path. A folder that cannot be read counts as empty.
pub fn list(root: &Path) -> Vec<SourceFile> {
    let mut files = Vec::new();
    let mut pending_folders = vec![root.to_owned()];
    let mut visited_folders = HashSet::new();
    while let Some(folder) = pending_folders.pop() {
        // Links are followed, and may lead to a folder twice.
        let is_first_visit = visited_folders.insert(folder.canonicalize().ok());
        if !is_first_visit {
            continue;
        }
        let Ok(entries) = folder.read_dir() else { continue };
        for entry in entries.flatten() {
            if is_ignored(&entry.file_name().to_string_lossy()) {
                continue;
            }
            let path = entry.path();
            match path.metadata() {
                Ok(metadata) if metadata.is_dir() && belongs_to_a_tool(&path) => {}
                Ok(metadata) if metadata.is_dir() => pending_folders.push(path),
                Ok(metadata) => files.push(SourceFile { path, version: FileVersion::of(&metadata) }),
                Err(_) => files.push(SourceFile { path, version: None }),
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

/// In other languages than Rust, `target` is a name like any other.
fn belongs_to_a_tool(folder: &Path) -> bool {
    let is_cargo_output = folder.ends_with("target") && folder.with_file_name("Cargo.toml").exists();
    is_cargo_output || ENVIRONMENT_MARKERS.iter().any(|marker| folder.join(marker).exists())
}

fn is_ignored(name: &str) -> bool {
    let is_hidden = name.starts_with('.');
    let is_editor_backup = name.ends_with('~');
    is_hidden || is_editor_backup || GENERATED.contains(&name)
}
