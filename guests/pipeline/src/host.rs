//! What a program needs from outside.

use crate::failure::Result;
use crate::value::{Object, Value};

/// The host, while one message or timer is handled. `wit/` has the rules for each function.
pub trait Host {
    /// Milliseconds since the epoch.
    fn now(&self) -> i64;
    /// The input's key.
    fn key(&self) -> Option<Vec<u8>>;
    fn log(&self, level: Level, message: &Value, attributes: &Object);

    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;
    fn set(&mut self, key: &[u8], value: &[u8]);
    fn delete(&mut self, key: &[u8]);

    /// Timers go by the clock. Those of one time fire in the order of their names, which have 16 bytes.
    fn set_timer(&mut self, name: &str, time: i64, payload: &Value);
    fn cancel_timer(&mut self, name: &str);

    /// Runs a filter from [`Loader::compile_jq`]. With a `key`, that is `$key` in place of the input's.
    fn run_jq(&mut self, filter: usize, input: &Value, key: Option<&Value>) -> Result<Vec<JqOutput>>;
}

/// The host, while a program is compiled.
pub trait Loader {
    /// Gives a number by which the filter is run. `script` is as the host has sent it.
    fn compile_jq(&mut self, script: &Value, used_as: JqUse) -> std::result::Result<usize, String>;
    fn warn(&mut self, text: &str);
}

/// What becomes of a filter's outputs.
#[derive(Clone, Copy, PartialEq)]
pub enum JqUse {
    Messages,
    State,
    Value,
}

/// One output of a filter.
pub struct JqOutput {
    pub value: Value,
    pub route: Option<String>,
    /// What `setkey` has said, which may be that there is no key.
    pub key: Option<Option<Vec<u8>>>,
}

/// How much a log record matters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Finest,
    Finer,
    Fine,
    Config,
    Info,
    Warning,
    Severe,
}

impl dyn Host + '_ {
    /// Logs a value for one of the operators that are called `trace`.
    pub(crate) fn trace(&self, value: &Value) {
        self.log(Level::Info, value, &Object::default());
    }
}
