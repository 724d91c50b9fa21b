//! Parses HOCON into a tree.
//!
//! The parser's finished values have no lines, and its merging loses a log level that shares its
//! path with an object. So this works on its syntax tree before substitutions are resolved: it
//! inlines the includes, notes where each path is set, and moves levels out of the way.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hocon::parser::{AstField, AstNode, Pos};
use hocon::resolver::InternalResolveOptions;
use hocon::{HoconValue, ScalarType, ScalarValue};

use super::definitions::{Definition, Definitions, KeyPath};
use super::error::{Location, Result};
use super::file::read_bytes;
use super::node::{Content, MAX_DEPTH, Node};
use super::text::decode_text;

/// The syntax tree has no room for a file's name, so each file gets its own range of this many line numbers.
const LINES_PER_FILE: usize = 1 << 24;
/// Each file counts as at least this many bytes, which bounds the number of includes too.
const MIN_FILE_SIZE: usize = 1024;
/// An include with no extension stands for all of these, and the later ones override the earlier.
const EXTENSIONS: [&str; 3] = ["properties", "json", "conf"];

/// A config with its includes and substitutions resolved.
pub struct Parsed {
    pub root: Node,
    /// The dotted paths that other entries' substitutions read.
    pub substituted: BTreeSet<String>,
}

/// Reads a config. Substitutions fall back on `variables`, and `max_size` bounds all the files together.
///
/// Below the top-level entry `layered`, a value may share its path with an object. Each value there ends up under the
/// name "", to which [`Node::leaves`] gives the path of its parent.
pub fn parse(file: &Path, layered: &str, variables: HashMap<String, String>, max_size: usize) -> Result<Parsed> {
    let mut loader = Loader {
        layered,
        files: Vec::new(),
        include_stack: Vec::new(),
        max_size,
        size: 0,
        definitions: Definitions::default(),
    };
    let fields = loader.load_file(file, &[], &Location::whole(file))?;
    loader.check_expansion()?;

    let tree = AstNode::Object { fields, pos: Pos { line: 0, col: 0 } };
    let resolved = hocon::resolver::resolve(tree, &InternalResolveOptions::new(variables))
        .map_err(|error| loader.location(error.line).invalid(error.message))?;
    let root = loader.to_node(resolved, &mut Vec::new(), Location::whole(file));
    Ok(Parsed { root, substituted: loader.definitions.substituted_paths() })
}

/// Joins a config's files into one syntax tree.
struct Loader<'a> {
    layered: &'a str,
    /// Every file that was read, in the order of their ranges of line numbers.
    files: Vec<Arc<Path>>,
    /// The files that are being included, outermost first.
    include_stack: Vec<PathBuf>,
    max_size: usize,
    /// The bytes that were read so far.
    size: usize,
    definitions: Definitions,
}

/// The file whose fields are being read.
struct SourceFile<'a> {
    path: &'a Path,
    /// What is added to its line numbers.
    line_offset: usize,
    /// The path of the object in which it was included.
    prefix: &'a [String],
    /// The names that it sets at its top level.
    top_level_names: Vec<String>,
}

