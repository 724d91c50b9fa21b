//! Tells when files have changed, and when they have stopped changing.
//!
//! It polls the file system, since notifications miss flipped links, network mounts and folders that are replaced.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::writers::is_being_written;

/// How long a component must stay unchanged. Half a component does not load, so it may be tried soon.
const COMPONENT_QUIET_TIME: Duration = Duration::from_millis(100);
/// How long any other file must stay unchanged. Half a manifest or half a filter may be valid.
const TEXT_QUIET_TIME: Duration = Duration::from_millis(1000);

/// The files that one application was read from.
#[derive(Default)]
pub struct WatchedFiles {
    files: Vec<WatchedFile>,
    /// If the files have changed, when they will have been quiet for long enough.
    settles_at: Option<Instant>,
}

/// One file, as it was last seen.
struct WatchedFile {
    path: PathBuf,
    /// A file that is missing has no fingerprint.
    fingerprint: Option<Fingerprint>,
}

/// The metadata that changes whenever a file is written or replaced.
#[derive(Clone, Copy, PartialEq)]
struct Fingerprint {
    device: u64,
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl WatchedFiles {
    /// Watches a file that has just appeared, so that the next poll sees it as changed.
    pub fn of_new_file(path: &Path) -> Self {
        Self { files: vec![WatchedFile { path: path.into(), fingerprint: None }], settles_at: None }
    }

    /// Call it before the file is read, so that no change is missed.
    pub fn add(&mut self, path: &Path) {
        self.files.push(WatchedFile { path: path.into(), fingerprint: Fingerprint::of(path) });
    }

    /// Has the files count as changed, so that they are read again.
    pub fn mark_changed(&mut self) {
        self.settles_at.get_or_insert_with(Instant::now);
    }

    /// Looks at the files, and returns whether they have changed since they were added.
    pub fn poll_changed(&mut self) -> bool {
        for file in &mut self.files {
            let fingerprint = Fingerprint::of(&file.path);
            if fingerprint != file.fingerprint {
                file.fingerprint = fingerprint;
                let quiet_at = Instant::now() + file.quiet_time();
                self.settles_at = self.settles_at.max(Some(quiet_at));
            }
        }
        self.settles_at.is_some()
    }

    /// Looks at the files, and returns whether they have changed and that change is complete.
    pub fn poll_settled(&mut self) -> bool {
        let has_changed = self.poll_changed();
        if !has_changed {
            return false;
        }
        let is_quiet = self.settles_at.is_some_and(|settles_at| settles_at <= Instant::now());
        is_quiet && !self.files.iter().any(|file| is_being_written(&file.path))
    }
}

impl WatchedFile {
    fn quiet_time(&self) -> Duration {
        let is_component = self.path.extension().is_some_and(|extension| extension == "wasm");
        if is_component && self.fingerprint.is_some() { COMPONENT_QUIET_TIME } else { TEXT_QUIET_TIME }
    }
}

impl Fingerprint {
    /// Links are followed.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
        })
    }
}
