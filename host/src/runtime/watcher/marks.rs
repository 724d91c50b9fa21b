//! Tells when files have changed, and when they have stopped changing.
//!
//! It asks the file system, since notifications miss flipped links, network mounts and folders
//! that are replaced.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Half a component does not load, so it may be tried soon.
const COMPONENT_QUIET: Duration = Duration::from_millis(100);
/// Half a manifest or half a filter may be valid.
const TEXT_QUIET: Duration = Duration::from_millis(1000);

/// A file's device, inode, size and time of change, with links followed. A missing file has none.
type Mark = Option<[i64; 5]>;

fn mark(path: &Path) -> Mark {
    path.metadata()
        .ok()
        .map(|file| [file.dev() as i64, file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()])
}

#[derive(Default)]
pub struct Marks {
    files: Vec<(PathBuf, Mark)>,
    /// When the files will have been quiet for long enough, if they have changed.
    due: Option<Instant>,
}

impl Marks {
    /// For a file that has just appeared.
    pub fn of_new(path: &Path) -> Self {
        Self { files: vec![(path.into(), None)], due: None }
    }

    /// Call it before the file is read.
    pub fn add(&mut self, path: &Path) {
        self.files.push((path.into(), mark(path)));
    }

    pub fn ask_again(&mut self) {
        self.due.get_or_insert_with(Instant::now);
    }

    /// Looks at the files, and says whether a change is waiting.
    pub fn have_changed(&mut self) -> bool {
        for (path, known) in &mut self.files {
            let found = mark(path);
            if std::mem::replace(known, found) != found {
                let is_component = found.is_some() && path.extension().is_some_and(|extension| extension == "wasm");
                self.due = self.due.max(Some(Instant::now() + if is_component { COMPONENT_QUIET } else { TEXT_QUIET }));
            }
        }
        self.due.is_some()
    }

    /// Looks at the files, and says whether a change is complete.
    pub fn have_settled(&mut self) -> bool {
        self.have_changed()
            && self.due <= Some(Instant::now())
            && !self.files.iter().any(|(path, _)| is_being_written(path))
    }
}

/// Linux refuses a read lease on a file that some process has open for writing.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn is_being_written(path: &Path) -> bool {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    const F_SETSIG: libc::c_int = 10;
    let Ok(file) = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) else { return false };
    // SAFETY: the descriptor is open, and closing it ends the lease. A writer in between sends a signal that is ignored.
    let is_refused = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) != 0
    };
    // A network file system refuses leases for reasons of its own, so a file that has long been quiet is done.
    let is_recent = |file: &std::fs::File| {
        file.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() < 30))
    };
    is_refused && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN) && is_recent(&file)
}

#[cfg(not(target_os = "linux"))]
fn is_being_written(_: &Path) -> bool {
    false
}
