//! A queue of log records that is bounded by their size.

use std::collections::VecDeque;
use std::sync::Arc;

use super::record::LogRecord;

/// Log records, oldest first. When it is full, the oldest are dropped.
pub struct RecordQueue {
    records: VecDeque<Arc<LogRecord>>,
    bytes: usize,
    max_bytes: usize,
}

impl RecordQueue {
    pub fn new(max_bytes: usize) -> Self {
        Self { records: VecDeque::new(), bytes: 0, max_bytes }
    }

    /// Adds a record, and says how many were dropped to make room.
    pub fn push(&mut self, record: Arc<LogRecord>) -> u64 {
        self.bytes += record.size();
        self.records.push_back(record);

        let mut dropped = 0;
        while self.bytes > self.max_bytes {
            self.pop();
            dropped += 1;
        }
        dropped
    }

    /// Takes the oldest records, until they come to `bytes` or the queue is empty.
    pub fn take(&mut self, bytes: usize) -> Vec<Arc<LogRecord>> {
        let bytes_to_leave = self.bytes.saturating_sub(bytes);
        let mut taken = Vec::new();
        while self.bytes > bytes_to_leave {
            taken.extend(self.pop());
        }
        taken
    }

    pub fn to_vec(&self) -> Vec<Arc<LogRecord>> {
        self.records.iter().cloned().collect()
    }

    fn pop(&mut self) -> Option<Arc<LogRecord>> {
        let record = self.records.pop_front()?;
        self.bytes -= record.size();
        Some(record)
    }
}
