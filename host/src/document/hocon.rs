//! HOCON to a tree.
//!
//! The parser's finished values have no lines, and its merging loses a log level that shares its
//! path with an object. So this works on its syntax tree before substitutions are resolved: it
//! inlines the includes, notes where each path is set, and moves levels out of the way.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hocon::parser::{AstField, AstNode, Pos};
use hocon::resolver::InternalResolveOptions;
use hocon::{HoconValue, ScalarType, ScalarValue};

use super::{Content, Location, MAX_DEPTH, Node, Result, decode_text, read_bytes};

/// The syntax tree has no room for a file, so a line number there carries the file's index above this.
const LINES_PER_FILE: usize = 1 << 24;

type KeyPath = Vec<String>;

pub struct Parsed {
    pub root: Node,
    /// The dotted paths that other entries' substitutions read.
    pub substituted: BTreeSet<String>,
}

/// Values below `layered` may share their path with an object. Each ends up under the name "".
pub fn parse(file: &Path, layered: &str, variables: HashMap<String, String>, max_size: usize) -> Result<Parsed> {
    let mut loader = Loader {
        layered,
        files: Vec::new(),
        open: Vec::new(),
        max_size,
        size: 0,
        definitions: BTreeMap::new(),
        count: 0,
    };
    let fields = loader.file(file, &[], &Location::whole(file))?;
    loader.check_expansion()?;
    let root = AstNode::Object { fields, pos: Pos { line: 0, col: 0 } };
    let value = hocon::resolver::resolve(root, &InternalResolveOptions::new(variables))
        .map_err(|error| loader.location(error.line).invalid(error.message))?;
    Ok(Parsed { root: loader.node(value, &mut Vec::new(), Location::whole(file)), substituted: loader.substituted() })
}

pub fn duration(text: &str) -> Option<Duration> {
    single(text).get_duration("value").ok()
}

pub fn size(text: &str) -> Option<usize> {
    single(text).get_bytes("value").ok()?.try_into().ok()
}

fn single(text: &str) -> hocon::Config {
    let value = HoconValue::Scalar(ScalarValue::string(text.to_owned()));
    hocon::Config::new([("value".to_owned(), value)].into_iter().collect())
}

/// One place where a path gets a value that is not an object.
#[derive(Default)]
struct Definition {
    order: usize,
    line: usize,
    literal_size: usize,
    references: Vec<KeyPath>,
}

struct Loader<'a> {
    layered: &'a str,
    files: Vec<Arc<Path>>,
    /// The files that are being included, outermost first.
    open: Vec<PathBuf>,
    max_size: usize,
    size: usize,
    definitions: BTreeMap<KeyPath, Vec<Definition>>,
    count: usize,
}

