//! Tables that last as long as the process, for `weir test`, `weir dev` and dry runs.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::error::Result;
use super::table::{Checkpoint, Entries, Table, Tables, Write};

/// Tables in memory, by their changelog and partition.
#[derive(Default)]
pub struct Memory(Mutex<HashMap<(String, i32), MemoryTable>>);

impl Tables for Memory {
    fn open(&self, changelog: &str, partition: i32) -> Result<Option<Box<dyn Table>>> {
        let mut tables = self.0.lock();
        let table = tables.entry((changelog.into(), partition)).or_default();
        Ok(Some(Box::new(table.clone())))
    }
}

/// All that a table holds.
#[derive(Default)]
struct Contents {
    entries: BTreeMap<Bytes, Bytes>,
    checkpoint: Option<Checkpoint>,
}

/// A handle to a table in memory. Its clones share the contents.
#[derive(Clone, Default)]
pub(super) struct MemoryTable(Arc<Mutex<Contents>>);

impl Table for MemoryTable {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.0.lock().entries.get(key).cloned())
    }

    fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Entries<'a> {
        let mut from = Bound::Included(Bytes::copy_from_slice(first));
        let prefix = prefix.to_vec();
        // The entries are looked up one at a time, since a scan may stop long before the end.
        Box::new(std::iter::from_fn(move || {
            let contents = self.0.lock();
            let mut rest = contents.entries.range::<Bytes, _>((from.as_ref(), Bound::Unbounded));
            let (key, value) = rest.next().filter(|(key, _)| key.starts_with(&prefix))?;
            from = Bound::Excluded(key.clone());
            Some(Ok((key.clone(), value.clone())))
        }))
    }

    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()> {
        let mut contents = self.0.lock();
        for (key, value) in writes {
            match value {
                Some(value) => contents.entries.insert(key, value),
                None => contents.entries.remove(&key),
            };
        }
        contents.checkpoint = Some(checkpoint);
        Ok(())
    }

    fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        Ok(self.0.lock().checkpoint)
    }

    fn clear(&mut self) -> Result<()> {
        *self.0.lock() = Contents::default();
        Ok(())
    }
}
