//! What the tables on disk keep across restarts, and what they throw away.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use fjall::AbstractTree;

use super::database::WRITE_BUFFER_BYTES;
use super::table::CHECKPOINT_PREFIX;
use super::*;
use crate::state::{Checkpoint, Write};

const CHECKPOINT: Checkpoint = Checkpoint { log_id: 7, offset: 42, time: 1 };

fn write(key: &'static str, value: Option<&'static str>) -> Write {
    (key.into(), value.map(Bytes::from))
}

#[test]
fn a_table_is_there_after_a_restart_and_apart_from_others() {
    let folder = tempfile::tempdir().unwrap();
    let writes = vec![write("a", Some("1")), write("b", Some("2")), write("a", Some("3")), write("b", None)];
    Disk::new(folder.path()).open("log", 0).unwrap().unwrap().apply(writes, CHECKPOINT).unwrap();

    let disk = Disk::new(folder.path());
    let mut table = disk.open("log", 0).unwrap().unwrap();
    let other = disk.open("log", 1).unwrap().unwrap();
    assert!(disk.open("log", 0).unwrap().is_none(), "it is in use");
    assert_eq!(table.range(b"", b"").map(Result::unwrap).collect::<Vec<_>>(), [("a".into(), "3".into())]);
    assert_eq!((table.checkpoint().unwrap(), other.checkpoint().unwrap()), (Some(CHECKPOINT), None));
    assert_eq!(other.get(b"a").unwrap(), None);
    for value in [Some("4"), None, Some("5")] {
        table.get(b"a").unwrap();
        table.apply(vec![write("a", value)], CHECKPOINT).unwrap();
        assert_eq!(table.get(b"a").unwrap(), value.map(Bytes::from));
    }
    table.clear().unwrap();
    assert_eq!((table.checkpoint().unwrap(), table.get(b"a").unwrap()), (None, None));
}

#[test]
fn it_has_what_a_map_has_and_after_a_crash_what_that_had_at_the_stored_checkpoint() {
    let mut crashes_that_lost_writes = 0;
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path());
        let mut table = disk.open("log", 0).unwrap().unwrap();
        let database = disk.database.lock().clone().unwrap();
        // What the table has at each offset.
        let mut models = vec![BTreeMap::new()];
        let mut time = 0;

        for _ in 0..200 {
            let mut model = models.last().unwrap().clone();
            let mut writes = Vec::new();
            for _ in 0..random.usize(..6) {
                let key = Bytes::from(vec![random.u8(..3), random.u8(..8)]);
                let value = (random.u8(..3) > 0).then(|| Bytes::from(vec![random.u8(..); random.usize(..800)]));
                writes.push((key.clone(), value.clone()));
                match value {
                    Some(value) => model.insert(key, value),
                    None => model.remove(&key),
                };
            }
            time += random.i64(0..4000);
            table.apply(writes, Checkpoint { log_id: 7, offset: models.len() as i64, time }).unwrap();
            models.push(model);

            if random.u8(..20) == 0 {
                // A process that is killed drops nothing.
                std::mem::forget(table);
                database.open_tables.lock().clear();
                table = disk.open("log", 0).unwrap().unwrap();
                let stored = table.checkpoint().unwrap().map_or(0, |checkpoint| checkpoint.offset) as usize;
                crashes_that_lost_writes += usize::from(stored + 1 < models.len());
                models.truncate(stored + 1);
            }

            let model = models.last().unwrap();
            let first = Bytes::from(vec![random.u8(..3), random.u8(..8)]);
            assert_eq!(table.get(&first).unwrap().as_ref(), model.get(&first), "seed {seed}");
            let expected = model.clone().into_iter().filter(|(key, _)| *key >= first && key[0] == first[0]);
            assert!(table.range(&first, &first[..1]).map(Result::unwrap).eq(expected), "seed {seed}");
        }
    }
    assert!(crashes_that_lost_writes > 0);
}

