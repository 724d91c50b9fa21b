//! Finds a manifest's guests and builds them. The sources of the component `NAME.wasm` are in the folder `NAME`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::sdk;
use super::sources::{self, SourceFile};
use super::stamp::{self, BuildStamp};
use super::tools::{Compiled, javascript, python, rust};
use super::write::write_if_changed;
use crate::config::Config;
use crate::document;
use crate::manifest::{self, ManifestPath, NamedComponent};

/// The language of a guest's sources.
#[derive(Clone, Copy, PartialEq)]
enum Language {
    Rust,
    /// JavaScript or TypeScript.
    JavaScript {
        entry_file: &'static str,
    },
    Python,
}

/// The first of these files that a source folder has decides its language.
const MARKER_FILES: [(&str, Language); 4] = [
    ("Cargo.toml", Language::Rust),
    ("index.ts", Language::JavaScript { entry_file: "index.ts" }),
    ("index.js", Language::JavaScript { entry_file: "index.js" }),
    ("main.py", Language::Python),
];

/// A component that a manifest names, and the sources from which it is built.
pub struct Guest {
    /// The path of the `.wasm` file, which may not exist yet.
    pub component: PathBuf,
    /// The WIT world that the component must target.
    pub world: &'static str,
    source_folder: PathBuf,
    language: Language,
    /// The folder that has the manifest.
    application_folder: PathBuf,
}

/// What a successful build did to the component.
pub enum Built {
    Unchanged,
    /// The component is new, and has this many bytes.
    Changed(usize),
}

impl Built {
    /// A sentence for the author.
    pub fn describe(&self, guest: &Guest) -> String {
        let component = guest.component.display();
        match self {
            Self::Unchanged => format!("{component} is up to date."),
            Self::Changed(size) => format!("{component} is built, with {}.", indicatif::HumanBytes(*size as u64)),
        }
    }
}

/// The guests of a manifest that have sources. A component without sources must exist already.
pub fn guests(manifest_path: &ManifestPath, config: &Config) -> document::Result<Vec<Guest>> {
    let application_folder = manifest_path.file.parent().unwrap_or(Path::new(""));
    let mut guests = Vec::new();
    for NamedComponent { file: component, world, at } in manifest::components(manifest_path, config)? {
        let source_folder = component.with_extension("");
        if let Some(language) = detect_language(&source_folder) {
            let application_folder = application_folder.to_owned();
            guests.push(Guest { component, world, source_folder, language, application_folder });
        } else if !component.exists() {
            let marker_files = MARKER_FILES.map(|(name, _)| name).join(", ");
            return Err(at.invalid(format_args!(
                "there is no {}, and nothing to build it from; put one of {marker_files} in {}",
                component.display(),
                source_folder.display()
            )));
        }
    }
    Ok(guests)
}

fn detect_language(source_folder: &Path) -> Option<Language> {
    let (_, language) = MARKER_FILES.into_iter().find(|(name, _)| source_folder.join(name).is_file())?;
    Some(language)
}

impl Guest {
    /// The files in the source folder as they are now.
    pub fn source_files(&self) -> Vec<SourceFile> {
        sources::list(&self.source_folder)
    }

    /// Works like [`build`](Self::build), but needs no tools for a component that is known to be up to date.
    pub fn refresh(&self) -> Result<Built> {
        let can_ask_cargo = self.language == Language::Rust && rust::has_cargo();
        if !can_ask_cargo && self.is_built_from(&self.digest_sources()) {
            return Ok(Built::Unchanged);
        }
        self.build().with_context(|| {
            format!("{} may be older than its sources, and needs `weir build`", self.component.display())
        })
    }

    /// Brings the component up to date. The tools write their own progress and errors to standard error.
    pub fn build(&self) -> Result<Built> {
        let cannot_write = || format!("cannot write beside {}", self.component.display());
        let sdk_folder = sdk::install(&self.application_folder).with_context(cannot_write)?;

        // Cargo is always asked, since it knows best what has changed, in other folders too.
        let sources_digest = self.digest_sources();
        if self.language != Language::Rust && self.is_built_from(&sources_digest) {
            return Ok(Built::Unchanged);
        }

        let Compiled { component, inputs } =
            self.compile(&sdk_folder).with_context(|| format!("{} is not built", self.component.display()))?;
        let has_changed = write_if_changed(&self.component, &component).with_context(cannot_write)?;

        let stamp = BuildStamp { sources_digest, results_digest: self.digest_results(&inputs), inputs };
        write_if_changed(&self.stamp_path(), &serde_json::to_vec(&stamp)?).with_context(cannot_write)?;
        Ok(if has_changed { Built::Changed(component.len()) } else { Built::Unchanged })
    }

    fn compile(&self, sdk_folder: &Path) -> Result<Compiled> {
        match self.language {
            Language::Rust => rust::compile(&self.source_folder),
            Language::JavaScript { entry_file } => {
                javascript::compile(&self.source_folder, entry_file, self.world, sdk_folder)
            }
            Language::Python => python::compile(&self.source_folder, self.world, sdk_folder),
        }
    }

    /// Whether the last build began with these sources, and nothing else that it read or wrote has changed since.
    fn is_built_from(&self, sources_digest: &str) -> bool {
        let Some(stamp) = BuildStamp::read(&self.stamp_path()) else { return false };
        stamp.sources_digest == sources_digest && stamp.results_digest == self.digest_results(&stamp.inputs)
    }

    fn stamp_path(&self) -> PathBuf {
        BuildStamp::path(&self.application_folder, &self.component)
    }

    fn digest_sources(&self) -> String {
        stamp::digest_sources(&self.source_folder, self.world)
    }

    fn digest_results(&self, inputs: &[PathBuf]) -> String {
        stamp::digest_results(&self.source_folder, inputs, &self.component)
    }
}
