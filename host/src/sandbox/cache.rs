//! Compiled components, shared in memory and kept on disk between runs.
//!
//! A file is Wasmtime's own format followed by its CRC-32. It is native code, so it is read only
//! from a folder that no other user can write.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::telemetry::Logger;

const MAX_BYTES: u64 = 1 << 30;

pub struct Cache {
    folder: Option<PathBuf>,
    /// Tells this engine's files from those of other versions and processors.
    engine_mark: u64,
    in_use: Mutex<HashMap<String, Weak<Component>>>,
    logger: Logger,
}

impl Cache {
    pub fn new(engine: &Engine, data_directory: &Path, logger: Logger) -> Self {
        let folder = data_directory.join("components");
        let usable = crate::folder::make_private(&folder).inspect_err(|error| {
            logger.warning(format_args!(
                "compiled components are not kept in {} (dataDirectory): {error}",
                folder.display()
            ));
        });
        if let Ok(Some(warning)) = &usable {
            logger.warning(format_args!("{warning}"));
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder: usable.ok().map(|_| folder), engine_mark: hasher.finish(), in_use: Mutex::default(), logger }
    }

    pub fn compile(&self, engine: &Engine, bytes: &[u8], digest: &str) -> wasmtime::Result<Arc<Component>> {
        if let Some(component) = self.in_use.lock().get(digest).and_then(Weak::upgrade) {
            return Ok(component);
        }
        let file = self.folder.as_ref().map(|folder| folder.join(format!("{digest}-{:016x}", self.engine_mark)));
        let component = Arc::new(match file.as_ref().and_then(|file| read(engine, file)) {
            Some(component) => component,
            None => {
                let compile = std::panic::AssertUnwindSafe(|| Component::from_binary(engine, bytes));
                let component =
                    std::panic::catch_unwind(compile).map_err(|_| wasmtime::format_err!("the compiler failed"))??;
                if let Some(Err(error)) = file.map(|file| write(&component, &file)) {
                    self.logger
                        .warning(format_args!("a compiled component could not be kept in dataDirectory: {error}"));
                }
                component
            }
        });
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, component| component.strong_count() > 0);
        in_use.insert(digest.into(), Arc::downgrade(&component));
        Ok(component)
    }
}

#[allow(unsafe_code)]
fn read(engine: &Engine, file: &Path) -> Option<Component> {
    let stored = fs::read(file).ok()?;
    let (code, _) =
        stored.split_last_chunk().filter(|(code, sum)| libdeflater::crc32(code) == u32::from_be_bytes(**sum))?;
    let _ = File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
    // SAFETY: only this user can write the folder, and the checksum shows that the file is whole.
    unsafe { Component::deserialize(engine, code) }.ok()
}

fn write(component: &Component, file: &Path) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let code = component.serialize().map_err(io::Error::other)?;
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.write_all(&code)?;
    temporary.write_all(&libdeflater::crc32(&code).to_be_bytes())?;
    temporary.persist(file)?;
    prune(folder)
}

/// Removes the files that were used longest ago.
fn prune(folder: &Path) -> io::Result<()> {
    let described = |entry: fs::DirEntry| {
        let about = entry.metadata().ok()?;
        Some((about.modified().ok()?, about.len(), entry.path()))
    };
    let mut files: Vec<_> = folder.read_dir()?.flatten().filter_map(described).collect();
    files.sort();
    let mut total = 0;
    for (_, size, path) in files.iter().rev() {
        total += size;
        if total > MAX_BYTES {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
