//! Reads files whose size is limited.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::limit::Limit;

/// Why a file's content was not read. `L` names the limit on its size.
#[derive(Debug, thiserror::Error)]
pub enum ReadError<L = Limit> {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than {max_size} bytes ({limit})")]
    TooLarge { max_size: usize, limit: L },
}

/// Reads a file of at most `max_size` bytes. `limit` says in an error where that size comes from.
pub fn read_bytes<L>(path: &Path, max_size: usize, limit: L) -> Result<Vec<u8>, ReadError<L>> {
    let mut bytes = Vec::new();
    // One byte more is enough to know that the file is too large.
    File::open(path)?.take(max_size as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len(), max_size, limit)?;
    Ok(bytes)
}

/// Refuses a file in memory as [`read_bytes`] refuses one on disk.
pub fn check_size<L>(size: usize, max_size: usize, limit: L) -> Result<(), ReadError<L>> {
    if size > max_size {
        return Err(ReadError::TooLarge { max_size, limit });
    }
    Ok(())
}
