//! Tables that follow no topic by themselves: those of a test case, a dry run or a command.

use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::entries::Entries;
use super::entry::{Content, Entry};
use super::rows::{OpenTables, Rows};
use super::source::{NotApplied, TableSource};
use crate::formats::RecordReader;
use crate::message::Incoming;
use crate::state::{self, Expiry, StateStore};
use crate::telemetry::PendingCounts;

/// Keeps the rows apart from the store's own entries.
const KEY_PREFIX: &[u8] = b"r";

/// An application's tables, which the caller fills. Its clones share them.
#[derive(Clone)]
pub struct StandaloneTables(Vec<(Arc<TableSource>, Arc<StoredEntries>)>);

/// The entries of one table.
pub struct StoredEntries(Mutex<StateStore>);

impl StandaloneTables {
    /// They start empty.
    pub fn in_memory(sources: &[Arc<TableSource>]) -> Self {
        Self(sources.iter().map(|source| (source.clone(), Arc::default())).collect())
    }

    /// Each gets an empty store from `new_store`.
    pub fn in_stores(
        sources: &[Arc<TableSource>],
        new_store: impl Fn() -> state::Result<StateStore>,
    ) -> state::Result<Self> {
        let table = |source: &Arc<TableSource>| Ok((source.clone(), Arc::new(StoredEntries(new_store()?.into()))));
        Ok(Self(sources.iter().map(table).collect::<state::Result<_>>()?))
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(source, _)| &*source.topic)
    }

    /// Gives a record to each table that reads its topic. The error says why the application stops.
    pub fn apply(
        &self,
        (topic, partition): (&str, i32),
        incoming: &Incoming,
        reader: &mut RecordReader,
        counts: &mut PendingCounts,
    ) -> Result<(), String> {
        for (source, entries) in self.0.iter().filter(|(source, _)| *source.topic == *topic) {
            match source.apply(&**entries, reader, partition, incoming, counts) {
                Ok(_) => entries.0.lock().commit_if_large().map_err(|error| error.0)?,
                Err(NotApplied::Stop(reason)) => return Err(reason),
                Err(NotApplied::AwaitsSchema(awaited)) => return Err(awaited.reason.to_string()),
            }
        }
        Ok(())
    }

    /// What it gives also sees the records that are applied later.
    pub fn open(&self) -> OpenTables {
        self.0.iter().map(|(source, entries)| (source.name().to_owned(), entries.clone() as Arc<dyn Rows>)).collect()
    }

    /// Visits the key and the JSON of each row of each table, in the order of their keys.
    pub fn visit_rows(&self, mut visit: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>) -> state::Result<()> {
        for (_, entries) in &self.0 {
            let mut store = entries.0.lock();
            // A scan cannot merge long keys with uncommitted ones.
            store.commit(state::Checkpoint::NONE)?;
            store.scan(KEY_PREFIX, |stored| match Entry::decode(&stored.value).map(|entry| entry.content) {
                Ok(Content::Row { json, .. }) => visit(&stored.key[KEY_PREFIX.len()..], json),
                _ => ControlFlow::Continue(()),
            })?;
        }
        Ok(())
    }
}

impl Default for StoredEntries {
    fn default() -> Self {
        Self(StateStore::in_memory().into())
    }
}

impl Entries for StoredEntries {
    fn read(&self, key: &[u8]) -> state::Result<Option<Bytes>> {
        self.0.lock().get(&[KEY_PREFIX, key].concat())
    }

    fn write(&self, key: &[u8], value: Option<Bytes>) {
        let key = [KEY_PREFIX, key].concat().into();
        match value {
            Some(value) => self.0.lock().put(key, &value, Expiry::NEVER),
            None => self.0.lock().delete(key),
        }
    }
}
