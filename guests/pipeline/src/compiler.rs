//! Keeps track of where in a program the compiling is. Each language adds its own functions to the [`Compiler`].

use std::fmt::Display;

use crate::host::Loader;
use crate::value::{Object, Value};

/// Programs are compiled and run by recursion, so their depth is bounded.
const MAX_DEPTH: usize = 200;

pub type Compiled<T> = Result<T, Refusal>;

/// Why a program cannot run.
#[derive(Debug)]
pub struct Refusal {
    /// The names and indexes that lead to the mistake. The host finds its line by them.
    pub path: Vec<String>,
    pub problem: String,
}

pub struct Compiler<'a> {
    pub loader: &'a mut dyn Loader,
    /// The file and line of the stage in hand.
    pub at: String,
    path: Vec<String>,
}

impl<'a> Compiler<'a> {
    pub fn new(loader: &'a mut dyn Loader) -> Self {
        Self { loader, at: String::new(), path: Vec::new() }
    }

    pub fn refusal(&self, problem: impl Display) -> Refusal {
        Refusal { path: self.path.clone(), problem: problem.to_string() }
    }

    pub fn refuse<T>(&self, problem: impl Display) -> Compiled<T> {
        Err(self.refusal(problem))
    }

    pub fn warn(&mut self, problem: impl Display) {
        self.loader.warn(&format!("{}: {problem}", self.at));
    }

    /// The innermost stage or operator, for a message about its argument.
    pub fn subject(&self) -> String {
        format!("`{}`", self.path.iter().rfind(|step| step.starts_with('$')).map_or("it", String::as_str))
    }

    /// Compiles a member or an element of the value in hand.
    pub fn within<T>(&mut self, step: impl Display, compile: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        if self.path.len() == MAX_DEPTH {
            return self.refuse(format_args!("this is nested more than {MAX_DEPTH} deep"));
        }
        self.path.push(step.to_string());
        let compiled = compile(self);
        self.path.pop();
        compiled
    }

    /// Compiles each element of a list.
    pub fn each<T>(&mut self, list: &Value, compile: impl Fn(&mut Self, &Value) -> Compiled<T>) -> Compiled<Vec<T>> {
        let Some(items) = list.as_array() else { return self.refuse_kind("a list", list) };
        items.iter().enumerate().map(|(index, item)| self.within(index, |this| compile(this, item))).collect()
    }

    /// Compiles each member of an object.
    pub fn each_member<T>(
        &mut self,
        object: &Value,
        mut compile: impl FnMut(&mut Self, &str, &Value) -> Compiled<T>,
    ) -> Compiled<Vec<T>> {
        let members = self.object(object)?;
        members.iter().map(|(name, value)| self.within(name, |this| compile(this, name, value))).collect()
    }

    pub fn refuse_kind<T>(&self, wanted: &str, found: &Value) -> Compiled<T> {
        self.refuse(format_args!("{} needs {wanted} here, and has {}", self.subject(), found.kind()))
    }

    pub fn object<'v>(&self, value: &'v Value) -> Compiled<&'v Object> {
        value.as_object().map_or_else(|| self.refuse_kind("an object", value), Ok)
    }

    pub fn text(&mut self, value: &Value) -> Compiled<String> {
        value.as_str().map_or_else(|| self.refuse_kind("text", value), |text| Ok(text.into()))
    }

    /// Warns of an object's other members. JSON Streams ignores those, so they are not refused.
    pub fn expect_fields(&mut self, object: &Value, known: &[&str]) -> Compiled<()> {
        for name in self.object(object)?.keys().filter(|name| !known.contains(&&***name)) {
            self.warn(format_args!("{} ignores `{name}`; it has {}", self.subject(), known.join(", ")));
        }
        Ok(())
    }

    pub fn optional<T>(
        &mut self,
        object: &Value,
        name: &str,
        compile: impl FnOnce(&mut Self, &Value) -> Compiled<T>,
    ) -> Compiled<Option<T>> {
        self.object(object)?.get(name).map(|value| self.within(name, |this| compile(this, value))).transpose()
    }

    pub fn required<T>(
        &mut self,
        object: &Value,
        name: &str,
        compile: impl FnOnce(&mut Self, &Value) -> Compiled<T>,
    ) -> Compiled<T> {
        let compiled = self.optional(object, name, compile)?;
        compiled.ok_or_else(|| self.refusal(format_args!("{} needs `{name}`", self.subject())))
    }
}
