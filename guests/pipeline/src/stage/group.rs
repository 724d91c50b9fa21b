//! `$group`, and `$count` and `$bucket`, which are groups too. Each gives a group after every message that changes it.

use std::cmp::Ordering;
use std::rc::Rc;

use super::accumulators::Accumulator;
use super::interface::{Message, Run, Stage};
use super::store::Store;
use crate::compiler::{Compiled, Compiler};
use crate::expression::call_of;
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::scope::{Expression, Scope};
use crate::value::{Object, Value, compare_alike};

/// The key of the one group that has all messages.
const ALL: &str = "all";

struct Group {
    id: Id,
    fields: Vec<Field>,
    store: Store,
}

/// What a group's `_id` is.
enum Id {
    Computed(Expression),
    /// There is one group, whose `_id` is null.
    Null,
    /// There is one group, without an `_id`.
    Absent,
}

struct Field {
    name: Rc<str>,
    accumulator: Accumulator,
    input: Expression,
}

impl Compiler<'_> {
    pub(super) fn group(&mut self, body: &Value, store: Store) -> Compiled<Box<dyn Stage>> {
        let id = match self.required(body, "_id", Self::expression)? {
            Expression::Constant(_) => Id::Null,
            computed => Id::Computed(computed),
        };
        Ok(Box::new(Group { id, fields: self.accumulated_fields(body)?, store }))
    }

    pub(super) fn count(&mut self, body: &Value, store: Store) -> Compiled<Box<dyn Stage>> {
        Ok(Box::new(Group { id: Id::Absent, fields: vec![counter(&self.text(body)?)], store }))
    }

    pub(super) fn bucket(&mut self, body: &Value, store: Store) -> Compiled<Box<dyn Stage>> {
        self.expect_fields(body, &["groupBy", "boundaries", "default", "output", "_collection"])?;
        let value = self.required(body, "groupBy", Self::expression)?;
        let boundaries = self.required(body, "boundaries", Self::boundaries)?;
        let default = body.get("default").cloned();
        let fields = self.optional(body, "output", Self::accumulated_fields)?.unwrap_or_else(|| vec![counter("count")]);

        let id = Expression::new(move |scope| {
            let value = value.evaluate(scope)?;
            let is_past = |boundary| compare_alike(&value, boundary).is_some_and(Ordering::is_ge);
            let bucket = boundaries.windows(2).find(|pair| is_past(&pair[0]) && !is_past(&pair[1]));
            let id = bucket.map(|pair| &pair[0]).or(default.as_ref());
            id.cloned().ok_or_else(|| Failure::new("the value is in no bucket, and there is no `default`"))
        });
        Ok(Box::new(Group { id: Id::Computed(id), fields, store }))
    }

    fn boundaries(&mut self, written: &Value) -> Compiled<Vec<Value>> {
        let boundaries = written.as_array().unwrap_or_default();
        let rises = |pair: &[Value]| compare_alike(&pair[0], &pair[1]) == Some(Ordering::Less);
        if boundaries.len() < 2 || !boundaries.windows(2).all(rises) {
            return self.refuse("`boundaries` needs two or more numbers or strings, which rise");
        }
        Ok(boundaries.to_vec())
    }

    fn accumulated_fields(&mut self, object: &Value) -> Compiled<Vec<Field>> {
        let fields = self.each_member(object, |this, name, written| {
            if ["_id", "_collection"].contains(&name) {
                return Ok(None);
            }
            let Some((accumulator, input)) = call_of(written) else {
                return this.refuse(format_args!("`{name}` needs one accumulator, such as `{{ $sum: $total }}`"));
            };
            this.within(accumulator, |this| {
                let accumulator = Accumulator::named(accumulator).map_err(|problem| this.refusal(problem))?;
                Ok(Some(Field { name: name.into(), accumulator, input: this.expression(input)? }))
            })
        })?;
        Ok(fields.into_iter().flatten().collect())
    }
}

fn counter(name: &str) -> Field {
    Field { name: name.into(), accumulator: Accumulator::Count, input: Expression::Constant(Value::Null) }
}

impl Stage for Group {
    fn process(&self, message: Message, run: &mut Run) -> Result {
        let key = self.store.key_of(self, &message.value, run)?;
        let name = Store::name_for(&key);
        let stored = self.store.get(&name, run)?;

        let mut state = Object::default();
        let mut scope = Scope::new(&message.value, run.host);
        for Field { name, accumulator, input } in &self.fields {
            let before = stored.as_ref().map_or(Value::Null, |stored| stored.member(name).clone());
            state.insert(name.clone(), accumulator.add(before, input.evaluate(&mut scope)?)?);
        }
        let state = Value::from(state);
        if stored.as_ref() == Some(&state) {
            return Ok(());
        }

        self.store.set(&name, &state, run);
        run.pass(Message::keyed(self.result(&key, &state)?, key.to_key()))
    }

    fn state_key(&self, message: &Value, host: &mut dyn Host) -> Result<Value> {
        let Id::Computed(id) = &self.id else { return Ok(ALL.into()) };
        Some(id.on(message, host)?).filter(|id| !id.is_null()).ok_or_else(|| Failure::new("the group's `_id` is null"))
    }
}

impl Group {
    fn result(&self, key: &Value, state: &Value) -> Result<Value> {
        let mut result = Object::default();
        result.extend(match self.id {
            Id::Computed(_) => Some(("_id".into(), key.clone())),
            Id::Null => Some(("_id".into(), Value::Null)),
            Id::Absent => None,
        });
        for Field { name, accumulator, .. } in &self.fields {
            result.insert(name.clone(), accumulator.result(state.member(name))?);
        }
        Ok(result.into())
    }
}
