//! Puts the scripts into an expression, and refuses the operators that weir does not have. The guest does the rest.

use crate::document::{Content, Node, Result};
use crate::manifest::json_streams::check_operator;
use crate::manifest::part_reader::PartReader;
use crate::manifest::script::{Language, Module, Script};
use crate::message::object::{as_key, digest};

/// A layout has so much of an expression's text.
const MAX_DESCRIPTION_BYTES: usize = 200;
const DIGEST_CHARACTERS: usize = 12;

impl PartReader<'_> {
    /// Each `$jq` and `$jslt` then has `{script: {text, file, modules}}`, and its `input` if it had one.
    pub fn with_scripts(&self, node: &Node) -> Result<Node> {
        match &node.content {
            Content::List(items) => {
                Ok(node.at.list(items.iter().map(|it| self.with_scripts(it)).collect::<Result<Vec<_>>>()?))
            }
            Content::Map(entries) => {
                let members = entries.iter().map(|(name, value)| Ok((name, self.argument(name, value)?)));
                Ok(node.at.map(members.collect::<Result<Vec<_>>>()?))
            }
            _ => Ok(node.clone()),
        }
    }

    /// As [`with_scripts`](Self::with_scripts), for the value of the member `name`.
    pub(super) fn argument(&self, name: &str, value: &Node) -> Result<Node> {
        check_operator(name, value)?;
        let language = match name {
            "$literal" => return Ok(value.clone()),
            "$jq" => Language::Jq,
            "$jslt" => Language::Jslt,
            _ => return self.with_scripts(value),
        };

        let bare = [("script".to_owned(), value.clone())];
        let mut fields = Vec::new();
        for (name, value) in value.entries().unwrap_or(&bare) {
            let value = if name == "script" {
                script_node(self.script(value, language)?, value)
            } else {
                self.with_scripts(value)?
            };
            fields.push((name.clone(), value));
        }
        Ok(value.at.map(fields))
    }

    /// Text that is the same just for expressions that are written alike. It has no secret, since it is stored.
    pub fn describe(&self, expression: &Node) -> String {
        let json = expression.to_json().to_string();
        let text = as_key(json.as_bytes());
        match self.secrets.mask(&text) {
            masked if masked == text && text.len() <= MAX_DESCRIPTION_BYTES => text.into(),
            masked => {
                format!("{}… ({})", &masked[..masked.floor_char_boundary(MAX_DESCRIPTION_BYTES)], short_digest(&text))
            }
        }
    }
}

pub fn short_digest(text: &str) -> String {
    digest(text.as_bytes())[..DIGEST_CHARACTERS].into()
}

fn script_node(Script { text, file, modules }: Script, written: &Node) -> Node {
    let at = &written.at;
    let module = |Module { file, text }| at.map([("file", at.text(file)), ("text", at.text(text))]);
    let fields = [("text", at.text(text)), ("modules", at.list(modules.into_iter().map(module)))];
    at.map(fields.into_iter().chain(file.map(|file| ("file", at.text(file)))))
}