impl Loader<'_> {
    fn location(&self, line: usize) -> Location {
        let file = self.files.get(line / LINES_PER_FILE).unwrap_or(&self.files[0]);
        Location { file: file.clone(), line: line % LINES_PER_FILE }
    }

    fn file(&mut self, path: &Path, prefix: &[String], named_at: &Location) -> Result<Vec<AstField>> {
        let unreadable = |error| named_at.invalid(format_args!("cannot read {}: {error}", path.display()));
        let bytes = read_bytes(path, self.max_size, "the limit for a config file").map_err(unreadable)?;
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.open.contains(&identity) || self.open.len() > MAX_DEPTH {
            return Err(named_at.invalid(format_args!("{} includes itself", path.display())));
        }
        self.size += bytes.len().max(1024);
        if self.size > self.max_size {
            return Err(named_at.invalid(format_args!("includes make the config larger than {} bytes", self.max_size)));
        }
        let first_line = self.files.len() * LINES_PER_FILE;
        self.files.push(path.into());
        let text = decode_text(&bytes, path)?;
        let tree = hocon::tokenize(&text).and_then(|tokens| hocon::parser::parse_tokens(&tokens));
        let AstNode::Object { fields, .. } =
            tree.map_err(|error| self.location(first_line + error.line).invalid(error.message))?
        else {
            return Err(self.location(first_line + 1).invalid("a config is an object, not a list"));
        };
        let own_names = fields.iter().filter_map(|field| field.key.first().cloned()).collect();
        self.open.push(identity);
        let fields = self.fields(fields, prefix, &Source { path, first_line, prefix, own_names })?;
        self.open.pop();
        Ok(fields)
    }

    fn fields(&mut self, fields: Vec<AstField>, prefix: &[String], source: &Source) -> Result<Vec<AstField>> {
        let mut inlined = Vec::new();
        for mut field in fields {
            field.pos.line += source.first_line;
            let at = self.location(field.pos.line);
            let mut path = [prefix, &field.key].concat();
            if path.len() > MAX_DEPTH {
                return Err(at.invalid(format_args!("this is nested more than {MAX_DEPTH} deep")));
            }
            match &mut field.value {
                AstNode::Include { path: name, required, is_file, .. } => {
                    let base = if *is_file { Path::new("") } else { source.path.parent().unwrap_or(Path::new("")) };
                    let found = candidates(&base.join(&name));
                    if found.is_empty() && *required {
                        return Err(at.invalid(format_args!("the included file {name} does not exist")));
                    }
                    for file in found {
                        if file.extension().is_some_and(|extension| extension == "properties") {
                            // Only the parser reads these, and they have nothing to rewrite.
                            let path = file.to_string_lossy().into_owned();
                            let value =
                                AstNode::Include { path, required: true, is_file: true, pos: field.pos.clone() };
                            inlined.push(AstField { key: Vec::new(), value, append: false, pos: field.pos.clone() });
                        } else {
                            inlined.extend(self.file(&file, prefix, &at)?);
                        }
                    }
                    continue;
                }
                AstNode::Object { fields, .. } => *fields = self.fields(std::mem::take(fields), &path, source)?,
                value => {
                    if path.len() > 1 && path[0] == self.layered {
                        field.key.push(String::new());
                        path.push(String::new());
                    }
                    let mut definition =
                        Definition { order: self.count, line: field.pos.line, ..Definition::default() };
                    definition.references.extend(field.append.then(|| path.clone()));
                    self.count += 1;
                    self.value(value, &path, &mut definition, source)?;
                    self.definitions.entry(path).or_default().push(definition);
                }
            }
            inlined.push(field);
        }
        Ok(inlined)
    }

    fn value(
        &mut self,
        value: &mut AstNode,
        path: &[String],
        definition: &mut Definition,
        source: &Source,
    ) -> Result<()> {
        match value {
            AstNode::Scalar { value, .. } => definition.literal_size += value.raw.len() + 1,
            AstNode::Array { items: nodes, pos } | AstNode::Concat { nodes, pos } => {
                pos.line += source.first_line;
                nodes.iter_mut().try_for_each(|node| self.value(node, path, definition, source))?;
            }
            AstNode::Object { fields, .. } => *fields = self.fields(std::mem::take(fields), path, source)?,
            AstNode::Substitution { segments, pos, .. } => {
                pos.line += source.first_line;
                // In an included file, a name that the file itself sets is relative to the include.
                if let Some(first) = segments.first().filter(|first| source.own_names.contains(&first.text)).cloned() {
                    let outer = source.prefix.iter().map(|name| {
                        let mut segment = first.clone();
                        segment.text.clone_from(name);
                        segment
                    });
                    segments.splice(..0, outer.collect::<Vec<_>>());
                }
                definition.references.push(segments.iter().map(|segment| segment.text.clone()).collect());
            }
            AstNode::Include { .. } => {}
        }
        Ok(())
    }

    fn substituted(&self) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for (path, definitions) in &self.definitions {
            let references = definitions.iter().flat_map(|definition| &definition.references);
            paths.extend(references.filter(|reference| *reference != path).map(|reference| reference.join(".")));
        }
        paths
    }

    /// Refuses substitutions that would exhaust memory or the stack, before they are resolved.
    fn check_expansion(&self) -> Result<()> {
        let mut sizes = HashMap::new();
        let mut all: Vec<_> =
            self.definitions.iter().flat_map(|(path, all)| all.iter().map(move |one| (path, one))).collect();
        all.sort_by_key(|(_, definition)| definition.order);
        let mut total = 0_usize;
        for (path, definition) in all {
            total = total.saturating_add(self.expanded(path, definition, &mut sizes, 0).0);
            if total > self.max_size {
                let message =
                    format!("substitutions make the config larger than {} bytes, or chain too deep", self.max_size);
                return Err(self.location(definition.line).invalid(message));
            }
        }
        Ok(())
    }

    /// The size of a definition's value, and the length of its longest chain of substitutions.
    fn expanded(
        &self,
        path: &KeyPath,
        definition: &Definition,
        known: &mut HashMap<usize, (usize, usize)>,
        depth: usize,
    ) -> (usize, usize) {
        if let Some(&known) = known.get(&definition.order) {
            return known;
        }
        if depth > MAX_DEPTH {
            return (usize::MAX, depth);
        }
        // A cycle meets this entry. The resolver reports it.
        known.insert(definition.order, (0, 0));
        let (mut size, mut chain) = (definition.literal_size, 0);
        for reference in &definition.references {
            let below = self.definitions.range(reference.clone()..).take_while(|(own, _)| own.starts_with(reference));
            let above = (1..reference.len()).filter_map(|length| self.definitions.get_key_value(&reference[..length]));
            for (own, all) in below.chain(above) {
                // A path that refers to itself means its earlier value.
                if let Some(last) = all.iter().rfind(|other| own != path || other.order < definition.order) {
                    let (more, longest) = self.expanded(own, last, known, depth + 1);
                    (size, chain) = (size.saturating_add(more).saturating_add(1), chain.max(longest + 1));
                }
                if size > self.max_size || chain > MAX_DEPTH {
                    return (usize::MAX, chain);
                }
            }
        }
        known.insert(definition.order, (size, chain));
        (size, chain)
    }

    fn node(&self, value: HoconValue, path: &mut KeyPath, outer: Location) -> Node {
        let nearest =
            self.definitions.range(path.clone()..).next().filter(|(own, _)| !path.is_empty() && own.starts_with(path));
        let at = nearest.and_then(|(_, all)| all.last()).map_or(outer, |definition| self.location(definition.line));
        let content = match value {
            HoconValue::Object(fields) => Content::Map(Vec::from_iter(fields.into_iter().map(|(name, value)| {
                path.push(name.clone());
                let node = self.node(value, path, at.clone());
                path.pop();
                (name, node)
            }))),
            HoconValue::Array(items) => {
                Content::List(items.into_iter().map(|item| self.node(item, path, at.clone())).collect())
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

/// The file whose fields are being read.
struct Source<'a> {
    path: &'a Path,
    first_line: usize,
    /// Where it was included.
    prefix: &'a [String],
    own_names: Vec<String>,
}

/// The files that an include means. A name with no extension stands for all three kinds.
fn candidates(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    ["properties", "json", "conf"]
        .iter()
        .map(|extension| path.with_added_extension(extension))
        .filter(|file| file.is_file())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> std::result::Result<Node, String> {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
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
