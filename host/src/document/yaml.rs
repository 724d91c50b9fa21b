//! YAML, and so JSON, to a tree.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Content, Location, MAX_DEPTH, Node, Result};
use crate::limit::Limit;

/// `max_size` bounds the document with its aliases written out.
pub fn parse(text: &str, file: &Path, max_size: usize) -> Result<Node> {
    only_document(text, file, max_size).map_err(|mut invalid| {
        // It looks like a space, and the fault that it causes may show only on the next line.
        let mut lines = (1..).zip(text.lines()).take(invalid.at.line).skip(invalid.at.line.saturating_sub(2));
        if let Some((number, _)) = lines.find(|(_, line)| line.contains('\u{a0}')) {
            invalid.message += &format!("; line {number} has a no-break space, which YAML does not take for a space");
        }
        invalid
    })
}

fn only_document(text: &str, file: &Path, max_size: usize) -> Result<Node> {
    let whole = Location::whole(file);
    let mut builder =
        Builder { parser: Parser::new_from_str(text), whole, anchors: HashMap::new(), copied: 0, max_size };
    let mut document = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return document.ok_or_else(|| builder.whole.invalid("the file is empty")),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, at) => match builder.node(event, at, 0)? {
                Node { content: Content::Null, .. } => {}
                node if document.is_some() => {
                    return Err(node.invalid("a second document starts here; use one file for each"));
                }
                node => document = Some(node),
            },
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    whole: Location,
    anchors: HashMap<usize, Node>,
    copied: usize,
    max_size: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Location)> {
        let at = |line| Location { line, ..self.whole.clone() };
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, at(span.start.line()))),
            Some(Err(error)) => Err(at(error.marker().line()).invalid(error.info())),
            None => Err(self.whole.invalid("the file ends too soon")),
        }
    }

    fn node(&mut self, event: Event<'a>, at: Location, depth: usize) -> Result<Node> {
        let too_deep = |at: &Location| Err(at.invalid(format_args!("this is nested more than {MAX_DEPTH} deep")));
        if depth > MAX_DEPTH {
            return too_deep(&at);
        }
        let (content, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => (plain(text.into_owned()), anchor),
            Event::Scalar(text, _, anchor, _) => (Content::Text(text.into_owned()), anchor),
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => {
                let node =
                    self.anchors.get(&anchor).ok_or_else(|| at.invalid("this alias lies inside its own anchor"))?;
                self.copied += node.weight();
                if self.copied > self.max_size {
                    let what = format!("aliases make the file larger than {} bytes", self.max_size);
                    return Err(at.exceeded(Limit::FileSize, what));
                }
                if depth + node.height() > MAX_DEPTH {
                    return too_deep(&at);
                }
                (node.content.clone(), 0)
            }
            _ => return Err(at.invalid("a value is expected here")),
        };
        let node = Node { content, at };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Content> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, at) => items.push(self.node(event, at, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content> {
        let (mut entries, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        loop {
            let (name, at) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(name, ..), at) => (name.into_owned(), at),
                (_, at) => return Err(at.invalid("a field's name must be text; put quotes around a value with braces")),
            };
            let (event, _) = self.next()?;
            let value = self.node(event, at, depth + 1)?;
            if name == "<<" {
                for source in value.list().unwrap_or(std::slice::from_ref(&value)) {
                    merged.extend_from_slice(source.entries()?);
                }
            } else if names.insert(name.clone()) {
                entries.push((name, value));
            } else {
                return Err(value.invalid(format_args!("`{name}` is given twice")));
            }
        }
        entries.extend(merged.into_iter().filter(|(name, _)| names.insert(name.clone())));
        Ok(Content::Map(entries))
    }
}

/// Only what JSON also takes for a number is one, so `007` and `0x1f` stay text.
fn plain(text: String) -> Content {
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