#[test]
fn writes_leave_memory_when_all_tables_have_too_many_and_when_no_more_come() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::new(folder.path());
    let mut tables = [0, 1, 2].map(|number| disk.open("log", number).unwrap().unwrap());
    let in_memory = disk.database.lock().as_ref().unwrap().write_behind_bytes.clone();

    let value = Bytes::from(vec![0; write_behind::MAX_BYTES / 20]);
    for number in 0..50 {
        tables[number % 3].apply(vec![(number.to_string().into(), Some(value.clone()))], CHECKPOINT).unwrap();
        assert!(in_memory.load(Relaxed) <= write_behind::MAX_BYTES);
    }

    let mut bytes_after = |millis| {
        tables.iter_mut().for_each(|table| table.flush_if_idle(CHECKPOINT.time + millis).unwrap());
        in_memory.load(Relaxed)
    };
    assert!(bytes_after(60_000) > 0);
    assert_eq!(bytes_after(60_001), 0);
}

#[test]
fn keys_of_any_length_come_back_whole_and_a_range_goes_on_from_each() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = Disk::new(folder.path()).open("log", 0).unwrap().unwrap();
    let entries = [1, 127, 128, 129, 160, 161, 4097]
        .map(|length| (Bytes::from(vec![b'k'; length]), Bytes::from(length.to_string())));
    table.apply(entries.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect(), CHECKPOINT).unwrap();
    let mut found: Vec<_> = table.range(b"", b"").map(Result::unwrap).collect();
    for (index, (key, value)) in found.iter().enumerate() {
        assert_eq!(table.get(key).unwrap().as_ref(), Some(value));
        assert_eq!(table.range(key, b"k").map(Result::unwrap).collect::<Vec<_>>(), found[index..]);
    }
    found.sort();
    assert_eq!(found, entries);
    table.apply(entries.iter().map(|(key, _)| (key.clone(), None)).collect(), CHECKPOINT).unwrap();
    assert_eq!((table.range(b"", b"").count(), table.get(&entries[6].0).unwrap()), (0, None));
}

#[test]
fn a_table_of_the_first_version_is_kept_unless_it_has_a_long_key() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::new(folder.path());
    for (number, length, is_kept) in [(1, 128, true), (2, 129, false)] {
        let id = [0, 0, number];
        let key = vec![b'k'; length];
        drop(disk.open("log", number.into()).unwrap());
        let keyspace = disk.database.lock().as_ref().unwrap().keyspace.clone();
        keyspace.insert([&id[..], &key].concat(), "v").unwrap();
        keyspace.insert([CHECKPOINT_PREFIX, &id].concat(), vec![0; 32]).unwrap();
        let table = disk.open("log", number.into()).unwrap().unwrap();
        assert_eq!(table.checkpoint().unwrap().is_some(), is_kept);
        assert_eq!(table.get(&key).unwrap(), is_kept.then(|| "v".into()));
    }
}

#[test]
fn writes_wait_for_the_disk_and_do_not_pile_up() {
    const BATCH_BYTES: u64 = 4 << 20;
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let disk = Disk::new(folder.path());
    let mut table = disk.open("log", 0).unwrap().unwrap();
    let keyspace = disk.database.lock().as_ref().unwrap().keyspace.clone();
    let value: Bytes = (0..BATCH_BYTES / 64).map(|_| random.u8(..)).collect();
    // This is enough for a compaction, during which nothing is flushed.
    for _ in 0..80 {
        let writes = (0..64).map(|_| (random.u64(..).to_string().into(), Some(value.clone())));
        table.apply(writes.collect(), CHECKPOINT).unwrap();
        assert!(
            keyspace.tree.active_memtable().size() <= WRITE_BUFFER_BYTES + write_behind::MAX_BYTES as u64 + BATCH_BYTES
        );
        assert!(keyspace.sealed_memtable_count() <= 1);
    }
}

