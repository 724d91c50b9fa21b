//! Plain models of the kinds of join, and random inputs for it.

use serde_json::{Value, json};

use super::world::{SIDES, START, join, record};
use crate::message::Record;

/// A message or a tombstone.
#[derive(Clone)]
pub struct Input {
    pub key: Option<String>,
    pub value: Option<Value>,
    pub time: i64,
}

impl Input {
    /// An input with few ids, keys and `on` values, and numbers in several forms. `n` tells it from all others.
    pub fn random(random: &mut fastrand::Rng, n: usize, is_keyed_by_id: bool) -> Self {
        let mut small = |count: u8| {
            let number = random.u8(1..=count);
            let form = random.usize(..4);
            let forms = [format!("\"{number}\""), format!("{number}"), format!("{number}.0"), format!("{number}0e-1")];
            (number, serde_json::from_str::<Value>(&forms[form]).unwrap())
        };
        let (number, id) = small(5);
        let (_, on) = small(4);
        let (other, _) = small(5);
        let mut value = json!({"_id": id, "on": on, "n": n, "pad": "x".repeat([0, 0, 700][random.usize(..3)])});
        for field in ["_id", "on"] {
            if random.u8(..8) == 0 {
                value[field] = Value::Null;
            }
        }
        let key = match random.u8(..6) {
            0 if !is_keyed_by_id => None,
            1 | 2 if !is_keyed_by_id => Some(other.to_string()),
            _ => Some(number.to_string()),
        };
        let is_tombstone = random.u8(..6) == 0;
        let value = if is_tombstone { None } else { Some(value) };
        Self { key, value, time: START + random.i64(..) % 100 }
    }

    pub fn record(&self) -> Record {
        record(self.key.as_deref(), self.value.as_ref(), self.time)
    }

    pub fn number(&self, field: &str) -> Option<f64> {
        let value = &self.value.as_ref()?[field];
        value.as_f64().or_else(|| value.as_str()?.parse().ok())
    }

    /// Whether `_id` is a string, and its number. `"7"` and `7` are two ids.
    pub fn id(&self) -> Option<(bool, f64)> {
        Some((self.value.as_ref()?["_id"].is_string(), self.number("_id")?))
    }
}

/// Takes one input at a time, and tries every pair.
pub struct Model {
    pub on: [&'static str; 2],
    pub window: Option<i64>,
    pub stored: [Vec<Input>; 2],
}

impl Model {
    pub fn all() -> Vec<Self> {
        let kinds = [(["on", "on"], None), (["on", "_id"], None), (["on", "on"], Some(50)), (["_id", "on"], Some(50))];
        kinds.map(|(on, window)| Self { on, window, stored: Default::default() }).into()
    }

    pub fn part(&self) -> Value {
        match self.window {
            Some(window) => join(self.on, json!({"window": window})),
            None => join(self.on, json!({})),
        }
    }

    /// Gives the pairs that an input makes.
    pub fn take(&mut self, side: usize, input: &Input) -> Vec<Value> {
        if input.value.is_none() {
            self.stored[side].retain(|stored| input.key.is_none() || stored.key != input.key);
            return Vec::new();
        }
        self.stored[side].retain(|stored| input.id().is_none() || stored.id() != input.id());
        let Some(on) = input.number(self.on[side]) else { return Vec::new() };
        self.stored[side].push(input.clone());
        let is_near = |other: &&Input| self.window.is_none_or(|window| (other.time - input.time).abs() <= window);
        let others = self.stored[1 - side].iter().filter(|other| other.number(self.on[1 - side]) == Some(on));
        others.filter(is_near).map(|other| json!({SIDES[side]: input.value, SIDES[1 - side]: other.value})).collect()
    }
}

/// Gives the outputs of a left or outer join for inputs that come one at a time, in the order of their times.
///
/// `model` is that of the inner join, and the sides up to `last_kept` give their unmatched messages.
pub fn live_outputs(model: &mut Model, last_kept: usize, inputs: &[(usize, Input)]) -> Vec<Value> {
    model.stored = Default::default();
    let pairs: Vec<_> = inputs.iter().flat_map(|(side, input)| model.take(*side, input)).collect();

    let mut outputs = pairs.clone();
    for (index, (side, input)) in inputs.iter().enumerate().filter(|(_, (side, _))| *side <= last_kept) {
        let Some(value) = &input.value else { continue };
        let replaces_it = |later: &Input| match later.value {
            Some(_) => later.id().is_some() && later.id() == input.id(),
            None => later.key.is_some() && later.key == input.key,
        };
        let window_end = input.time + model.window.unwrap();
        let mut in_window =
            inputs[index + 1..].iter().filter(|(other, later)| other == side && later.time <= window_end);
        if !in_window.any(|(_, later)| replaces_it(later)) && !pairs.iter().any(|pair| pair[SIDES[*side]] == *value) {
            outputs.push(json!({SIDES[*side]: value}));
        }
    }
    outputs
}
