//! Gives a program the host's imports.

use std::fmt;

use weir_guest::serde_json::value::RawValue;
use weir_guest::{AttributeValue, Context, TimeBase};
use weir_pipeline::{Host, JqOutput, Level, Object, Result, Value};

use crate::filters::Filters;

pub struct Imports<'a, 'c> {
    pub cx: &'a mut Context<'c>,
    pub filters: &'a Filters,
}

impl Host for Imports<'_, '_> {
    fn now(&self) -> i64 {
        self.cx.now()
    }

    fn key(&self) -> Option<Vec<u8>> {
        self.cx.key()
    }

    fn log(&self, level: Level, message: &Value, attributes: &Object) {
        let level = match level {
            Level::Finest => weir_guest::Level::Finest,
            Level::Finer => weir_guest::Level::Finer,
            Level::Fine => weir_guest::Level::Fine,
            Level::Config => weir_guest::Level::Config,
            Level::Info => weir_guest::Level::Info,
            Level::Warning => weir_guest::Level::Warning,
            Level::Severe => weir_guest::Level::Severe,
        };
        let text = fmt::from_fn(|f| f.write_str(&message.to_text()));
        self.cx.log_with(level, text, attributes.iter().map(|(name, value)| (&**name, attribute(value))));
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.cx.state().get_bytes(key)
    }

    fn set(&mut self, key: &[u8], value: &[u8]) {
        self.cx.state().set_bytes(key, value, None);
    }

    fn delete(&mut self, key: &[u8]) {
        self.cx.state().delete(key);
    }

    fn set_timer(&mut self, name: &str, time: i64, payload: &Value) {
        let payload = RawValue::from_string(payload.to_json()).expect("a value's text is JSON");
        self.cx.timers().set(name, TimeBase::Clock, time, &payload).expect("JSON can be written");
    }

    fn cancel_timer(&mut self, name: &str) {
        self.cx.timers().cancel(name);
    }

    fn run_jq(&mut self, filter: usize, input: &Value, key: Option<&Value>) -> Result<Vec<JqOutput>> {
        self.filters.run(filter, input, key, self.cx)
    }
}

/// An array, an object and null become their JSON text.
fn attribute(value: &Value) -> AttributeValue {
    match value {
        Value::Bool(boolean) => (*boolean).into(),
        Value::Number(number) => number.to_integer().map_or(number.to_double().into(), AttributeValue::from),
        other => other.to_text().into_owned().into(),
    }
}
