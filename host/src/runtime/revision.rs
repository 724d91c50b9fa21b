//! A deployed version of an application, and the step back from one to an earlier one.

use std::path::PathBuf;
use std::sync::Arc;

use crate::manifest::Bundle;
use crate::parts::CompiledApplication;

/// A compiled application, with its number in the application's history.
#[derive(Clone)]
pub struct Revision {
    /// The number only ever rises, so a rollback gets a new one.
    pub number: u64,
    /// The digest of the manifest and the files that it names.
    pub bundle: String,
    pub compiled: Arc<CompiledApplication>,
    /// What it can be loaded from again, under another config. The converter has none.
    pub files: Option<Arc<RevisionFiles>>,
}

/// A bundle, and the folder in which errors say that it lies.
pub struct RevisionFiles {
    pub bundle: Bundle,
    pub folder: PathBuf,
}

/// A worker has gone back to an earlier revision, or after a change of graph asks the supervisor to.
pub struct Rollback {
    pub from: Revision,
    pub to: Revision,
    pub reason: String,
}

impl Revision {
    /// Whether the revision runs this very compilation. Unlike its number, that never changes.
    pub(super) fn is_compiled_as(&self, compiled: &Arc<CompiledApplication>) -> bool {
        Arc::ptr_eq(&self.compiled, compiled)
    }
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "version {} (revision {})", self.compiled.manifest.version, self.number)
    }
}
