//! Deletes the local tables that no task or revision has had for long, such as those of a part that was removed.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::state::{Result, StateError, Tables};
use crate::tables::TableFolders;
use crate::telemetry::{Telemetry, clock, instruments};

const CLEAN_INTERVAL: Duration = Duration::from_secs(3600);

/// Starts a round of cleaning each hour.
pub struct TableCleaner {
    due: Instant,
    /// The latest round. It has a thread of its own, since deleting a large table takes long.
    thread: Option<JoinHandle<()>>,
}

impl TableCleaner {
    pub fn new(now: Instant) -> Self {
        Self { due: now + CLEAN_INTERVAL, thread: None }
    }

    /// Starts a round, if one is due and the last one has ended.
    pub fn maintain(&mut self, tables: &Arc<dyn Tables>, folders: &TableFolders, telemetry: &Telemetry, now: Instant) {
        let is_cleaning = self.thread.as_ref().is_some_and(|thread| !thread.is_finished());
        if now < self.due || is_cleaning {
            return;
        }
        self.due = now + CLEAN_INTERVAL;

        match spawn_round(tables.clone(), folders.clone(), telemetry.clone()) {
            Ok(thread) => self.thread = Some(thread),
            Err(error) => report_failure(telemetry, error),
        }
    }
}

fn spawn_round(
    tables: Arc<dyn Tables>,
    folders: TableFolders,
    telemetry: Telemetry,
) -> std::io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name("cleaner".into()).spawn(move || {
        let now = clock::millis();
        report(tables.delete_unused(now), &telemetry);
        let unusable = |error| StateError(format!("{}: {error}", folders.path().display()));
        report(folders.delete_unused(now).map_err(unusable), &telemetry);
    })
}

fn report(deleted: Result<usize>, telemetry: &Telemetry) {
    match deleted {
        Ok(0) => {}
        Ok(count) => {
            telemetry.runtime_logger().info(format_args!("has deleted {count} local tables that were long unused"));
        }
        Err(error) => report_failure(telemetry, error),
    }
}

fn report_failure(telemetry: &Telemetry, error: impl std::fmt::Display) {
    telemetry.metrics.series(&instruments::HOUSEKEEPING_FAILURES, &[("task", "clean")]).add(1);
    telemetry
        .runtime_logger()
        .warning(format_args!("cannot delete unused local tables, and tries again in an hour: {error}"));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::state::Table;

    /// Tables that can never be deleted.
    struct FullDisk;

    impl Tables for FullDisk {
        fn open(&self, _: &str, _: i32) -> Result<Option<Box<dyn Table>>> {
            Ok(None)
        }

        fn delete_unused(&self, _: i64) -> Result<usize> {
            Err(StateError("no space".into()))
        }
    }

    #[test]
    fn it_runs_each_hour_and_counts_its_failures() {
        let telemetry = Telemetry::silent(&Config::load_with(None, &Default::default()).unwrap());
        let tables: Arc<dyn Tables> = Arc::new(FullDisk);
        let data_directory = tempfile::tempdir().unwrap();
        let folders = TableFolders::new(data_directory.path());
        let start = Instant::now();
        let mut cleaner = TableCleaner::new(start);
        for minutes in (0..=150).step_by(10) {
            cleaner.maintain(&tables, &folders, &telemetry, start + Duration::from_secs(60 * minutes));
            if let Some(thread) = cleaner.thread.take() {
                thread.join().unwrap();
            }
        }
        assert_eq!(telemetry.metrics.series(&instruments::HOUSEKEEPING_FAILURES, &[("task", "clean")]).get(), 2);
    }
}
