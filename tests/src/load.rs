//! Numbered messages, sent while a test does other things.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::{Rig, Value, json};

/// Sessions and transactions end as soon as the broker allows, so that a killed host is soon replaced.
pub const QUICK_RECOVERY: &str =
    "kafka { session.timeout.ms = 6000, heartbeat.interval.ms = 300, transaction.timeout.ms = 5000 }";

pub fn numbered(n: usize) -> Value {
    json!({"_id": format!("key-{}", n % 50), "n": n})
}

pub struct Load {
    is_over: Arc<AtomicBool>,
    thread: JoinHandle<usize>,
}

impl Load {
    /// Sends about `rate` messages a second.
    pub fn start(rig: &Rig, topic: &str, rate: usize) -> Self {
        let (sender, topic, is_over) = (rig.kafka.producer(&[]), rig.name(topic), Arc::new(AtomicBool::new(false)));
        let (ended, step) = (is_over.clone(), rate.div_ceil(20));
        let thread = std::thread::spawn(move || {
            let mut sent = 0;
            while !ended.load(SeqCst) {
                sender.send(&topic, (sent..sent + step).map(numbered));
                sent += step;
                std::thread::sleep(Duration::from_millis(50));
            }
            sent
        });
        Self { is_over, thread }
    }

    /// Gives the number that it sent.
    pub fn end(self) -> usize {
        self.is_over.store(true, SeqCst);
        self.thread.join().unwrap()
    }
}

/// How often each number is in a topic.
pub fn occurrences(rig: &Rig, topic: &str) -> BTreeMap<u64, usize> {
    let mut seen = BTreeMap::new();
    rig.read(topic).iter().for_each(|record| *seen.entry(record.json()["n"].as_u64().unwrap()).or_default() += 1);
    seen
}