#[test]
fn a_damaged_store_starts_empty() {
    let folder = tempfile::tempdir().unwrap();
    Disk::new(folder.path()).open("log", 0).unwrap().unwrap().apply(Vec::new(), CHECKPOINT).unwrap();
    std::fs::write(folder.path().join("state-1/0/version"), "damaged").unwrap();
    let disk = Disk::new(folder.path());
    assert_eq!(disk.open("log", 0).unwrap().unwrap().checkpoint().unwrap(), None);
    assert!(disk.take_warnings()[0].ends_with("it is made again from the changelogs"));
}

#[test]
fn a_store_that_others_could_write_starts_empty_and_says_why() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    Disk::new(folder.path()).open("log", 0).unwrap().unwrap().apply(Vec::new(), CHECKPOINT).unwrap();
    std::fs::set_permissions(folder.path().join("state-1/0"), PermissionsExt::from_mode(0o770)).unwrap();
    let disk = Disk::new(folder.path());
    assert_eq!(disk.open("log", 0).unwrap().unwrap().checkpoint().unwrap(), None);
    let warnings = disk.take_warnings();
    assert!(warnings[0].contains("state-1/0") && warnings[0].contains("fsGroupChangePolicy: OnRootMismatch"));
    assert_eq!((warnings.len(), disk.take_warnings().len()), (1, 0));
}

#[test]
fn only_a_table_that_nobody_has_opened_for_a_day_is_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::new(folder.path());
    let open = |name| disk.open(name, 0).unwrap().unwrap();
    for name in ["held", "opened again", "left"] {
        open(name).apply(vec![write("a", Some(name))], CHECKPOINT).unwrap();
    }
    let held = open("held");
    assert_eq!([0, UNUSED_MILLIS - 1].map(|now| disk.delete_unused(now).unwrap()), [0, 0]);
    drop(open("opened again"));
    assert_eq!([UNUSED_MILLIS; 2].map(|now| disk.delete_unused(now).unwrap()), [1, 0]);

    let values = [held, open("opened again"), open("left"), open("new")].map(|table| table.get(b"a").unwrap());
    assert_eq!(values, [Some("held".into()), Some("opened again".into()), None, None]);
    assert_eq!(open("left").checkpoint().unwrap(), None);
}

#[test]
fn the_folder_of_a_process_that_has_been_gone_for_a_day_is_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let [running, gone, stateless] = [(); 3].map(|()| Disk::new(folder.path()));
    assert_eq!(stateless.delete_unused(0).unwrap(), 0);
    let _table = running.open("log", 0).unwrap();
    gone.open("log", 0).unwrap();
    drop(gone);
    let now = jiff::Timestamp::now().as_millisecond();
    assert_eq!([now, now + UNUSED_MILLIS + 1000].map(|now| stateless.delete_unused(now).unwrap()), [0, 1]);
    let left = std::fs::read_dir(folder.path().join("state-1")).unwrap();
    assert_eq!(left.map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["0"]);
}

#[test]
fn a_tables_size_is_that_of_its_entries_also_after_writes_that_kept_none() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(17);
    let mut offset = 0;
    for restart in 0..6 {
        let mut table = Disk::new(folder.path()).open("log", 0).unwrap().unwrap();
        for _ in 0..20 {
            let mut random_write = || {
                let key = Bytes::from(vec![b'k'; *random.choice(&[1, 2, 3, 200]).unwrap()]);
                (key, Some(Bytes::from(vec![b'v'; random.usize(..50)])).filter(|_| random.u8(..4) > 0))
            };
            offset += 1;
            table.apply((0..3).map(|_| random_write()).collect(), Checkpoint { offset, ..CHECKPOINT }).unwrap();

            // Every third run has no budget.
            if restart % 3 != 2 {
                let entries = table.range(b"", b"").map(Result::unwrap);
                let expected: usize = entries.map(|(key, value)| key.len() + value.len()).sum();
                assert_eq!(table.size().unwrap(), expected as u64);
            }
        }
    }
}
