//! The SDKs and the WIT, which a project gets from the binary since no registry has them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// Brings `.weir/sdk` in an application's folder up to date, and gives its full path.
pub fn install(application: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(application.join(".weir/sdk"))?;
    write_if_changed(&application.join(".weir/.gitignore"), b"*\n")?;
    FILES.iter().try_for_each(|(name, text)| write_if_changed(&folder.join(name), text.as_bytes()).map(drop))?;
    Ok(folder)
}

/// Says whether it wrote. A reader sees the old content or the new, never half.
pub fn write_if_changed(file: &Path, content: &[u8]) -> io::Result<bool> {
    if fs::read(file).is_ok_and(|old| old == content) {
        return Ok(false);
    }
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut temporary = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    temporary.write_all(content)?;
    temporary.persist(file)?;
    Ok(true)
}
