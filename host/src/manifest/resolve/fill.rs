//! Puts the parameters' values in for the references in a tree.

use std::collections::HashSet;

use serde_json::Value;

use super::parameters::Scope;
use super::reference::Reference;
use super::resolver::Resolver;
use crate::config::MASK;
use crate::document::{Content, Node, Result};

/// What a tree is part of, which decides where references can stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// They stand in values, and `$${` is the two characters `${`.
    Manifest,
    /// They stand in the outermost keys too.
    Topics,
    /// They stand in all keys too, and `$${NAME}` is a dollar sign and the value. Validators have this too.
    Pipeline,
}

/// How one tree is filled.
#[derive(Clone, Copy)]
struct Filling<'s> {
    scope: &'s Scope,
    syntax: Syntax,
    is_masked: bool,
}

impl Resolver<'_> {
    /// Copies a tree, with every reference filled in.
    pub fn fill(&mut self, node: &Node, scope: &Scope, syntax: Syntax) -> Result<Node> {
        self.filled(node, Filling { scope, syntax, is_masked: false })
    }

    /// As [`fill`](Self::fill), with a mask for each value from the config.
    pub fn mask(&mut self, node: &Node, scope: &Scope, syntax: Syntax) -> Result<Node> {
        self.filled(node, Filling { scope, syntax, is_masked: true })
    }

    pub fn fill_and_mask(&mut self, node: &Node, scope: &Scope, syntax: Syntax) -> Result<(Node, Value)> {
        Ok((self.fill(node, scope, syntax)?, self.mask(node, scope, syntax)?.to_json()))
    }

    fn filled(&mut self, node: &Node, filling: Filling) -> Result<Node> {
        let content = match &node.content {
            content if filling.scope.is_filled => content.clone(),
            Content::Text(text) => self.filled_text(text, node, filling)?,
            Content::List(items) => {
                Content::List(items.iter().map(|it| self.filled(it, filling)).collect::<Result<_>>()?)
            }
            Content::Map(entries) => Content::Map(self.filled_entries(entries, filling)?),
            Content::Null | Content::Literal(_) => node.content.clone(),
        };
        Ok(Node { content, at: node.at.clone() })
    }

    fn filled_entries(&mut self, entries: &[(String, Node)], filling: Filling) -> Result<Vec<(String, Node)>> {
        let inner =
            if filling.syntax == Syntax::Topics { Filling { syntax: Syntax::Manifest, ..filling } } else { filling };
        let mut filled = Vec::new();
        let mut names = HashSet::new();
        for (written, value) in entries {
            let name = match filling.syntax {
                Syntax::Manifest => written.clone(),
                _ => Node { content: self.filled_text(written, value, filling)?, at: value.at.clone() }.string()?,
            };
            if filling.syntax == Syntax::Pipeline && !filling.is_masked && !names.insert(name.clone()) {
                return Err(value.invalid(format_args!("`{name}` is given twice, once its parameters are filled in")));
            }
            filled.push((name, self.filled(value, inner)?));
        }
        Ok(filled)
    }

    /// A string that is one plain reference and nothing else takes the parameter's type.
    fn filled_text(&mut self, text: &str, node: &Node, filling: Filling) -> Result<Content> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after_opening)) = rest.split_once("${") {
            filled.push_str(before);
            // `$${` stands for `${`, of which `before` has the dollar sign.
            if before.ends_with('$') && filling.syntax != Syntax::Pipeline {
                filled.push('{');
                rest = after_opening;
                continue;
            }

            let Some((written, after_reference)) = after_opening.split_once('}') else {
                let advice =
                    if filling.syntax == Syntax::Pipeline { "" } else { "; write `$${` for those two characters" };
                return Err(node.invalid(format_args!("`${{` is not closed{advice}")));
            };
            rest = after_reference;

            let reference = Reference::parse(written, |name| filling.scope.get(name).is_some());
            let value = self.copy_value(&reference, node, filling)?;
            let stands_alone = text.len() == written.len() + "${}".len();
            match (value, reference.affixes) {
                (None, None) => {
                    let advice = match filling.scope.get(reference.name) {
                        Some(_) => format!("; `{}` has no such field", reference.name),
                        None => filling.scope.advice_for_unknown(reference.name),
                    };
                    return Err(node.invalid(format_args!("`${{{written}}}` has no value{advice}")));
                }
                (Some(value), None) if stands_alone => return Ok(value.content),
                (Some(value), affixes) if affixes.is_none() || !value.is_null() => {
                    let not_text = |_| node.invalid(format_args!("`{written}` is not text, so it must stand alone"));
                    let (before, after) = affixes.unwrap_or_default();
                    filled.extend([before, value.text().map_err(not_text)?, after]);
                }
                _ => {}
            }
        }
        filled.push_str(rest);
        Ok(Content::Text(filled))
    }

    /// Gives the value for a reference in `node`, and counts it against the limit.
    fn copy_value(&mut self, reference: &Reference, node: &Node, filling: Filling) -> Result<Option<Node>> {
        let Some(parameter) = filling.scope.get(reference.name) else { return Ok(None) };
        let field = reference.field.filter(|_| !parameter.is_stand_in);
        let find = |whole: &'_ Node| field.map_or(Some(whole), |field| whole.find(field)).map(|it| it.content.clone());
        let Some(real) = find(&parameter.real) else { return Ok(None) };

        let real = Node { content: real, at: node.at.clone() };
        if filling.is_masked {
            let content = find(&parameter.masked).unwrap_or_else(|| Content::Text(MASK.into()));
            return Ok(Some(Node { content, ..real }));
        }
        self.count_copy(&real, "parameters")?;
        self.secret_uses += usize::from(parameter.is_secret);
        Ok(Some(real))
    }
}
