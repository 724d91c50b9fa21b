//! The SDKs and the WIT, which a project gets from the binary since no registry has them.

use std::io;
use std::path::{Path, PathBuf};

use super::write::write_if_changed;

/// Each file's path from the SDK's folder, and its text. `build.rs` makes the list.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

/// Brings `.weir/sdk` in an application's folder up to date, and returns its absolute path.
pub fn install(application_folder: &Path) -> io::Result<PathBuf> {
    let sdk_folder = std::path::absolute(application_folder.join(".weir/sdk"))?;
    write_if_changed(&application_folder.join(".weir/.gitignore"), b"*\n")?;
    for (path, text) in FILES {
        write_if_changed(&sdk_folder.join(path), text.as_bytes())?;
    }
    Ok(sdk_folder)
}
