//! Reads a script in jq or JSLT, together with the files that it imports.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::files::named_path;
use super::named_files::{NamedFiles, is_path_with, plain_path};
use crate::document::{Location, Node, Result};

/// A script as its stock guest gets it. The path in each import is replaced by an index into `modules`.
#[derive(Clone, Debug, Serialize)]
pub struct Script {
    pub text: String,
    /// Its path from the manifest's folder, unless it stands in a manifest.
    pub file: Option<String>,
    /// Each comes after those that it imports.
    pub modules: Vec<Module>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Module {
    pub file: String,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Jq,
    Jslt,
}

impl Language {
    fn extension(self) -> &'static str {
        if self == Self::Jq { "jq" } else { "jslt" }
    }

    /// Whether the text names a file, and so is no script itself.
    pub fn is_path(self, text: &str) -> bool {
        is_path_with(text, &[self.extension()])
    }
}

/// `node` has a script, or the path of a file with one. `folder` is the manifest's.
pub fn read(node: &Node, language: Language, files: &NamedFiles, folder: &Path) -> Result<Script> {
    let mut reader = Reader { language, files, folder, modules: Vec::new(), indexes: HashMap::new() };
    let (text, file) = if language.is_path(node.text()?) {
        files.with_text(node, |text, path| Ok((reader.with_imports(text, path, None)?, Some(name_in(folder, path)))))?
    } else {
        (reader.with_imports(node.text()?, &node.at.file, Some(node.at.line))?, None)
    };
    Ok(Script { text, file, modules: reader.modules })
}

/// A file's path from a folder. It is the same on every host, whatever that folder is called there.
pub fn name_in(folder: &Path, file: &Path) -> String {
    plain_path(file.strip_prefix(folder).unwrap_or(file)).display().to_string()
}

struct Reader<'a> {
    language: Language,
    files: &'a NamedFiles<'a>,
    folder: &'a Path,
    modules: Vec<Module>,
    /// By the plain paths of the modules.
    indexes: HashMap<PathBuf, usize>,
}

impl Reader<'_> {
    /// `line` is that of a script which stands in a YAML file.
    fn with_imports(&mut self, text: &str, file: &Path, line: Option<usize>) -> Result<String> {
        let mut rewritten = String::new();
        let (mut copied, mut own_line) = (0, 1);
        for Import { literal, is_data } in imports(text, self.language) {
            let Ok(mut path) = serde_json::from_str::<String>(&text[literal.clone()]) else { continue };
            // jq itself has no extension in an import.
            if self.language == Language::Jq && !is_path_with(&path, &["jq", "json"]) {
                path += if is_data { ".json" } else { ".jq" };
            }
            own_line += text[copied..literal.start].matches('\n').count();
            let at = Location { file: file.into(), line: line.unwrap_or(own_line) };
            let index = self.import(&at.text(path), is_data)?;
            rewritten += &format!("{}\"{index}\"", &text[copied..literal.start]);
            copied = literal.end;
        }
        Ok(rewritten + &text[copied..])
    }

    fn import(&mut self, path: &Node, is_data: bool) -> Result<usize> {
        let plain = plain_path(&named_path(path)?);
        if let Some(&index) = self.indexes.get(&plain) {
            return Ok(index);
        }
        let module = self.files.with_text(path, |text, file| {
            let text = if is_data { text.into() } else { self.with_imports(text, file, None)? };
            Ok(Module { file: name_in(self.folder, file), text })
        })?;
        self.modules.push(module);
        self.indexes.insert(plain, self.modules.len() - 1);
        Ok(self.modules.len() - 1)
    }
}

struct Import {
    /// Where its path is, with the quotes.
    literal: Range<usize>,
    /// It is jq's `import "rates" as $rates;`.
    is_data: bool,
}

/// The imports at the head of a script. It stops at anything else, so the guest reports a malformed one.
fn imports(text: &str, language: Language) -> Vec<Import> {
    let mut tokens = Tokens { text, end: 0, comment: if language == Language::Jq { "#" } else { "//" } };
    let mut imports = Vec::new();
    while let Some(keyword) = tokens.next() {
        match (language, &text[keyword]) {
            (Language::Jq, "module" | "include") | (_, "import") => {}
            _ => break,
        }
        let rest: Vec<_> = match language {
            Language::Jq => tokens.by_ref().take_while(|token| text[token.clone()] != *";").collect(),
            Language::Jslt => tokens.by_ref().take(["path", "as", "name"].len()).collect(),
        };
        if let Some(literal) = rest.first().filter(|first| text[first.start..].starts_with('"')) {
            let is_data = rest.get(2).is_some_and(|name| text[name.start..].starts_with('$'));
            imports.push(Import { literal: literal.clone(), is_data });
        }
    }
    imports
}

/// Words, strings and single characters, without white space and comments.
struct Tokens<'t> {
    text: &'t str,
    end: usize,
    comment: &'static str,
}

impl Iterator for Tokens<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let mut rest = self.text[self.end..].trim_start();
        while rest.starts_with(self.comment) {
            rest = rest.split_once('\n')?.1.trim_start();
        }

        let is_in_word = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
        let length = match rest.chars().next()? {
            '"' => string_length(rest)?,
            first if is_in_word(first) => rest.find(|it| !is_in_word(it)).unwrap_or(rest.len()),
            other => other.len_utf8(),
        };
        let start = self.text.len() - rest.len();
        self.end = start + length;
        Some(start..self.end)
    }
}

/// With its quotes. Gives none if it is not closed.
fn string_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (index, b'"') => return Some(index + 1),
            (_, b'\\') => _ = bytes.next(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(text: &str, language: Language) -> Vec<&str> {
        imports(text, language).into_iter().map(|import| &text[import.literal]).collect()
    }

    #[test]
    fn only_the_head_of_a_script_has_imports() {
        let jq = "# import \"no\" as a;\nmodule {\"a\": \";\"};\nimport \"a\\\"\" as a {x: 1};include\"b\"; \"import\"";
        assert_eq!(paths(jq, Language::Jq), [r#""a\"""#, r#""b""#]);
        let jslt = "// import \"no\" as a\nimport \"a.jslt\" as a-b import \"b\\\\\" as b\n{\"import\": \"c\"}";
        assert_eq!(paths(jslt, Language::Jslt), [r#""a.jslt""#, r#""b\\""#]);
    }

    #[test]
    fn any_text_gives_only_strings_in_order() {
        const PIECES: [&str; 14] =
            ["import", "include", "module", " ", "\n", "\"", "\"a\"", "\\", "as", "$é", ";", "#", "//", "😀"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..12)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            let mut end = 0;
            for Import { literal, .. } in imports(&text, [Language::Jq, Language::Jslt][random.usize(..2)]) {
                let path = &text[literal.clone()];
                assert!(
                    literal.start >= end && path.len() > 1 && path.starts_with('"') && path.ends_with('"'),
                    "{text}"
                );
                (end, found) = (literal.end, found + 1);
            }
        }
        assert!(found > 100, "{found}");
    }
}
