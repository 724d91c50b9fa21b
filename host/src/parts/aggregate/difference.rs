//! The RFC 6902 operations that turn one state into another.

use foldhash::{HashMap, HashMapExt};
use serde_json::{Map, Value};

use super::alignment::{self, Gap};
use crate::message::object::Object;

/// Top-level fields whose changes are no change of state.
const TECHNICAL_FIELDS: [&str; 10] =
    ["_id", "_type", "_corr", "_command", "_seq", "_timestamp", "_ops", "_jwt", "_languages", "_test"];
/// An array with more operations than this is replaced whole, if that is shorter.
const MANY_OPERATIONS: usize = 64;
/// The steps that the arrays of one state may take to align. It is a count and not a time, so that a change always
/// gives the same event.
const MAX_ALIGNMENT_STEPS: usize = 2_000_000;
/// What a field's text has besides its name and its value.
const FIELD_PUNCTUATION: &str = r#""":,"#;
/// Room for so many bytes saves most changes from growing their buffer.
const TYPICAL_BYTES: usize = 256;

/// The names and the JSON text of some top-level fields, in the order of the names.
type Fields<'a> = Vec<(&'a [u8], &'a [u8])>;

/// How two states differ.
pub struct Difference {
    /// The text of a JSON array.
    pub operations: Vec<u8>,
    /// The state's own fields take fewer bytes than before.
    pub shrinks: bool,
}

/// Gives nothing for equal states. Only fields whose text differs are parsed.
pub fn between<'a>(before: &'a Object, after: &'a Object) -> serde_json::Result<Option<Difference>> {
    let (old_fields, new_fields) = (own_fields(before), own_fields(after));
    let text_in = |fields: &Fields<'a>, name| Some(fields[fields.binary_search_by_key(&name, |field| field.0).ok()?].1);

    let mut writer = OperationWriter::new();
    for &(name, new_text) in &new_fields {
        let old_text = text_in(&old_fields, name);
        if old_text != Some(new_text) {
            let new: Value = serde_json::from_slice(new_text)?;
            let old: Option<Value> = old_text.map(serde_json::from_slice).transpose()?;
            writer.compare_member(&String::from_utf8_lossy(name), old.as_ref(), Some(&new));
        }
    }
    for (name, _) in old_fields.iter().filter(|(name, _)| text_in(&new_fields, name).is_none()) {
        writer.remove_member(&String::from_utf8_lossy(name));
    }

    let shrinks = size(&new_fields) < size(&old_fields);
    Ok(writer.finish().map(|operations| Difference { operations, shrinks }))
}

/// The operations that replace any state with this one.
pub fn replace_all(state: &Object) -> Vec<u8> {
    let mut value = state.clone();
    for name in TECHNICAL_FIELDS {
        if !matches!(name, "_id" | "_type") {
            value.remove(name);
        }
    }
    [&br#"[{"op":"replace","path":"","value":"#[..], &value.write(), b"}]"].concat()
}

/// A state's fields, apart from the technical ones.
fn own_fields<'a>(state: &'a Object) -> Fields<'a> {
    state.sorted(|name| !TECHNICAL_FIELDS.iter().any(|technical| technical.as_bytes() == name))
}

fn size(fields: &Fields) -> usize {
    fields.iter().map(|(name, value)| name.len() + value.len() + FIELD_PUNCTUATION.len()).sum()
}

/// Compares values, and writes an operation for each difference.
struct OperationWriter {
    /// The operations so far, each after a comma.
    text: Vec<u8>,
    count: usize,
    /// A JSON pointer to what is being compared.
    path: String,
    alignment_steps_left: usize,
}

impl OperationWriter {
    fn new() -> Self {
        Self {
            text: Vec::with_capacity(TYPICAL_BYTES),
            count: 0,
            path: String::new(),
            alignment_steps_left: MAX_ALIGNMENT_STEPS,
        }
    }

