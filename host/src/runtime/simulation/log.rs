//! A model of one partition, with transactions.

use std::ops::Range;

use crate::message::{Incoming, Record};

/// Identifies a worker's connection, both as a member of a group and as the owner of a transaction.
pub type ClientId = usize;

/// How a transaction ends.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Decision {
    Commit,
    #[default]
    Abort,
}

/// The records of one partition. Those that are deleted stay here, so that a test can see all that was ever written.
#[derive(Clone, Default)]
pub struct Log {
    /// The first offset that is not deleted.
    start: i64,
    /// The entries, by offset.
    entries: Vec<Entry>,
}

/// What is at one offset.
#[derive(Clone)]
enum Entry {
    Committed(Record),
    /// A record in this client's open transaction.
    Open(ClientId, Record),
    /// A transaction marker, or a record that was aborted.
    Hidden,
}

impl Log {
    pub fn offset_range(&self) -> Range<i64> {
        self.start..self.end()
    }

    pub fn end(&self) -> i64 {
        self.entries.len() as i64
    }

    /// The offset up to which every transaction is decided.
    pub fn stable_end(&self) -> i64 {
        match self.entries.iter().position(|entry| matches!(entry, Entry::Open(..))) {
            Some(first_open) => first_open as i64,
            None => self.end(),
        }
    }

    /// Reads the committed records at some offsets, but not past the stable end.
    pub fn read(&self, offsets: Range<i64>) -> Fetched {
        let first = offsets.start.max(self.start);
        let next = offsets.end.min(self.stable_end()).max(first);
        let mut records = Vec::new();
        for offset in first..next {
            if let Entry::Committed(record) = &self.entries[offset as usize] {
                records.push(Incoming { offset, record: record.clone() });
            }
        }
        Fetched { records, next }
    }

    /// Every committed record that the log has had, also those that are deleted.
    pub fn all_committed(&self) -> impl Iterator<Item = &Record> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Committed(record) => Some(record),
            Entry::Open(..) | Entry::Hidden => None,
        })
    }

    pub fn append(&mut self, record: Record, transaction: Option<ClientId>) {
        self.entries.push(match transaction {
            Some(client) => Entry::Open(client, record),
            None => Entry::Committed(record),
        });
    }

    /// Decides a client's open records, and writes the transaction's marker.
    pub fn end_transaction(&mut self, client: ClientId, decision: Decision) {
        for entry in &mut self.entries {
            if let Entry::Open(writer, record) = entry
                && *writer == client
            {
                *entry = match decision {
                    Decision::Commit => Entry::Committed(record.clone()),
                    Decision::Abort => Entry::Hidden,
                };
            }
        }
        self.entries.push(Entry::Hidden);
    }

    /// Returns the number of offsets that it has deleted.
    pub fn delete_before(&mut self, offset: i64) -> i64 {
        assert!(offset <= self.end(), "a trim is past the end");
        let deleted = (offset - self.start).max(0);
        self.start += deleted;
        deleted
    }
}

/// What a read gives.
pub struct Fetched {
    pub records: Vec<Incoming>,
    /// The offset at which to read on.
    pub next: i64,
}
