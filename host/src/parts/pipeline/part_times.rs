//! The CPU time that a batch takes in each part, for `weir.part.time` and for the log.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use super::work::Work;
use crate::config::Level;
use crate::message::Partition;
use crate::parts::compiled::CompiledApplication;
use crate::telemetry::thread_cpu_time;

/// The times of one attempt at a batch.
pub struct PartTimes<'a> {
    compiled: &'a CompiledApplication,
    /// By the part's index. It is kept only if it will be logged.
    by_part: Option<BTreeMap<usize, Duration>>,
}

impl<'a> PartTimes<'a> {
    pub fn new(compiled: &'a CompiledApplication) -> Self {
        Self { compiled, by_part: compiled.logger.is_on(Level::Fine).then(BTreeMap::new) }
    }

    /// Runs some of a part's work. Its time counts even if the batch is never committed.
    pub fn measure<T>(&mut self, part: usize, work: impl FnOnce() -> T) -> T {
        let began = thread_cpu_time();
        let outcome = work();
        let time = thread_cpu_time().saturating_sub(began);

        self.compiled.parts[part].context.telemetry.time.record(time);
        if let Some(by_part) = &mut self.by_part {
            *by_part.entry(part).or_default() += time;
        }
        outcome
    }

    /// Logs the times of a batch, which had the first `count` of this work.
    pub fn log(&self, from: Partition, work: Work, count: usize) {
        let Some(by_part) = self.by_part.as_ref().filter(|_| count > 0) else { return };
        let topology = &self.compiled.topology;
        let mut line = match work.first(count) {
            Work::Records([first, ..]) if first.offset < 0 => format!("a batch of {count} records, handed to the task"),
            Work::Records(records @ [first, ..]) => {
                format!("a batch of {count} records, offsets {} to {}", first.offset, records[count - 1].offset)
            }
            _ => format!("a batch of {count} due entries"),
        };
        let _ = write!(line, " of partition {} of {}, took", from.number, topology.topic(from.topic).name);
        for (index, (&part, time)) in by_part.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            let _ = write!(line, "{separator} {:.3} ms in `{}`", time.as_secs_f64() * 1000.0, topology.part_name(part));
        }
        self.compiled.logger.fine(line);
    }
}
