//! A guest's sources. Those of the component `NAME.wasm` are in the folder `NAME`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::{sdk, tools};
use crate::config::Config;
use crate::document;
use crate::manifest::{self, Named};
use crate::message::object::digest;

#[derive(Clone, Copy, Debug)]
pub enum Language {
    Rust,
    /// With its main file.
    JavaScript(&'static str),
    Python,
}

const MARKERS: [(&str, Language); 4] = [
    ("Cargo.toml", Language::Rust),
    ("index.ts", Language::JavaScript("index.ts")),
    ("index.js", Language::JavaScript("index.js")),
    ("main.py", Language::Python),
];

pub struct Guest {
    pub component: PathBuf,
    pub(super) sources: PathBuf,
    pub world: &'static str,
    language: Language,
    /// The manifest's folder.
    application: PathBuf,
}

/// Source files, each with its time and size.
pub type Marks = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

pub enum Built {
    Unchanged,
    /// With the component's size.
    Changed(usize),
}

impl Built {
    pub fn describe(&self, guest: &Guest) -> String {
        match self {
            Self::Unchanged => format!("{} is up to date.", guest.component.display()),
            Self::Changed(size) => {
                format!("{} is built, with {}.", guest.component.display(), indicatif::HumanBytes(*size as u64))
            }
        }
    }
}

/// A manifest's guests that have sources. A component with none must be there already.
pub fn guests(manifest: &Path, config: &Config) -> document::Result<Vec<Guest>> {
    let mut guests = Vec::new();
    for Named { file, world, at } in manifest::components(manifest, config)? {
        let (sources, application) = (file.with_extension(""), manifest.parent().unwrap_or(Path::new("")).to_owned());
        match MARKERS.iter().find(|(marker, _)| sources.join(marker).is_file()) {
            Some(&(_, language)) => guests.push(Guest { component: file, sources, world, language, application }),
            None if file.exists() => {}
            None => {
                let markers = MARKERS.map(|(marker, _)| marker).join(", ");
                return Err(at.invalid(format_args!(
                    "there is no {}, and nothing to build it from; put one of {markers} in {}",
                    file.display(),
                    sources.display()
                )));
            }
        }
    }
    Ok(guests)
}

impl Guest {
    pub fn marks(&self) -> Marks {
        let is_source = |entry: &fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            // Cargo writes its lock file itself, and editors their backups.
            !name.starts_with('.')
                && !name.ends_with('~')
                && !["target", "node_modules", "__pycache__", "Cargo.lock"].contains(&name.as_str())
        };
        let (mut folders, mut marks) = (vec![self.sources.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten().filter(is_source) {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    _ => marks.push((
                        entry.path(),
                        entry.path().metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok(),
                    )),
                }
            }
        }
        marks.sort();
        marks
    }

    /// Whether its sources have changed since `weir build` last ran.
    pub fn is_stale(&self) -> bool {
        fs::read_to_string(self.stamp()).is_ok_and(|stamp| stamp != self.fingerprint())
    }

    /// The tools write their own progress and errors to standard error.
    pub fn build(&self) -> Result<Built> {
        let unwritable = || format!("cannot write beside {}", self.component.display());
        let (sdk, fingerprint) = (sdk::install(&self.application).with_context(unwritable)?, self.fingerprint());
        let is_built =
            self.component.exists() && fs::read_to_string(self.stamp()).is_ok_and(|stamp| stamp == fingerprint);
        let compiled = match self.language {
            // Cargo knows best what is unchanged, in other folders too.
            Language::Rust => tools::rust(self),
            _ if is_built => return Ok(Built::Unchanged),
            Language::JavaScript(entry) => tools::javascript(self, entry, &sdk),
            Language::Python => tools::python(self, &sdk),
        };
        let bytes = compiled.with_context(|| format!("{} is not built", self.component.display()))?;
        let has_changed = sdk::write_if_changed(&self.component, &bytes).with_context(unwritable)?;
        sdk::write_if_changed(&self.stamp(), fingerprint.as_bytes()).with_context(unwritable)?;
        Ok(if has_changed { Built::Changed(bytes.len()) } else { Built::Unchanged })
    }

    fn stamp(&self) -> PathBuf {
        self.application.join(".weir/built").join(self.component.file_name().unwrap_or_default())
    }

    fn fingerprint(&self) -> String {
        let source = |(path, _): (PathBuf, _)| {
            format!("{:?}{}", path.strip_prefix(&self.sources), digest(&fs::read(&path).unwrap_or_default()))
        };
        let sdk = sdk::FILES.iter().map(|(_, text)| digest(text.as_bytes()));
        digest(
            self.marks().into_iter().map(source).chain(sdk).chain([self.world.into()]).collect::<String>().as_bytes(),
        )
    }
}
