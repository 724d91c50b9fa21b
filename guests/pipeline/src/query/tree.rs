//! A compiled query, and how it is run.

use super::check::Check;
use crate::failure::Result;
use crate::scope::{Expression, Scope};
use crate::value::{Path, Value};

/// A test of a subject, which is a message, a field or an element.
pub enum Query {
    All(Vec<Query>),
    Any(Vec<Query>),
    Not(Box<Query>),
    /// The field is the subject of the inner query.
    Field(Path, Box<Query>),
    Check(Check),
    /// A check whose operand and options are expressions.
    ComputedCheck {
        operator: String,
        operand: Expression,
        options: Expression,
    },
    /// `$expr`, which reads the scope's current value whatever the subject is.
    Expression(Expression),
    /// The subject is an array, of which an element fits.
    AnyElement(Box<Query>),
    /// The subject is the scope's current value in the inner query.
    AsCurrent(Box<Query>),
    Traced(Box<Query>),
}

impl Query {
    /// A field that is missing is no subject.
    pub fn fits(&self, subject: Option<&Value>, scope: &mut Scope) -> Result<bool> {
        match self {
            Self::All(queries) => Ok(!any(queries, |query| Ok(!query.fits(subject, scope)?))?),
            Self::Any(queries) => any(queries, |query| query.fits(subject, scope)),
            Self::Not(query) => Ok(!query.fits(subject, scope)?),
            Self::Field(path, query) => query.fits(subject.and_then(|subject| path.find(subject)), scope),
            Self::Check(check) => check.fits(subject),
            Self::ComputedCheck { operator, operand, options } => {
                match Check::new(operator, &operand.evaluate(scope)?, &options.evaluate(scope)?) {
                    Ok(check) => check.fits(subject),
                    Err(failure) if operator == "$regex" => Err(failure),
                    // As in any expression, an operand of the wrong type makes a comparison false.
                    Err(_) => Ok(false),
                }
            }
            Self::Expression(expression) => Ok(expression.evaluate(scope)?.is_true()),
            Self::AnyElement(query) => {
                any(subject.and_then(Value::as_array).unwrap_or_default(), |item| query.fits(Some(item), scope))
            }
            Self::AsCurrent(query) => scope.at(subject.unwrap_or(&Value::Null), |scope| query.fits(subject, scope)),
            Self::Traced(query) => query.fits(subject, scope).inspect(|&fits| scope.host.trace(&fits.into())),
        }
    }
}

fn any<T>(items: &[T], mut test: impl FnMut(&T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}
