//! Says which version of each message is the latest, and where it is.
//!
//! Versions with different `on` values are in different partitions, and cannot meet. So each is reported to the partition
//! that its identity picks, and the order of the reports there decides. Each function gives the versions that must go.

use std::cmp::Ordering;

use bytes::Bytes;

use super::damaged;
use super::label::{Age, Label, Name, Scope};
use crate::state::{Expiry, Result, StateStore};

const SIDES: [u8; 2] = *b"LR";
/// An entry with no version is kept this long, against the report of a partition that has yet to be migrated.
const EMPTY_MILLIS: i64 = 7 * 24 * 3600 * 1000;
/// Format 1 kept a version for each `on` value. Those of one record time all stay, up to this many.
const MAX_TIED: usize = 256;

/// Takes note of a version, which is stored until `expiry`.
pub fn add(store: &mut StateStore, label: Label, expiry: Expiry) -> Result<Vec<Label>> {
    let entry = Entry::read(store, label.name)?;
    let order = match &entry {
        None => Ordering::Greater,
        Some(Entry { versions, .. }) => match versions.first() {
            Some(there) => label.compare_on_arrival(there),
            None if label.stamp.age == Age::Current => Ordering::Greater,
            None => Ordering::Less,
        },
    };
    match (order, entry) {
        (Ordering::Equal, Some(mut entry)) if entry.versions.len() < MAX_TIED => {
            entry.versions.push(label);
            write(store, label.name, &entry.versions, entry.expiry.max(expiry));
            Ok(Vec::new())
        }
        (Ordering::Less | Ordering::Equal, _) => Ok(vec![label]),
        (Ordering::Greater, entry) => {
            write(store, label.name, &[label], expiry);
            Ok(entry.map(|entry| entry.versions).unwrap_or_default())
        }
    }
}

/// For a version that is not stored.
pub fn remove_all(store: &mut StateStore, name: Name) -> Result<Vec<Label>> {
    remove(store, name, |_| true)
}

/// For a tombstone whose key is the message's `_id`.
pub fn remove_by_key(store: &mut StateStore, name: Name) -> Result<Vec<Label>> {
    remove(store, name, |version| version.scope == Scope::AnywhereByKey)
}

/// For a version that is gone already.
pub fn forget(store: &mut StateStore, label: Label) -> Result<()> {
    remove(store, label.name, |version| *version == label).map(drop)
}

fn remove(store: &mut StateStore, name: Name, goes: impl Fn(&Label) -> bool) -> Result<Vec<Label>> {
    let Entry { versions, expiry } =
        Entry::read(store, name)?.unwrap_or(Entry { versions: Vec::new(), expiry: Expiry::NEVER });
    let (gone, kept): (Vec<_>, Vec<_>) = versions.into_iter().partition(goes);
    if kept.is_empty() {
        let expiry = Expiry::on_the_clock(store.clock().saturating_add(EMPTY_MILLIS));
        write(store, name, &[], expiry);
    } else if !gone.is_empty() {
        write(store, name, &kept, expiry);
    }
    Ok(gone)
}

struct Entry {
    versions: Vec<Label>,
    expiry: Expiry,
}

impl Entry {
    fn read(store: &StateStore, name: Name) -> Result<Option<Self>> {
        let Some((stored, expiry)) = store.get_with_expiry(&key(name))? else { return Ok(None) };
        let versions = stored.chunks(Label::BYTES).map(|mut version| Label::take(&mut version).ok_or_else(damaged));
        Ok(Some(Self { versions: versions.collect::<Result<_>>()?, expiry }))
    }
}

fn write(store: &mut StateStore, name: Name, versions: &[Label], expiry: Expiry) {
    let mut value = Vec::with_capacity(versions.len() * Label::BYTES);
    versions.iter().for_each(|version| version.put(&mut value));
    store.put(Bytes::copy_from_slice(&key(name)), &value, expiry);
}

fn key(name: Name) -> [u8; 17] {
    let mut key = [SIDES[name.side]; 17];
    key[1..].copy_from_slice(&name.identity);
    key
}
