//! A table on disk, compared with a map, through saves, merges, crashes and damage.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::merge::find_due;
use super::run::RunInfo;
use super::{DiskTable, LOADED_DIRECTORY_BYTES, TableFolders, TablePosition};
use crate::folder::unused::UNUSED_MILLIS;
use crate::tables::entries::{Entries, delete_by_key};
use crate::tables::entry::Stamp;
use crate::telemetry::clock;

type Model = HashMap<Vec<u8>, Bytes>;

/// Also says whether it was damaged.
fn open(data_directory: &Path) -> (DiskTable, bool) {
    let (table, damage) = DiskTable::open(TableFolders::new(data_directory).take("t").unwrap()).unwrap();
    (table, damage.is_some())
}

fn position(offset: i64) -> TablePosition {
    TablePosition { topic_id: u128::MAX, offsets: vec![offset], complete_at: 0 }
}

/// The first is empty, and the second longer than any bucket.
fn key(number: usize) -> Vec<u8> {
    if number < 2 { vec![b'k'; number * 70_000] } else { number.to_string().into() }
}

fn finish_merges(table: &mut DiskTable, is_loading: bool) {
    table.maintain(is_loading).unwrap();
    while table.merge.is_some() {
        std::thread::yield_now();
        table.maintain(is_loading).unwrap();
    }
}

fn files(table: &DiskTable) -> Vec<PathBuf> {
    std::fs::read_dir(table.path()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn it_has_what_a_map_has_and_after_a_crash_what_that_had_at_the_last_save() {
    const KEYS: usize = 300;
    let mut were_loaded = HashSet::new();
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let data_directory = tempfile::tempdir().unwrap();
        let (mut table, _) = open(data_directory.path());
        let (mut model, mut saved) = (Model::new(), (Model::new(), None));
        for step in 0..40 {
            // One large round now and then leaves an old run that later merges do not reach.
            let (writes, max_bytes) = if step % 20 == 0 { (KEYS * 2, 60_000) } else { (random.usize(..60), 200) };
            for _ in 0..writes {
                let key = key(random.usize(..KEYS));
                let value = (random.u8(..4) > 0).then(|| Bytes::from(vec![random.u8(..); random.usize(..max_bytes)]));
                table.entries().write(&key, value.clone());
                match value {
                    Some(value) => model.insert(key, value),
                    None => model.remove(&key),
                };
            }

            match random.u8(..10) {
                0 => {
                    drop(table);
                    let (reopened, is_damaged) = open(data_directory.path());
                    table = reopened;
                    assert!(!is_damaged && table.saved_position() == saved.1.as_ref(), "seed {seed}");
                    model = saved.0.clone();
                }
                1..3 => finish_merges(&mut table, false),
                _ => {
                    table.save(&position(step)).unwrap();
                    table.maintain(random.bool()).unwrap();
                    saved = (model.clone(), Some(position(step)));
                }
            }
            for key in (0..KEYS).map(key) {
                assert!(table.entries().read(&key).unwrap().as_ref() == model.get(&key), "seed {seed}, step {step}");
            }

            let runs = &table.entries.layers.read().runs;
            assert!(runs.iter().map(|run| run.loaded_bytes()).sum::<u64>() <= LOADED_DIRECTORY_BYTES);
            were_loaded.extend(runs.iter().map(|run| run.loaded_bytes() > 0));
        }
    }
    assert_eq!(were_loaded.len(), 2, "some directories must be in memory, and some not");
}

#[test]
fn what_is_replaced_or_removed_frees_its_room() {
    let data_directory = tempfile::tempdir().unwrap();
    let (mut table, _) = open(data_directory.path());
    for value in [Some(Bytes::from("first")), Some("other".into()), None] {
        (100..200).for_each(|number| table.entries().write(&key(number), value.clone()));
        table.save(&position(0)).unwrap();
        finish_merges(&mut table, false);
        assert_eq!(table.stored_bytes(), if value.is_some() { 100 * (8 + 3 + 5) } else { 0 });
        // They are the lock, the checkpoint and one run.
        assert_eq!(files(&table).len(), 3);
    }
}

#[test]
fn a_deletion_outlasts_a_load_and_one_merge_and_then_frees_its_room() {
    let data_directory = tempfile::tempdir().unwrap();
    let (mut table, _) = open(data_directory.path());
    let mut merge_and_find = |deleted: &[u8], is_loading| {
        delete_by_key(&**table.entries(), deleted, Stamp { partition: 0, timestamp: 0 }).unwrap();
        // So many runs are merged even in a load.
        for _ in 0..if is_loading { 15 } else { 1 } {
            table.entries().write(b"other", Some("row".into()));
            table.save(&position(0)).unwrap();
        }
        finish_merges(&mut table, is_loading);
        assert_eq!(table.run_infos().len(), 1);
        [b"a", b"b", b"c"].map(|key| table.entries().read(key).unwrap().is_some())
    };
    assert_eq!(merge_and_find(b"a", true), [true, false, false]);
    assert_eq!(merge_and_find(b"b", false), [false, true, false]);
    assert_eq!(merge_and_find(b"c", false), [false, false, true]);
}

#[test]
fn rows_that_a_worker_holds_stay_whole_while_the_table_is_loaded_anew() {
    let data_directory = tempfile::tempdir().unwrap();
    let (mut table, _) = open(data_directory.path());
    table.entries().write(b"a", Some("old".into()));
    table.save(&position(1)).unwrap();

    let held = table.entries().clone();
    table.clear().unwrap();
    table.entries().write(b"b", Some("new".into()));
    assert_eq!([held.read(b"a").unwrap(), table.entries().read(b"a").unwrap()], [Some("old".into()), None]);
    drop(table);
    assert_eq!(open(data_directory.path()).0.saved_position(), None);
}

#[test]
fn no_damage_to_a_file_gives_a_wrong_answer() {
    let data_directory = tempfile::tempdir().unwrap();
    let value_of = |number: usize| Bytes::from(format!("{number:0100}"));
    let mut random = fastrand::Rng::with_seed(1);
    let (mut found_at_open, mut found_by_lookup) = (0, 0);
    for _ in 0..60 {
        let (mut table, _) = open(data_directory.path());
        assert_eq!(table.saved_position(), None);
        (10..30).for_each(|number| table.entries().write(&key(number), Some(value_of(number))));
        table.save(&position(1)).unwrap();
        let path = random.choice(Vec::from_iter(files(&table).into_iter().filter(|it| !it.ends_with("lock")))).unwrap();
        drop(table);

        let mut bytes = std::fs::read(&path).unwrap();
        // The directory is at a run's start.
        let at = if random.bool() { random.usize(..40) } else { random.usize(..bytes.len()) };
        if random.u8(..5) == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 1 << random.u8(..8)
        }
        std::fs::write(&path, bytes).unwrap();

        let (mut table, is_damaged) = open(data_directory.path());
        found_at_open += usize::from(is_damaged);
        if random.bool() {
            table.load_directories().unwrap();
        }
        for number in (10..30).filter(|_| !is_damaged) {
            match table.entries().read(&key(number)) {
                Ok(value) => assert_eq!(value, Some(value_of(number))),
                Err(error) => assert!(error.0.contains("loaded anew"), "{error}"),
            }
        }
        if table.entries().is_damaged() {
            found_by_lookup += 1;
            table.save(&position(2)).unwrap();
        } else if !is_damaged {
            // The damage is in a bucket that has no entry.
            table.clear().unwrap();
        }
    }
    assert!(found_at_open > 10 && found_by_lookup > 10, "{found_at_open}, {found_by_lookup}");
}

