//! Finds what differs between two versions' outcomes for one input.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::outcomes::Outcome;
use super::version::{Decoded, Version};
use crate::message::FieldPath;
use crate::project::test::normalize;

/// An output is looked for among so many of the other version's, so that a large fan-out takes no quadratic time.
const MAX_SEARCH: usize = 1000;
/// No more are kept for one input.
const MAX_DIFFERENCES: usize = 200;

/// What the new version does to one input. Every input gets one of these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Same,
    Changed,
    NewlyFailing,
    NewlyPassing,
}

/// One thing that differs in a topic's outputs. What a version does not have is left out.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    pub topic: String,
    /// A path such as `$customer.id`, or in brackets something else of the record.
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Value>,
}

/// The verdict on one input, with its grounds.
pub struct Comparison {
    pub verdict: Verdict,
    pub differences: Vec<Difference>,
    /// That of the one version which fails.
    pub error: Option<String>,
    pub fails_in_both: bool,
}

/// An output, as all that a reader can tell of it.
#[derive(Clone, PartialEq)]
struct Output {
    value: Value,
    /// By the names that a [`Difference`] gives them.
    others: BTreeMap<String, Value>,
}

pub fn compare(versions: &[Version; 2], [old, new]: [Outcome; 2], ignored: &[FieldPath]) -> Result<Comparison> {
    let plain = |verdict, error| Comparison { verdict, differences: Vec::new(), error, fails_in_both: false };
    match (&old.failure, &new.failure) {
        (Some(_), Some(_)) => return Ok(Comparison { fails_in_both: true, ..plain(Verdict::Same, None) }),
        (None, Some(_)) => return Ok(plain(Verdict::NewlyFailing, new.failure)),
        (Some(_), None) => return Ok(plain(Verdict::NewlyPassing, old.failure)),
        (None, None) => {}
    }

    let named = |version: &Version, outcome: Outcome| {
        let name_of = |topic| version.compiled.topology.topic(topic).name.clone();
        Vec::from_iter(outcome.outputs.into_iter().map(|(topic, record)| (name_of(topic), record)))
    };
    let records = [named(&versions[0], old), named(&versions[1], new)];
    if records[0] == records[1] {
        return Ok(plain(Verdict::Same, None));
    }

    let mut by_topic = BTreeMap::<_, [Vec<Output>; 2]>::new();
    for (index, (version, records)) in versions.iter().zip(records).enumerate() {
        for (topic, record) in records {
            let output = Output::of(version.decode(&topic, &record)?, ignored);
            by_topic.entry(topic).or_default()[index].push(output);
        }
    }

    let mut differences = Vec::new();
    for (topic, [old, new]) in by_topic {
        compare_outputs(old, new, &mut |field, old, new| {
            if differences.len() < MAX_DIFFERENCES {
                differences.push(Difference { topic: topic.to_string(), field, old: old.cloned(), new: new.cloned() });
            }
        });
    }
    let verdict = if differences.is_empty() { Verdict::Same } else { Verdict::Changed };
    Ok(Comparison { differences, ..plain(verdict, None) })
}

impl Output {
    fn of(Decoded { record, mut value, formats }: Decoded, ignored: &[FieldPath]) -> Self {
        ignored.iter().for_each(|field| field.remove(&mut value));

        // Bytes that are not text are escaped, so that no two look the same.
        let text = |bytes: &[u8]| str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from);
        let mut others = BTreeMap::from([
            ("(key)".into(), record.key.as_deref().map(text).into()),
            ("(timestamp)".into(), record.timestamp.into()),
            ("(format)".into(), formats.into()),
        ]);
        for (name, header) in record.headers.iter() {
            let values = others.entry(format!("(header {})", text(name))).or_insert(Value::Array(Vec::new()));
            values.as_array_mut().into_iter().for_each(|values| values.push(header.map(text).into()));
        }
        Self { value: normalize(&value), others }
    }
}

/// Gets a field's name, its old value and its new one.
type OnDifference<'a> = &'a mut dyn FnMut(String, Option<&Value>, Option<&Value>);

