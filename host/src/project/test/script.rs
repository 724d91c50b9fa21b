//! Reads a case's `script.yaml`: a list of steps that send a message, advance the clock or expect a message.

use super::expectation::Expectation;
use super::records::{Draft, Input};
use super::topics::{Side, TopicNames};
use crate::config::Config;
use crate::document::{Fields, Location, Node, Result, suggestion};
use crate::message::object::as_text;
use crate::parts::CompiledApplication;
use crate::parts::time::parse_time;

const ACTIONS: [&str; 3] = ["send", "advance", "expect"];
const SEND_FIELDS: &[&str] = &["topic", "key", "value", "headers", "timestamp"];
const EXPECT_FIELDS: &[&str] = &["topic", "key", "value", "headers", "timestamp", "nothing"];

const SEND_EXAMPLE: &str = "`- send: { topic: orders, value: { _id: a } }`";
const EXPECT_EXAMPLE: &str = "`- expect: { topic: priced-orders, value: { _id: a } }`";

/// One item of a script.
pub struct Step {
    pub at: Location,
    pub action: Action,
}

/// What a step does.
pub enum Action {
    Send(Input),
    /// Moves the clock on by so many milliseconds.
    Advance(i64),
    Expect(Expectation),
}

impl Step {
    pub fn input(&self) -> Option<&Input> {
        if let Action::Send(input) = &self.action { Some(input) } else { None }
    }
}

/// What the steps of one script are read against.
struct StepReader<'a> {
    compiled: &'a CompiledApplication,
    read_topics: TopicNames<'a>,
    written_topics: TopicNames<'a>,
}

/// Gives at least one step.
pub fn read(root: &Node, compiled: &CompiledApplication, config: &Config) -> Result<Vec<Step>> {
    let Ok(items @ [_, ..]) = root.list() else {
        return Err(root.invalid(format_args!("a script is a list of steps; start each with a dash: {SEND_EXAMPLE}")));
    };
    let reader = StepReader {
        compiled,
        read_topics: TopicNames::of(Side::From, compiled, config),
        written_topics: TopicNames::of(Side::To, compiled, config),
    };
    items.iter().map(|item| reader.step(item)).collect()
}

impl StepReader<'_> {
    fn step(&self, item: &Node) -> Result<Step> {
        let (name, node) = only_action(item)?;
        let action = match name {
            "send" => Action::Send(self.send(node)?),
            "expect" => Action::Expect(self.expect(node)?),
            _ => Action::Advance(read_advance(node)?),
        };
        Ok(Step { at: node.at.clone(), action })
    }

    fn send(&self, node: &Node) -> Result<Input> {
        let fields = fields_of(node, SEND_FIELDS, SEND_EXAMPLE)?;
        let topic = fields.required("topic", |name| find_topic(name, &self.read_topics, TopicNames::find, "reads"))?;
        let Some(value) = given(node, "value") else {
            return Err(node.invalid("`value` is missing; write the message, or `value: null` for a tombstone"));
        };

        let mut draft = Draft::of(value.to_json().to_string().into());
        if let Some(key) = given(node, "key") {
            draft.set_key(json_unless_null(key).as_deref().map(str::as_bytes));
        }
        let headers = fields.optional("headers", read_headers)?.unwrap_or_default();
        draft.record.headers =
            headers.iter().map(|(name, value)| (name.as_bytes(), value.as_deref().map(str::as_bytes))).collect();
        draft.record.timestamp = fields.optional("timestamp", read_timestamp)?;
        draft.encode(topic, self.compiled).map_err(|problem| value.invalid(format_args!("this message {problem}")))
    }

    fn expect(&self, node: &Node) -> Result<Expectation> {
        let fields = fields_of(node, EXPECT_FIELDS, EXPECT_EXAMPLE)?;
        // A field that has no value must not pass as one that is not checked.
        for name in ["headers", "timestamp", "nothing"] {
            if let Some(empty) = given(node, name).filter(|field| field.is_null()) {
                return Err(empty.invalid(format_args!("`{name}` has no value; give it one, or remove it")));
            }
        }
        let key_text = |key| json_unless_null(key).map(|json| as_text(json.as_bytes()).into_owned());
        Ok(Expectation {
            topic: fields
                .required("topic", |name| find_topic(name, &self.written_topics, TopicNames::find_id, "writes"))?,
            key: given(node, "key").map(key_text),
            value: given(node, "value").map(Node::to_json),
            headers: fields.optional("headers", read_headers)?.unwrap_or_default(),
            timestamp: fields.optional("timestamp", read_timestamp)?,
            wants_nothing: fields.optional("nothing", read_nothing)?.is_some(),
        })
    }
}

