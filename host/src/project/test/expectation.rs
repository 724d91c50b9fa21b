//! An `expect` step: finds the record that it means among those that wait in a topic, or says how they differ.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::observed::Observed;
use super::records::value_of;
use crate::message::object::as_key;
use crate::message::{Record, TopicId};

/// A failure shows at most so many of the records that came.
const MAX_SHOWN_RECORDS: usize = 10;

/// What a step expects of a record. Only what it names is checked.
pub struct Expectation {
    pub topic: TopicId,
    /// The inner `None` asks for a record without a key.
    pub key: Option<Option<String>>,
    /// `null` asks for a tombstone.
    pub value: Option<Value>,
    /// A header with no value must be null or absent.
    pub headers: Vec<(String, Option<String>)>,
    pub timestamp: Option<i64>,
    /// No waiting record may be like this.
    pub wants_nothing: bool,
}

impl Expectation {
    /// Takes the record that is expected. The error has lines that say what was expected and what came.
    pub fn check(&self, observed: &mut Observed) -> Result<(), String> {
        let waiting = Vec::from_iter(observed.waiting_in(self.topic));
        if self.wants_nothing {
            let unwanted = waiting.iter().map(|(_, record)| *record).filter(|record| self.matches(record));
            let unwanted = Vec::from_iter(unwanted);
            if unwanted.is_empty() {
                return Ok(());
            }
            return Err(self.describe_failure(&unwanted, |_| None));
        }

        // Kafka keeps the order only among the records of one key.
        let mut keys = BTreeSet::new();
        let mut next_of_each_key =
            waiting.iter().filter(|(_, record)| record.key.as_ref().is_none_or(|key| keys.insert(key)));
        if let Some(&(index, _)) = next_of_each_key.find(|(_, record)| self.matches(record)) {
            observed.take(self.topic, index);
            return Ok(());
        }

        let mut came = Vec::from_iter(waiting.into_iter().map(|(_, record)| record));
        came.sort_by_key(|record| self.key_difference(record).is_some());
        let out_of_turn = || "it matches, but an earlier message with its key must be expected first".to_owned();
        Err(self.describe_failure(&came, |record| Some(self.difference(record).unwrap_or_else(out_of_turn))))
    }

    fn matches(&self, record: &Record) -> bool {
        self.difference(record).is_none()
    }

    /// The first thing in which a record is not as expected.
    fn difference(&self, record: &Record) -> Option<String> {
        self.key_difference(record)
            .or_else(|| value_difference("value", self.value.as_ref()?, &value_of(record)))
            .or_else(|| self.header_difference(record))
            .or_else(|| value_difference("timestamp", &json!(self.timestamp?), &json!(record.timestamp)))
    }

    fn key_difference(&self, record: &Record) -> Option<String> {
        value_difference("key", &json!(self.key.as_ref()?), &text(record.key.as_deref()))
    }

    fn header_difference(&self, record: &Record) -> Option<String> {
        self.headers.iter().find_map(|(name, wanted)| {
            value_difference(&format!("the header {name}"), &json!(wanted), &text(record.headers.get(name)))
        })
    }

    /// `remark_on` gives the line that follows a record.
    fn describe_failure(&self, came: &[&Record], remark_on: impl Fn(&Record) -> Option<String>) -> String {
        let named_fields = self.named_fields();
        let mut report = match (self.wants_nothing, named_fields.is_empty()) {
            (true, true) => "expected: nothing\n".to_owned(),
            (true, false) => format!("expected: nothing like {}\n", Value::from(named_fields)),
            (false, true) => "expected: a message\n".to_owned(),
            (false, false) => format!("expected: {}\n", Value::from(named_fields)),
        };

        if came.is_empty() {
            report += "came:     nothing\n";
        }
        for record in came.iter().take(MAX_SHOWN_RECORDS) {
            report += &format!("came:     {}\n", self.show(record));
            report.extend(remark_on(record).map(|remark| format!("          {remark}\n")));
        }
        if came.len() > MAX_SHOWN_RECORDS {
            report += &format!("and {} more\n", came.len() - MAX_SHOWN_RECORDS);
        }
        report
    }

    fn named_fields(&self) -> Map<String, Value> {
        let headers = self.headers.iter().map(|(name, value)| (name, json!(value)));
        let fields = [
            ("key", self.key.as_ref().map(|key| json!(key))),
            ("value", self.value.clone()),
            ("headers", (!self.headers.is_empty()).then(|| headers.collect())),
            ("timestamp", self.timestamp.map(Value::from)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// A record's key and value, and its headers and timestamp if the step names those.
    fn show(&self, record: &Record) -> Value {
        let mut shown = json!({"key": text(record.key.as_deref()), "value": value_of(record)});
        if !self.headers.is_empty() {
            let headers = record.headers.iter().map(|(name, value)| (String::from_utf8_lossy(name), text(value)));
            shown["headers"] = headers.collect();
        }
        if self.timestamp.is_some() {
            shown["timestamp"] = json!(record.timestamp);
        }
        shown
    }
}

fn text(bytes: Option<&[u8]>) -> Value {
    json!(bytes.map(String::from_utf8_lossy))
}

/// The first place where `seen` is not as `wanted`. Its objects may have more members, at any depth.
fn value_difference(path: &str, wanted: &Value, seen: &Value) -> Option<String> {
    match (wanted, seen) {
        (Value::Object(wanted), Value::Object(seen)) => wanted.iter().find_map(|(name, wanted)| match seen.get(name) {
            Some(seen) => value_difference(&format!("{path}.{name}"), wanted, seen),
            None => Some(format!("{path}.{name} is missing")),
        }),
        (Value::Array(wanted), Value::Array(seen)) if wanted.len() == seen.len() => {
            let mut pairs = wanted.iter().zip(seen).enumerate();
            pairs.find_map(|(index, (wanted, seen))| value_difference(&format!("{path}[{index}]"), wanted, seen))
        }
        (Value::Number(wanted), Value::Number(seen))
            if as_key(wanted.as_str().as_bytes()) == as_key(seen.as_str().as_bytes()) =>
        {
            None
        }
        _ => (wanted != seen).then(|| format!("{path} is {seen}, not {wanted}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random;

    fn difference(wanted: &str, seen: &str) -> Option<String> {
        value_difference("v", &wanted.parse().unwrap(), &seen.parse().unwrap())
    }

    #[test]
    fn a_value_matches_any_that_has_more_members() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let seen = json!({"a": [random::object(random, 2)], "b": 1});
            let mut wanted = json!({"a": seen["a"]});
            wanted["a"][0].as_object_mut().unwrap().retain(|_, _| random.bool());
            assert_eq!(value_difference("v", &wanted, &seen), None, "{seen}");
            assert!(value_difference("v", &seen, &wanted).is_some(), "{seen}");
        }
    }

    #[test]
    fn numbers_are_compared_by_value_and_all_else_as_it_is() {
        assert_eq!(difference("[1.50, 1e2]", "[1.5, 100]"), None);
        for (wanted, seen, described) in [
            ("9007199254740993", "9007199254740992", "v is 9007199254740992, not 9007199254740993"),
            (r#"{"a": [1]}"#, r#"{"a": ["1"]}"#, r#"v.a[0] is "1", not 1"#),
            ("[1]", "[1, 2]", "v is [1,2], not [1]"),
            (r#"{"a": null}"#, "{}", "v.a is missing"),
            ("{}", "null", "v is null, not {}"),
        ] {
            assert_eq!(difference(wanted, seen).unwrap(), described);
        }
    }
}
