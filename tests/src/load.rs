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
    thread: Option<JoinHandle<usize>>,
}

impl Load {
    /// Sends about `rate` messages a second.
    pub fn start(rig: &Rig, topic: &str, rate: usize) -> Self {
        let (sender, topic) = (rig.kafka.producer(&[]), rig.name(topic));
        Self::of(0, move |sent| {
            let next = sent + rate.div_ceil(20);
            sender.send(&topic, (sent..next).map(numbered));
            next
        })
    }

    /// Calls `send` again and again. It takes the first number that is not sent yet, and gives the next such.
    pub fn of(first: usize, send: impl Fn(usize) -> usize + Send + 'static) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let ended = is_over.clone();
        let thread = std::thread::spawn(move || {
            let mut sent = first;
            while !ended.load(SeqCst) {
                sent = send(sent);
                std::thread::sleep(Duration::from_millis(50));
            }
            sent
        });
        Self { is_over, thread: Some(thread) }
    }

    /// Gives the first number that it has not sent.
    pub fn end(mut self) -> usize {
        self.is_over.store(true, SeqCst);
        self.thread.take().unwrap().join().unwrap()
    }
}

/// A test that fails must not go on sending while others run.
impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
    }
}

/// How often each number is in a topic.
pub fn occurrences(rig: &Rig, topic: &str) -> BTreeMap<u64, usize> {
    let mut seen = BTreeMap::new();
    rig.read(topic).iter().for_each(|record| *seen.entry(record.json()["n"].as_u64().unwrap()).or_default() += 1);
    seen
}
