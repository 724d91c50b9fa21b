//! Tells whether some process has a file open for writing. Only Linux can say.

use std::path::Path;

/// Linux refuses a read lease on a file that some process has open for writing.
#[cfg(target_os = "linux")]
pub fn is_being_written(path: &Path) -> bool {
    use std::os::unix::fs::OpenOptionsExt;

    let Ok(file) = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) else { return false };
    // A network file system refuses leases for reasons of its own, so a file that has long been quiet is done.
    is_read_lease_refused(&file) && was_modified_recently(&file)
}

#[cfg(not(target_os = "linux"))]
pub fn is_being_written(_: &Path) -> bool {
    false
}

/// Asks for a read lease, which lasts until the file is closed. `rustix` has no file leases, so this calls libc.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn is_read_lease_refused(file: &std::fs::File) -> bool {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;

    // A writer that opens the file during the lease causes a signal. The usual SIGIO would end the process, while
    // SIGURG is ignored.
    // SAFETY: the descriptor is open, and the command takes an integer.
    let signal_status = unsafe { libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) };
    if signal_status != 0 {
        return false;
    }

    // SAFETY: the descriptor is open, and the command takes an integer.
    let lease_status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) };
    lease_status != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
}

#[cfg(target_os = "linux")]
fn was_modified_recently(file: &std::fs::File) -> bool {
    const RECENT: std::time::Duration = std::time::Duration::from_secs(30);

    let Ok(modified) = file.metadata().and_then(|metadata| metadata.modified()) else { return false };
    modified.elapsed().is_ok_and(|age| age < RECENT)
}
