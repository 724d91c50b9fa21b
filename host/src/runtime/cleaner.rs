//! Deletes the local tables that no task has had for long, such as those of a part that was removed.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::state::Tables;
use crate::telemetry::{Telemetry, clock, instruments};

const INTERVAL: Duration = Duration::from_secs(3600);

pub struct Cleaner {
    due: Instant,
    /// Deleting a table takes as long as it is large.
    thread: Option<JoinHandle<()>>,
}

impl Cleaner {
    pub fn new(now: Instant) -> Self {
        Self { due: now + INTERVAL, thread: None }
    }

    /// Starts a round, if one is due.
    pub fn maintain(&mut self, tables: &Arc<dyn Tables>, telemetry: &Telemetry, now: Instant) {
        if now < self.due || self.thread.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return;
        }
        self.due = now + INTERVAL;
        let (tables, own) = (tables.clone(), telemetry.clone());
        let clean = move || match tables.delete_unused(clock::millis()) {
            Ok(0) => {}
            Ok(count) => {
                own.runtime_logger().info(format_args!("has deleted {count} local tables that were long unused"))
            }
            Err(error) => report(&own, error),
        };
        self.thread = std::thread::Builder::new()
            .name("cleaner".into())
            .spawn(clean)
            .map_err(|error| report(telemetry, error))
            .ok();
    }
}

fn report(telemetry: &Telemetry, error: impl std::fmt::Display) {
    telemetry.metrics.series(&instruments::HOUSEKEEPING_FAILURES, &[("task", "clean")]).add(1);
    telemetry
        .runtime_logger()
        .warning(format_args!("cannot delete unused local tables, and tries again in an hour: {error}"));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::state::{Result, StateError, Table};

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
        let (start, tables) = (Instant::now(), Arc::new(FullDisk) as _);
        let mut cleaner = Cleaner::new(start);
        for minutes in (0..=150).step_by(10) {
            cleaner.maintain(&tables, &telemetry, start + Duration::from_secs(60 * minutes));
            cleaner.thread.take().into_iter().for_each(|thread| thread.join().unwrap());
        }
        assert_eq!(telemetry.metrics.series(&instruments::HOUSEKEEPING_FAILURES, &[("task", "clean")]).get(), 2);
    }
}
