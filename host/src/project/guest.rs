//! A guest's sources. Those of the component `NAME.wasm` are in the folder `NAME`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::sdk;
use super::tools::{self, Compiled};
use crate::config::Config;
use crate::document;
use crate::manifest::{self, NamedComponent};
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

/// What a build leaves in `.weir/built`, by which a later command knows that nothing has changed.
#[derive(Deserialize, Serialize)]
struct Stamp {
    /// Of the guest's own folder and the SDK, from before the build.
    sources: String,
    /// Further files that the build read.
    inputs: Vec<PathBuf>,
    /// Of those, and of the component.
    results: String,
}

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
    for NamedComponent { file, world, at } in manifest::components(manifest, config)? {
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
            // The tools write their lock files themselves, and editors their backups.
            !name.starts_with('.')
                && !name.ends_with('~')
                && !["target", "node_modules", "__pycache__", "Cargo.lock", "package-lock.json"]
                    .contains(&name.as_str())
        };
        let (mut folders, mut marks) = (vec![self.sources.clone()], Vec::new());
        let mut seen = HashSet::new();
        while let Some(folder) = folders.pop() {
            // Links are followed, and may lead to a folder twice.
            if !seen.insert(folder.canonicalize().ok()) {
                continue;
            }
            for entry in folder.read_dir().into_iter().flatten().flatten().filter(is_source) {
                match entry.path().metadata() {
                    Ok(found) if found.is_dir() => folders.push(entry.path()),
                    found => marks.push((entry.path(), found.and_then(|file| Ok((file.modified()?, file.len()))).ok())),
                }
            }
        }
        marks.sort();
        marks
    }

    /// As [`build`](Self::build), but a component that is known to be up to date needs no tools.
    pub fn refresh(&self) -> Result<Built> {
        let asks_cargo = matches!(self.language, Language::Rust) && tools::has_cargo();
        if !asks_cargo && self.is_built_from(&self.fingerprint()) {
            return Ok(Built::Unchanged);
        }
        self.build().with_context(|| {
            format!("{} may be older than its sources, and needs `weir build`", self.component.display())
        })
    }

    /// The tools write their own progress and errors to standard error.
    pub fn build(&self) -> Result<Built> {
        let unwritable = || format!("cannot write beside {}", self.component.display());
        let (sdk, sources) = (sdk::install(&self.application).with_context(unwritable)?, self.fingerprint());
        let compiled = match self.language {
            // Cargo knows best what is unchanged, in other folders too.
            Language::Rust => tools::rust(self),
            _ if self.is_built_from(&sources) => return Ok(Built::Unchanged),
            Language::JavaScript(entry) => tools::javascript(self, entry, &sdk),
            Language::Python => tools::python(self, &sdk),
        };
        let Compiled { component, inputs } =
            compiled.with_context(|| format!("{} is not built", self.component.display()))?;
        let has_changed = sdk::write_if_changed(&self.component, &component).with_context(unwritable)?;
        let stamp = Stamp { sources, results: self.results(&inputs), inputs };
        sdk::write_if_changed(&self.stamp(), &serde_json::to_vec(&stamp)?).with_context(unwritable)?;
        Ok(if has_changed { Built::Changed(component.len()) } else { Built::Unchanged })
    }

    fn is_built_from(&self, sources: &str) -> bool {
        let stamp = fs::read(self.stamp()).ok().and_then(|text| serde_json::from_slice::<Stamp>(&text).ok());
        stamp.is_some_and(|stamp| stamp.sources == sources && stamp.results == self.results(&stamp.inputs))
    }

    fn stamp(&self) -> PathBuf {
        let name = self.component.strip_prefix(&self.application).unwrap_or(&self.component);
        self.application.join(".weir/built").join(name.to_string_lossy().replace('/', "%"))
    }

    fn results(&self, inputs: &[PathBuf]) -> String {
        let files = inputs.iter().map(|input| self.sources.join(input)).chain([self.component.clone()]);
        digest(files.map(|file| digest(&fs::read(file).unwrap_or_default())).collect::<String>().as_bytes())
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
