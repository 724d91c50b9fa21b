//! The stages that filter, change or multiply a message by a query or by expressions.

use super::interface::{Key, Message, Stage, changing, stateless};
use crate::compiler::{Compiled, Compiler};
use crate::failure::{Failure, Result};
use crate::scope::Scope;
use crate::value::{Marker, Path, Value};

impl Compiler<'_> {
    pub(super) fn match_stage(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let query = self.query(body)?;
        Ok(stateless(move |message, run| {
            let fits = query.fits(Some(&message.value), &mut Scope::new(&message.value, run.host))?;
            if fits { run.pass(message) } else { Ok(()) }
        }))
    }

    pub(super) fn set(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let fields = self.each_member(body, |this, name, value| Ok((Path::dotted(name), this.expression(value)?)))?;
        Ok(changing(move |message, host| {
            // The scope must be gone before the message changes, or that would be copied.
            let values: Vec<_> = {
                let mut scope = Scope::new(&message.value, host);
                fields.iter().map(|(_, expression)| expression.evaluate(&mut scope)).collect::<Result<_>>()?
            };
            for ((path, _), value) in fields.iter().zip(values) {
                if Marker::Remove.is(&value) {
                    path.remove(&mut message.value)
                } else {
                    path.set(&mut message.value, value)
                }
            }
            Ok(())
        }))
    }

    pub(super) fn unset(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let paths = if body.as_array().is_some() { self.each(body, Self::path)? } else { vec![self.path(body)?] };
        Ok(changing(move |message, _| {
            paths.iter().for_each(|path| path.remove(&mut message.value));
            Ok(())
        }))
    }

    pub(super) fn replace_with(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let replacement = self.expression(body)?;
        Ok(changing(move |message, host| {
            if let object @ Value::Object(_) = replacement.on(&message.value, host)? {
                message.replace(object);
            }
            Ok(())
        }))
    }

    pub(super) fn set_key(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let key = self.expression(body)?;
        Ok(changing(move |message, host| {
            match key.on(&message.value, host)? {
                Value::Null => return Err(Failure::new("the key is null")),
                key => message.key = Key::New(Some(key.to_key())),
            }
            Ok(())
        }))
    }

    pub(super) fn validate(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let validator = self.validator(body)?;
        Ok(changing(move |message, host| {
            let errors = validator.errors(&message.value, host)?;
            if !errors.is_empty() {
                message.value.make_object().extend([("_error".into(), true.into()), ("errors".into(), errors.into())]);
            }
            Ok(())
        }))
    }

    pub(super) fn unwind(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let body = &if body.as_str().is_some() { Value::object([("path", body.clone())]) } else { body.clone() };
        self.expect_fields(body, &["path", "includeArrayIndex", "preserveNullAndEmptyArrays", "newIds"])?;
        let path = self.required(body, "path", Self::field_path)?;
        let index_path = self.optional(body, "includeArrayIndex", Self::path)?;
        let preserves = body.member("preserveNullAndEmptyArrays").is_true();
        let has_new_ids = body.member("newIds").is_true();

        let set_index =
            move |value: &mut Value, index: Value| index_path.iter().for_each(|it| it.set(value, index.clone()));
        Ok(stateless(move |mut message, run| {
            let array = path.find(&message.value).cloned().unwrap_or_default();
            let items = array.as_array().unwrap_or_default();
            if items.is_empty() && preserves {
                set_index(&mut message.value, Value::Null);
                return run.pass(message);
            }
            for (index, item) in items.iter().enumerate() {
                let mut each = message.clone();
                if let Some(field) = path.find_mut(&mut each.value) {
                    *field = item.clone();
                }
                set_index(&mut each.value, index.into());
                run.pass(if has_new_ids { with_new_id(each.value) } else { each })?;
            }
            Ok(())
        }))
    }

    fn path(&mut self, written: &Value) -> Compiled<Path> {
        self.text(written).map(|text| Path::dotted(&text))
    }

    fn field_path(&mut self, written: &Value) -> Compiled<Path> {
        match self.text(written)?.strip_prefix('$') {
            Some(dotted) => Ok(Path::dotted(dotted)),
            None => self.refuse(format_args!("{} needs a field, such as `$lines`", self.subject())),
        }
    }
}

fn with_new_id(mut value: Value) -> Message {
    let id = uuid::Uuid::new_v4().to_string();
    value.make_object().insert("_id".into(), id.as_str().into());
    Message::keyed(value, id.into())
}
