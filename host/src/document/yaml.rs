//! Parses YAML, and so JSON, into a tree.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::error::{Invalid, Location, Result};
use super::node::{Content, MAX_DEPTH, Node};
use crate::limit::Limit;

/// The anchor id that the parser gives a value without one.
const NO_ANCHOR: usize = 0;
/// The field whose value gives an object the fields that it does not set itself.
const MERGE_KEY: &str = "<<";
const NO_BREAK_SPACE: char = '\u{a0}';

/// `max_size` bounds how many bytes aliases may add to the document.
pub fn parse(text: &str, file: &Path, max_size: usize) -> Result<Node> {
    let mut builder = TreeBuilder {
        parser: Parser::new_from_str(text),
        whole_file: Location::whole(file),
        anchors: HashMap::new(),
        aliased_size: 0,
        max_size,
    };
    builder.only_document().map_err(|error| point_out_no_break_space(error, text))
}

/// A no-break space looks like a space, and the fault that it causes may show only on the next line.
fn point_out_no_break_space(mut error: Invalid, text: &str) -> Invalid {
    let suspect_lines = error.at.line.saturating_sub(1)..=error.at.line;
    for (number, line) in (1..).zip(text.lines()) {
        if suspect_lines.contains(&number) && line.contains(NO_BREAK_SPACE) {
            error.message += &format!("; line {number} has a no-break space, which YAML does not take for a space");
            break;
        }
    }
    error
}

/// Builds nodes from the parser's events.
struct TreeBuilder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    whole_file: Location,
    /// The finished values that have an anchor, by its id.
    anchors: HashMap<usize, Node>,
    /// How many bytes aliases have copied so far.
    aliased_size: usize,
    max_size: usize,
}

impl<'a> TreeBuilder<'a> {
    /// Empty documents, such as one after a last `---`, do not count.
    fn only_document(&mut self) -> Result<Node> {
        let mut document = None;
        loop {
            let (event, at) = self.next_event()?;
            match event {
                Event::StreamEnd => break,
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => continue,
                _ => {}
            }
            let node = self.node(event, at, 0)?;
            if node.is_null() {
                continue;
            }
            if document.is_some() {
                return Err(node.invalid("a second document starts here; use one file for each"));
            }
            document = Some(node);
        }
        document.ok_or_else(|| self.whole_file.invalid("the file is empty"))
    }

    fn next_event(&mut self) -> Result<(Event<'a>, Location)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.location(span.start.line()))),
            Some(Err(error)) => Err(self.location(error.marker().line()).invalid(error.info())),
            None => Err(self.whole_file.invalid("the file ends too soon")),
        }
    }

    fn location(&self, line: usize) -> Location {
        Location { file: self.whole_file.file.clone(), line }
    }

    /// Reads the value that begins with `event`.
    fn node(&mut self, event: Event<'a>, at: Location, depth: usize) -> Result<Node> {
        check_depth(depth, &at)?;
        let (content, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => (plain_scalar(text.into_owned()), anchor),
            Event::Scalar(text, _, anchor, _) => (Content::Text(text.into_owned()), anchor),
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(target) => (self.alias(target, &at, depth)?, NO_ANCHOR),
            _ => return Err(at.invalid("a value is expected here")),
        };

        let node = Node { content, at };
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, at: &Location, depth: usize) -> Result<Content> {
        let Some(node) = self.anchors.get(&anchor) else {
            return Err(at.invalid("this alias lies inside its own anchor"));
        };
        self.aliased_size += node.approximate_size();
        if self.aliased_size > self.max_size {
            let what = format!("aliases make the file larger than {} bytes", self.max_size);
            return Err(at.exceeded(Limit::FileSize, what));
        }
        check_depth(depth + node.depth(), at)?;
        Ok(node.content.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Content> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, at) => items.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut names = HashSet::new();
        loop {
            let (name, at) = match self.next_event()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(name, ..), at) => (name.into_owned(), at),
                (_, at) => return Err(at.invalid("a field's name must be text; put quotes around a value with braces")),
            };
            let (event, _) = self.next_event()?;
            let value = self.node(event, at, depth + 1)?;

            if name == MERGE_KEY {
                let sources = value.list().unwrap_or(std::slice::from_ref(&value));
                for source in sources {
                    merged.extend_from_slice(source.entries()?);
                }
                continue;
            }
            let is_new = names.insert(name.clone());
            if !is_new {
                return Err(value.invalid(format_args!("`{name}` is given twice")));
            }
            entries.push((name, value));
        }

        for (name, value) in merged {
            let is_new = names.insert(name.clone());
            if is_new {
                entries.push((name, value));
            }
        }
        Ok(Content::Map(entries))
    }
}

fn check_depth(depth: usize, at: &Location) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(at.invalid(format_args!("this is nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}

/// Types a value without quotes. Only what JSON also takes for a number is one, so `007` and `0x1f` stay text.
fn plain_scalar(text: String) -> Content {
    match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Content::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Content::Literal(text),
        _ if text.parse::<serde_json::Number>().is_ok() => Content::Literal(text),
        _ => Content::Text(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random;

    fn read(text: &str) -> Result<Node> {
        parse(text, Path::new("a.yaml"), 10_000)
    }

    #[test]
    fn scalars_aliases_and_merges_become_json() {
        let node = read("base: &b {x: 1.10, y: no}\nmore:\n  <<: *b\n  y: '1'\n  z: 007\n").unwrap();
        assert_eq!(node.to_json()["more"].to_string(), r#"{"y":"1","z":"007","x":1.10}"#);
        assert_eq!(node.find("more.z").unwrap().at.line, 5);
    }

    #[test]
    fn faults_have_a_line() {
        assert_eq!(read("a: 1\na: 2").unwrap_err().to_string(), "a.yaml:2: `a` is given twice");
        assert_eq!(read("a: 1\nb: c: d\n").unwrap_err().at.line, 2);
        assert!(read("a:\u{a0}1\nb: 2\n").unwrap_err().message.contains("line 1 has a no-break space"));
        assert_eq!(read("# nothing").unwrap_err().message, "the file is empty");
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let lines: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        let error = read(&format!("a0: &a0 x\n{lines}")).unwrap_err();
        assert!(error.message.contains("limits.fileSize") && error.limit == Some(Limit::FileSize));
    }

    #[test]
    fn json_reads_as_itself_and_damage_never_panics() {
        let random = &mut fastrand::Rng::with_seed(4);
        for _ in 0..1000 {
            let value = random::object(random, 2);
            let text = serde_json::to_string_pretty(&value).unwrap().replace("\n  ", "\n\t");
            assert_eq!(read(&text).unwrap().to_json(), value, "{text}");
            let mut damaged = text.into_bytes();
            random::damage(random, &mut damaged);
            let _ = read(&String::from_utf8_lossy(&damaged));
        }
    }
}