/// Runs stand for their sizes here, so a table of 25 GB takes no time.
#[test]
fn runs_stay_few_and_a_load_rewrites_little() {
    let run = |entry_bytes| RunInfo { entry_bytes, ..RunInfo::default() };
    let bytes = |runs: &[RunInfo]| runs.iter().map(|run| run.entry_bytes).sum::<u64>();
    for (is_loading, max_runs, max_rewrites) in [(true, 42, 2), (false, 6, 15)] {
        let (mut runs, mut rewritten) = (Vec::new(), 0);
        for _ in 0..2000 {
            runs.push(run(12 << 20));
            if let Some(first) = find_due(&runs, is_loading) {
                let merged = bytes(&runs.split_off(first));
                rewritten += merged;
                runs.push(run(merged));
            }
            assert!(runs.len() <= max_runs, "{}", runs.len());
        }
        assert!(rewritten <= max_rewrites * bytes(&runs), "{}", rewritten / bytes(&runs));
    }
}

#[test]
fn each_process_gets_a_folder_and_one_that_is_long_unused_is_deleted() {
    let data_directory = tempfile::tempdir().unwrap();
    let folders = TableFolders::new(data_directory.path());
    let [first, second] = [(); 2].map(|()| folders.take("t").unwrap());
    assert_ne!(first.path, second.path);
    drop((second, folders.take("removed").unwrap()));

    let now = clock::millis();
    assert_eq!([now, now + UNUSED_MILLIS + 1000].map(|now| folders.delete_unused(now).unwrap()), [0, 2]);
    assert!(first.path.exists() && !folders.path().join("removed").exists());
}
