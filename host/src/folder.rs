//! Folders that only this user can read or write.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// Creates the folder, or takes over one of this user's. What others could have put there is removed,
/// and then this gives a warning for the log.
pub fn make_private(folder: &Path) -> io::Result<Option<String>> {
    let create = || DirBuilder::new().recursive(true).mode(0o700).create(folder);
    create()?;
    let found = fs::symlink_metadata(folder)?;
    let user = rustix::process::geteuid().as_raw();
    if found.uid() != user || !found.is_dir() {
        return Err(io::Error::other("it is a link, or belongs to another user"));
    }
    let is_suspect = found.mode() & 0o022 != 0;
    let had_contents = is_suspect && fs::read_dir(folder)?.next().is_some();
    if is_suspect {
        fs::remove_dir_all(folder)?;
        create()?;
    }
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    Ok(had_contents.then(|| {
        format!(
            "{} (dataDirectory) was emptied, since other users could write to it (mode {:o}); \
             if Kubernetes' fsGroup did that, set fsGroupChangePolicy: OnRootMismatch",
            folder.display(),
            found.mode() & 0o777
        )
    }))
}
