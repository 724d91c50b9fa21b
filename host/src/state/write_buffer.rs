//! Writes that wait in memory, with the latest one for each key.
//!
//! Most work only looks keys up, for which a hash table is several times quicker than a tree. So the keys are put in
//! order only when a scan asks for that.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Bound;

use bytes::Bytes;
use indexmap::IndexMap;

use super::table::Write;

/// A key with no value has been deleted.
#[derive(Default)]
pub struct WriteBuffer {
    writes: IndexMap<Bytes, Option<Bytes>, foldhash::fast::RandomState>,
    /// The keys of the first so many of `writes`.
    sorted_keys: RefCell<BTreeSet<Bytes>>,
}

impl WriteBuffer {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&Option<Bytes>> {
        self.writes.get(key)
    }

    /// Gives the write that it replaces, if any.
    #[inline]
    pub fn insert(&mut self, key: Bytes, value: Option<Bytes>) -> Option<Option<Bytes>> {
        self.writes.insert(key, value)
    }

    /// Takes a key's write back, and gives it.
    pub fn remove(&mut self, key: &[u8]) -> Option<Option<Bytes>> {
        let (index, _, value) = self.writes.swap_remove_full(key)?;
        let sorted_keys = self.sorted_keys.get_mut();
        // The last write has moved to its place.
        if sorted_keys.remove(key)
            && let Some((moved_key, _)) = self.writes.get_index(index)
        {
            sorted_keys.insert(moved_key.clone());
        }
        Some(value)
    }

    /// The writes, in no particular order. The same steps always give the same one.
    pub fn iter(&self) -> impl Iterator<Item = (&Bytes, &Option<Bytes>)> {
        self.writes.iter()
    }

    /// The writes in the order of their keys' first bytes, which is far quicker to find than their true order.
    pub fn roughly_sorted(&self) -> Vec<(&Bytes, &Option<Bytes>)> {
        let mut writes = Vec::from_iter(self.iter());
        writes.sort_by_cached_key(|(key, _)| {
            u128::from_be_bytes(std::array::from_fn(|index| key.get(index).copied().unwrap_or(0)))
        });
        writes
    }

    /// Empties the buffer, and gives its writes.
    pub fn take(&mut self) -> Vec<Write> {
        // The next writes will be about as many.
        let next = IndexMap::with_capacity_and_hasher(self.writes.len(), Default::default());
        self.sorted_keys.get_mut().clear();
        std::mem::replace(&mut self.writes, next).into_iter().collect()
    }

    /// The writes in the order of their keys, from the key `first` on.
    pub fn sorted_from(&self, first: &[u8]) -> impl Iterator<Item = (&Bytes, &Option<Bytes>)> + use<'_> {
        let mut sorted_keys = self.sorted_keys.borrow_mut();
        let new_keys = self.writes.keys().skip(sorted_keys.len());
        sorted_keys.extend(new_keys.cloned());
        drop(sorted_keys);

        let first = self.first_from(Bound::Included(first));
        std::iter::successors(first, |(key, _)| self.first_from(Bound::Excluded(key)))
    }

    fn first_from(&self, start: Bound<&[u8]>) -> Option<(&Bytes, &Option<Bytes>)> {
        let sorted_keys = self.sorted_keys.borrow();
        self.writes.get_key_value(sorted_keys.range::<[u8], _>((start, Bound::Unbounded)).next()?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_tree_whenever_it_is_scanned() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut buffer = WriteBuffer::default();
            let mut tree = BTreeMap::new();
            for step in 0..200_u8 {
                let key = Bytes::from(vec![random.u8(..20)]);
                let value = random.bool().then(|| Bytes::from(vec![step]));
                match random.u8(..40) {
                    0 => assert_eq!(BTreeMap::from_iter(buffer.take()), std::mem::take(&mut tree)),
                    1..6 => assert!(buffer.sorted_from(&key).eq(tree.range(key.clone()..)), "seed {seed}"),
                    6..18 => assert_eq!(buffer.remove(&key), tree.remove(&key)),
                    _ => assert_eq!(buffer.insert(key.clone(), value.clone()), tree.insert(key.clone(), value)),
                }
                assert_eq!(buffer.get(&key), tree.get(&key));
            }
        }
    }
}