impl Loader<'_> {
    /// Turns a line number of the joined tree back into a file and a line.
    fn location(&self, line: usize) -> Location {
        let file = self.files.get(line / LINES_PER_FILE).unwrap_or(&self.files[0]);
        Location { file: file.clone(), line: line % LINES_PER_FILE }
    }

    /// Gives the rewritten fields of a file that is included in the object at `prefix`.
    fn load_file(&mut self, path: &Path, prefix: &[String], named_at: &Location) -> Result<Vec<AstField>> {
        let bytes = read_bytes(path, self.max_size, "the limit for a config file")
            .map_err(|error| named_at.invalid(format_args!("cannot read {}: {error}", path.display())))?;

        let canonical_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.include_stack.contains(&canonical_path) || self.include_stack.len() > MAX_DEPTH {
            return Err(named_at.invalid(format_args!("{} includes itself", path.display())));
        }
        self.size += bytes.len().max(MIN_FILE_SIZE);
        if self.size > self.max_size {
            return Err(named_at.invalid(format_args!("includes make the config larger than {} bytes", self.max_size)));
        }

        let line_offset = self.files.len() * LINES_PER_FILE;
        self.files.push(path.into());
        let fields = self.parse_fields(&decode_text(&bytes, path)?, line_offset)?;
        let top_level_names = fields.iter().filter_map(|field| field.key.first().cloned()).collect();

        self.include_stack.push(canonical_path);
        let fields = self.rewrite_fields(fields, prefix, &SourceFile { path, line_offset, prefix, top_level_names })?;
        self.include_stack.pop();
        Ok(fields)
    }

    fn parse_fields(&self, text: &str, line_offset: usize) -> Result<Vec<AstField>> {
        let tree = hocon::tokenize(text).and_then(|tokens| hocon::parser::parse_tokens(&tokens));
        match tree {
            Ok(AstNode::Object { fields, .. }) => Ok(fields),
            Ok(_) => Err(self.location(line_offset + 1).invalid("a config is an object, not a list")),
            Err(error) => Err(self.location(line_offset + error.line).invalid(error.message)),
        }
    }

    /// Inlines the includes among the fields of the object at `prefix`, and notes the definitions.
    fn rewrite_fields(
        &mut self,
        fields: Vec<AstField>,
        prefix: &[String],
        source: &SourceFile,
    ) -> Result<Vec<AstField>> {
        let mut rewritten = Vec::new();
        for mut field in fields {
            field.pos.line += source.line_offset;
            let at = self.location(field.pos.line);
            let path = [prefix, &field.key].concat();
            if path.len() > MAX_DEPTH {
                return Err(at.invalid(format_args!("this is nested more than {MAX_DEPTH} deep")));
            }

            match &mut field.value {
                AstNode::Include { path: name, required, is_file, .. } => {
                    // `include file(...)` starts from the working directory, and any other from the including file.
                    let folder = if *is_file { None } else { source.path.parent() };
                    let files = included_files(&folder.unwrap_or(Path::new("")).join(&name));
                    if files.is_empty() && *required {
                        return Err(at.invalid(format_args!("the included file {name} does not exist")));
                    }
                    for file in files {
                        rewritten.extend(self.include(&file, prefix, &field.pos)?);
                    }
                }
                AstNode::Object { fields, .. } => {
                    *fields = self.rewrite_fields(std::mem::take(fields), &path, source)?;
                    rewritten.push(field);
                }
                _ => {
                    self.define(&mut field, path, source)?;
                    rewritten.push(field);
                }
            }
        }
        Ok(rewritten)
    }

    /// Gives the fields that take the place of an include at `pos`.
    fn include(&mut self, file: &Path, prefix: &[String], pos: &Pos) -> Result<Vec<AstField>> {
        if file.extension().is_some_and(|extension| extension == "properties") {
            // Only the resolver reads these, and they have nothing to rewrite. So they stay includes.
            let path = file.to_string_lossy().into_owned();
            let value = AstNode::Include { path, required: true, is_file: true, pos: pos.clone() };
            return Ok(vec![AstField { key: Vec::new(), value, append: false, pos: pos.clone() }]);
        }
        self.load_file(file, prefix, &self.location(pos.line))
    }

    /// Notes a field whose value is not an object.
    fn define(&mut self, field: &mut AstField, mut path: KeyPath, source: &SourceFile) -> Result<()> {
        if path.len() > 1 && path[0] == self.layered {
            field.key.push(String::new());
            path.push(String::new());
        }
        let mut definition = self.definitions.begin(field.pos.line);
        if field.append {
            // `+=` reads the path's earlier value.
            definition.references.push(path.clone());
        }
        self.rewrite_value(&mut field.value, &path, &mut definition, source)?;
        self.definitions.insert(path, definition);
        Ok(())
    }

    /// Adds the value's size and its substitutions to `definition`.
    fn rewrite_value(
        &mut self,
        value: &mut AstNode,
        path: &[String],
        definition: &mut Definition,
        source: &SourceFile,
    ) -> Result<()> {
        match value {
            AstNode::Scalar { value, .. } => definition.literal_size += value.raw.len() + 1,
            AstNode::Array { items: nodes, pos } | AstNode::Concat { nodes, pos } => {
                pos.line += source.line_offset;
                for node in nodes {
                    self.rewrite_value(node, path, definition, source)?;
                }
            }
            AstNode::Object { fields, .. } => *fields = self.rewrite_fields(std::mem::take(fields), path, source)?,
            AstNode::Substitution { segments, pos, .. } => {
                pos.line += source.line_offset;
                // In an included file, a name that the file itself sets is relative to the include.
                if let Some(first) = segments.first().cloned()
                    && source.top_level_names.contains(&first.text)
                {
                    for name in source.prefix.iter().rev() {
                        let mut segment = first.clone();
                        segment.text.clone_from(name);
                        segments.insert(0, segment);
                    }
                }
                definition.references.push(segments.iter().map(|segment| segment.text.clone()).collect());
            }
            AstNode::Include { .. } => {}
        }
        Ok(())
    }

    /// Refuses substitutions that would exhaust memory or the stack, before they are resolved.
    fn check_expansion(&self) -> Result<()> {
        let Some(definition) = self.definitions.first_too_large(self.max_size) else { return Ok(()) };
        let message = format!("substitutions make the config larger than {} bytes, or chain too deep", self.max_size);
        Err(self.location(definition.line).invalid(message))
    }

    /// Gives the resolved value at `path` its location. One with no definition of its own takes its parent's.
    fn to_node(&self, value: HoconValue, path: &mut KeyPath, parent_at: Location) -> Node {
        let at = match self.definitions.line_of(path) {
            Some(line) => self.location(line),
            None => parent_at,
        };
        let content = match value {
            HoconValue::Object(fields) => {
                let mut entries = Vec::new();
                for (name, value) in fields {
                    path.push(name.clone());
                    entries.push((name, self.to_node(value, path, at.clone())));
                    path.pop();
                }
                Content::Map(entries)
            }
            HoconValue::Array(items) => {
                Content::List(items.into_iter().map(|item| self.to_node(item, path, at.clone())).collect())
            }
            HoconValue::Scalar(ScalarValue { raw, value_type: ScalarType::String, .. }) => Content::Text(raw),
            HoconValue::Scalar(ScalarValue { raw, value_type: ScalarType::Number | ScalarType::Boolean, .. }) => {
                Content::Literal(raw)
            }
            _ => Content::Null,
        };
        Node { content, at }
    }
}

