//! Makes a validator one tree that has only `conditions`, by putting in its includes, its macros and its references.

use std::collections::HashMap;
use std::rc::Rc;

use super::fill::Syntax;
use super::parameters::Scope;
use super::resolver::Resolver;
use crate::document::{Content, Fields, MAX_DEPTH, Node, Result};

const FIELDS: &[&str] = &["include", "macros", "conditions", "title", "description", "$comment"];

/// Macros by name, each with the macros that hold where it is written.
#[derive(Clone, Default)]
struct Macros(Rc<HashMap<String, Macro>>);

#[derive(Clone)]
struct Macro {
    value: Rc<Node>,
    /// Those that its validator has inherited. Its own ones are in `siblings`.
    inherited: Macros,
    siblings: Rc<HashMap<String, Rc<Node>>>,
}

/// Where in a validator the work is.
#[derive(Clone, Copy)]
struct Place<'a> {
    scope: &'a Scope,
    macros: &'a Macros,
    /// The macro whose value it is in, with its name.
    within: Option<(&'a str, &'a Macro)>,
    /// It counts macros too, so that it ends a cycle of them.
    depth: usize,
}

impl Place<'_> {
    /// A macro that names itself means the one that it hides.
    fn find_macro<'n>(&self, node: &'n Node) -> Option<(&'n str, Macro)> {
        let Content::Text(text) = &node.content else { return None };
        let name = text.strip_prefix('_')?.strip_suffix('_')?;
        let Some((own_name, own)) = self.within else { return Some((name, self.macros.0.get(name)?.clone())) };
        let sibling = own.siblings.get(name).map(|value| Macro { value: value.clone(), ..own.clone() });
        let inherited = own.inherited.0.get(name).cloned();
        Some((name, if name == own_name { inherited.or(sibling) } else { sibling.or(inherited) }?))
    }
}

