//! Files that people write, as one kind of tree in which every value knows its file and line.

mod fields;
pub mod hocon;
mod text;
pub mod yaml;

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::limit::Limit;

pub use fields::{Fields, suggestion};
pub use text::decode_text;

/// Trees are walked by recursion, so their depth is bounded.
pub const MAX_DEPTH: usize = 64;
/// The entries under `limits` that are for files.
const FILE_LIMITS: [Limit; 2] = [Limit::FileSize, Limit::ComponentSize];

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: Arc<Path>,
    /// From 1. With 0, the whole file is meant.
    pub line: usize,
}

impl Location {
    pub fn whole(file: impl AsRef<Path>) -> Self {
        Self { file: file.as_ref().into(), line: 0 }
    }

    pub fn invalid(&self, message: impl fmt::Display) -> Invalid {
        Invalid { at: self.clone(), message: message.to_string(), limit: None }
    }

    pub fn exceeded(&self, limit: Limit, what: impl fmt::Display) -> Invalid {
        Invalid { limit: Some(limit), ..self.invalid(format_args!("{what} ({limit})")) }
    }

    /// Carries over the limit of an error from [`read_bytes`] or [`check_size`].
    pub fn unreadable(&self, file: impl fmt::Display, error: &std::io::Error) -> Invalid {
        let too_large = error.get_ref().and_then(|cause| cause.downcast_ref::<TooLarge>());
        let entry = too_large.map(|too_large| &too_large.entry);
        let limit = FILE_LIMITS.into_iter().find(|limit| Some(&limit.to_string()) == entry);
        Invalid { limit, ..self.invalid(format_args!("cannot read {file}: {error}")) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

/// A fault in a config, a manifest or a file that one names.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{at}: {message}")]
pub struct Invalid {
    pub at: Location,
    pub message: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
}

#[derive(Debug, thiserror::Error)]
#[error("it is larger than {limit} bytes ({entry})")]
struct TooLarge {
    limit: usize,
    entry: String,
}

pub type Result<T> = std::result::Result<T, Invalid>;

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
        self.invalid(format_args!("expected {kind}, found {found}"))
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

/// Reads a file of at most `limit` bytes. `entry` is the config entry that sets the limit.
pub fn read_bytes(path: &Path, limit: usize, entry: &str) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len(), limit, entry).map(|()| bytes)
}

pub fn check_size(size: usize, limit: usize, entry: &str) -> std::io::Result<()> {
    if size > limit { Err(std::io::Error::other(TooLarge { limit, entry: entry.into() })) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_too_large_carries_a_limit() {
        let at = Location::whole("application.yaml");
        let too_large = at.unreadable("a.wasm", &check_size(2, 1, "limits.componentSize").unwrap_err());
        assert_eq!(too_large.message, "cannot read a.wasm: it is larger than 1 bytes (limits.componentSize)");
        assert_eq!(too_large.limit, Some(Limit::ComponentSize));
        assert_eq!(at.unreadable("(limits.fileSize)", &std::io::Error::other("(limits.fileSize)")).limit, None);
    }
}