/// Equal outputs are paired first, so that one which is added does not make all the later ones differ.
fn compare_outputs(old: Vec<Output>, new: Vec<Output>, on_difference: OnDifference) {
    if old == new {
        return;
    }

    let mut unmatched_new = VecDeque::from(new);
    let mut unmatched_old = Vec::new();
    for output in old {
        match unmatched_new.iter().take(MAX_SEARCH).position(|other| *other == output) {
            Some(index) => _ = unmatched_new.remove(index),
            None => unmatched_old.push(output),
        }
    }
    if unmatched_old.is_empty() && unmatched_new.is_empty() {
        return on_difference("(order)".into(), None, None);
    }

    for index in 0..unmatched_old.len().max(unmatched_new.len()) {
        match (unmatched_old.get(index), unmatched_new.get(index)) {
            (Some(old), Some(new)) => {
                compare_values("", Some(&old.value), Some(&new.value), on_difference);
                for name in BTreeSet::from_iter(old.others.keys().chain(new.others.keys())) {
                    if old.others.get(name) != new.others.get(name) {
                        on_difference(name.clone(), old.others.get(name), new.others.get(name));
                    }
                }
            }
            (Some(old), None) => on_difference("(output removed)".into(), Some(&old.value), None),
            (None, new) => on_difference("(output added)".into(), None, new.map(|new| &new.value)),
        }
    }
}

/// A path goes through an array with no index, as that of `--ignore` does.
fn compare_values(path: &str, old: Option<&Value>, new: Option<&Value>, on_difference: OnDifference) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let separator = if path.is_empty() { "$" } else { "." };
            for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                compare_values(&format!("{path}{separator}{name}"), old.get(name), new.get(name), on_difference);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| compare_values(path, Some(old), Some(new), on_difference));
        }
        _ => on_difference(if path.is_empty() { "(value)".into() } else { path.into() }, old, new),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::message::{Record, random};

    fn fields(old: &[Value], new: &[Value], ignored: &[&str]) -> Vec<String> {
        let ignored = Vec::from_iter(ignored.iter().map(|field| FieldPath::parse(field).unwrap()));
        let output = |value: &Value| {
            Output::of(Decoded { record: Record::default(), value: value.clone(), formats: String::new() }, &ignored)
        };
        let mut fields = Vec::new();
        compare_outputs(old.iter().map(output).collect(), new.iter().map(output).collect(), &mut |field, _, _| {
            fields.push(field)
        });
        fields
    }

    #[test]
    fn a_field_is_named_as_it_would_be_ignored() {
        let old = [json!({"a": {"b": 1, "c": 1}, "items": [{"price": 1}], "gone": null, "_timestamp": 1})];
        let new = [json!({"items": [{"price": 2}], "a": {"c": 1.0, "b": 2}, "_timestamp": 2})];
        let found = fields(&old, &new, &[]);
        assert_eq!(found, ["$a.b", "$gone", "$items.price"]);
        assert!(fields(&old, &new, &Vec::from_iter(found.iter().map(String::as_str))).is_empty());
    }

    #[test]
    fn outputs_that_are_added_removed_or_reordered_are_called_that() {
        let [a, b, c] = [1, 2, 3].map(|n| json!({"n": n}));
        assert_eq!(fields(&[b.clone(), c.clone()], &[a.clone(), b.clone(), c.clone()], &[]), ["(output added)"]);
        assert_eq!(fields(&[a.clone(), b.clone()], std::slice::from_ref(&b), &[]), ["(output removed)"]);
        assert_eq!(fields(&[a.clone(), b.clone()], &[b, a.clone()], &[]), ["(order)"]);
        assert_eq!(fields(&[a], &[Value::Null], &[]), ["(value)"]);
    }

    #[test]
    fn two_outputs_have_a_difference_if_and_only_if_they_are_unequal() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let old = random::object(&mut random, 2);
            let new = if random.bool() { old.clone() } else { random::object(&mut random, 2) };
            let is_equal = normalize(&old) == normalize(&new);
            assert_eq!(fields(&[old], &[new], &[]).is_empty(), is_equal);
        }
    }
}
