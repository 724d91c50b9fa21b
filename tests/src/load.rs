//! Numbered messages, sent while a test does other things.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::Rig;

/// A config in which sessions and transactions end as soon as the broker allows, so that a killed host is soon
/// replaced.
pub const QUICK_RECOVERY: &str =
    "kafka { session.timeout.ms = 6000, heartbeat.interval.ms = 300, transaction.timeout.ms = 5000 }";

const KEYS: usize = 50;
const BATCHES_PER_SECOND: usize = 20;
const BATCH_INTERVAL: Duration = Duration::from_millis(1000 / BATCHES_PER_SECOND as u64);

/// The message with the number `n` in its field `n`.
pub fn numbered(n: usize) -> Value {
    json!({"_id": format!("key-{}", n % KEYS), "n": n})
}

/// A thread that sends messages until it is told to end.
pub struct Load {
    should_stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<usize>>,
}

impl Load {
    /// Sends about `rate` [`numbered`] messages a second, from number 0 on.
    pub fn start(rig: &Rig, topic: &str, rate: usize) -> Self {
        let sender = rig.kafka.producer(&[]);
        let topic = rig.name(topic);
        Self::of(0, move |first| {
            let end = first + rate.div_ceil(BATCHES_PER_SECOND);
            sender.send(&topic, (first..end).map(numbered));
            end
        })
    }

    /// Calls `send_batch` again and again. It takes the first number that is not sent yet, and returns the next such.
    pub fn of(first: usize, send_batch: impl Fn(usize) -> usize + Send + 'static) -> Self {
        let should_stop = Arc::new(AtomicBool::new(false));
        let thread = std::thread::spawn({
            let should_stop = should_stop.clone();
            move || {
                let mut next = first;
                while !should_stop.load(SeqCst) {
                    next = send_batch(next);
                    std::thread::sleep(BATCH_INTERVAL);
                }
                next
            }
        });
        Self { should_stop, thread: Some(thread) }
    }

    /// Stops sending, and returns the first number that was not sent.
    pub fn end(mut self) -> usize {
        self.should_stop.store(true, SeqCst);
        self.thread.take().unwrap().join().unwrap()
    }
}

/// A test that fails must not go on sending while others run.
impl Drop for Load {
    fn drop(&mut self) {
        self.should_stop.store(true, SeqCst);
    }
}

/// How often each number is in a topic.
pub fn occurrences(rig: &Rig, topic: &str) -> BTreeMap<u64, usize> {
    let mut occurrences = BTreeMap::new();
    for record in rig.read(topic) {
        let number = record.json()["n"].as_u64().unwrap();
        *occurrences.entry(number).or_default() += 1;
    }
    occurrences
}
