//! An application with every kind of state, inputs for it, and a check of its outputs that does not rely on weir.
//!
//! Step `n` sends a payment, a command, and a message to each side of a join. Every output follows from `n` alone.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use rdkafka::Message;
use serde_json::{Value, json};

use crate::kafka::Sender;
use crate::load::Load;
use crate::rig::Rig;
use crate::wait::until;

const USERS: usize = 53;
const DEPOTS: usize = 7;
const ACCOUNTS: usize = 41;

/// The manifest of a second application, which copies the payments at least once.
pub const COPIER: &str = "parts: [{ type: stream, name: p, fromTopic: payments@, toTopic: copies@ }]";

/// The stateful stream, the join, the aggregate and the `keyBy` stream have names that begin with these.
const PART_NAMES: [&str; 4] = ["sums", "pairs", "accounts", "sorted"];
/// The first this many of those parts have state, which follows them only with `renamedFrom`.
const STATEFUL_PARTS: usize = 3;

/// The ways in which the application's graph can differ. None changes its outputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Graph {
    /// How often each of the parts in [`PART_NAMES`] has been renamed.
    renamings: [usize; PART_NAMES.len()],
    /// Whether the `keyBy` stream reads through a further part.
    has_detour: bool,
}

impl Graph {
    /// Renames one part, or adds or removes the detour. Each of these changes is as likely as the others.
    pub fn change(&mut self, random: &mut fastrand::Rng) {
        let choice = random.usize(..PART_NAMES.len() + 1);
        if choice < PART_NAMES.len() {
            self.renamings[choice] += 1;
        } else {
            self.has_detour = !self.has_detour;
        }
    }

    /// The names that the stateful stream, the join, the aggregate and the `keyBy` stream have now.
    pub fn names(&self) -> [String; 4] {
        std::array::from_fn(|part| Self::name(part, self.renamings[part]))
    }

    /// Each part alternates between two names, so that the number of topics is bounded.
    fn name(part: usize, renamings: usize) -> String {
        format!("{}{}", PART_NAMES[part], renamings % 2)
    }

    /// A part's name for the manifest, followed by its `renamedFrom` if it needs one.
    fn name_fields(&self, part: usize) -> String {
        let renamings = self.renamings[part];
        let name = Self::name(part, renamings);
        if part < STATEFUL_PARTS && renamings > 0 {
            return format!("{name}, renamedFrom: {}", Self::name(part, renamings - 1));
        }
        name
    }

