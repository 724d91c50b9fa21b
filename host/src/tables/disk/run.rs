//! A run: a file of entries in the order of their keys' hashes, which never changes once it is written.
//!
//! It has a directory of where each bucket starts, then the buckets, and then a filter.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bucket::{Bucket, damaged};
use super::filter::{Filter, scale};

/// The size of an offset in the directory.
const OFFSET_BYTES: u64 = 8;
/// How much of each run a merge reads at a time.
const SCAN_BUFFER_BYTES: usize = 128 << 10;

/// What the checkpoint says about a run.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunInfo {
    /// It names the file.
    pub number: u64,
    pub entries: u64,
    pub entry_bytes: u64,
    pub buckets: u64,
    pub largest_bucket: u64,
    pub filter_start: u64,
    pub filter_bytes: u64,
    pub filter_checksum: u64,
}

/// An open run. It can still be read after its file has been deleted.
pub struct Run {
    pub info: RunInfo,
    file: File,
    filter: Filter,
    /// A copy in memory, which saves each lookup one of its two reads.
    directory: OnceLock<Vec<u8>>,
}

/// Reads all the entries of a run, in order.
pub struct RunScan {
    info: RunInfo,
    directory: BufReader<File>,
    buckets: BufReader<File>,
    bucket: Bucket,
    next_number: u64,
    next_start: u64,
}

impl RunInfo {
    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.run", self.number))
    }

    /// The directory has one more offset than there are buckets, for the end of the last.
    pub fn buckets_start(&self) -> u64 {
        (self.buckets + 1) * OFFSET_BYTES
    }

    /// Room for the bucket between two offsets of the directory.
    fn bucket_buffer(&self, start: u64, end: u64) -> io::Result<Vec<u8>> {
        match end.checked_sub(start) {
            Some(length) if length <= self.largest_bucket && end <= self.filter_start => Ok(vec![0; length as usize]),
            _ => Err(damaged()),
        }
    }
}

impl Run {
    pub fn open(folder: &Path, info: RunInfo) -> io::Result<Self> {
        let file = File::open(info.path(folder))?;
        if file.metadata()?.len() != info.filter_start + info.filter_bytes {
            return Err(damaged());
        }
        let mut filter = vec![0; info.filter_bytes as usize];
        file.read_exact_at(&mut filter, info.filter_start)?;
        if xxh3_64(&filter) != info.filter_checksum {
            return Err(damaged());
        }
        Ok(Self { info, file, filter: Filter::from_bytes(&filter), directory: OnceLock::new() })
    }

    /// The memory that its directory takes.
    pub fn loaded_bytes(&self) -> u64 {
        self.directory.get().map_or(0, |directory| directory.len() as u64)
    }

    pub fn load_directory(&self) -> io::Result<()> {
        let mut directory = vec![0; self.info.buckets_start() as usize];
        self.file.read_exact_at(&mut directory, 0)?;
        self.directory.get_or_init(|| directory);
        Ok(())
    }

    /// Gives none if it has no entry for the key. It takes two reads at most, whatever the run's size.
    #[inline]
    pub fn find(&self, hash: u64, key: &[u8]) -> io::Result<Option<Option<Bytes>>> {
        if !self.filter.may_have(hash) {
            return Ok(None);
        }
        let number = scale(hash, self.info.buckets);
        let mut offsets = [0; 2 * OFFSET_BYTES as usize];
        match self
            .directory
            .get()
            .and_then(|directory| directory.get((number * OFFSET_BYTES) as usize..)?.first_chunk())
        {
            Some(loaded) => offsets = *loaded,
            None => self.file.read_exact_at(&mut offsets, number * OFFSET_BYTES)?,
        }
        let mut offsets = &offsets[..];
        let (start, end) = (offsets.get_u64_le(), offsets.get_u64_le());

        let mut sealed = self.info.bucket_buffer(start, end)?;
        self.file.read_exact_at(&mut sealed, start)?;
        Bucket::unseal(sealed, number)?.find(key)
    }
}

impl RunScan {
    pub fn open(folder: &Path, info: RunInfo) -> io::Result<Self> {
        let open_at = |offset| -> io::Result<File> {
            let mut file = File::open(info.path(folder))?;
            file.seek(SeekFrom::Start(offset))?;
            Ok(file)
        };
        Ok(Self {
            info,
            directory: BufReader::new(open_at(OFFSET_BYTES)?),
            buckets: BufReader::with_capacity(SCAN_BUFFER_BYTES, open_at(info.buckets_start())?),
            bucket: Bucket::default(),
            next_number: 0,
            next_start: info.buckets_start(),
        })
    }

    /// Takes the next entry's key and value.
    pub fn take_entry(&mut self) -> io::Result<Option<(Bytes, Option<Bytes>)>> {
        loop {
            let entry = self.bucket.take_entry()?;
            if entry.is_some() || self.next_number == self.info.buckets {
                return Ok(entry);
            }
            self.read_bucket()?;
        }
    }

    fn read_bucket(&mut self) -> io::Result<()> {
        let mut end = [0; OFFSET_BYTES as usize];
        self.directory.read_exact(&mut end)?;
        let end = u64::from_le_bytes(end);

        let mut sealed = self.info.bucket_buffer(self.next_start, end)?;
        self.buckets.read_exact(&mut sealed)?;
        self.bucket = Bucket::unseal(sealed, self.next_number)?;
        self.next_number += 1;
        self.next_start = end;
        Ok(())
    }
}
