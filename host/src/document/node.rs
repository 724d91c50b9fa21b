//! The tree that a document is parsed into, and the ways to read a value in it.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::error::{Invalid, Location, Result};
use super::units::{parse_duration, parse_size};

/// Trees are walked by recursion, so their depth is bounded.
pub const MAX_DEPTH: usize = 64;
/// A longer duration is cut to this century, because it would overflow a deadline.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// A value in a document, with where it was written.
#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    /// For the value of a field, this is the line of the field's name.
    pub at: Location,
}

/// The value of a [`Node`].
#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(String),
    /// A number or a boolean as it was written, so that `version: 1.10` keeps its zero.
    Literal(String),
    List(Vec<Node>),
    /// An object's fields in the order in which they were written.
    Map(Vec<(String, Node)>),
}

// Nodes that no one has written, which stand for what is at some place.
impl Location {
    pub fn text(&self, text: impl Into<String>) -> Node {
        Node { content: Content::Text(text.into()), at: self.clone() }
    }

    pub fn list(&self, items: impl IntoIterator<Item = Node>) -> Node {
        Node { content: Content::List(items.into_iter().collect()), at: self.clone() }
    }

    pub fn map(&self, fields: impl IntoIterator<Item = (impl Into<String>, Node)>) -> Node {
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value));
        Node { content: Content::Map(fields.collect()), at: self.clone() }
    }
}

impl Node {
    pub fn invalid(&self, message: impl fmt::Display) -> Invalid {
        self.at.invalid(message)
    }

    fn expected(&self, kind: &str) -> Invalid {
        let found = match &self.content {
            Content::Null => "nothing".into(),
            Content::Text(text) => format!("{text:?}"),
            Content::Literal(text) => text.clone(),
            Content::List(_) => "a list".into(),
            Content::Map(_) => "an object".into(),
        };
        self.at.mismatch(kind, &found)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// Numbers and booleans count as text too.
    pub fn text(&self) -> Result<&str> {
        match &self.content {
            Content::Text(text) | Content::Literal(text) => Ok(text),
            _ => Err(self.expected("text")),
        }
    }

    pub fn string(&self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    /// Reads text that `is_valid` accepts. `kind` says in an error what that would be.
    pub fn checked_string(&self, kind: &str, is_valid: impl FnOnce(&str) -> bool) -> Result<String> {
        match self.text() {
            Ok(text) if is_valid(text) => Ok(text.to_owned()),
            _ => Err(self.expected(kind)),
        }
    }

    /// Reads text with `parse`. If that gives `None`, the error says that `kind` was expected.
    pub fn parsed<T>(&self, kind: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let Ok(text) = self.text() else { return Err(self.expected(kind)) };
        parse(text).ok_or_else(|| self.expected(kind))
    }

    pub fn boolean(&self) -> Result<bool> {
        self.parsed("true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    pub fn integer(&self, range: RangeInclusive<usize>) -> Result<usize> {
        let kind = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&kind, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    /// A bare number is milliseconds.
    pub fn duration(&self) -> Result<Duration> {
        let duration = self.parsed("a duration such as 500ms, 5s or 2h", parse_duration)?;
        Ok(duration.min(MAX_DURATION))
    }

    pub fn positive_duration(&self) -> Result<Duration> {
        let duration = self.duration()?;
        if duration < Duration::from_millis(1) {
            return Err(self.expected("at least 1ms"));
        }
        Ok(duration)
    }

    /// A bare number is bytes.
    pub fn size(&self) -> Result<usize> {
        self.parsed("a size such as 64KiB or 16MiB", |text| parse_size(text).filter(|&size| size > 0))
    }

    /// Reads one of the names in `choices`, and gives the value that goes with it.
    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let choose = |text: &str| choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value);
        self.parsed(&format!("one of {}", names.join(", ")), choose)
    }

    pub fn list(&self) -> Result<&[Node]> {
        match &self.content {
            Content::List(items) => Ok(items),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn entries(&self) -> Result<&[(String, Node)]> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            _ => Err(self.expected("an object")),
        }
    }

    /// Follows a dotted path. A field's own name may have dots too, and a field that is null counts as absent.
    pub fn find(&self, path: &str) -> Option<&Node> {
        for (name, child) in self.entries().ok()? {
            if child.is_null() {
                continue;
            }
            let Some(rest) = path.strip_prefix(name.as_str()) else { continue };
            if rest.is_empty() {
                return Some(child);
            }
            if let Some(path_below) = rest.strip_prefix('.')
                && let Some(found) = child.find(path_below)
            {
                return Some(found);
            }
        }
        None
    }

    /// Every value below that is not an object or null, by its dotted path.
    pub fn leaves(&self) -> Vec<(String, &Node)> {
        match &self.content {
            Content::Null => Vec::new(),
            Content::Map(entries) => {
                let mut leaves = Vec::new();
                for (name, child) in entries {
                    for (path, leaf) in child.leaves() {
                        leaves.push((join_path(name, &path), leaf));
                    }
                }
                leaves
            }
            _ => vec![(String::new(), self)],
        }
    }

    /// Roughly the bytes that the value would take as JSON.
    pub fn approximate_size(&self) -> usize {
        /// A pair of quotes, brackets or braces.
        const DELIMITERS: usize = 2;

        match &self.content {
            Content::Null => "null".len(),
            Content::Text(text) | Content::Literal(text) => DELIMITERS + text.len(),
            Content::List(items) => DELIMITERS + items.iter().map(Node::approximate_size).sum::<usize>(),
            Content::Map(entries) => {
                DELIMITERS + entries.iter().map(|(name, node)| name.len() + node.approximate_size()).sum::<usize>()
            }
        }
    }

    /// How many lists and objects deep the value goes.
    pub fn depth(&self) -> usize {
        match &self.content {
            Content::List(items) => 1 + items.iter().map(Node::depth).max().unwrap_or(0),
            Content::Map(entries) => 1 + entries.iter().map(|(_, node)| node.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Null => serde_json::Value::Null,
            Content::Text(text) => text.as_str().into(),
            // YAML also has `True`, and HOCON has numbers that JSON does not. Those become text.
            Content::Literal(text) => {
                serde_json::from_str(&text.to_ascii_lowercase()).unwrap_or_else(|_| text.as_str().into())
            }
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(name, node)| (name.clone(), node.to_json())).collect(),
        }
    }
}

/// An empty name adds nothing to a path.
fn join_path(outer: &str, inner: &str) -> String {
    if outer.is_empty() || inner.is_empty() { format!("{outer}{inner}") } else { format!("{outer}.{inner}") }
}
