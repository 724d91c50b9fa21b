//! Compiled components, shared in memory and kept on disk between runs.
//!
//! A file is Wasmtime's own format followed by its CRC-32. It is native code, so it is read only
//! from a folder that no other user can write.

use std::collections::HashMap;
use std::fs::{self, DirEntry, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::compiler::{CompileError, compile};
use crate::budgets::{CompileLimits, Exceeded, Reservation};
use crate::folder::make_private;
use crate::telemetry::Logger;

const MAX_FOLDER_BYTES: u64 = 1 << 30;

/// Saves compiling a component again.
pub struct ComponentCache {
    /// `None` if the folder cannot be used. Components are then shared only in memory.
    folder: Option<PathBuf>,
    /// Tells this engine's files from those of other Wasmtime versions and processors.
    compatibility_hash: u64,
    /// The components that programs hold, by digest.
    in_use: Mutex<HashMap<String, Weak<CompiledComponent>>>,
    logger: Logger,
}

/// A component, with the room that its code takes. That counts for whichever team loaded it first.
pub struct CompiledComponent {
    pub component: Component,
    _room: Reservation,
}

impl ComponentCache {
    pub fn new(engine: &Engine, data_directory: &Path, logger: Logger) -> Self {
        let folder = prepare_folder(data_directory.join("components"), &logger);
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder, compatibility_hash: hasher.finish(), in_use: Mutex::default(), logger }
    }

    /// `reserve` gets the size of the code, before that is loaded.
    pub fn get_or_compile(
        &self,
        engine: &Engine,
        bytes: &[u8],
        digest: &str,
        limits: &CompileLimits,
        reserve: impl Fn(usize) -> Result<Reservation, Exceeded>,
    ) -> Result<Arc<CompiledComponent>, CompileError> {
        if let Some(component) = self.in_use.lock().get(digest).and_then(Weak::upgrade) {
            return Ok(component);
        }

        let file = self.folder.as_ref().map(|folder| folder.join(format!("{digest}-{:016x}", self.compatibility_hash)));
        let stored = file.as_deref().and_then(|file| Some(load(engine, &read(file)?, Some(file), &reserve)));
        let component = match stored {
            None | Some(Err(CompileError::Damaged(_))) => {
                let code = compile(engine, bytes, limits)?;
                let file = file.filter(|file| self.keep(&code, file));
                load(engine, &code, file.as_deref(), &reserve)?
            }
            Some(loaded) => loaded?,
        };

        let mut in_use = self.in_use.lock();
        in_use.retain(|_, component| component.strong_count() > 0);
        in_use.insert(digest.into(), Arc::downgrade(&component));
        Ok(component)
    }

    /// Says whether the code is now in the file.
    fn keep(&self, code: &[u8], file: &Path) -> bool {
        let warn = |error: &io::Error| {
            self.logger.warning(format_args!("a compiled component could not be kept in dataDirectory: {error}"));
        };
        write(code, file).inspect_err(warn).is_ok()
    }
}

/// Gives the folder back if it could be made private, and logs why if not.
fn prepare_folder(folder: PathBuf, logger: &Logger) -> Option<PathBuf> {
    match make_private(&folder) {
        Ok(warning) => {
            if let Some(warning) = warning {
                logger.warning(warning);
            }
            Some(folder)
        }
        Err(error) => {
            let folder = folder.display();
            logger.warning(format_args!("compiled components are not kept in {folder} (dataDirectory): {error}"));
            None
        }
    }
}

/// Maps the `file` that has the code, if there is one, so that only the pages which run take memory.
#[allow(unsafe_code)]
fn load(
    engine: &Engine,
    code: &[u8],
    file: Option<&Path>,
    reserve: impl Fn(usize) -> Result<Reservation, Exceeded>,
) -> Result<Arc<CompiledComponent>, CompileError> {
    let room = reserve(code.len()).map_err(|exceeded| {
        CompileError::Exceeded(Exceeded { what: format!("cannot be loaded, since {}", exceeded.what), ..exceeded })
    })?;
    // SAFETY: the code is from weir's own compiler. If it has been on disk, only this user can write the folder, and
    // the checksum has shown that the file is whole. weir replaces and removes files, and never changes one.
    let mapped = file.and_then(|file| unsafe { Component::deserialize_file(engine, file) }.ok());
    // SAFETY: as above. A volume that is mounted `noexec` cannot be mapped.
    match mapped.map_or_else(|| unsafe { Component::deserialize(engine, code) }, Ok) {
        Ok(component) => Ok(Arc::new(CompiledComponent { component, _room: room })),
        Err(error) => Err(CompileError::Damaged(error.root_cause().to_string())),
    }
}

/// Gives `None` for a file that is missing or damaged.
fn read(file: &Path) -> Option<Vec<u8>> {
    let mut stored = fs::read(file).ok()?;
    let (code, checksum) = stored.split_last_chunk()?;
    if libdeflater::crc32(code) != u32::from_be_bytes(*checksum) {
        return None;
    }
    stored.truncate(code.len());

    // Pruning takes the time of modification for the time of last use.
    let _ = File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
    Some(stored)
}

fn write(code: &[u8], file: &Path) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.write_all(code)?;
    temporary.write_all(&libdeflater::crc32(code).to_be_bytes())?;
    temporary.persist(file)?;
    prune(folder)
}

/// A file in the cache's folder. Files sort by their last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    last_used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl CachedFile {
    fn of(entry: DirEntry) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        Some(Self { last_used: metadata.modified().ok()?, size: metadata.len(), path: entry.path() })
    }
}

/// Removes the files that were used longest ago, until the rest fit.
fn prune(folder: &Path) -> io::Result<()> {
    let mut files: Vec<_> = folder.read_dir()?.flatten().filter_map(CachedFile::of).collect();
    files.sort();

    let mut total_size = 0;
    for file in files.iter().rev() {
        total_size += file.size;
        if total_size > MAX_FOLDER_BYTES {
            let _ = fs::remove_file(&file.path);
        }
    }
    Ok(())
}
