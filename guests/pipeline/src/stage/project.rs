//! `$project`, which either keeps and computes some fields, or drops some.

use std::rc::Rc;

use indexmap::IndexMap;

use super::interface::{Stage, changing};
use crate::compiler::{Compiled, Compiler};
use crate::expression::call_of;
use crate::failure::Result;
use crate::scope::{Expression, Scope};
use crate::value::{Marker, Object, Path, Value};

/// A projection is run by recursion over the steps of its paths.
const MAX_PATH_STEPS: usize = 100;

/// What becomes of the members of one object.
#[derive(Default)]
struct Projection(IndexMap<Rc<str>, Field, foldhash::fast::RandomState>);

enum Field {
    Kept,
    Computed(Expression),
    Inner(Projection),
}

/// A path with what becomes of it. One that is dropped has no field.
type Rule = (Path, Option<Field>);

impl Compiler<'_> {
    pub(super) fn project(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let rules = self.rules(body, &Path::default())?;
        let is_id = |path: &Path| path.0 == ["_id".into()];
        let drops = |rule: &Rule| rule.1.is_none();
        let only_keeps_id = |(path, field): &Rule| is_id(path) && matches!(field, Some(Field::Kept));

        if rules.iter().any(drops) && rules.iter().all(|rule| drops(rule) || only_keeps_id(rule)) {
            let dropped: Vec<_> = rules.into_iter().filter(drops).map(|(path, _)| path).collect();
            return Ok(changing(move |message, _| {
                dropped.iter().for_each(|path| path.remove(&mut message.value));
                Ok(())
            }));
        }
        if rules.is_empty() {
            return self.refuse("`$project` needs at least one field");
        }

        let mut projection = Projection::default();
        if !rules.iter().any(|(path, _)| *path.0[0] == *"_id") {
            projection.0.insert("_id".into(), Field::Kept);
        }
        for (path, field) in rules {
            let name = path.0.join(".");
            match field {
                None if is_id(&path) => {}
                None => return self.refuse(format_args!("`$project` keeps some fields, so it cannot drop `{name}`")),
                Some(field) => {
                    let twice = || self.refusal(format_args!("`$project` has `{name}` twice, or within another field"));
                    projection.add(&path.0, field).ok_or_else(twice)?;
                }
            }
        }
        Ok(changing(move |message, host| {
            message.value = projection.apply(&message.value, &mut Scope::new(&message.value, host))?;
            Ok(())
        }))
    }

    /// An object that is no call stands for dotted paths.
    fn rules(&mut self, object: &Value, outer: &Path) -> Compiled<Vec<Rule>> {
        let rules = self.each_member(object, |this, name, value| {
            let path = Path([outer.0.clone(), Path::dotted(name).0].concat());
            if path.0.len() > MAX_PATH_STEPS {
                return this.refuse(format_args!("a path has at most {MAX_PATH_STEPS} steps"));
            }
            let field = match (value, value.as_integer()) {
                (Value::Bool(true), _) | (_, Some(1)) => Some(Field::Kept),
                (Value::Bool(false), _) | (_, Some(0)) => None,
                (Value::Object(inner), _) if !inner.is_empty() && call_of(value).is_none() => {
                    return this.rules(value, &path);
                }
                _ => Some(Field::Computed(this.expression(value)?)),
            };
            Ok(vec![(path, field)])
        })?;
        Ok(rules.into_iter().flatten().collect())
    }
}

impl Projection {
    /// Gives none if the path collides with another.
    fn add(&mut self, steps: &[Rc<str>], field: Field) -> Option<()> {
        let (name, rest) = steps.split_first()?;
        if rest.is_empty() {
            return self.0.insert(name.clone(), field).is_none().then_some(());
        }
        match self.0.entry(name.clone()).or_insert_with(|| Field::Inner(Self::default())) {
            Field::Inner(inner) => inner.add(rest, field),
            _ => None,
        }
    }

    fn computes(&self) -> bool {
        self.0.values().any(|field| match field {
            Field::Kept => false,
            Field::Computed(_) => true,
            Field::Inner(inner) => inner.computes(),
        })
    }

    /// A scalar has no fields, so it is left out unless some are computed in its place.
    fn gives_something_for(&self, value: &Value) -> bool {
        matches!(value, Value::Object(_) | Value::Array(_)) || self.computes()
    }

    /// Members stay in their order, and new ones follow.
    fn apply(&self, value: &Value, scope: &mut Scope) -> Result<Value> {
        if let Value::Array(items) = value {
            return items.iter().filter(|it| self.gives_something_for(it)).map(|it| self.apply(it, scope)).collect();
        }

        let present = value.as_object().into_iter().flatten();
        let present = present.filter_map(|(name, old)| Some((name, self.0.get(name)?, Some(old))));
        let missing = self.0.iter().filter(|(name, _)| value.get(name).is_none());

        let mut members = Object::default();
        for (name, field, old) in present.chain(missing.map(|(name, field)| (name, field, None))) {
            let new = match (field, old.unwrap_or(&Value::Null)) {
                (Field::Kept, _) => old.cloned(),
                (Field::Computed(expression), _) => {
                    Some(expression.evaluate(scope)?).filter(|it| !Marker::Remove.is(it))
                }
                (Field::Inner(inner), old) => {
                    inner.gives_something_for(old).then(|| inner.apply(old, scope)).transpose()?
                }
            };
            members.extend(new.map(|new| (name.clone(), new)));
        }
        Ok(members.into())
    }
}
