//! What windows and outer joins must give, worked out from the whole of their inputs in the plainest way.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// One input. Its value has the time `t`, the group `k` and the number `n`.
#[derive(Clone)]
pub struct Input {
    pub value: Value,
    /// Its time, its partition and its index there.
    pub place: (i64, usize, usize),
    /// The latest time among the earlier inputs of its partition.
    watermark: i64,
}

/// The lengths of a window part, in milliseconds.
#[derive(Clone, Copy)]
pub enum Shape {
    Fixed { size: i64, every: i64 },
    Session { gap: i64 },
}

/// One result.
pub struct Window {
    pub start: i64,
    pub end: i64,
    /// In their order.
    pub inputs: Vec<Input>,
}

impl Input {
    /// The inputs of a topic, given by partition. `time_of` reads the time in a value.
    pub fn all(partitions: Vec<Vec<Value>>, time_of: impl Fn(&Value) -> i64) -> Vec<Self> {
        let mut inputs = Vec::new();
        for (partition, values) in partitions.into_iter().enumerate() {
            let mut watermark = -1;
            for (index, value) in values.into_iter().enumerate() {
                let time = time_of(&value);
                inputs.push(Self { value, place: (time, partition, index), watermark });
                watermark = watermark.max(time);
            }
        }
        inputs.sort_by_key(|input| input.place);
        inputs
    }

    pub fn time(&self) -> i64 {
        self.place.0
    }

    /// Whether an earlier input of its partition is more than a span and the grace past `time`.
    pub fn has_seen_past(&self, time: i64, span: i64, grace: i64) -> bool {
        self.watermark > time + span + grace
    }

    /// Whether two inputs of one group are at most a span apart, and each was still open when the other came.
    pub fn meets(&self, other: &Self, span: i64, grace: i64) -> bool {
        let is_closed_for = |one: &Self, arrival: &Self| arrival.has_seen_past(one.time(), span, grace);
        self.value["k"] == other.value["k"]
            && (self.time() - other.time()).abs() <= span
            && [self, other].iter().all(|one| !is_closed_for(one, self) && !is_closed_for(one, other))
    }
}

/// Every window that has an input. An input that is in none is late.
pub fn windows(inputs: &[Input], shape: Shape, grace: i64) -> Vec<Window> {
    match shape {
        Shape::Fixed { size, every } => fixed(inputs, size, every, grace),
        Shape::Session { gap } => sessions(inputs, gap, grace),
    }
}

fn fixed(inputs: &[Input], size: i64, every: i64, grace: i64) -> Vec<Window> {
    let mut windows = BTreeMap::new();
    for input in inputs {
        for start in (0..=input.time()).step_by(every as usize) {
            let end = start + size;
            if input.time() < end && input.watermark < end + grace {
                let group = input.value["k"].to_string();
                windows
                    .entry((group, start))
                    .or_insert(Window { start, end, inputs: Vec::new() })
                    .inputs
                    .push(input.clone());
            }
        }
    }
    windows.into_values().collect()
}

/// A session is all the inputs that meet each other, directly or through others.
fn sessions(inputs: &[Input], gap: i64, grace: i64) -> Vec<Window> {
    let mut left: BTreeSet<_> =
        (0..inputs.len()).filter(|&index| inputs[index].meets(&inputs[index], gap, grace)).collect();
    let mut sessions = Vec::new();
    while let Some(first) = left.pop_first() {
        let mut members = BTreeSet::from([first]);
        let meets_any = |other: usize, members: &BTreeSet<usize>| {
            members.iter().any(|&member| inputs[member].meets(&inputs[other], gap, grace))
        };
        while let Some(next) = left.iter().copied().find(|&other| meets_any(other, &members)) {
            left.remove(&next);
            members.insert(next);
        }
        let inputs: Vec<_> = members.into_iter().map(|index| inputs[index].clone()).collect();
        sessions.push(Window { start: inputs[0].time(), end: inputs[inputs.len() - 1].time(), inputs });
    }
    sessions
}
