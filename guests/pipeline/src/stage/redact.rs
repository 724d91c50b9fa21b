//! `$redact`, which decides about a message and each object in it.

use super::interface::{Message, Stage, stateless};
use crate::compiler::{Compiled, Compiler};
use crate::failure::Result;
use crate::scope::{Expression, Scope};
use crate::value::{Marker, Object, Value};

impl Compiler<'_> {
    pub(super) fn redact(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let decision = self.expression(body)?;
        Ok(stateless(move |message, run| {
            let redacted = redacted(&message.value, &decision, &mut Scope::new(&message.value, run.host))?;
            redacted.map_or(Ok(()), |value| run.pass(Message { value, ..message }))
        }))
    }
}

/// Gives none for an object that is removed.
fn redacted(value: &Value, decision: &Expression, scope: &mut Scope) -> Result<Option<Value>> {
    let members = match value {
        Value::Object(members) => members,
        Value::Array(items) => {
            let kept = items.iter().filter_map(|item| redacted(item, decision, scope).transpose());
            return kept.collect::<Result<Value>>().map(Some);
        }
        scalar => return Ok(Some(scalar.clone())),
    };

    let decided = scope.at(value, |scope| decision.evaluate(scope))?;
    if !Marker::Descend.is(&decided) {
        return Ok(Marker::Keep.is(&decided).then(|| value.clone()));
    }
    let mut kept = Object::default();
    for (name, inner) in members.iter() {
        kept.extend(redacted(inner, decision, scope)?.map(|inner| (name.clone(), inner)));
    }
    Ok(Some(kept.into()))
}
