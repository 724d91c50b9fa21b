//! Gives parameters their values, from the manifest or from the host's config.

use std::collections::HashMap;

use serde::de::IgnoredAny;

use super::fill::Syntax;
use super::parameters::{Parameter, Scope};
use super::reference::Reference;
use super::resolver::Resolver;
use crate::document::{Content, Location, Node, Result, yaml};
use crate::manifest::sort::{self, Cycle};

/// A parameter whose value starts with this takes its value from the host's config.
const CONFIG_PREFIX: &str = "config:";
/// With this, the config's text is read as JSON.
const JSON_CONFIG_PREFIX: &str = "config-json:";

impl Resolver<'_> {
    /// Each may use any other. One that names itself means the parameter that it hides.
    pub fn declare(&mut self, declared: &[(String, Node)], outer: &Scope) -> Result<Scope> {
        let indexes: HashMap<_, _> = declared.iter().enumerate().map(|(index, (name, _))| (&**name, index)).collect();
        let is_declared = |name: &str| indexes.contains_key(name) || outer.get(name).is_some();
        let uses_of = |(own_name, given): &(String, Node)| {
            let names = references_in(given).into_iter().map(|written| Reference::parse(written, is_declared).name);
            names.filter(|name| name != own_name).filter_map(|name| indexes.get(name).copied()).collect()
        };
        let order = sort::topological(&Vec::from_iter(declared.iter().map(uses_of))).map_err(|Cycle(cycle)| {
            let names = Vec::from_iter(cycle.iter().map(|&index| declared[index].0.as_str())).join(" uses ");
            declared[cycle[0]].1.invalid(format_args!("the parameters form a cycle: {names}"))
        })?;

        let mut scope = outer.with_new_level();
        for (name, given) in order.into_iter().map(|index| &declared[index]) {
            let parameter = self.parameter(name, given, &scope)?;
            scope.insert(name, parameter);
        }
        Ok(scope)
    }

    fn parameter(&mut self, name: &str, given: &Node, scope: &Scope) -> Result<Parameter> {
        let uses_before = self.secret_uses;
        let real = self.fill(given, scope, Syntax::Manifest)?;
        let is_from_config = |prefix: &&str| given.text().is_ok_and(|text| text.starts_with(*prefix));
        let Some(prefix) = [CONFIG_PREFIX, JSON_CONFIG_PREFIX].into_iter().find(is_from_config) else {
            let masked = self.mask(given, scope, Syntax::Manifest)?;
            return Ok(Parameter { real, masked, is_secret: self.secret_uses > uses_before, is_stand_in: false });
        };

        let path = &real.text()?[prefix.len()..];
        let Some(value) = self.config.parameter(self.application, path) else {
            return self.stand_in(name, path, given);
        };
        self.secrets = self.secrets.and_value(value);
        self.config_values.push((path.to_owned(), value.to_json()));

        let mut value = value.clone();
        if let (JSON_CONFIG_PREFIX, Content::Text(text)) = (prefix, &value.content) {
            let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
            let parsed = is_json.then(|| yaml::parse(&format!("[{text}]"), &given.at.file, 0).ok()).flatten();
            let not_json = || given.invalid(format_args!("the config's {path} is not JSON, so `{name}` has no value"));
            value = parsed.and_then(|list| list.list().ok()?.first().cloned()).ok_or_else(not_json)?;
            self.secrets = self.secrets.and_value(&value);
        }
        move_to(&mut value, &given.at);
        Ok(Parameter::from_config(value.content, &given.at))
    }

    fn stand_in(&mut self, name: &str, path: &str, given: &Node) -> Result<Parameter> {
        if !self.config.allows_stand_ins {
            let scopes = self.config.parameter_scopes(self.application);
            let entries: Vec<_> = scopes.iter().map(|scope| format!("{scope}.{path}")).collect();
            return Err(given.invalid(format_args!(
                "the host's config has neither {}, so the parameter `{name}` has no value",
                entries.join(" nor ")
            )));
        }
        // A number passes for a name, a size and a duration.
        self.stand_ins += 1;
        let parameter = Parameter::from_config(Content::Literal(self.stand_ins.to_string()), &given.at);
        Ok(Parameter { is_stand_in: true, ..parameter })
    }
}

/// What stands between the braces of each reference in a tree.
fn references_in(node: &Node) -> Vec<&str> {
    match &node.content {
        Content::Text(text) => {
            let openings = text.match_indices("${").filter(|(start, _)| !text[..*start].ends_with('$'));
            let mut end = 0;
            let unread = |(start, _): (usize, &str)| {
                let written = text.get(start + "${".len()..).filter(|_| start >= end)?.split('}').next()?;
                end = start + "${".len() + written.len();
                Some(written)
            };
            openings.filter_map(unread).collect()
        }
        Content::List(items) => items.iter().flat_map(references_in).collect(),
        Content::Map(entries) => entries.iter().flat_map(|(_, value)| references_in(value)).collect(),
        Content::Null | Content::Literal(_) => Vec::new(),
    }
}

/// A file that a value from the config names is then found from the manifest's folder.
fn move_to(node: &mut Node, at: &Location) {
    node.at = at.clone();
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(|item| move_to(item, at)),
        Content::Map(entries) => entries.iter_mut().for_each(|(_, value)| move_to(value, at)),
        _ => {}
    }
}
