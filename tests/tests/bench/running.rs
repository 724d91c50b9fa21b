//! Gives a running program one backlog after another, and measures what each costs it.
//!
//! A backlog waits in an open transaction until all of it is written, so the sender is not busy while the program is.

use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};
use weir_tests::kafka::Sender;
use weir_tests::*;

use crate::process::CpuTime;
use crate::trial::{PARTITIONS, Trial};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(900);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
/// A program is at rest when it has used less than [`RESTING_SHARE`] of a core for this long.
const RESTING_SPELL: Duration = Duration::from_millis(500);
const RESTING_SHARE: f64 = 0.1;
const MOST_SPELLS: usize = 60;

/// A trial whose program has started.
pub struct Running {
    pub host: Host,
    sender: Sender,
    admin: AdminClient<DefaultClientContext>,
    // This comes last, so that the program has ended when its topics are deleted.
    pub trial: Trial,
}

/// What one backlog has cost.
pub struct Cost {
    /// It includes what the program did afterwards, such as compacting its store.
    pub cpu: CpuTime,
    pub wall_seconds: f64,
}

impl Running {
    pub fn start(mut trial: Trial) -> Self {
        let rig = &trial.rig;
        let transactional = [("transactional.id", rig.id.as_str()), ("transaction.timeout.ms", "900000")];
        let sender = rig.kafka.producer(&[&transactional, trial.sender_settings].concat());
        sender.0.init_transactions(REQUEST_TIMEOUT).unwrap();
        let admin = rig.kafka.config().create().unwrap();
        Self { host: trial.start(), sender, admin, trial }
    }

    pub fn rig(&self) -> &Rig {
        &self.trial.rig
    }

    /// Sends each topic its records, and measures the program from when it can read them until it `is_done`.
    pub fn measure<'a>(
        &self,
        backlog: impl IntoIterator<Item = (&'a str, impl Iterator<Item = Record>)>,
        is_done: impl Fn() -> bool,
    ) -> Cost {
        self.hold(backlog);
        let before = CpuTime::of(&self.host);
        let wall_seconds = self.release_and_time(is_done);
        self.await_rest();
        Cost { cpu: CpuTime::of(&self.host).since(before), wall_seconds }
    }

    /// Sends each topic its records, which the program cannot read yet.
    pub fn hold<'a>(&self, backlog: impl IntoIterator<Item = (&'a str, impl Iterator<Item = Record>)>) {
        self.sender.0.begin_transaction().unwrap();
        for (topic, records) in backlog {
            // The last offset is a transaction marker, at which the program's committed offset may stand.
            self.delete_all_but(topic, 1);
            self.sender.send(&self.rig().name(topic), records);
        }
    }

    /// Lets the program read the backlog, and returns the seconds until it `is_done`.
    pub fn release_and_time(&self, is_done: impl Fn() -> bool) -> f64 {
        let began = Instant::now();
        self.sender.0.commit_transaction(REQUEST_TIMEOUT).unwrap();
        // This polls at a steady pace, unlike `until`, since the moment at which it ends is measured.
        while !is_done() {
            assert!(began.elapsed() < BACKLOG_TIMEOUT, "the program does not finish its backlog");
            std::thread::sleep(PROGRESS_INTERVAL);
        }
        began.elapsed().as_secs_f64()
    }

    fn await_rest(&self) {
        for _ in 0..MOST_SPELLS {
            let before = self.host.cpu_seconds();
            std::thread::sleep(RESTING_SPELL);
            if self.host.cpu_seconds() - before < RESTING_SHARE * RESTING_SPELL.as_secs_f64() {
                return;
            }
        }
        println!("A program is still busy {:?} after its backlog.", RESTING_SPELL * MOST_SPELLS as u32);
    }

    /// The sum of a topic's end offsets, which counts transaction markers and deleted records too.
    pub fn written(&self, topic: &str) -> usize {
        (0..PARTITIONS).map(|partition| self.end_offset(topic, partition) as usize).sum()
    }

    fn end_offset(&self, topic: &str, partition: i32) -> i64 {
        // A topic that was just made may have no leader yet.
        let watermarks = || self.admin.inner().fetch_watermarks(&self.rig().name(topic), partition, REQUEST_TIMEOUT);
        let (_, end) = until(watermarks, Result::is_ok).unwrap();
        end
    }

    /// Empties a topic, so that a reader finds only what is written from now on.
    pub fn delete_records(&self, topic: &str) {
        self.delete_all_but(topic, 0);
    }

    fn delete_all_but(&self, topic: &str, last_offsets: i64) {
        let mut starts = TopicPartitionList::new();
        for partition in 0..PARTITIONS {
            let start = (self.end_offset(topic, partition) - last_offsets).max(0);
            starts.add_partition_offset(&self.rig().name(topic), partition, Offset::Offset(start)).unwrap();
        }
        let results = block_on(self.admin.delete_records(&starts, &AdminOptions::new())).unwrap();
        for result in results.elements() {
            result.error().unwrap();
        }
    }
}
