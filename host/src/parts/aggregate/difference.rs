//! The RFC 6902 operations that turn one state into another.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use serde_json::{Map, Value};

use super::alignment::{self, Gap};
use crate::message::object::{self, Object};

/// Top-level fields whose changes are no change of state.
pub const TECHNICAL: [&str; 10] =
    ["_id", "_type", "_corr", "_command", "_seq", "_timestamp", "_ops", "_jwt", "_languages", "_test"];
/// An array with more operations than this is replaced whole, if that is shorter.
const MANY_OPERATIONS: usize = 64;
/// What the arrays of one state may take to align. A count, so that a change always gives the same event.
const MAX_STEPS: usize = 2_000_000;

pub struct Difference {
    /// A JSON array.
    pub operations: Vec<u8>,
    /// The state's own fields take fewer bytes than before.
    pub shrinks: bool,
}

/// Gives nothing for equal states. Only fields whose text differs are parsed.
pub fn between(before: &Object, after: &Object) -> serde_json::Result<Option<Difference>> {
    let (mut old, new) = (changed(before, after), changed(after, before));
    let shrinks = size(&new) < size(&old);
    let mut operations = Operations { text: Vec::new(), count: 0, path: String::new(), steps_left: MAX_STEPS };
    for (name, value) in new {
        let value = serde_json::from_slice(value)?;
        let earlier: Option<Value> = old.remove(name).map(serde_json::from_slice).transpose()?;
        operations.member(&String::from_utf8_lossy(name), earlier.as_ref(), Some(&value));
    }
    for name in old.keys() {
        operations.at(&String::from_utf8_lossy(name), |operations| operations.push("remove", None));
    }
    Ok(operations.finish().map(|operations| Difference { operations, shrinks }))
}

/// The operations that put a whole state in the place of any other.
pub fn replacing(state: &Object) -> Vec<u8> {
    let mut own = state.clone();
    for name in TECHNICAL.iter().filter(|name| !["_id", "_type"].contains(name)) {
        own.remove(name);
    }
    [&br#"[{"op":"replace","path":"","value":"#[..], &own.write(), b"}]"].concat()
}

fn changed<'a>(own: &'a Object, other: &'a Object) -> BTreeMap<&'a [u8], &'a [u8]> {
    own.differing_from(other).filter(|(name, _)| !TECHNICAL.map(str::as_bytes).contains(name)).collect()
}

