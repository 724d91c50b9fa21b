//! Fills `${NAME}` into a manifest's strings.

use std::collections::HashMap;

use crate::config::{Config, MASK, Secrets};
use crate::document::{Content, Fields, MAX_DEPTH, Node, Result, suggestion};
use crate::limit::Limit;

/// A parameter whose value starts with this takes its value from the host's config.
const CONFIG_PREFIX: &str = "config:";
/// The parameter that has the host's `environment`.
const ENVIRONMENT: &str = "ENV";

/// A manifest with its parameters filled in.
pub struct Resolved {
    /// The application's name.
    pub name: String,
    pub root: Node,
    /// The same tree, with a mask for each value from the config.
    pub shown: serde_json::Value,
    /// The host's secrets, and the values from the config.
    pub secrets: Secrets,
    /// Some `config:` parameter has a stand-in for its value.
    pub has_stand_ins: bool,
    /// The path and the value of each `config:` parameter.
    pub config_values: Vec<(String, serde_json::Value)>,
}

/// A parameter may use those that are declared before it.
pub fn resolve(written: &Node, application: String, config: &Config) -> Result<Resolved> {
    let mut real = Parameters::new(config);
    let mut masked = Parameters::new(config);
    let mut secrets = config.secrets.clone();
    let mut stand_ins = 0;
    let mut config_values = Vec::new();

    for (name, given) in Fields::lenient(written)?.optional("parameters", Node::entries)?.unwrap_or_default() {
        let Some(path) = config_path(given) else {
            real.declare(name, given)?;
            masked.declare(name, given)?;
            continue;
        };
        let value = match config.parameter(&application, path) {
            Some(value) => {
                secrets = secrets.and_value(value);
                config_values.push((path.to_owned(), value.to_json()));
                value.content.clone()
            }
            None if config.allows_stand_ins => {
                // A number passes for a name, a size and a duration.
                stand_ins += 1;
                Content::Literal(stand_ins.to_string())
            }
            None => {
                let scopes = config.parameter_scopes(&application);
                let entries: Vec<_> = scopes.iter().map(|scope| format!("{scope}.{path}")).collect();
                return Err(given.invalid(format_args!(
                    "the host's config has neither {}, so the parameter `{name}` has no value",
                    entries.join(" nor ")
                )));
            }
        };
        real.values.insert(name.clone(), value);
        masked.values.insert(name.clone(), Content::Text(MASK.into()));
    }

    Ok(Resolved {
        name: application,
        root: real.fill_manifest(written)?,
        shown: masked.fill_manifest(written)?.to_json(),
        secrets,
        has_stand_ins: stand_ins > 0,
        config_values,
    })
}

/// An application's name decides which config it may read, so only `${ENV}` may stand in it.
pub fn resolve_name(name: &Node, config: &Config) -> Result<Node> {
    Parameters::new(config).fill(name)
}

/// The path of a `config:<path>` parameter.
fn config_path(given: &Node) -> Option<&str> {
    given.text().ok()?.strip_prefix(CONFIG_PREFIX)
}

/// The parameters that are declared so far.
struct Parameters {
    values: HashMap<String, Content>,
    /// How many more bytes may be filled in.
    remaining_bytes: usize,
}

impl Parameters {
    fn new(config: &Config) -> Self {
        let mut values = HashMap::new();
        if let Some(environment) = &config.environment {
            values.insert(ENVIRONMENT.to_owned(), Content::Text(environment.clone()));
        }
        Self { values, remaining_bytes: config.limits.file_size }
    }

    fn declare(&mut self, name: &str, given: &Node) -> Result<()> {
        let value = self.fill(given)?;
        self.values.insert(name.to_owned(), value.content);
        Ok(())
    }

    /// As [`fill`](Self::fill). The names under `topics` are filled in too, since they must match those of the parts.
    fn fill_manifest(&mut self, written: &Node) -> Result<Node> {
        let mut root = self.fill(written)?;
        if let Content::Map(fields) = &mut root.content
            && let Some((_, topics)) = fields.iter_mut().find(|(name, _)| name == "topics")
            && let Content::Map(entries) = &mut topics.content
        {
            for (name, entry) in entries {
                *name = Node { content: self.fill_text(name, entry)?, at: entry.at.clone() }.string()?;
            }
        }
        Ok(root)
    }

    /// Copies a tree, with every reference in its strings filled in.
    fn fill(&mut self, node: &Node) -> Result<Node> {
        let content = match &node.content {
            Content::Text(text) => self.fill_text(text, node)?,
            Content::List(items) => {
                let mut filled = Vec::new();
                for item in items {
                    filled.push(self.fill(item)?);
                }
                Content::List(filled)
            }
            Content::Map(entries) => {
                let mut filled = Vec::new();
                for (name, value) in entries {
                    filled.push((name.clone(), self.fill(value)?));
                }
                Content::Map(filled)
            }
            Content::Null | Content::Literal(_) => node.content.clone(),
        };
        Ok(Node { content, at: node.at.clone() })
    }

    /// A string that is one reference and nothing else takes the parameter's type.
    fn fill_text(&mut self, text: &str, node: &Node) -> Result<Content> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after_opening)) = rest.split_once("${") {
            filled.push_str(before);
            // `$${` stands for `${`, of which `before` has the dollar sign.
            if before.ends_with('$') {
                filled.push('{');
                rest = after_opening;
                continue;
            }

            let Some((name, after_reference)) = after_opening.split_once('}') else {
                return Err(node.invalid("`${` is not closed; write `$${` for those two characters"));
            };
            let value = self.copy_value(name, node)?;
            let stands_alone = text.len() == name.len() + "${}".len();
            if stands_alone {
                return Ok(value.content);
            }
            let Ok(value) = value.text() else {
                return Err(node.invalid(format_args!("`{name}` is not text, so it must stand alone")));
            };
            filled.push_str(value);
            rest = after_reference;
        }
        filled.push_str(rest);
        Ok(Content::Text(filled))
    }

    /// Gives a parameter's value for a reference in `node`, and counts it against the limit.
    fn copy_value(&mut self, name: &str, node: &Node) -> Result<Node> {
        let Some(content) = self.values.get(name) else {
            let advice = self.advice_for_unknown(name);
            return Err(node.invalid(format_args!("`${{{name}}}` has no value{advice}")));
        };
        let value = Node { content: content.clone(), at: node.at.clone() };

        // Parameters that nest each other would otherwise grow without bound, in size or in depth.
        let size = value.approximate_size();
        if size > self.remaining_bytes || value.depth() > MAX_DEPTH {
            return Err(node.at.exceeded(Limit::FileSize, "parameters make the manifest too large"));
        }
        self.remaining_bytes -= size;
        Ok(value)
    }

    fn advice_for_unknown(&self, name: &str) -> String {
        if name == ENVIRONMENT {
            return "; set `environment` in the host's config".into();
        }
        suggestion(name, self.values.keys().map(String::as_str)).unwrap_or("; declare it under `parameters`".into())
    }
}
