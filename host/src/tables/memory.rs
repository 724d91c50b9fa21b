//! Tables in memory, for a test case.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::entries::Entries;
use super::rows::{OpenTables, Rows};
use super::source::{NotApplied, TableSource};
use crate::formats::RecordReader;
use crate::message::Incoming;
use crate::telemetry::PendingCounts;

/// An application's tables, which the caller fills.
pub struct MemoryTables(Vec<(Arc<TableSource>, Arc<MemoryEntries>)>);

/// The entries of one table.
#[derive(Default)]
pub struct MemoryEntries(RwLock<HashMap<Bytes, Bytes>>);

impl MemoryTables {
    /// They start empty.
    pub fn new(sources: &[Arc<TableSource>]) -> Self {
        Self(sources.iter().map(|source| (source.clone(), Arc::default())).collect())
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.0.iter().any(|(source, _)| *source.topic == *topic)
    }

    /// Gives a record of partition 0 to each table that reads its topic. The error says why the application stops.
    pub fn apply(&self, topic: &str, incoming: &Incoming, counts: &mut PendingCounts) -> Result<(), String> {
        for (source, entries) in self.0.iter().filter(|(source, _)| *source.topic == *topic) {
            match source.apply(&**entries, &mut RecordReader::new(Instant::now()), 0, incoming, counts) {
                Ok(_) => {}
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
}

impl Entries for MemoryEntries {
    fn read(&self, key: &[u8]) -> crate::state::Result<Option<Bytes>> {
        Ok(self.0.read().get(key).cloned())
    }

    fn write(&self, key: &[u8], value: Option<Bytes>) {
        match value {
            Some(value) => self.0.write().insert(Bytes::copy_from_slice(key), value),
            None => self.0.write().remove(key),
        };
    }
}
