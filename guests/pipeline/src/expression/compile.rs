//! Compiles an expression: a field, a variable, a call of an operator, or data with expressions in it.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::arguments::finish;
use super::table::{Operator, operator};
use crate::compiler::{Compiled, Compiler};
use crate::scope::{Expression, Scope, evaluate_all};
use crate::text::Pattern;
use crate::time::Instant;
use crate::value::{Marker, Object, Path, Value};

/// The name and the argument of an object whose only name starts with `$`.
pub fn call_of(value: &Value) -> Option<(&str, &Value)> {
    let members = value.as_object().filter(|members| members.len() == 1)?;
    members.first().filter(|(name, _)| name.starts_with('$')).map(|(name, argument)| (&**name, argument))
}

impl Compiler<'_> {
    pub fn expression(&mut self, written: &Value) -> Compiled<Expression> {
        if let Some((name, argument)) = call_of(written) {
            if let Some(call) = self.within(name, |this| this.call(name, argument))? {
                return Ok(call);
            }
            self.warn(format_args!("`{name}` is no operator in an expression, so it is plain data"));
        }
        match written {
            Value::String(text) => Ok(reference(text).unwrap_or_else(|| Expression::Constant(written.clone()))),
            Value::Array(_) => Ok(array_of(self.each(written, Self::expression)?)),
            Value::Object(members) => {
                let values = self.each_member(written, |this, _, value| this.expression(value))?;
                Ok(object_of(members.keys().cloned().collect(), values))
            }
            scalar => Ok(Expression::Constant(scalar.clone())),
        }
    }

    /// An optional member as an expression, which is null if it is left out.
    pub fn expression_or_null(&mut self, object: &Value, name: &str) -> Compiled<Expression> {
        Ok(self.optional(object, name, Self::expression)?.unwrap_or(Expression::Constant(Value::Null)))
    }

    /// Gives none if there is no such operator.
    fn call(&mut self, name: &str, argument: &Value) -> Compiled<Option<Expression>> {
        let Some(operator) = operator(name) else { return self.form(name, argument) };
        let name = name.to_owned();
        let (arguments, apply) = match operator {
            Operator::One(apply) => {
                let argument = self.expression(argument)?;
                return Ok(Some(Expression::new(move |scope| finish(&name, apply(&argument.evaluate(scope)?)))));
            }
            Operator::Comparison(holds) => return self.comparison(argument, holds).map(Some),
            Operator::List(count, apply) => (self.listed_arguments(argument, count)?, apply),
            Operator::Named(required, optional, apply) => {
                (Some(self.named_arguments(argument, required, optional)?), apply)
            }
        };
        Ok(Some(match arguments {
            Some(arguments) => Expression::new(move |scope| finish(&name, apply(&evaluate_all(&arguments, scope)?))),
            None => Expression::Constant(Value::Null),
        }))
    }

    fn comparison(&mut self, argument: &Value, holds: fn(&Value, &Value) -> bool) -> Compiled<Expression> {
        let Some(sides) = self.listed_arguments(argument, 2..=2)? else {
            return Ok(Expression::Constant(false.into()));
        };
        Ok(Expression::new(move |scope| Ok(holds(&sides[0].evaluate(scope)?, &sides[1].evaluate(scope)?).into())))
    }

    /// Gives none, with a warning, unless the argument is a list of so many.
    pub(super) fn listed_arguments(
        &mut self,
        argument: &Value,
        count: RangeInclusive<usize>,
    ) -> Compiled<Option<Vec<Expression>>> {
        if argument.as_array().is_some_and(|items| count.contains(&items.len())) {
            return self.each(argument, Self::expression).map(Some);
        }
        let wanted = match count.into_inner() {
            (least, usize::MAX) => format!("{least} or more"),
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        self.warn(format_args!("{} takes a list of {wanted}, so here it is always null or false", self.subject()));
        Ok(None)
    }

    fn named_arguments(&mut self, argument: &Value, required: &[&str], optional: &[&str]) -> Compiled<Vec<Expression>> {
        self.expect_fields(argument, &[required, optional].concat())?;
        let mut arguments = Vec::new();
        for name in required {
            arguments.push(self.required(argument, name, Self::expression)?);
        }
        for name in optional {
            arguments.push(self.expression_or_null(argument, name)?);
        }

        // A pattern that is written out need not wait for a message to be found wrong.
        if let (["input", "regex"], [_, Expression::Constant(regex), Expression::Constant(options)]) =
            (required, &arguments[..])
            && let Some(regex) = regex.as_str()
            && let Err(failure) = Pattern::with_options(regex, options.as_str().unwrap_or_default())
        {
            return self.within("regex", |this| this.refuse(failure.unredacted));
        }
        Ok(arguments)
    }
}

/// Compiles such as `$a.b` and `$$v.a`. Gives none for any other text.
fn reference(text: &str) -> Option<Expression> {
    let dotted = text.strip_prefix('$').filter(|dotted| !dotted.is_empty())?;
    if let Some(marker) = Marker::value_of(text) {
        return Some(Expression::new(move |_| Ok(marker.clone())));
    }
    let (variable, path) = match dotted.strip_prefix('$') {
        Some(dotted) => {
            dotted.split_once('.').map_or((dotted, Path::default()), |(name, path)| (name, Path::dotted(path)))
        }
        None => ("CURRENT", Path::dotted(dotted)),
    };

    let read = move |value: &Value| Ok(path.find(value).cloned().unwrap_or_default());
    let now = |scope: &Scope| Instant::of_millis(scope.host.now());
    let name = variable.to_owned();
    Some(match variable {
        "CURRENT" => Expression::new(move |scope| read(&scope.current)),
        "ROOT" => Expression::new(move |scope| read(&scope.root)),
        "NOW" => Expression::new(move |scope| read(&now(scope).map(|now| now.to_string()).into())),
        "TODAY" => Expression::new(move |scope| read(&now(scope).map(|now| now.0.date().to_string()).into())),
        _ => Expression::new(move |scope| read(scope.variable(&name).unwrap_or(&Value::Null))),
    })
}

fn constants(expressions: &[Expression]) -> Option<Vec<Value>> {
    expressions.iter().map(|expression| expression.constant().cloned()).collect()
}

fn array_of(items: Vec<Expression>) -> Expression {
    if let Some(items) = constants(&items) {
        return Expression::Constant(items.into());
    }
    let null_if_removed = |item| if Marker::Remove.is(&item) { Value::Null } else { item };
    Expression::new(move |scope| Ok(evaluate_all(&items, scope)?.into_iter().map(null_if_removed).collect()))
}

fn object_of(names: Vec<Rc<str>>, values: Vec<Expression>) -> Expression {
    let build = move |values: Vec<Value>| {
        let members = names.iter().cloned().zip(values).filter(|(_, value)| !Marker::Remove.is(value));
        Value::from(Object::from_iter(members))
    };
    match constants(&values) {
        Some(values) => Expression::Constant(build(values)),
        None => Expression::new(move |scope| Ok(build(evaluate_all(&values, scope)?))),
    }
}