    /// The application's manifest. Its `keyBy` stream puts `version` in the field `mark` of each output.
    pub fn manifest(&self, version: usize) -> String {
        let [sums, pairs, accounts, sorted] = std::array::from_fn(|part| self.name_fields(part));
        let input = if self.has_detour { "fromStream: detour" } else { "fromTopic: payments@" };
        let detour = if self.has_detour { "- { type: stream, name: detour, fromTopic: payments@ }" } else { "" };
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

/// Creates the topics of the application and of the copier.
pub fn create_topics(rig: &Rig) {
    rig.topics(&["payments", "right"], 3).topics(&["left", "sums", "sorted", "pairs", "copies"], 2);
    rig.aggregate_topics("t", 2);
}

/// Takes `rate` steps a second, from step `first` on. [`Load::end`] returns the first step that was not taken.
pub fn start(rig: &Rig, first: usize, rate: usize) -> Load {
    let sender = rig.kafka.producer(&[]);
    let topics = InputTopics {
        payments: rig.name("payments"),
        left: rig.name("left"),
        right: rig.name("right"),
        commands: rig.name("t-command"),
    };
    let began = Instant::now();
    Load::of(first, move |next| {
        // The clock decides how many are due, so that slow brokers get larger batches and not fewer records.
        let due = first + began.elapsed().as_millis() as usize * rate / 1000;
        send_steps(&sender, &topics, next..due);
        due
    })
}

/// The full names of the topics that each step writes to.
struct InputTopics {
    payments: String,
    left: String,
    right: String,
    commands: String,
}

fn send_steps(sender: &Sender, topics: &InputTopics, steps: Range<usize>) {
    sender.send(&topics.payments, steps.clone().map(payment));
    sender.send(&topics.left, steps.clone().map(left));
    sender.send(&topics.right, steps.clone().map(right));
    sender.send(&topics.commands, steps.map(command));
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

/// It joins the left message of step `n / 2`, which has been in the state for half the run.
fn right(n: usize) -> Value {
    json!({"_id": format!("right-{n}"), "order": n / 2, "n": n})
}

fn command(n: usize) -> Value {
    let id = format!("account-{}", n % ACCOUNTS);
    // Every output of the aggregate has its command's `_corr`, so that carries the step.
    let corr = uuid::Uuid::from_u128(n as u128 + 1).to_string();
    json!({"_id": id, "_type": "t", "_command": "add", "_corr": corr, "_jwt": {"sub": "system"}, "amount": amount(n)})
}

/// Waits for the application's outputs of all steps. Each must be there once, with the right value and in order.
pub fn verify(rig: &Rig, steps: usize) {
    let sums = await_once_each(rig, "sums", steps, step_of_payment);
    assert_running_sums("sums", &sums, USERS, "sum");

    let sorted = await_once_each(rig, "sorted", steps, step_of_payment);
    assert_in_order("sorted", &sorted, USERS * DEPOTS);

    for Output { step, value: pair } in await_once_each(rig, "pairs", steps, step_of_pair) {
        assert_eq!(pair["left"], left(step / 2));
        assert_eq!(pair["right"], right(step));
    }

    for topic in ["t-aggregate", "t-reply", "t-event", "t-event-full"] {
        let outputs = await_once_each(rig, topic, steps, step_of_command);
        for Output { step, value } in &outputs {
            assert_eq!(value["_seq"], step / ACCOUNTS, "{topic} has {value}");
        }
        if !topic.contains("event") {
            assert_running_sums(topic, &outputs, ACCOUNTS, "value");
        }
    }
}

/// Waits for the copier's outputs of all steps, and returns the number of repeats.
pub fn verify_copies(rig: &Rig, steps: usize) -> usize {
    await_all(rig, "copies", steps, step_of_payment).len() - steps
}

/// A value in an output topic, and the step that led to it.
struct Output {
    step: usize,
    value: Value,
}

fn step_of_payment(output: &Value) -> usize {
    output["n"].as_u64().unwrap() as usize
}

fn step_of_pair(output: &Value) -> usize {
    output["right"]["n"].as_u64().unwrap() as usize
}

fn step_of_command(output: &Value) -> usize {
    let corr = uuid::Uuid::parse_str(output["_corr"].as_str().unwrap()).unwrap();
    corr.as_u128() as usize - 1
}

/// How many outputs each step has.
fn count_by_step(outputs: &[Output], steps: usize) -> Vec<usize> {
    let mut counts = vec![0; steps];
    for output in outputs {
        counts[output.step] += 1;
    }
    counts
}

/// Returns a topic's committed values once no step is missing.
fn await_all(rig: &Rig, topic: &str, steps: usize, step_of: fn(&Value) -> usize) -> Vec<Output> {
    let mut outputs = Vec::new();
    let find_missing = || {
        outputs.clear();
        rig.kafka.visit(&rig.name(topic), |message| {
            let value = serde_json::from_slice(message.payload().unwrap()).unwrap();
            outputs.push(Output { step: step_of(&value), value });
        });
        let counts = count_by_step(&outputs, steps);
        let missing: Vec<_> = (0..steps).filter(|&step| counts[step] == 0).collect();
        (topic, "lacks", missing)
    };
    until(find_missing, |(.., missing)| missing.is_empty());
    outputs
}

fn await_once_each(rig: &Rig, topic: &str, steps: usize, step_of: fn(&Value) -> usize) -> Vec<Output> {
    let outputs = await_all(rig, topic, steps, step_of);
    let counts = count_by_step(&outputs, steps);
    let repeated: Vec<_> = (0..steps).filter(|&step| counts[step] > 1).collect();
    assert!(repeated.is_empty(), "{topic} has these steps more than once: {repeated:?}");
    outputs
}

/// Asserts that the steps of each key are in order. Steps that are equal modulo `keys` have the same key.
fn assert_in_order(topic: &str, outputs: &[Output], keys: usize) {
    let mut latest_by_key = BTreeMap::new();
    for &Output { step, .. } in outputs {
        let previous = latest_by_key.insert(step % keys, step);
        assert!(previous < Some(step), "{topic} has step {step} after step {previous:?}");
    }
}

/// Asserts that `field` of each output is the sum of its key's amounts so far.
fn assert_running_sums(topic: &str, outputs: &[Output], keys: usize, field: &str) {
    assert_in_order(topic, outputs, keys);
    let mut sums = vec![0; keys];
    for Output { step, value } in outputs {
        let key = step % keys;
        sums[key] += amount(*step);
        assert_eq!(value[field], sums[key], "{topic} has {value}");
    }
}
