//! New applications.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::sdk;
use crate::document::Location;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));
const PLACEHOLDER: &str = "my-application";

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

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum PartKind {
    Stream,
    Aggregate,
}

/// Gives the paths of the files that it wrote.
pub fn create(folder: &Path, template: Template, kind: PartKind) -> Result<Vec<String>> {
    let (whole, wrong) =
        (folder.canonicalize().or_else(|_| std::path::absolute(folder))?, |text| Location::whole(folder).invalid(text));
    let name = whole
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "-");
    let name = name.trim_matches('-');
    if !crate::manifest::is_application_name(name) || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Err(wrong(
            "its name becomes the application's; choose one that starts with a letter, other than `traces` and `net`",
        )
        .into());
    }
    let is_visible = |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    if folder.is_file() || folder.read_dir().is_ok_and(|entries| entries.flatten().any(is_visible)) {
        return Err(wrong("it is not empty; choose a new folder").into());
    }

    // A later layer's file replaces an earlier one's.
    let [language, kind] = [format!("{template:?}"), format!("{kind:?}")].map(|word| word.to_lowercase());
    let mut files = BTreeMap::new();
    for layer in ["common/".into(), format!("{kind}/"), format!("{language}/"), format!("{language}-{kind}/")] {
        for (path, text) in FILES.iter().filter_map(|(path, text)| Some((path.strip_prefix(&layer)?, text))) {
            // Under their own names, git and Cargo would take these for weir's.
            let path = path.replace("gitignore", ".gitignore").replace(".toml.in", ".toml").replace(PLACEHOLDER, name);
            files.insert(path, text.replace(PLACEHOLDER, name));
        }
    }
    files.retain(|path, _| !folder.join(path).exists());
    let written =
        files.iter().try_for_each(|(path, text)| sdk::write_if_changed(&folder.join(path), text.as_bytes()).map(drop));
    written
        .and_then(|()| (template != Template::Jq).then(|| sdk::install(folder)).transpose())
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(files.into_keys().collect())
}