/// The name of a step's action, and what follows it.
fn only_action(item: &Node) -> Result<(&str, &Node)> {
    let Ok(entries @ [(first, first_node), ..]) = item.entries() else {
        return Err(item.invalid("a step is `send:`, `advance:` or `expect:`, with a space after the colon"));
    };
    let is_action = |name: &str| ACTIONS.contains(&name);
    if !is_action(first) {
        let advice = suggestion(first, ACTIONS).unwrap_or_else(|| "; write `send`, `advance` or `expect`".into());
        return Err(first_node.invalid(format_args!("unknown step `{first}`{advice}")));
    }
    match entries.get(1) {
        None => Ok((first, first_node)),
        Some((second, node)) if is_action(second) => {
            Err(node.invalid(format_args!("`{second}` is a step of its own; put a dash before it")))
        }
        Some((second, node)) if first == "advance" => {
            Err(node.invalid(format_args!("`advance` takes only a duration; remove `{second}`")))
        }
        Some((second, node)) => {
            Err(node.invalid(format_args!("`{second}` stands beside `{first}`; indent it, or move it into the braces")))
        }
    }
}

fn fields_of<'n>(node: &'n Node, known: &[&str], example: &str) -> Result<Fields<'n>> {
    if node.entries().is_err() {
        return Err(node.invalid(format_args!("this step needs fields; write it like {example}")));
    }
    Fields::strict(node, known)
}

/// A field, even if it is null. Here that differs from leaving it out.
fn given<'n>(node: &'n Node, name: &str) -> Option<&'n Node> {
    node.entries().ok()?.iter().find(|(field, _)| field == name).map(|(_, value)| value)
}

fn json_unless_null(node: &Node) -> Option<String> {
    (!node.is_null()).then(|| node.to_json().to_string())
}

/// `verb` says what the application does with the `topics`.
fn find_topic<'a, T>(
    node: &Node,
    topics: &TopicNames<'a>,
    find: fn(&TopicNames<'a>, &str) -> Option<T>,
    verb: &str,
) -> Result<T> {
    let name = node.text()?;
    find(topics, name).ok_or_else(|| {
        let advice = topics.suggestion(name).unwrap_or_else(|| format!("; write one of {}", topics.list()));
        node.invalid(format_args!("the application {verb} no topic `{name}`{advice}"))
    })
}

fn read_advance(node: &Node) -> Result<i64> {
    Ok(node.duration()?.as_millis() as i64)
}

fn read_headers(node: &Node) -> Result<Vec<(String, Option<String>)>> {
    let read_value = |value: &Node| if value.is_null() { Ok(None) } else { value.string().map(Some) };
    node.entries()?.iter().map(|(name, value)| Ok((name.clone(), read_value(value)?))).collect()
}

fn read_timestamp(node: &Node) -> Result<i64> {
    let kind = "epoch milliseconds, or a time with its zone such as 2026-01-01T00:00:00Z";
    node.parsed(kind, |_| parse_time(node.to_json().to_string().as_bytes()))
}

fn read_nothing(node: &Node) -> Result<()> {
    if !node.boolean()? {
        return Err(node.invalid("`nothing` can only be true; to expect any message, write only the `topic`"));
    }
    Ok(())
}
