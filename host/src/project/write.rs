//! Writes a project's files without disturbing the programs that watch or read them.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The mode of an ordinary new file, which the umask then narrows. A temporary file would be private without it.
const ORDINARY_MODE: u32 = 0o666;

/// Gives `file` this content unless it has it already, and returns whether it wrote.
///
/// Missing folders are created. A reader sees the old content or the new, never half.
pub fn write_if_changed(file: &Path, content: &[u8]) -> io::Result<bool> {
    if fs::read(file).is_ok_and(|old_content| old_content == content) {
        return Ok(false);
    }

    let folder = match file.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    };
    fs::create_dir_all(folder)?;
    let permissions = Permissions::from_mode(ORDINARY_MODE);
    let mut temporary = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    temporary.write_all(content)?;
    temporary.persist(file)?;
    Ok(true)
}
