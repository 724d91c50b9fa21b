//! What an expression can see, and an expression that is ready to run.

use std::rc::Rc;

use crate::failure::Result;
use crate::host::Host;
use crate::value::Value;

/// The message and the variables of one evaluation.
pub struct Scope<'a> {
    pub host: &'a mut dyn Host,
    /// `$$ROOT`.
    pub root: Value,
    /// What a field path starts from. It is the root, except in `$redact` and `$elemMatch`.
    pub current: Value,
    /// The innermost is last.
    variables: Vec<(Rc<str>, Value)>,
}

impl<'a> Scope<'a> {
    pub fn new(message: &Value, host: &'a mut dyn Host) -> Self {
        Self { host, root: message.clone(), current: message.clone(), variables: Vec::new() }
    }

    pub fn variable(&self, name: &str) -> Option<&Value> {
        self.variables.iter().rev().find(|(known, _)| **known == *name).map(|(_, value)| value)
    }

    /// Evaluates an expression with further variables.
    pub fn evaluate_with(
        &mut self,
        variables: impl IntoIterator<Item = (Rc<str>, Value)>,
        expression: &Expression,
    ) -> Result<Value> {
        let count_before = self.variables.len();
        self.variables.extend(variables);
        let value = expression.evaluate(self);
        self.variables.truncate(count_before);
        value
    }

    /// Does some work in which field paths start from another value.
    pub fn at<T>(&mut self, current: &Value, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.current, current.clone());
        let result = work(self);
        self.current = before;
        result
    }
}

type Evaluate = dyn Fn(&mut Scope) -> Result<Value>;

/// A compiled expression.
pub enum Expression {
    Constant(Value),
    Computed(Box<Evaluate>),
}

impl Expression {
    pub fn new(evaluate: impl Fn(&mut Scope) -> Result<Value> + 'static) -> Self {
        Self::Computed(Box::new(evaluate))
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    pub fn evaluate(&self, scope: &mut Scope) -> Result<Value> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Computed(evaluate) => evaluate(scope),
        }
    }

    /// Evaluates it in a scope of its own.
    pub fn on(&self, message: &Value, host: &mut dyn Host) -> Result<Value> {
        self.evaluate(&mut Scope::new(message, host))
    }
}

pub fn evaluate_all(expressions: &[Expression], scope: &mut Scope) -> Result<Vec<Value>> {
    expressions.iter().map(|expression| expression.evaluate(scope)).collect()
}
