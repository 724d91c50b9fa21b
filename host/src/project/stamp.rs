//! What a build leaves in `.weir/built`, by which a later command knows that nothing has changed.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{sdk, sources};
use crate::message::object::digest;

/// A record of what a component was built from. It is stored as JSON.
#[derive(Deserialize, Serialize)]
pub struct BuildStamp {
    /// The [`digest_sources`] from before the build, so that a file saved meanwhile counts as a change.
    #[serde(rename = "sources")]
    pub sources_digest: String,
    /// Further files that the build read, by their paths from the source folder.
    pub inputs: Vec<PathBuf>,
    /// The [`digest_results`] from after the build.
    #[serde(rename = "results")]
    pub results_digest: String,
}

impl BuildStamp {
    /// Where the stamp of a component lies.
    pub fn path(application_folder: &Path, component: &Path) -> PathBuf {
        let relative_path = component.strip_prefix(application_folder).unwrap_or(component);
        let file_name = relative_path.to_string_lossy().replace('/', "%");
        application_folder.join(".weir/built").join(file_name)
    }

    /// Returns `None` if the stamp is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let json = fs::read(path).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

/// A digest of what is known before a build: the files in the source folder, the SDK and the WIT world.
pub fn digest_sources(source_folder: &Path, world: &str) -> String {
    let mut summary = String::new();
    for file in sources::list(source_folder) {
        let relative_path = file.path.strip_prefix(source_folder);
        summary += &format!("{relative_path:?}{}", digest_file(&file.path));
    }
    for (_, text) in sdk::FILES {
        summary += &digest(text.as_bytes());
    }
    summary += world;
    digest(summary.as_bytes())
}

/// A digest of what is known only after a build: the further files that it read, and the component.
pub fn digest_results(source_folder: &Path, inputs: &[PathBuf], component: &Path) -> String {
    let mut summary = String::new();
    for input in inputs {
        summary += &digest_file(&source_folder.join(input));
    }
    summary += &digest_file(component);
    digest(summary.as_bytes())
}

/// A file that cannot be read counts as empty.
fn digest_file(path: &Path) -> String {
    digest(&fs::read(path).unwrap_or_default())
}
