//! `$log` and `$trace`, which write to the application's log and pass the message on.

use super::interface::{Stage, changing};
use crate::compiler::{Compiled, Compiler};
use crate::host::Level;
use crate::value::{Object, Value};

impl Compiler<'_> {
    pub(super) fn log(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let text = self.required(body, "message", Self::expression)?;
        let level = self.expression_or_null(body, "level")?;
        let attributes = self.expression_or_null(body, "attributes")?;
        Ok(changing(move |message, host| {
            let Some(level) = level_named(&level.on(&message.value, host)?) else { return Ok(()) };
            let (text, attributes) = (text.on(&message.value, host)?, attributes.on(&message.value, host)?);
            host.log(level, &text, attributes.as_object().unwrap_or(&Object::default()));
            Ok(())
        }))
    }

    pub(super) fn trace_stage(&mut self, body: &Value) -> Compiled<Box<dyn Stage>> {
        let traced = self.expression(&if body.is_null() { "$$ROOT".into() } else { body.clone() })?;
        Ok(changing(move |message, host| traced.on(&message.value, host).map(|value| host.trace(&value))))
    }
}

/// Any other value stands for `INFO`. Gives none for `OFF`.
fn level_named(name: &Value) -> Option<Level> {
    Some(match name.as_str().unwrap_or_default().to_ascii_uppercase().as_str() {
        "FINEST" | "TRACE" | "ALL" => Level::Finest,
        "FINER" => Level::Finer,
        "FINE" | "DEBUG" => Level::Fine,
        "CONFIG" => Level::Config,
        "WARNING" | "WARN" => Level::Warning,
        "SEVERE" | "ERROR" => Level::Severe,
        "OFF" => return None,
        _ => Level::Info,
    })
}
