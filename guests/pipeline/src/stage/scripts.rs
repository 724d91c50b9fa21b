//! `$jslt` and `$jq`, which replace a message by what a script gives.

use super::interface::{Key, Stage, changing, stateless};
use crate::compiler::{Compiled, Compiler};
use crate::failure::{Failure, Result};
use crate::host::{JqOutput, JqUse};
use crate::value::Value;

impl Compiler<'_> {
    pub(super) fn jslt_stage(&mut self, script: &Value) -> Compiled<Box<dyn Stage>> {
        let script = self.jslt(script)?;
        Ok(changing(move |message, host| {
            message.replace(only_object(script.run(&message.value, host)?)?);
            Ok(())
        }))
    }

    pub(super) fn jq_stage(&mut self, script: &Value, used_as: JqUse) -> Compiled<Box<dyn Stage>> {
        let filter = self.jq(script, used_as)?;
        Ok(stateless(move |input, run| {
            let new_key = match &input.key {
                Key::Unchanged => None,
                Key::New(key) => Some(key.as_deref().map(|key| String::from_utf8_lossy(key).into_owned()).into()),
            };
            for JqOutput { value, route, key } in run.host.run_jq(filter, &input.value, new_key.as_ref())? {
                let mut output = input.clone();
                output.replace(only_object(value)?);
                output.key = key.map_or(output.key, Key::New);
                match route {
                    Some(route) => run.send(output, route.into())?,
                    None => run.pass(output)?,
                }
            }
            Ok(())
        }))
    }
}

fn only_object(result: Value) -> Result<Value> {
    match result {
        Value::Object(_) => Ok(result),
        other => Err(Failure::new(format_args!("the script has given {}, and a message is an object", other.kind()))),
    }
}
