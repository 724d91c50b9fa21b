//! Makes flat lists of parts and of stages, whose entries may be files and includes.

use serde_json::Value;

use super::fill::Syntax;
use super::parameters::Scope;
use super::resolver::Resolver;
use crate::config::MASK;
use crate::document::{Content, Fields, Node, Result};
use crate::manifest::named_files::is_path_with;

/// The files that make a `reducer` a pipeline.
const PIPELINE_EXTENSIONS: &[&str] = &["yaml", "yml", "json"];

/// A part or a stage as it is written.
struct Entry {
    node: Node,
    scope: Scope,
    /// It is in a value from the config.
    is_secret: bool,
}

impl Resolver<'_> {
    /// Gives the list, and what is shown of it.
    pub fn parts(&mut self, written: &Node, scope: &Scope) -> Result<(Node, Value)> {
        let (mut parts, mut shown) = (Vec::new(), Vec::new());
        self.visit_entries(written, scope, false, &mut |this, Entry { node, scope, is_secret }| {
            let (part, masked) = this.part(&node, &scope)?;
            parts.push(part);
            shown.push(if is_secret { MASK.into() } else { masked });
            Ok(())
        })?;
        Ok((written.at.list(parts), shown.into()))
    }

    fn part(&mut self, written: &Node, scope: &Scope) -> Result<(Node, Value)> {
        let Content::Map(entries) = &written.content else { return Ok((written.clone(), written.to_json())) };
        let (mut fields, mut shown) = (Vec::new(), serde_json::Map::new());
        for (name, value) in entries {
            let uses_before = self.secret_uses;
            let (filled, masked) = match name.as_str() {
                _ if value.is_null() => (value.clone(), Value::Null),
                "pipeline" | "preprocessor" => (self.pipeline(value, scope)?, value.to_json()),
                "reducer" => (self.reducer(value, scope)?, value.to_json()),
                "commands" => (self.commands(value, scope)?, value.to_json()),
                _ => {
                    let (filled, masked) = self.fill_and_mask(value, scope, Syntax::Manifest)?;
                    fields.push((name.clone(), filled));
                    shown.insert(name.clone(), masked);
                    continue;
                }
            };
            // What a file has is not shown, but a deployer must know whether it depends on the hosts' config.
            fields.push((name.clone(), filled));
            shown.insert(name.clone(), if self.secret_uses > uses_before { MASK.into() } else { masked });
        }
        Ok((Node { content: Content::Map(fields), at: written.at.clone() }, shown.into()))
    }

    /// They are a map or a list.
    fn commands(&mut self, written: &Node, scope: &Scope) -> Result<Node> {
        let (mut commands, scope) = self.fill_if_text(written, scope)?;
        let each: Vec<&mut Node> = match &mut commands.content {
            Content::Map(entries) => entries.iter_mut().map(|(_, command)| command).collect(),
            Content::List(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        };
        for command in each {
            let (filled, scope) = self.fill_if_text(command, &scope)?;
            *command = filled;
            let Content::Map(fields) = &mut command.content else { continue };
            for (name, value) in fields.iter_mut().filter(|(_, value)| !value.is_null()) {
                *value = match name.as_str() {
                    "preprocessor" => self.pipeline(value, &scope)?,
                    "reducer" => self.reducer(value, &scope)?,
                    "validator" => {
                        self.fill(value, &scope, Syntax::Pipeline).and_then(|it| self.validator(&it, &scope))?
                    }
                    _ => self.fill(value, &scope, Syntax::Manifest)?,
                };
            }
        }
        Ok(commands)
    }

    /// Any text but the name of a pipeline's file is a script, or the name of one.
    fn reducer(&mut self, written: &Node, scope: &Scope) -> Result<Node> {
        let (reducer, scope) = self.fill_if_text(written, scope)?;
        match reducer.text() {
            Ok(text) if !is_path_with(text, PIPELINE_EXTENSIONS) => Ok(reducer),
            _ => self.pipeline(&reducer, &scope),
        }
    }

    fn pipeline(&mut self, written: &Node, scope: &Scope) -> Result<Node> {
        let mut stages = Vec::new();
        self.visit_entries(written, scope, false, &mut |this, Entry { node, scope, .. }| {
            let mut stage = this.fill(&node, &scope, Syntax::Pipeline)?;
            if let Content::Map(fields) = &mut stage.content
                && let Some((_, validator)) = fields.iter_mut().find(|(name, _)| name == "$validate")
            {
                *validator = this.validator(validator, &scope)?;
            }
            stages.push(stage);
            Ok(())
        })?;
        Ok(written.at.list(stages))
    }

    /// Text may be a reference to anything, so it must be filled in before its kind is known. Gives the scope for it.
    fn fill_if_text(&mut self, node: &Node, scope: &Scope) -> Result<(Node, Scope)> {
        match node.content {
            Content::Text(_) => Ok((self.fill(node, scope, Syntax::Manifest)?, scope.for_nodes(true))),
            _ => Ok((node.clone(), scope.clone())),
        }
    }

    fn visit_entries(
        &mut self,
        written: &Node,
        scope: &Scope,
        is_secret: bool,
        visit: &mut dyn FnMut(&mut Self, Entry) -> Result<()>,
    ) -> Result<()> {
        let uses_before = self.secret_uses;
        let (node, scope) = self.fill_if_text(written, scope)?;
        let is_secret = is_secret || self.secret_uses > uses_before;

        let (file, scope) = match &node.content {
            Content::List(items) => {
                return items.iter().try_for_each(|it| self.visit_entries(it, &scope, is_secret, visit));
            }
            Content::Text(_) => (node, scope),
            Content::Map(fields) if fields.iter().any(|(name, _)| name == "include") => self.include(&node, &scope)?,
            // A stand-in is a number, and may stand for anything.
            Content::Literal(_) if is_secret && self.stand_ins > 0 => return Ok(()),
            _ => return visit(self, Entry { node, scope, is_secret }),
        };
        let files = self.files;
        files.with_document(&file, |root| {
            // YAML takes most other files for one long text, which is no file's name.
            if root.text().is_ok_and(|text| !is_path_with(text, PIPELINE_EXTENSIONS) && !text.contains("${")) {
                return Err(root.at.invalid("this is plain text; expected a part or a stage, or a list of them"));
            }
            self.visit_entries(&root, &scope.for_nodes(false), is_secret, visit)
        })
    }

    /// Gives the file of `{include: {file, parameters}}`, and the scope for it.
    fn include(&mut self, entry: &Node, scope: &Scope) -> Result<(Node, Scope)> {
        let include = Fields::strict(entry, &["include"])?.required("include", Ok)?;
        let (include, scope) = self.fill_if_text(include, scope)?;
        if include.text().is_ok() {
            return Ok((include, scope));
        }

        let fields = Fields::strict(&include, &["file", "parameters"])?;
        let inner = match fields.node("parameters") {
            Some(parameters) => {
                let (parameters, scope) = self.fill_if_text(parameters, &scope)?;
                self.declare(parameters.entries()?, &scope)?
            }
            None => scope.clone(),
        };
        let file =
            fields.required("file", |file| self.fill(file, &inner.for_nodes(scope.is_filled), Syntax::Manifest))?;
        Ok((file, inner))
    }
}
