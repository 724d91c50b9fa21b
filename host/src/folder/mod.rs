//! Folders that only this user can read or write. `unused` cleans up after other processes.

pub mod unused;

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// How many processes can share a data directory. Each takes a numbered folder in it.
pub const MAX_PROCESSES: usize = 64;

const OWNER_ONLY: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;
const PERMISSION_BITS: u32 = 0o777;

/// Creates the folder, or takes over one that belongs to this user.
///
/// If other users could write to it, its contents cannot be trusted and are removed. This then gives a warning
/// for the log.
pub fn make_private(folder: &Path) -> io::Result<Option<String>> {
    create(folder)?;
    let metadata = fs::symlink_metadata(folder)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || !metadata.is_dir() {
        return Err(io::Error::other("it is a link, or belongs to another user"));
    }

    let mut warning = None;
    if metadata.mode() & WRITABLE_BY_OTHERS != 0 {
        let has_contents = fs::read_dir(folder)?.next().is_some();
        if has_contents {
            warning = Some(format!(
                "{} (dataDirectory) was emptied, since other users could write to it (mode {:o}); \
                 if Kubernetes' fsGroup did that, set fsGroupChangePolicy: OnRootMismatch",
                folder.display(),
                metadata.mode() & PERMISSION_BITS
            ));
        }
        fs::remove_dir_all(folder)?;
        create(folder)?;
    }

    fs::set_permissions(folder, Permissions::from_mode(OWNER_ONLY))?;
    Ok(warning)
}

fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder)
}
