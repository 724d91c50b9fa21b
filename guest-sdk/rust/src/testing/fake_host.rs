//! Stands in for the host when a part runs natively.
//!
//! Each module here is one of the WIT's interfaces, with the same signatures. A tester handles one message at a time,
//! so the index of the input is never needed.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::outcome::{Envelope, Measurement, Outcome, Output};
use crate::bindings::weir::streams::timers::Timer;

/// The rows of each table, as JSON by their keys.
pub type Tables = BTreeMap<String, BTreeMap<Vec<u8>, Vec<u8>>>;

/// What outlives a message.
#[derive(Clone, Default)]
pub struct Stored {
    pub state: BTreeMap<Vec<u8>, Vec<u8>>,
    /// By key and name. Each has the envelope of the message that set it.
    pub timers: BTreeMap<(Vec<u8>, String), (Timer, Envelope)>,
}

/// What the host knows and records while one message is handled.
#[derive(Default)]
pub struct FakeHost {
    pub envelope: Envelope,
    pub now: i64,
    pub tables: Tables,
    /// A copy of the tester's, which it keeps only if the message succeeds.
    pub stored: Stored,
    pub outcome: Outcome,
}

thread_local! {
    pub static HOST: RefCell<FakeHost> = RefCell::default();
}

impl FakeHost {
    /// The output at an index. Those up to it that are new begin with the input's key, headers and timestamp.
    pub fn output(&mut self, index: usize) -> &mut Output {
        while self.outcome.outputs.len() <= index {
            let Envelope { key, headers, timestamp, .. } = self.envelope.clone();
            self.outcome.outputs.push(Output { key, headers, timestamp, ..Output::default() });
        }
        &mut self.outcome.outputs[index]
    }
}

pub mod inputs {
    use super::HOST;
    use crate::Header;

    pub fn key(_input: u32) -> Option<Vec<u8>> {
        HOST.with_borrow(|host| host.envelope.key.clone())
    }

    pub fn headers(_input: u32) -> Vec<Header> {
        HOST.with_borrow(|host| host.envelope.headers.clone())
    }

    pub fn timestamp(_input: u32) -> Option<i64> {
        HOST.with_borrow(|host| host.envelope.timestamp)
    }

    pub fn topic(_input: u32) -> String {
        HOST.with_borrow(|host| host.envelope.topic.clone())
    }

    pub fn partition(_input: u32) -> i32 {
        HOST.with_borrow(|host| host.envelope.partition)
    }

    pub fn offset(_input: u32) -> i64 {
        HOST.with_borrow(|host| host.envelope.offset)
    }
}

pub mod outputs {
    use super::HOST;
    use crate::Header;

    pub fn fail(_input: u32, reason: &str) {
        HOST.with_borrow_mut(|host| _ = host.outcome.error.get_or_insert_with(|| reason.into()));
    }

    pub fn set_route(output: u32, route: &str) {
        HOST.with_borrow_mut(|host| host.output(output as usize).route = Some(route.into()));
    }

    pub fn set_key(output: u32, key: Option<&[u8]>) {
        HOST.with_borrow_mut(|host| host.output(output as usize).key = key.map(Vec::from));
    }

    pub fn set_headers(output: u32, headers: &[Header]) {
        HOST.with_borrow_mut(|host| host.output(output as usize).headers = headers.into());
    }

    pub fn set_timestamp(output: u32, millis: i64) {
        HOST.with_borrow_mut(|host| host.output(output as usize).timestamp = Some(millis));
    }

    pub fn set_tombstone(output: u32) {
        HOST.with_borrow_mut(|host| host.output(output as usize).is_tombstone = true);
    }
}

pub mod telemetry {
    use super::HOST;
    use crate::{Attribute, Level};

    pub fn count(_input: u32, subpart: &str, amount: u64) {
        HOST.with_borrow_mut(|host| *host.outcome.counts.entry(subpart.into()).or_default() += amount);
    }

    pub fn trace(_input: u32, subpart: &str, payload: Option<&str>) {
        let payload = payload.and_then(|json| serde_json::from_str(json).ok());
        HOST.with_borrow_mut(|host| host.outcome.traces.push((subpart.into(), payload)));
    }

    pub fn is_traced(_input: u32) -> bool {
        true
    }

    pub fn log(_input: Option<u32>, level: Level, text: &str, _attributes: &[Attribute]) {
        HOST.with_borrow_mut(|host| host.outcome.logs.push((level, text.into())));
    }

    pub fn is_logged(_level: Level) -> bool {
        true
    }
}

pub mod metrics {
    use super::{HOST, Measurement};
    pub use crate::bindings::weir::streams::metrics::Label;

    pub fn record(_input: u32, name: &str, value: f64, labels: &[Label]) {
        let labels = labels.iter().map(|label| (label.name.clone(), label.value.clone())).collect();
        HOST.with_borrow_mut(|host| host.outcome.records.push(Measurement { name: name.into(), value, labels }));
    }
}

pub mod clock {
    use super::HOST;

    pub fn now() -> i64 {
        HOST.with_borrow(|host| host.now)
    }
}

pub mod tables {
    use super::HOST;

    pub fn get(_input: u32, table: &str, key: &[u8]) -> Option<Vec<u8>> {
        HOST.with_borrow(|host| host.tables.get(table)?.get(key).cloned())
    }
}

pub mod timers {
    use super::{HOST, outputs};
    use crate::bindings::weir::streams::timers::Timer;

    pub fn set(input: u32, timer: &Timer) {
        let Some(id) = id_of(input, &timer.name) else { return };
        HOST.with_borrow_mut(|host| host.stored.timers.insert(id, (timer.clone(), host.envelope.clone())));
    }

    pub fn cancel(input: u32, name: &str) {
        let Some(id) = id_of(input, name) else { return };
        HOST.with_borrow_mut(|host| host.stored.timers.remove(&id));
    }

    fn id_of(input: u32, name: &str) -> Option<(Vec<u8>, String)> {
        let key = HOST.with_borrow(|host| host.envelope.key.clone());
        if key.is_none() {
            outputs::fail(input, "a timer needs a key; set the tester's `envelope.key`");
        }
        Some((key?, name.into()))
    }
}

pub mod state {
    use super::HOST;
    use crate::bindings::weir::streams::state::{Entry, Page};

    pub fn get(_input: u32, key: &[u8]) -> Option<Vec<u8>> {
        HOST.with_borrow(|host| host.stored.state.get(key).cloned())
    }

    pub fn set(_input: u32, key: &[u8], value: &[u8], _lifetime: Option<u64>) {
        HOST.with_borrow_mut(|host| host.stored.state.insert(key.into(), value.into()));
    }

    pub fn delete(_input: u32, key: &[u8]) {
        HOST.with_borrow_mut(|host| host.stored.state.remove(key));
    }

    pub fn scan(_input: u32, prefix: &[u8], after: Option<&[u8]>, limit: u32) -> Page {
        HOST.with_borrow(|host| {
            let is_wanted = |key: &[u8]| key.starts_with(prefix) && after.is_none_or(|after| key > after);
            let wanted = host.stored.state.iter().filter(|(key, _)| is_wanted(key));
            let mut found = wanted.map(|(key, value)| Entry { key: key.clone(), value: value.clone() });
            let entries: Vec<_> = found.by_ref().take(limit as usize).collect();
            let next = found.next().and(entries.last()).map(|last| last.key.clone());
            Page { entries, next }
        })
    }
}
