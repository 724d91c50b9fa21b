//! Says which version of each message is the latest, and where it is.
//!
//! Versions with different `on` values are in different partitions, and cannot meet. So each is reported to the
//! partition that its identity picks, and the order of the reports there decides. A function that gives versions gives
//! those that must now be removed from their groups.

use std::cmp::Ordering;

use bytes::Bytes;

use super::encoding::{Hash, damaged};
use super::version::{Age, MessageId, MessageVersion, Scope};
use crate::parts::side::Side;
use crate::state::{Expiry, Result, StateStore};

/// An entry with no version is kept this long, against the report of a partition that has yet to be migrated.
const EMPTY_ENTRY_MILLIS: i64 = 7 * 24 * 3600 * 1000;
/// Format 1 kept a version for each `on` value. Those of one record time all stay, up to this many.
const MAX_TIED_VERSIONS: usize = 256;
/// A key has a letter for the side, and then the identity.
const KEY_BYTES: usize = 1 + size_of::<Hash>();

/// What the directory has for one message.
struct Entry {
    /// The latest version. There are several if format 1 left them tied, and none after a deletion.
    versions: Vec<MessageVersion>,
    expiry: Expiry,
}

/// Records a version that is stored until `expiry`, unless the directory has a newer one.
pub fn add(store: &mut StateStore, version: MessageVersion, expiry: Expiry) -> Result<Vec<MessageVersion>> {
    let Some(mut entry) = read(store, version.id)? else {
        write(store, version.id, &[version], expiry);
        return Ok(Vec::new());
    };

    let order = match entry.versions.first() {
        Some(existing) => version.compare_on_arrival(existing),
        None if version.serial.age == Age::Current => Ordering::Greater,
        // The message has been deleted, which happened after anything of format 1.
        None => Ordering::Less,
    };
    match order {
        Ordering::Greater => {
            write(store, version.id, &[version], expiry);
            Ok(entry.versions)
        }
        Ordering::Equal if entry.versions.len() < MAX_TIED_VERSIONS => {
            entry.versions.push(version);
            write(store, version.id, &entry.versions, entry.expiry.max(expiry));
            Ok(Vec::new())
        }
        Ordering::Equal | Ordering::Less => Ok(vec![version]),
    }
}

/// As [`add`], for a left or outer join. If the message has another version, gives the earlier and the later one.
pub fn add_by_time(
    store: &mut StateStore,
    version: MessageVersion,
    expiry: Expiry,
) -> Result<Option<[MessageVersion; 2]>> {
    let existing = read(store, version.id)?.and_then(|entry| entry.versions.first().copied());
    if let Some(existing) = existing.filter(|existing| existing.is_later_than(&version)) {
        return Ok(Some([version, existing]));
    }
    write(store, version.id, &[version], expiry);
    Ok(existing.map(|existing| [existing, version]))
}

/// Removes every version of a message, because a newer one has come that is not stored.
pub fn remove_all(store: &mut StateStore, id: MessageId) -> Result<Vec<MessageVersion>> {
    remove_where(store, id, |_| true)
}

/// Removes the versions whose key was their `_id`, because a tombstone has come with that key.
pub fn remove_keyed_by_id(store: &mut StateStore, id: MessageId) -> Result<Vec<MessageVersion>> {
    remove_where(store, id, |version| version.scope == Scope::AnywhereByKey)
}

/// Removes a version that is gone from its group already.
pub fn forget(store: &mut StateStore, version: MessageVersion) -> Result<()> {
    remove_where(store, version.id, |candidate| *candidate == version)?;
    Ok(())
}

fn remove_where(
    store: &mut StateStore,
    id: MessageId,
    should_remove: impl Fn(&MessageVersion) -> bool,
) -> Result<Vec<MessageVersion>> {
    let entry = read(store, id)?.unwrap_or(Entry { versions: Vec::new(), expiry: Expiry::NEVER });
    let (removed, kept): (Vec<_>, Vec<_>) = entry.versions.into_iter().partition(should_remove);
    if kept.is_empty() {
        let expiry = Expiry::on_the_clock(store.clock().saturating_add(EMPTY_ENTRY_MILLIS));
        write(store, id, &[], expiry);
    } else if !removed.is_empty() {
        write(store, id, &kept, entry.expiry);
    }
    Ok(removed)
}

fn read(store: &StateStore, id: MessageId) -> Result<Option<Entry>> {
    let Some((stored, expiry)) = store.get_with_expiry(&key(id))? else { return Ok(None) };
    let mut versions = Vec::new();
    for mut bytes in stored.chunks(MessageVersion::BYTES) {
        versions.push(MessageVersion::take(&mut bytes).ok_or_else(damaged)?);
    }
    Ok(Some(Entry { versions, expiry }))
}

fn write(store: &mut StateStore, id: MessageId, versions: &[MessageVersion], expiry: Expiry) {
    let mut value = Vec::with_capacity(versions.len() * MessageVersion::BYTES);
    for version in versions {
        version.put(&mut value);
    }
    store.put(Bytes::copy_from_slice(&key(id)), &value, expiry);
}

fn key(id: MessageId) -> [u8; KEY_BYTES] {
    let mut key = [0; KEY_BYTES];
    key[0] = match id.side {
        Side::Left => b'L',
        Side::Right => b'R',
    };
    key[1..].copy_from_slice(&id.identity);
    key
}
