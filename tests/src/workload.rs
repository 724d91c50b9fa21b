//! An application with every kind of state, inputs for it, and a count of its outputs that asks weir nothing.
//!
//! Step `n` sends a payment, a command, and a message to each side of a join. Every output follows from `n` alone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use rdkafka::Message;

use crate::kafka::Sender;
use crate::load::Load;
use crate::{Rig, Value, json, until};

const USERS: usize = 53;
const DEPOTS: usize = 7;
const ACCOUNTS: usize = 41;

/// It is at-least-once, and copies the payments.
pub const COPIER: &str = "parts: [{ type: stream, name: p, fromTopic: payments@, toTopic: copies@ }]";

/// The ways in which the application's graph can differ. None changes its outputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Graph {
    /// How often the stateful stream, the join, the aggregate and the `keyBy` stream have been renamed.
    pub renamings: [usize; 4],
    /// The `keyBy` stream reads through a further part.
    pub has_detour: bool,
}

impl Graph {
    pub fn change(&mut self, random: &mut fastrand::Rng) {
        match self.renamings.get_mut(random.usize(..5)) {
            Some(count) => *count += 1,
            None => self.has_detour = !self.has_detour,
        }
    }

    /// The names that those four parts have now.
    pub fn names(&self) -> [String; 4] {
        std::array::from_fn(|place| Self::name(place, self.renamings[place]))
    }

    /// Each part has two names by turns, so that the number of topics is bounded.
    fn name(place: usize, renamings: usize) -> String {
        format!("{}{}", ["sums", "pairs", "accounts", "sorted"][place], renamings % 2)
    }

    /// The `keyBy` stream marks its outputs with the version.
    pub fn manifest(&self, version: usize) -> String {
        let mut names = self.names();
        for (place, &count) in self.renamings.iter().enumerate().take(3).filter(|(_, count)| **count > 0) {
            names[place] += &format!(", renamedFrom: {}", Self::name(place, count - 1));
        }
        let [sums, pairs, accounts, sorted] = names;
        let (input, detour) = match self.has_detour {
            true => ("fromStream: detour", "- { type: stream, name: detour, fromTopic: payments@ }"),
            false => ("fromTopic: payments@", ""),
        };
        format!(
            "
            version: \"{version}\"
            parts:
            - {{ type: stream, name: {sums}, fromTopic: payments@, toTopic: sums@, stateful: true, component: keeper.wasm }}
            - {{ type: join, name: {pairs}, toTopic: pairs@, left: {{ fromTopic: left@, on: $order }}, right: {{ fromTopic: right@, on: $order }} }}
            - {{ type: aggregate, name: {accounts}, aggregateType: t, component: adder.wasm, commands: {{ add: {{}} }} }}
            - {{ type: stream, name: {sorted}, {input}, toTopic: sorted@, keyBy: $depot, component: puppet.wasm, settings: {{ mark: {version} }} }}
            {detour}"
        )
    }
}

pub fn create_topics(rig: &Rig) {
    rig.topics(&["payments", "right"], 3).topics(&["left", "sums", "sorted", "pairs", "copies"], 2);
    rig.aggregate_topics("t", 2);
}

/// Takes `rate` steps a second, from step `first` on. At its end it gives the next step.
pub fn start(rig: &Rig, first: usize, rate: usize) -> Load {
    let (sender, topics) =
        (rig.kafka.producer(&[]), ["payments", "left", "right", "t-command"].map(|name| rig.name(name)));
    let began = Instant::now();
    Load::of(first, move |sent| {
        // By the clock, so that slow brokers get larger batches and not fewer records.
        let due = first + began.elapsed().as_millis() as usize * rate / 1000;
        send(&sender, &topics, sent..due);
        due
    })
}

fn send(sender: &Sender, topics: &[String; 4], steps: Range<usize>) {
    let inputs: [fn(usize) -> Value; 4] = [payment, left, right, command];
    topics.iter().zip(inputs).for_each(|(topic, input)| sender.send(topic, steps.clone().map(input)));
}

fn amount(n: usize) -> usize {
    1 + n % 97
}

fn payment(n: usize) -> Value {
    let user = format!("user-{}", n % USERS);
    json!({"_id": user, "user": user, "depot": n % DEPOTS, "amount": amount(n), "n": n})
}

