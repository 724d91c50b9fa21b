//! Files that people write, as one kind of tree in which every value knows its file and line.

mod error;
mod fields;
mod file;
pub mod hocon;
mod text;
pub mod yaml;

use std::fmt;
use std::time::Duration;

pub use error::{Invalid, Location, Result};
pub use fields::{Fields, suggestion};
pub use file::{ReadError, check_size, read_bytes};
pub use text::decode_text;

/// Trees are walked by recursion, so their depth is bounded.
pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    /// For the value of a field, the line of the field's name.
    pub at: Location,
}

#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(String),
    /// A number or a boolean as it was written, so that `version: 1.10` keeps its zero.
    Literal(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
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

    pub fn text(&self) -> Result<&str> {
        match &self.content {
            Content::Text(text) | Content::Literal(text) => Ok(text),
            _ => Err(self.expected("text")),
        }
    }

    pub fn string(&self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    /// Reads text with `parse`, which gives `None` unless it is `kind`.
    pub fn parsed<T>(&self, kind: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.text().ok().and_then(parse).ok_or_else(|| self.expected(kind))
    }

    pub fn boolean(&self) -> Result<bool> {
        self.parsed("true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    pub fn integer(&self, range: std::ops::RangeInclusive<usize>) -> Result<usize> {
        let kind = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&kind, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    /// A bare number is milliseconds.
    pub fn duration(&self) -> Result<Duration> {
        // Longer ones would overflow a deadline.
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        self.parsed("a duration such as 500ms, 5s or 2h", |text| hocon::duration(text).map(|given| given.min(CENTURY)))
    }

    pub fn positive_duration(&self) -> Result<Duration> {
        Some(self.duration()?).filter(|given| given.as_millis() > 0).ok_or_else(|| self.expected("at least 1ms"))
    }

    /// A bare number is bytes.
    pub fn size(&self) -> Result<usize> {
        self.parsed("a size such as 64KiB or 16MiB", |text| hocon::size(text).filter(|&size| size > 0))
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let chosen = |text: &str| choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value);
        self.parsed(&format!("one of {}", names.join(", ")), chosen)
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

    /// Follows a dotted path.
    pub fn find(&self, path: &str) -> Option<&Node> {
        let entries = self.entries().ok()?;
        entries.iter().filter(|(_, node)| !matches!(node.content, Content::Null)).find_map(|(name, node)| {
            let rest = path.strip_prefix(name.as_str())?;
            if rest.is_empty() { Some(node) } else { node.find(rest.strip_prefix('.')?) }
        })
    }

    /// Every value below that is not an object or null, by its dotted path.
    pub fn leaves(&self) -> Vec<(String, &Node)> {
        let join = |name: &str, path: String| {
            if name.is_empty() || path.is_empty() { format!("{name}{path}") } else { format!("{name}.{path}") }
        };
        match &self.content {
            Content::Null => Vec::new(),
            Content::Map(entries) => (entries.iter())
                .flat_map(|(name, node)| node.leaves().into_iter().map(move |(path, leaf)| (join(name, path), leaf)))
                .collect(),
            _ => vec![(String::new(), self)],
        }
    }

    /// Roughly the bytes that the value would take as JSON.
    pub fn weight(&self) -> usize {
        match &self.content {
            Content::Null => 4,
            Content::Text(text) | Content::Literal(text) => text.len() + 2,
            Content::List(items) => 2 + items.iter().map(Node::weight).sum::<usize>(),
            Content::Map(entries) => 2 + entries.iter().map(|(name, node)| name.len() + node.weight()).sum::<usize>(),
        }
    }

    /// How many lists and objects deep it goes.
    pub fn height(&self) -> usize {
        match &self.content {
            Content::List(items) => 1 + items.iter().map(Node::height).max().unwrap_or(0),
            Content::Map(entries) => 1 + entries.iter().map(|(_, node)| node.height()).max().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Null => serde_json::Value::Null,
            Content::Text(text) => text.as_str().into(),
            Content::Literal(text) => {
                serde_json::from_str(&text.to_ascii_lowercase()).unwrap_or_else(|_| text.as_str().into())
            }
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(name, node)| (name.clone(), node.to_json())).collect(),
        }
    }
}
