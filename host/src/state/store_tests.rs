//! A store's commits, roll-backs and expiry.

use std::collections::BTreeMap;

use super::*;
use crate::state::memory::MemoryTable;

const CHECKPOINT: Checkpoint = Checkpoint { log_id: 0, offset: 0, time: 0 };

#[test]
fn a_store_behaves_like_a_map_through_commits_and_roll_backs() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut store = StateStore::new(Box::new(MemoryTable::default())).unwrap();
        let mut model = BTreeMap::new();
        let mut committed = BTreeMap::new();
        let mut saved = (store.savepoint(), model.clone());
        for step in 0..200_u8 {
            let key = Bytes::from(vec![random.u8(0..3), random.u8(0..4)]);
            match random.u8(0..12) {
                0..6 => {
                    store.put(key.clone(), &[step], Expiry::NEVER);
                    model.insert(key.clone(), vec![step]);
                }
                6..8 => {
                    store.delete(key.clone());
                    model.remove(&key);
                }
                8 => saved = (store.savepoint(), model.clone()),
                9 => {
                    let (savepoint, saved_model) = &saved;
                    store.roll_back(*savepoint);
                    model.clone_from(saved_model);
                }
                10 => {
                    store.commit(CHECKPOINT).unwrap();
                    committed.clone_from(&model);
                    saved = (store.savepoint(), model.clone());
                }
                _ => {
                    store.discard();
                    model.clone_from(&committed);
                    saved = (store.savepoint(), model.clone());
                }
            }
            assert_eq!(store.get(&key).unwrap().map(Vec::from).as_ref(), model.get(&key), "seed {seed}");

            let mut values = Vec::new();
            let collect_value = |entry: Entry| {
                values.push(entry.value.to_vec());
                ControlFlow::Continue(())
            };
            store.scan(&key[..1], collect_value).unwrap();
            let expected = model.iter().filter(|(other, _)| other[0] == key[0]).map(|(_, value)| value.clone());
            assert_eq!(values, expected.collect::<Vec<_>>(), "seed {seed}");

            let last = [random.u8(0..3), random.u8(0..4)];
            let mut keys = Vec::new();
            let collect_key = |entry: Entry| {
                keys.push(entry.key);
                ControlFlow::Continue(())
            };
            store.scan_between(&key, &last, collect_key).unwrap();
            let expected = model.keys().filter(|other| (&key[..]..=&last[..]).contains(&&other[..]));
            assert_eq!(keys, expected.cloned().collect::<Vec<_>>(), "seed {seed}");
        }
    }
}

const HOUR: i64 = 3_600_000;

/// Its entry `k` expires an hour after 1970, and its clock says ten hours.
fn store_with_an_old_entry() -> StateStore {
    let mut store = StateStore::new(Box::new(MemoryTable::default())).unwrap();
    store.put("k".into(), b"v", Expiry::after(HOUR, 0, 0));
    store.set_clock(10 * HOUR);
    store
}

#[test]
fn one_record_from_the_future_expires_nothing() {
    let mut store = store_with_an_old_entry();
    store.advance_record_time(11 * HOUR);
    store.set_clock(12 * HOUR);
    store.advance_record_time(HOUR);
    assert!(store.get(b"k").unwrap().is_some());
    store.advance_record_time(12 * HOUR + 5);
    assert_eq!((store.get(b"k").unwrap(), store.record_time.current), (None, 12 * HOUR));
}

#[test]
fn entries_expire_though_every_record_is_from_the_future() {
    let mut store = store_with_an_old_entry();
    for now in 10..14 {
        store.set_clock(now * HOUR);
        store.advance_record_time((now + 2) * HOUR);
        assert_eq!(store.get(b"k").unwrap().is_some(), now < 12);
    }
}

#[test]
fn a_stored_record_time_from_the_future_is_dropped() {
    let mut table = MemoryTable::default();
    let time = entry::encode(&(11 * HOUR).to_be_bytes(), Expiry::NEVER);
    let old = entry::encode(b"v", Expiry::after(HOUR, 0, 0));
    table.apply(vec![(RECORD_TIME_KEY.into(), Some(time)), ("k".into(), Some(old))], CHECKPOINT).unwrap();
    let mut store = StateStore::new(Box::new(table)).unwrap();
    store.set_clock(10 * HOUR);
    assert!(store.get(b"k").unwrap().is_some());
}

#[test]
fn an_entry_goes_only_when_both_its_times_have_passed() {
    for (now, record_time, is_kept) in [(5000, 50, true), (50, 5000, true), (5000, 5000, false)] {
        let table = MemoryTable::default();
        let mut store = StateStore::new(Box::new(table.clone())).unwrap();
        store.put("k".into(), b"v", Expiry::after(100, 10, 10));
        store.commit(CHECKPOINT).unwrap();
        store.set_clock(now);
        store.advance_record_time(record_time);
        assert_eq!(store.get(b"k").unwrap().is_some(), is_kept);
        store.sweep().unwrap();
        store.commit(CHECKPOINT).unwrap();
        assert_eq!(table.get(b"k").unwrap().is_some(), is_kept);
    }
}

#[test]
fn the_sweep_finds_every_expired_entry_however_it_falls_between_writes_and_commits() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let table = MemoryTable::default();
        let mut store = StateStore::new(Box::new(table.clone())).unwrap();
        for now in (0..random.i64(1..20)).map(|second| second * 1000) {
            store.set_clock(now);
            match random.u8(0..6) {
                0..2 => store.put(vec![random.u8(0..3)].into(), b"v", Expiry::on_the_clock(now + 1500)),
                2..4 => drop(store.sweep().unwrap()),
                4 => store.commit(CHECKPOINT).unwrap(),
                _ => store.discard(),
            }
        }
        store.commit(CHECKPOINT).unwrap();

        store.set_clock(HOUR);
        store.sweep().unwrap();
        store.commit(CHECKPOINT).unwrap();
        assert_eq!(table.range(b"", b"").count(), 0, "seed {seed}");
    }
}

#[test]
fn a_write_is_measured_though_a_round_began_before_its_commit() {
    let mut store = StateStore::new(Box::new(MemoryTable::default())).unwrap();
    store.put("k".into(), b"v", Expiry::NEVER);
    assert_eq!(store.sweep().unwrap(), Some(0));
    store.commit(CHECKPOINT).unwrap();
    store.set_clock(HOUR);
    assert_eq!(store.sweep().unwrap(), Some(2 + entry::HEADER_SIZE as u64));
}
