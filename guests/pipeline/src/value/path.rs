//! Dotted paths and JSON pointers, which lead into a value.

use std::rc::Rc;

use super::tree::Value;

/// The steps to a value. Each is a member's name, or an index where it meets an array.
#[derive(Clone, Debug, Default)]
pub struct Path(pub Vec<Rc<str>>);

impl Path {
    /// Reads such as `lines.0.sku`.
    pub fn dotted(text: &str) -> Self {
        Self(text.split('.').map(Rc::from).collect())
    }

    /// Reads such as `/lines/0/sku`.
    pub fn of_pointer(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::default());
        }
        let steps = text.strip_prefix('/')?.split('/');
        Some(Self(steps.map(|step| step.replace("~1", "/").replace("~0", "~").into()).collect()))
    }

    pub fn to_pointer(&self) -> String {
        self.0.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect()
    }

    /// The path without its last step.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// It never maps over an array.
    pub fn find<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(value, |value, step| match value {
            Value::Array(items) => items.get(index(step)?),
            other => other.get(step),
        })
    }

    /// As [`find`](Self::find), for a value that is to be changed.
    pub fn find_mut<'v>(&self, value: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(value, |value, step| match value {
            Value::Array(items) => Rc::make_mut(items).get_mut(index(step)?),
            Value::Object(members) => Rc::make_mut(members).get_mut(step),
            _ => None,
        })
    }

    /// It makes objects on its way, over any scalar or array.
    pub fn set(&self, target: &mut Value, value: Value) {
        *self.0.iter().fold(target, |outer, step| outer.make_object().entry(step.clone()).or_default()) = value;
    }

    /// Where it crosses an array, the member is removed from every element.
    pub fn remove(&self, target: &mut Value) {
        remove(&self.0, target);
    }
}

fn index(step: &str) -> Option<usize> {
    step.bytes().all(|byte| byte.is_ascii_digit()).then(|| step.parse().ok()).flatten()
}

fn remove(steps: &[Rc<str>], target: &mut Value) {
    match (steps, target) {
        (_, Value::Array(items)) => Rc::make_mut(items).iter_mut().for_each(|item| remove(steps, item)),
        ([name], Value::Object(members)) => drop(Rc::make_mut(members).shift_remove(name)),
        ([name, rest @ ..], Value::Object(members)) => {
            if let Some(inner) = Rc::make_mut(members).get_mut(name) {
                remove(rest, inner);
            }
        }
        _ => {}
    }
}