fn size(fields: &BTreeMap<&[u8], &[u8]>) -> usize {
    fields.iter().map(|(name, value)| name.len() + value.len() + r#""":,"#.len()).sum()
}

struct Operations {
    /// Each operation, after a comma.
    text: Vec<u8>,
    count: usize,
    /// A JSON pointer to what is being compared.
    path: String,
    steps_left: usize,
}

impl Operations {
    fn member(&mut self, name: &str, old: Option<&Value>, new: Option<&Value>) {
        self.at(name, |own| match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => own.objects(old, new),
            (Some(Value::Array(old)), Some(whole @ Value::Array(new))) => own.arrays(old, new, whole),
            _ if old == new => {}
            (Some(_), Some(_)) => own.push("replace", new),
            (None, _) => own.push("add", new),
            (_, None) => own.push("remove", None),
        });
    }

    fn objects(&mut self, old: &Map<String, Value>, new: &Map<String, Value>) {
        for (name, value) in new {
            self.member(name, old.get(name), Some(value));
        }
        for (name, value) in old.iter().filter(|(name, _)| !new.contains_key(*name)) {
            self.member(name, Some(value), None);
        }
    }

    fn arrays(&mut self, old: &[Value], new: &[Value], whole: &Value) {
        if old == new {
            return;
        }
        let (start, count) = (self.text.len(), self.count);
        let [old_numbers, new_numbers] = numbered([old, new]);
        for Gap { removed, added } in alignment::gaps(&old_numbers, &new_numbers, &mut self.steps_left) {
            // All before the gap is as in the new array by now, so that has the indices.
            let (first, removed, added) = (added.start, &old[removed], &new[added]);
            for place in 0..removed.len().max(added.len()) {
                let index = first + place.min(added.len());
                self.member(itoa::Buffer::new().format(index), removed.get(place), added.get(place));
            }
        }
        if self.count - count > MANY_OPERATIONS && whole.to_string().len() < self.text.len() - start {
            self.text.truncate(start);
            self.count = count;
            self.push("replace", Some(whole));
        }
    }

    fn at(&mut self, name: &str, act: impl FnOnce(&mut Self)) {
        let outer = self.path.len();
        self.path.push('/');
        self.path.push_str(&name.replace('~', "~0").replace('/', "~1"));
        act(self);
        self.path.truncate(outer);
    }

    fn push(&mut self, operation: &str, value: Option<&Value>) {
        self.text.extend(format!(r#",{{"op":"{operation}","path":"#).bytes());
        self.text.extend(object::quote(&self.path));
        if let Some(value) = value {
            self.text.extend(br#","value":"#);
            self.text.extend_from_slice(value.to_string().as_bytes());
        }
        self.text.push(b'}');
        self.count += 1;
    }

    fn finish(mut self) -> Option<Vec<u8>> {
        *self.text.first_mut()? = b'[';
        self.text.push(b']');
        Some(self.text)
    }
}

/// Equal items get one number, so that a step of the alignment costs the same whatever their size.
fn numbered(arrays: [&[Value]; 2]) -> [Vec<usize>; 2] {
    let mut numbers = HashMap::new();
    arrays.map(|items| {
        let number = |item| {
            let next = numbers.len();
            *numbers.entry(item).or_insert(next)
        };
        items.iter().map(number).collect()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::reducers::read_operations;
    use super::*;

    /// They are checked to turn the one into the other.
    fn operations(before: &Value, after: &Value) -> Vec<Value> {
        let texts = [before, after].map(Value::to_string);
        let found = between(&Object::parse(texts[0].as_bytes()), &Object::parse(texts[1].as_bytes())).unwrap();
        assert_eq!(found.is_none(), before == after);
        let text = found.map_or("[]".into(), |found| found.operations);
        let mut patched = before.clone();
        json_patch::patch(&mut patched, &read_operations(&text).unwrap()).unwrap();
        assert_eq!(patched, *after, "from {before}");
        serde_json::from_slice(&text).unwrap()
    }

    fn value(random: &mut fastrand::Rng, depth: u32) -> Value {
        match random.u8(..if depth == 0 { 3 } else { 8 }) {
            0 => Value::Null,
            1 => random.u8(..3).into(),
            2 => serde_json::from_str("123456789012345678901234567890").unwrap(),
            3 => state(random, depth - 1),
            _ => (0..random.usize(..9)).map(|_| value(random, depth - 1)).collect(),
        }
    }

    fn state(random: &mut fastrand::Rng, depth: u32) -> Value {
        let member = |name| random.bool().then(|| (name, value(random, depth)));
        ["a", "", "c/~1\""].into_iter().filter_map(member).collect()
    }

    #[test]
    fn the_difference_turns_the_old_state_into_the_new() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..1500 {
            operations(&state(&mut random, round % 3), &state(&mut random, round % 3));
        }
    }

    #[test]
    fn a_few_edits_of_a_long_array_are_a_few_operations() {
        let mut random = fastrand::Rng::with_seed(4);
        for distinct in [2, 7, u32::MAX].repeat(20) {
            let before: Vec<_> = (0..500).map(|_| json!({"n": random.u32(..distinct)})).collect();
            let (mut after, edits) = (before.clone(), random.usize(1..6));
            for _ in 0..edits {
                let place = random.usize(..after.len());
                match random.bool() {
                    true => drop(after.remove(place)),
                    false => after.insert(place, json!({"n": random.u32(..distinct)})),
                }
            }
            let found = operations(&json!({"xs": before}), &json!({"xs": after}));
            assert!(found.len() <= edits, "{edits} edits gave {found:?}");
        }
    }

    #[test]
    fn items_that_change_in_place_keep_their_paths() {
        let found = operations(&json!({"xs": [1, 2, {"a": 1}]}), &json!({"xs": [2, 1, {"a": 2}, 4]}));
        assert_eq!(found.iter().map(|own| &own["path"]).collect::<Vec<_>>(), ["/xs/0", "/xs/1", "/xs/2/a", "/xs/3"]);
    }

    #[test]
    fn an_array_that_changes_all_over_is_replaced() {
        let (before, after): (Vec<_>, Vec<_>) = ((0..3000).collect(), (0..3000).rev().collect());
        let found = operations(&json!({"xs": before}), &json!({"xs": after}));
        assert_eq!(found, [json!({"op": "replace", "path": "/xs", "value": after})]);
    }

    #[test]
    fn technical_fields_and_white_space_are_no_change() {
        let (before, after) =
            (br#"{"_seq":1,"a":{"x":1,"y":2}}"#, br#"{"a": {"y": 2, "x": 1}, "_test": true, "_jwt": {}}"#);
        assert!(between(&Object::parse(before), &Object::parse(after)).unwrap().is_none());
    }
}