impl Resolver<'_> {
    /// `written` is a validator or the name of its file. Its parameters have been filled in.
    pub fn validator(&mut self, written: &Node, scope: &Scope) -> Result<Node> {
        // A stand-in is a number, and may stand for anything.
        if self.stand_ins > 0 && matches!(written.content, Content::Literal(_)) {
            return Ok(with_conditions(Vec::new(), written));
        }
        self.nested_validator(written, Place { scope, macros: &Macros::default(), within: None, depth: 0 })
    }

    fn nested_validator(&mut self, written: &Node, place: Place) -> Result<Node> {
        Ok(with_conditions(self.conditions_and_macros(written, place)?.0, written))
    }

    fn conditions_and_macros(&mut self, written: &Node, place: Place) -> Result<(Vec<Node>, Macros)> {
        if written.text().is_ok() {
            let files = self.files;
            return files.with_document(written, |root| {
                root.entries()?;
                let root = self.fill(&root, &place.scope.for_nodes(false), Syntax::Pipeline)?;
                self.conditions_and_macros(&root, Place { macros: &Macros::default(), within: None, ..place })
            });
        }

        let fields = Fields::strict(written, FIELDS)?;
        let (mut conditions, mut macros) = (Vec::new(), place.macros.clone());
        for file in fields.node("include").map(|it| it.list().unwrap_or(std::slice::from_ref(it))).unwrap_or_default() {
            file.text()?;
            let (included, its_macros) = self.conditions_and_macros(file, place)?;
            conditions.extend(included);
            self.add_macros(&mut macros, its_macros.0.iter().map(|(name, it)| (name.clone(), it.clone())), file)?;
        }
        if let Some(own) = fields.node("macros") {
            let values = own.entries()?.iter().map(|(name, value)| (name.clone(), Rc::new(value.clone())));
            let (siblings, inherited): (Rc<HashMap<_, _>>, _) = (Rc::new(values.collect()), macros.clone());
            let to_macro = |value: &Rc<Node>| Macro {
                value: value.clone(),
                inherited: inherited.clone(),
                siblings: siblings.clone(),
            };
            self.add_macros(&mut macros, siblings.iter().map(|(name, value)| (name.clone(), to_macro(value))), own)?;
        }

        // A validator in a macro's value that has no macros of its own sees those of that macro.
        let is_unchanged = Rc::ptr_eq(&macros.0, &place.macros.0);
        let inner = Place { macros: &macros, within: place.within.filter(|_| is_unchanged), ..place };
        if let Some(list) = fields.node("conditions") {
            let list = self.expand(list, inner, Self::condition_list)?;
            conditions.extend_from_slice(list.list()?);
        }
        Ok((conditions, macros))
    }

    /// Adding may copy the map, which counts against the limit.
    fn add_macros(
        &mut self,
        macros: &mut Macros,
        added: impl Iterator<Item = (String, Macro)>,
        at: &Node,
    ) -> Result<()> {
        self.count_copy(&at.at.text(macros.0.keys().map(String::as_str).collect::<String>()), "macros")?;
        Rc::make_mut(&mut macros.0).extend(added);
        Ok(())
    }

    /// Replaces a macro's name by its value, and then has `read` go on with that.
    fn expand(&mut self, node: &Node, place: Place, read: fn(&mut Self, &Node, Place) -> Result<Node>) -> Result<Node> {
        if place.depth == MAX_DEPTH {
            return Err(node.invalid(format_args!("a macro uses itself, or this is nested more than {MAX_DEPTH} deep")));
        }
        let place = Place { depth: place.depth + 1, ..place };
        let Some((name, found)) = place.find_macro(node) else { return read(self, node, place) };
        self.count_copy(&found.value, "macros")?;
        self.expand(&found.value, Place { within: Some((name, &found)), ..place }, read)
    }

    fn condition_list(&mut self, list: &Node, place: Place) -> Result<Node> {
        map_children(list, |_, condition| self.expand(condition, place, Self::condition))
    }

    fn condition(&mut self, condition: &Node, place: Place) -> Result<Node> {
        map_children(condition, |name, test| {
            self.expand(test, place, if name.starts_with('$') { Self::plain } else { Self::test_of_field })
        })
    }

    /// It may be a validator, or a list of one.
    fn test_of_field(&mut self, test: &Node, place: Place) -> Result<Node> {
        match test.list() {
            Ok([_]) => map_children(test, |_, each| self.expand(each, place, Self::validator_or_plain)),
            _ => self.validator_or_plain(test, place),
        }
    }

    fn validator_or_plain(&mut self, test: &Node, place: Place) -> Result<Node> {
        let Ok(fields) = Fields::lenient(test) else { return self.plain(test, place) };
        if let Some(file) = fields.node("ref") {
            let file = self.expand(file, place, Self::plain)?;
            file.text()?;
            return self.nested_validator(&file, place);
        }
        let has_includes = fields.node("include").is_some_and(|files| files.list().is_ok());
        if fields.node("conditions").is_some() || has_includes {
            self.nested_validator(test, place)
        } else {
            self.plain(test, place)
        }
    }

    fn plain(&mut self, node: &Node, place: Place) -> Result<Node> {
        map_children(node, |_, child| self.expand(child, place, Self::plain))
    }
}

/// `change` gets each member with its name, or each element with none.
fn map_children(node: &Node, mut change: impl FnMut(&str, &Node) -> Result<Node>) -> Result<Node> {
    let content = match &node.content {
        Content::List(items) => Content::List(items.iter().map(|item| change("", item)).collect::<Result<_>>()?),
        Content::Map(entries) => {
            let changed = entries.iter().map(|(name, value)| Ok((name.clone(), change(name, value)?)));
            Content::Map(changed.collect::<Result<_>>()?)
        }
        other => other.clone(),
    };
    Ok(Node { content, at: node.at.clone() })
}

fn with_conditions(conditions: Vec<Node>, written: &Node) -> Node {
    written.at.map([("conditions", written.at.list(conditions))])
}
