//! Fills `${NAME}` into a manifest's strings.

use std::collections::HashMap;

use crate::config::{Config, MASK, Secrets};
use crate::document::{Content, Fields, Node, Result, suggestion};
use crate::limit::Limit;

pub struct Resolved {
    pub manifest: Node,
    pub shown: serde_json::Value,
    pub secrets: Secrets,
    pub has_stand_ins: bool,
}

pub fn resolve(written: &Node, application: &str, config: &Config) -> Result<Resolved> {
    let (mut real, mut masked) = (Values::new(config), Values::new(config));
    let (mut secrets, mut stand_ins) = (config.secrets.clone(), 0);
    for (name, given) in Fields::lenient(written)?.optional("parameters", Node::entries)?.unwrap_or_default() {
        let (value, shown) = match given.text().ok().and_then(|text| text.strip_prefix("config:")) {
            Some(path) if config.allows_stand_ins && config.parameter(application, path).is_none() => {
                // A number passes for a name, a size and a duration.
                stand_ins += 1;
                (Content::Literal(stand_ins.to_string()), Content::Text(MASK.into()))
            }
            Some(path) => {
                let value = config.parameter(application, path).ok_or_else(|| {
                    given.invalid(format_args!(
                        "the host's config has neither applications.{application}.{path} nor shared.{path}"
                    ))
                })?;
                secrets = secrets.and_value(value);
                (value.content.clone(), Content::Text(MASK.into()))
            }
            None => (real.fill(given)?.content, masked.fill(given)?.content),
        };
        real.by_name.insert(name.clone(), value);
        masked.by_name.insert(name.clone(), shown);
    }
    Ok(Resolved {
        manifest: real.fill(written)?,
        shown: masked.fill(written)?.to_json(),
        secrets,
        has_stand_ins: stand_ins > 0,
    })
}

/// An application's name decides which config it may read, so only `${ENV}` may stand in it.
pub fn resolve_name(name: &Node, config: &Config) -> Result<Node> {
    Values::new(config).fill(name)
}

struct Values {
    by_name: HashMap<String, Content>,
    /// How many more bytes may be filled in.
    room: usize,
}

impl Values {
    fn new(config: &Config) -> Self {
        let environment = config.environment.clone().map(|text| ("ENV".to_owned(), Content::Text(text)));
        Self { by_name: environment.into_iter().collect(), room: config.limits.file_size }
    }

    fn fill(&mut self, node: &Node) -> Result<Node> {
        let content = match &node.content {
            Content::Text(text) => self.fill_text(text, node)?,
            Content::List(items) => Content::List(items.iter().map(|item| self.fill(item)).collect::<Result<_>>()?),
            Content::Map(entries) => Content::Map(
                entries.iter().map(|(name, value)| Ok((name.clone(), self.fill(value)?))).collect::<Result<_>>()?,
            ),
            other => other.clone(),
        };
        Ok(Node { content, at: node.at.clone() })
    }

    /// A string that is one reference and nothing else takes the parameter's type.
    fn fill_text(&mut self, text: &str, node: &Node) -> Result<Content> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if before.ends_with('$') {
                filled.extend([before, "{"]);
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or_else(|| node.invalid("`${` is not closed; write `$${` for those two characters"))?;
            let value = self.value(name, node)?;
            if text.len() == name.len() + "${}".len() {
                return Ok(value.content);
            }
            filled.extend([
                before,
                value.text().map_err(|_| node.invalid(format_args!("`{name}` is not text, so it must stand alone")))?,
            ]);
            rest = after;
        }
        Ok(Content::Text(filled + rest))
    }

    fn value(&mut self, name: &str, node: &Node) -> Result<Node> {
        let Some(content) = self.by_name.get(name) else {
            let advice = match name {
                "ENV" => "; set `environment` in the host's config".into(),
                _ => suggestion(name, self.by_name.keys().map(String::as_str))
                    .unwrap_or("; declare it under `parameters`".into()),
            };
            return Err(node.invalid(format_args!("`${{{name}}}` has no value{advice}")));
        };
        let value = Node { content: content.clone(), at: node.at.clone() };
        // Parameters that nest each other would otherwise grow without bound, in size or in depth.
        let fits = value.depth() <= crate::document::MAX_DEPTH;
        self.room = (self.room.checked_sub(value.approximate_size()).filter(|_| fits))
            .ok_or_else(|| node.at.exceeded(Limit::FileSize, "parameters make the manifest too large"))?;
        Ok(value)
    }
}
