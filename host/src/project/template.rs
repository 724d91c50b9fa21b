//! Writes a new application from the files in `templates/`, which are embedded in the binary.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::sdk;
use super::write::write_if_changed;
use crate::document::Location;
use crate::manifest::is_application_name;

/// Each file's path from `templates/`, and its text. `build.rs` makes the list.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));
/// The templates have this where the application's name goes.
const NAME_PLACEHOLDER: &str = "my-application";

/// The language of a new application. The comments on the variants appear in `weir new --help`.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Template {
    Rust,
    /// TypeScript, or JavaScript once the file is renamed to index.js
    #[value(alias = "ts", alias = "javascript", alias = "typescript")]
    Js,
    #[value(alias = "py")]
    Python,
    Jq,
}

/// The type of the one part that a new application has.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum PartKind {
    Stream,
    Aggregate,
}

/// Writes a new application into `folder`, and returns the paths of the files that it wrote.
///
/// The folder may have hidden files already, such as a `.gitignore`. They are left as they are.
pub fn create(folder: &Path, template: Template, kind: PartKind) -> Result<Vec<String>> {
    let name = application_name(folder)?;
    if folder.is_file() || has_visible_entries(folder) {
        return Err(Location::whole(folder).invalid("it is not empty; choose a new folder").into());
    }

    let mut files = render(template, kind, &name);
    files.retain(|path, _| !folder.join(path).exists());
    write_files(folder, &files, template).with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(files.into_keys().collect())
}

/// The folder's name, with a hyphen for each character that an application's name cannot have.
fn application_name(folder: &Path) -> Result<String> {
    // A path such as `.` has no name of its own.
    let full_path = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
    let folder_name = full_path.file_name().unwrap_or_default().to_string_lossy();
    let hyphenated = folder_name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "-");
    let name = hyphenated.trim_matches('-');

    let starts_with_letter = name.starts_with(|first: char| first.is_ascii_alphabetic());
    if !is_application_name(name) || !starts_with_letter {
        let advice =
            "its name becomes the application's; choose one that starts with a letter, other than `traces` and `net`";
        return Err(Location::whole(folder).invalid(advice).into());
    }
    Ok(name.to_owned())
}

fn has_visible_entries(folder: &Path) -> bool {
    let Ok(entries) = folder.read_dir() else { return false };
    entries.flatten().any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
}

/// The text of each file of a new application, by its path from the application's folder.
fn render(template: Template, kind: PartKind, name: &str) -> BTreeMap<String, String> {
    // The folders in `templates/` are named after the variants.
    let language = format!("{template:?}").to_lowercase();
    let kind = format!("{kind:?}").to_lowercase();
    // A later layer's file replaces an earlier one's.
    let layers = ["common/".into(), format!("{kind}/"), format!("{language}/"), format!("{language}-{kind}/")];

    let mut files = BTreeMap::new();
    for layer in layers {
        for (template_path, text) in FILES {
            let Some(path) = template_path.strip_prefix(&layer) else { continue };
            // Under their real names, git and Cargo would take these files for weir's own.
            let path = path.replace("gitignore", ".gitignore").replace(".toml.in", ".toml");
            files.insert(path.replace(NAME_PLACEHOLDER, name), text.replace(NAME_PLACEHOLDER, name));
        }
    }
    files
}

fn write_files(folder: &Path, files: &BTreeMap<String, String>, template: Template) -> io::Result<()> {
    for (path, text) in files {
        write_if_changed(&folder.join(path), text.as_bytes())?;
    }
    // A jq filter needs no SDK.
    if template != Template::Jq {
        sdk::install(folder)?;
    }
    Ok(())
}
