//! Pages through stores on disk, whose tables do not keep long keys in order.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::scan::MAX_KEYS_EXAMINED;
use super::{Checkpoint, Disk, Expiry, KeyRange, StateStore, Tables};

const CHECKPOINT: Checkpoint = Checkpoint { log_id: 0, offset: 0, time: 0 };
const EXPIRED: Expiry = Expiry::on_the_clock(0);

fn open(disk: &Disk, partition: i32) -> StateStore {
    StateStore::new(disk.open("log", partition).unwrap().unwrap()).unwrap()
}

/// The entries of each page, up to the last.
fn pages(store: &StateStore, prefix: &[u8], mut after: Option<Bytes>, limit: usize) -> Vec<Vec<(Bytes, Bytes)>> {
    let mut pages = Vec::new();
    loop {
        let page = store.page(KeyRange { prefix, after: after.as_deref() }, limit).unwrap();
        assert!(page.entries.len() <= limit);
        pages.push(page.entries.into_iter().map(|entry| (entry.key, entry.value)).collect());
        let Some(next) = page.next else { return pages };
        after = Some(next);
    }
}

/// Many such keys differ only around the last byte that a table orders.
fn random_key(random: &mut fastrand::Rng) -> Bytes {
    let mut key = vec![b'k'; random.choice([0, 1, 125, 126, 127, 128, 200]).unwrap()];
    key.extend((0..random.usize(..4)).map(|_| random.choice([0, b'k', 255]).unwrap()));
    key.into()
}

#[test]
fn pages_have_the_entries_of_a_map_in_order_whatever_the_length_of_the_keys() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::new(folder.path());
    for seed in 0..20 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut store = open(&disk, seed as i32);
        let mut model = BTreeMap::new();
        for step in 0..200_u8 {
            let key = random_key(random);
            model.remove(&key);
            match random.u8(..8) {
                0 => store.delete(key),
                1 => store.put(key, &[step], EXPIRED),
                _ => {
                    store.put(key.clone(), &[step], Expiry::NEVER);
                    model.insert(key, Bytes::from(vec![step]));
                }
            }
            if random.u8(..10) == 0 {
                store.commit(CHECKPOINT).unwrap();
            }

            let (prefix, after) = (random_key(random), random.bool().then(|| random_key(random)));
            let is_wanted = |key: &Bytes| key.starts_with(&prefix) && Some(key) > after.as_ref();
            let expected: Vec<_> = model.clone().into_iter().filter(|(key, _)| is_wanted(key)).collect();
            assert_eq!(pages(&store, &prefix, after, random.usize(1..20)).concat(), expected, "seed {seed}");
        }
    }
}

#[test]
fn a_page_ends_after_so_many_keys_or_bytes_and_the_next_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(&Disk::new(folder.path()), 0);
    let key = |number: usize| Bytes::from(format!("{number:0200}"));
    let live = 2 * MAX_KEYS_EXAMINED - 1..2 * MAX_KEYS_EXAMINED + 5;
    for number in 0..live.start {
        store.put(key(number), b"", EXPIRED);
    }
    for number in live.clone() {
        store.put(key(number), &vec![0; 400_000], Expiry::NEVER);
    }
    store.commit(CHECKPOINT).unwrap();

    let pages = pages(&store, b"", None, 10);
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [0, 1, 3, 2]);
    assert!(pages.concat().into_iter().map(|(key, _)| key).eq(live.map(key)));
}