fn left(n: usize) -> Value {
    json!({"_id": format!("left-{n}"), "order": n, "n": n})
}

/// Its partner was stored half a run ago.
fn right(n: usize) -> Value {
    json!({"_id": format!("right-{n}"), "order": n / 2, "n": n})
}

fn command(n: usize) -> Value {
    let (id, corr) = (format!("account-{}", n % ACCOUNTS), uuid::Uuid::from_u128(n as u128 + 1).to_string());
    json!({"_id": id, "_type": "t", "_command": "add", "_corr": corr, "_jwt": {"sub": "system"}, "amount": amount(n)})
}

/// Waits for the application's outputs of all steps. Each must be there once, with the right value and in order.
pub fn verify(rig: &Rig, steps: usize) {
    let own_step = |out: &Value| number(&out["n"]);
    let sums = await_once_each(rig, "sums", steps, own_step);
    assert_running_sums("sums", &sums, USERS, "sum");

    let sorted = await_once_each(rig, "sorted", steps, own_step);
    assert_in_order("sorted", &sorted, USERS * DEPOTS);

    for (n, pair) in await_once_each(rig, "pairs", steps, |pair| number(&pair["right"]["n"])) {
        assert_eq!((&pair["left"], &pair["right"]), (&left(n / 2), &right(n)));
    }

    let command_step =
        |out: &Value| uuid::Uuid::parse_str(out["_corr"].as_str().unwrap()).unwrap().as_u128() as usize - 1;
    for topic in ["t-aggregate", "t-reply", "t-event", "t-event-full"] {
        let outputs = await_once_each(rig, topic, steps, command_step);
        outputs.iter().for_each(|(n, out)| assert_eq!(out["_seq"], n / ACCOUNTS, "{topic} has {out}"));
        if !topic.contains("event") {
            assert_running_sums(topic, &outputs, ACCOUNTS, "value");
        }
    }
}

/// Waits for the copier's outputs of all steps, and gives the number of repeats.
pub fn verify_copies(rig: &Rig, steps: usize) -> usize {
    await_all(rig, "copies", steps, |out| number(&out["n"])).len() - steps
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// A topic's committed values, each with its step, once no step is missing.
fn await_all(rig: &Rig, topic: &str, steps: usize, step_of: impl Fn(&Value) -> usize) -> Vec<(usize, Value)> {
    let mut outputs = Vec::new();
    let find_missing = || {
        outputs.clear();
        rig.kafka.visit(&rig.name(topic), |message| {
            let value = serde_json::from_slice(message.payload().unwrap()).unwrap();
            outputs.push((step_of(&value), value));
        });
        let mut is_there = vec![false; steps];
        outputs.iter().for_each(|(n, _)| is_there[*n] = true);
        (topic, "lacks", (0..steps).filter(|&n| !is_there[n]).collect::<Vec<_>>())
    };
    until(find_missing, |(.., missing)| missing.is_empty());
    outputs
}

fn await_once_each(rig: &Rig, topic: &str, steps: usize, step_of: impl Fn(&Value) -> usize) -> Vec<(usize, Value)> {
    let outputs = await_all(rig, topic, steps, step_of);
    let mut counts = vec![0; steps];
    outputs.iter().for_each(|(n, _)| counts[*n] += 1);
    let doubled: Vec<_> = (0..steps).filter(|&n| counts[n] > 1).collect();
    assert!(doubled.is_empty(), "{topic} has these steps more than once: {doubled:?}");
    outputs
}

/// Steps that are equal modulo `keys` have one key.
fn assert_in_order(topic: &str, outputs: &[(usize, Value)], keys: usize) {
    let mut latest = BTreeMap::new();
    for &(n, _) in outputs {
        let before = latest.insert(n % keys, n);
        assert!(before < Some(n), "{topic} has step {n} after step {before:?}");
    }
}

fn assert_running_sums(topic: &str, outputs: &[(usize, Value)], keys: usize, field: &str) {
    assert_in_order(topic, outputs, keys);
    let mut sums = vec![0; keys];
    for (n, out) in outputs {
        sums[n % keys] += amount(*n);
        assert_eq!(out[field], sums[n % keys], "{topic} has {out}");
    }
}
