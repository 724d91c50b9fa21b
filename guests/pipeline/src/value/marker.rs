//! The variables whose values tell a stage what to do.
//!
//! Each is a string that is known by its address, so that no text in a message can pass for one.

use std::rc::Rc;

use super::tree::Value;

const NAMES: [&str; 4] = ["$$REMOVE", "$$KEEP", "$$DESCEND", "$$PRUNE"];

thread_local! {
    static STRINGS: [Rc<str>; 4] = NAMES.map(Rc::from);
}

/// In the order of [`NAMES`]. No stage looks for `$$PRUNE`, since any other value prunes too.
#[derive(Clone, Copy)]
pub enum Marker {
    Remove,
    Keep,
    Descend,
}

impl Marker {
    /// The value of such as `$$REMOVE`.
    pub fn value_of(variable: &str) -> Option<Value> {
        let index = NAMES.iter().position(|name| *name == variable)?;
        Some(STRINGS.with(|strings| Value::String(strings[index].clone())))
    }

    pub fn is(self, value: &Value) -> bool {
        matches!(value, Value::String(text) if STRINGS.with(|strings| Rc::ptr_eq(text, &strings[self as usize])))
    }
}
