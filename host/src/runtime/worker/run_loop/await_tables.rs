//! Lets a task work only once its tables have all that was committed before its records were fetched.
//!
//! The worker blocks for a short while, which is nearly always enough. If not, `pause` holds the task back, and the
//! loop goes on. So the worker stays in its group, takes orders, and serves the tasks that need no table.

use std::time::{Duration, Instant};

use crate::kafka::{Batch, Broker, Result};
use crate::message::Partition;
use crate::parts::Work;
use crate::runtime::tables::TableTrouble;
use crate::runtime::worker::state::{MAX_WAIT, Worker};
use crate::runtime::worker::table_wait::{TablePoll, TableWait};

/// One check of the tables serves at most so many records, or so many of their bytes.
const MAX_GATHERED_RECORDS: usize = 16_384;
const MAX_GATHERED_BYTES: usize = 4 << 20;

impl<B: Broker> Worker<B> {
    /// Starts the tables, and ends the waits that are over. It fails if a table stops the application.
    pub(super) fn poll_tables(&mut self) -> Result<()> {
        let tables = self.retained.revision.tables();
        if let Some(failure) = tables.find_fatal_failure() {
            self.commit_or_rewind()?;
            return Err(failure);
        }

        for (partition, task) in &mut self.tasks {
            let Some(wait) = &mut task.table_wait else { continue };
            if !wait.is_over {
                wait.is_over = self.retained.revision.await_tables(partition.topic, wait.fetched_at, wait.fetched_at);
            } else if task.next_offset >= wait.end && !self.timekeeping.has_due_work {
                task.table_wait = None;
            }
        }
        Ok(())
    }

    /// Adds the records that the consumer already has to those of a poll, so that they share one check.
    pub(super) fn gather_for_tables(&mut self, mut polled: Vec<Batch>) -> Result<Vec<Batch>> {
        let gathers = self.retained.revision.tables().is_checked_for_each_poll();
        let mut gathered = Vec::new();
        let (mut records, mut bytes) = (0, 0);
        while !polled.is_empty() {
            for batch in polled.drain(..) {
                if gathers {
                    records += batch.records.len();
                    bytes += batch.records.iter().map(|incoming| incoming.record.size()).sum::<usize>();
                }
                self.note_fetched(&batch);
                append(&mut gathered, batch);
            }
            if gathers && self.rebalance.is_none() && records < MAX_GATHERED_RECORDS && bytes < MAX_GATHERED_BYTES {
                let next = self.broker.poll(Duration::ZERO)?;
                self.rebalance = next.rebalance;
                polled = next.batches;
            }
        }
        self.table_poll = TablePoll { ended_at: self.now(), patience: MAX_WAIT };
        Ok(gathered)
    }

    /// Each fetch is noted at once, so that any later failure rewinds its partition.
    fn note_fetched(&mut self, batch: &Batch) {
        if let Some(task) = self.tasks.get_mut(&batch.partition) {
            task.last_fetch = Some(self.broker.now().instant);
            task.fetched_end = batch.next;
        }
    }

    /// Gives the first of some work for which the tables are fresh, and when that counts as fetched.
    /// Gives none if the task must wait.
    pub(super) fn await_tables<'w>(&mut self, partition: Partition, work: Work<'w>) -> Option<(Work<'w>, Instant)> {
        let polled_at = self.table_poll.ended_at;
        let Some(task) = self.tasks.get_mut(&partition) else { return Some((work, polled_at)) };
        if !self.retained.revision.needs_tables(partition.topic) {
            return Some((work, polled_at));
        }

        let mut work = work;
        if let (Some(wait), Work::Records(records)) = (task.table_wait, work) {
            match records.partition_point(|incoming| incoming.offset < wait.end) {
                0 => task.table_wait = None,
                count => work = work.first(count),
            }
        }
        let new_wait = TableWait { fetched_at: polled_at, end: task.fetched_end, is_over: false };
        let wait = task.table_wait.unwrap_or(new_wait);

        let began = self.broker.now().instant;
        let patience = &mut self.table_poll.patience;
        let is_fresh = self.retained.revision.await_tables(partition.topic, wait.fetched_at, began + *patience);
        *patience = patience.saturating_sub(self.broker.now().instant - began);
        if !is_fresh {
            task.table_wait = Some(TableWait { is_over: false, ..wait });
        }
        is_fresh.then_some((work, wait.fetched_at))
    }

    /// Whether a task must take no records, and fire nothing, until a table is fresher.
    pub(super) fn awaits_tables(&self, partition: Partition) -> bool {
        self.tasks.get(&partition).and_then(|task| task.table_wait).is_some_and(|wait| !wait.is_over)
    }

    pub(super) fn awaits_any_table(&self) -> bool {
        self.tasks.keys().any(|&partition| self.awaits_tables(partition))
    }

    /// What the worker's health should say of its tables, if anything.
    pub(super) fn find_table_trouble(&self) -> Option<TableTrouble> {
        let revision = &self.retained.revision;
        revision.find_table_trouble(self.tasks.keys().filter(|&&it| self.awaits_tables(it)).map(|it| it.topic))
    }
}

/// Each partition must have one batch, since the rest of one that is interrupted is fetched again.
fn append(gathered: &mut Vec<Batch>, mut batch: Batch) {
    match gathered.iter_mut().find(|earlier| earlier.partition == batch.partition) {
        Some(earlier) => {
            earlier.records.append(&mut batch.records);
            earlier.next = earlier.next.max(batch.next);
        }
        None => gathered.push(batch),
    }
}