    /// Compares a field of an object, or an item of an array, whose name is then its index.
    fn compare_member(&mut self, name: &str, old: Option<&Value>, new: Option<&Value>) {
        let parent_length = self.enter(name);
        match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => self.compare_objects(old, new),
            (Some(Value::Array(old)), Some(whole @ Value::Array(new))) => self.compare_arrays(old, new, whole),
            _ if old == new => {}
            (Some(_), Some(_)) => self.write("replace", new),
            (None, _) => self.write("add", new),
            (_, None) => self.write("remove", None),
        }
        self.path.truncate(parent_length);
    }

    fn remove_member(&mut self, name: &str) {
        let parent_length = self.enter(name);
        self.write("remove", None);
        self.path.truncate(parent_length);
    }

    fn compare_objects(&mut self, old: &Map<String, Value>, new: &Map<String, Value>) {
        for (name, value) in new {
            self.compare_member(name, old.get(name), Some(value));
        }
        for name in old.keys() {
            if !new.contains_key(name) {
                self.remove_member(name);
            }
        }
    }

    /// `whole` is the value that holds `new`.
    fn compare_arrays(&mut self, old: &[Value], new: &[Value], whole: &Value) {
        if old == new {
            return;
        }
        let length_before = self.text.len();
        let count_before = self.count;

        let mut numbers = HashMap::new();
        let old_numbers = number_items(old, &mut numbers);
        let new_numbers = number_items(new, &mut numbers);
        drop(numbers);
        for gap in alignment::gaps(&old_numbers, &new_numbers, &mut self.alignment_steps_left) {
            self.compare_gap(old, new, gap);
        }

        let has_many_operations = self.count - count_before > MANY_OPERATIONS;
        if has_many_operations && whole.to_string().len() < self.text.len() - length_before {
            self.text.truncate(length_before);
            self.count = count_before;
            self.write("replace", Some(whole));
        }
    }

    fn compare_gap(&mut self, old: &[Value], new: &[Value], gap: Gap) {
        // All before the gap is as in the new array by now, so the indexes are that array's.
        let first_index = gap.added.start;
        let removed = &old[gap.removed];
        let added = &new[gap.added];
        for offset in 0..removed.len().max(added.len()) {
            // Each removal moves the next item up, so those after the added items all have one index.
            let index = first_index + offset.min(added.len());
            self.compare_member(itoa::Buffer::new().format(index), removed.get(offset), added.get(offset));
        }
    }

    /// Adds a name to the path, and gives the length that the path had before.
    fn enter(&mut self, name: &str) -> usize {
        let parent_length = self.path.len();
        self.path.push('/');
        self.path.push_str(&name.replace('~', "~0").replace('/', "~1"));
        parent_length
    }

    /// Writes an operation on the current path.
    fn write(&mut self, operation: &str, value: Option<&Value>) {
        self.text.extend([br#",{"op":""#, operation.as_bytes(), br#"","path":"#].into_iter().flatten());
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.text, &self.path);
        if let Some(value) = value {
            self.text.extend(br#","value":"#);
            let _ = serde_json::to_writer(&mut self.text, value);
        }
        self.text.push(b'}');
        self.count += 1;
    }

    /// Gives the operations as a JSON array, unless there are none.
    fn finish(mut self) -> Option<Vec<u8>> {
        let first_comma = self.text.first_mut()?;
        *first_comma = b'[';
        self.text.push(b']');
        Some(self.text)
    }
}

/// Gives equal items one number, so that a step of the alignment costs the same whatever their size.
fn number_items<'v>(items: &'v [Value], numbers: &mut HashMap<&'v Value, usize>) -> Vec<usize> {
    let mut numbered = Vec::with_capacity(items.len());
    for item in items {
        let next_number = numbers.len();
        numbered.push(*numbers.entry(item).or_insert(next_number));
    }
    numbered
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::parts::aggregate::patch::read_operations;

    /// The operations between two states, which are checked to turn the one into the other.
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
        let mut members = Map::new();
        for name in ["a", "", "c/~1\""] {
            if random.bool() {
                members.insert(name.into(), value(random, depth));
            }
        }
        Value::Object(members)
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
            let mut after = before.clone();
            let edits = random.usize(1..6);
            for _ in 0..edits {
                let index = random.usize(..after.len());
                if random.bool() {
                    after.remove(index);
                } else {
                    after.insert(index, json!({"n": random.u32(..distinct)}));
                }
            }
            let found = operations(&json!({"xs": before}), &json!({"xs": after}));
            assert!(found.len() <= edits, "{edits} edits gave {found:?}");
        }
    }

    #[test]
    fn items_that_change_in_place_keep_their_paths() {
        let found = operations(&json!({"xs": [1, 2, {"a": 1}]}), &json!({"xs": [2, 1, {"a": 2}, 4]}));
        assert_eq!(
            found.iter().map(|operation| &operation["path"]).collect::<Vec<_>>(),
            ["/xs/0", "/xs/1", "/xs/2/a", "/xs/3"]
        );
    }

    #[test]
    fn an_array_that_changes_all_over_is_replaced() {
        let before: Vec<_> = (0..3000).collect();
        let after: Vec<_> = (0..3000).rev().collect();
        let found = operations(&json!({"xs": before}), &json!({"xs": after}));
        assert_eq!(found, [json!({"op": "replace", "path": "/xs", "value": after})]);
    }

    #[test]
    fn technical_fields_and_white_space_are_no_change() {
        let before = br#"{"_seq":1,"a":{"x":1,"y":2}}"#;
        let after = br#"{"a": {"y": 2, "x": 1}, "_test": true, "_jwt": {}}"#;
        assert!(between(&Object::parse(before), &Object::parse(after)).unwrap().is_none());
    }
}
