//! Writes a run from start to end, with memory that does not depend on its size.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::bucket::{self, ENTRY_HEADER_BYTES};
use super::filter::{Filter, scale};
use super::run::{Run, RunInfo};

/// A lookup reads and checks a whole bucket, so they are small. The directory takes 8 bytes for each.
const BUCKET_BYTES: u64 = 384;
const WRITE_BUFFER_BYTES: usize = 1 << 20;

/// A run that is being written.
pub struct RunWriter {
    folder: PathBuf,
    /// Its `filter_start` is where the open bucket will start.
    info: RunInfo,
    directory: BufWriter<File>,
    buckets: BufWriter<File>,
    filter: Filter,
    open_bucket: Vec<u8>,
    open_number: u64,
}

impl RunWriter {
    /// The run will have at most so many entries, with at most so many bytes.
    pub fn create(folder: &Path, number: u64, max_entries: u64, max_bytes: u64) -> io::Result<Self> {
        let buckets = (max_bytes / BUCKET_BYTES).min(max_entries).max(1);
        let mut info = RunInfo { number, buckets, ..RunInfo::default() };
        info.filter_start = info.buckets_start();

        let mut directory = BufWriter::with_capacity(WRITE_BUFFER_BYTES / 8, File::create(info.path(folder))?);
        directory.write_all(&info.buckets_start().to_le_bytes())?;
        let mut file = File::options().write(true).open(info.path(folder))?;
        file.seek(SeekFrom::Start(info.buckets_start()))?;
        Ok(Self {
            folder: folder.into(),
            info,
            directory,
            buckets: BufWriter::with_capacity(WRITE_BUFFER_BYTES, file),
            filter: Filter::for_keys(max_entries),
            open_bucket: Vec::new(),
            open_number: 0,
        })
    }

    /// Entries must come in the order of their hashes, and then of their keys.
    pub fn add(&mut self, hash: u64, key: &[u8], value: Option<&[u8]>) -> io::Result<()> {
        self.close_buckets_before(scale(hash, self.info.buckets))?;
        bucket::put_entry(&mut self.open_bucket, key, value);
        self.filter.insert(hash);
        self.info.entries += 1;
        self.info.entry_bytes += entry_bytes(key, value);
        Ok(())
    }

    /// Returns once the run is on the disk, so that a checkpoint may name it.
    pub fn finish(mut self) -> io::Result<Run> {
        self.close_buckets_before(self.info.buckets)?;
        let filter = self.filter.to_bytes();
        self.info.filter_bytes = filter.len() as u64;
        self.info.filter_checksum = xxh3_64(&filter);
        self.buckets.write_all(&filter)?;

        self.directory.flush()?;
        self.buckets.flush()?;
        self.buckets.get_ref().sync_data()?;
        Run::open(&self.folder, self.info)
    }

    fn close_buckets_before(&mut self, number: u64) -> io::Result<()> {
        while self.open_number < number {
            bucket::seal(&mut self.open_bucket, self.open_number);
            self.buckets.write_all(&self.open_bucket)?;

            let length = self.open_bucket.len() as u64;
            self.info.largest_bucket = self.info.largest_bucket.max(length);
            self.info.filter_start += length;
            self.directory.write_all(&self.info.filter_start.to_le_bytes())?;

            self.open_bucket.clear();
            self.open_number += 1;
        }
        Ok(())
    }
}

/// What an entry takes in a run.
pub fn entry_bytes(key: &[u8], value: Option<&[u8]>) -> u64 {
    (ENTRY_HEADER_BYTES + key.len() + value.map_or(0, <[u8]>::len)) as u64
}
