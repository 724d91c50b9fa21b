//! Decides when runs are merged into one, and merges them on a thread of their own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::run::{Run, RunInfo, RunScan};
use super::run_writer::RunWriter;
use crate::tables::entry::is_deletion;
use crate::telemetry::Account;

/// In a load, a run is merged once the later ones are so many times as large. Then little is written twice.
const LOADING_RATIO: u64 = 14;
/// Afterwards, it is merged once it is no more than so many times as large as they are. Then a lookup meets few runs.
const LOADED_RATIO: u64 = 4;
/// A run counts as at least this large, so that small ones do not pile up.
const MIN_WEIGHT: u64 = 256 << 10;

/// What to merge.
pub struct MergeOrder {
    pub folder: PathBuf,
    pub seed: u64,
    /// All the table's runs, from the oldest on.
    pub runs: Vec<RunInfo>,
    /// The index of the first run to merge. All later ones are merged too.
    pub first: usize,
    /// That of the new run.
    pub number: u64,
    pub is_loading: bool,
}

/// A merge that is under way. Dropping it breaks it off.
pub struct Merge {
    /// The indexes of the runs that its result replaces.
    pub replaces: Range<usize>,
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<io::Result<Run>>>,
}

/// The next entry of one run. Of equal keys, that of the latest run sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    hash: u64,
    key: Bytes,
    run: Reverse<usize>,
    value: Option<Bytes>,
}

/// The index of the oldest run that is due to be merged with all later ones.
pub fn find_due(runs: &[RunInfo], is_loading: bool) -> Option<usize> {
    let mut later_bytes = 0;
    let mut first = None;
    for (index, run) in runs.iter().enumerate().rev() {
        let bytes = run.entry_bytes.max(MIN_WEIGHT);
        let is_due =
            if is_loading { later_bytes >= bytes * LOADING_RATIO } else { later_bytes * LOADED_RATIO >= bytes };
        if is_due {
            first = Some(index);
        }
        later_bytes += bytes;
    }
    first
}

impl Merge {
    pub fn start(order: MergeOrder) -> io::Result<Self> {
        let replaces = order.first..order.runs.len();
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let flag = is_cancelled.clone();
        let thread =
            std::thread::Builder::new().name("table-merge".into()).spawn(Account::inherited_by(move || {
                merge(&order, &flag).inspect_err(|_| remove_unfinished(&order.folder, order.number))
            }))?;
        Ok(Self { replaces, is_cancelled, thread: Some(thread) })
    }

    /// Gives the new run, once, when the merge has ended.
    pub fn take_result(&mut self) -> Option<io::Result<Run>> {
        let thread = self.thread.take_if(|thread| thread.is_finished())?;
        Some(thread.join().unwrap_or_else(|_| Err(io::Error::other("weir has a bug; an earlier line says where"))))
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            // No checkpoint names its run, so that is deleted when the table is next opened or cleared.
            let _ = thread.join();
        }
    }
}

/// It frees the room at once, since a full disk is the likely cause.
pub fn remove_unfinished(folder: &Path, number: u64) {
    let _ = std::fs::remove_file(RunInfo { number, ..RunInfo::default() }.path(folder));
}

fn merge(order: &MergeOrder, is_cancelled: &AtomicBool) -> io::Result<Run> {
    let MergeOrder { folder, seed, first, number, is_loading, .. } = order;
    let runs = &order.runs[*first..];
    let total = |field: fn(&RunInfo) -> u64| runs.iter().map(field).sum();
    let mut writer = RunWriter::create(folder, *number, total(|run| run.entries), total(|run| run.entry_bytes))?;

    let mut scans = runs.iter().map(|run| RunScan::open(folder, *run)).collect::<io::Result<Vec<_>>>()?;
    let mut next_of = |run: usize| -> io::Result<Option<Reverse<Head>>> {
        let Some((key, value)) = scans[run].take_entry()? else { return Ok(None) };
        Ok(Some(Reverse(Head { hash: xxh3_64_with_seed(&key, *seed), key, run: Reverse(run), value })))
    };
    let mut heads = BinaryHeap::new();
    for run in 0..runs.len() {
        heads.extend(next_of(run)?);
    }

    let mut last_key = None;
    while let Some(Reverse(Head { hash, key, run, value })) = heads.pop() {
        if is_cancelled.load(Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        heads.extend(next_of(run.0)?);
        let is_latest = last_key.as_ref() != Some(&key);
        let is_needed = match &value {
            // An older run may have what it hides.
            None => *first > 0,
            // Once it is in the oldest run of a loaded table, the earlier records of its key have been read.
            Some(value) if is_deletion(value) => *is_loading || first + run.0 > 0,
            Some(_) => true,
        };
        if is_latest && is_needed {
            writer.add(hash, &key, value.as_deref())?;
        }
        last_key = Some(key);
    }
    writer.finish()
}
