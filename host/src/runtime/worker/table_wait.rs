//! What a worker remembers of its waits for tables. `run_loop/await_tables.rs` does the work.

use std::time::{Duration, Instant};

/// The latest poll, as far as tables are concerned.
pub struct TablePoll {
    /// All of its records had been fetched by then.
    pub ended_at: Instant,
    /// How much longer this iteration of the loop may block on tables.
    pub patience: Duration,
}

/// Work that a task had to put off, since a table was not fresh enough in time.
///
/// Its records are fetched again, and still count as fetched at the first time. Otherwise a topic that always has an
/// open transaction would hold them back for ever.
#[derive(Clone, Copy)]
pub struct TableWait {
    pub fetched_at: Instant,
    /// The offset after the records that had been fetched.
    pub end: i64,
    /// The tables have become fresh enough.
    pub is_over: bool,
}