/// The files that an include of `path` means.
fn included_files(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    EXTENSIONS.iter().map(|extension| path.with_added_extension(extension)).filter(|file| file.is_file()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> std::result::Result<Node, String> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let variables = HashMap::from([("SET".to_owned(), "from-variable".to_owned())]);
        parse(&folder.path().join(files[0].0), "log", variables, 100_000)
            .map(|parsed| parsed.root)
            .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
    }

    #[test]
    fn includes_and_variables_resolve_and_keep_their_lines() {
        let main = "a = 1\na = ${?UNSET}\nb = ${?SET}\nin { include \"other\" }\ninclude \"absent\"\nl = [1]\nl += 2";
        let node = read(&[("main.conf", main), ("other.conf", "x = 5\n\ny = ${x}${a}"), ("other.properties", "p.q=r")])
            .unwrap();
        assert_eq!(
            node.to_json().to_string(),
            r#"{"a":1,"b":"from-variable","in":{"p":{"q":"r"},"x":5,"y":"51"},"l":[1,2]}"#
        );
        assert!(node.find("in.y").unwrap().at.to_string().ends_with("other.conf:3"));
    }

    #[test]
    fn a_level_and_an_object_share_a_path_in_either_order() {
        let lines = ["log.a.b = WARNING\n", "log.a { b { c = FINEST } }\n"];
        for text in [lines.concat(), [lines[1], lines[0]].concat()] {
            let node = read(&[("main.conf", &text)]).unwrap();
            let mut levels: Vec<_> =
                node.leaves().into_iter().map(|(path, leaf)| format!("{path}={}", leaf.text().unwrap())).collect();
            levels.sort();
            assert_eq!(levels, ["log.a.b.c=FINEST", "log.a.b=WARNING"]);
        }
    }

    #[test]
    fn faults_name_the_file_and_line() {
        let fault = |other| read(&[("main.conf", "a = 1\ninclude \"other.conf\""), ("other.conf", other)]).unwrap_err();
        assert!(fault("\nb = ${missing}").starts_with("other.conf:2: "));
        assert!(fault("\n\nb = \"open").starts_with("other.conf:3: "));
        assert_eq!(fault("include \"main.conf\""), "other.conf:1: main.conf includes itself");
    }

    #[test]
    fn substitution_bombs_are_refused() {
        let doubling: String = (1..40).map(|n| format!("a{n} = ${{a{0}}}${{a{0}}}\n", n - 1)).collect();
        let chain: String = (1..3000).rev().map(|n| format!("a{n} = ${{a{}}}\n", n - 1)).collect();
        for lines in [doubling, "a0 = ${a0}${a0}\n".repeat(40), chain] {
            assert!(read(&[("main.conf", &format!("a0 = x\n{lines}"))]).unwrap_err().contains("substitutions make"));
        }
    }
}
