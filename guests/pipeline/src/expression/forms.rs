//! The operators that decide for themselves which arguments are evaluated, and with which variables.

use std::rc::Rc;

use super::events;
use crate::compiler::{Compiled, Compiler};
use crate::failure::Result;
use crate::host::JqUse;
use crate::scope::{Expression, Scope};
use crate::value::Value;

const NULL: Expression = Expression::Constant(Value::Null);

impl Compiler<'_> {
    /// Gives none if there is no such operator.
    pub(super) fn form(&mut self, name: &str, argument: &Value) -> Compiled<Option<Expression>> {
        let compiled = match name {
            "$literal" => Ok(Expression::Constant(argument.clone())),
            "$and" => self.until(argument, false),
            "$or" => self.until(argument, true),
            "$cond" => self.condition(argument),
            "$switch" => self.switch(argument),
            "$ifNull" => self.if_null(argument),
            "$let" => self.bind(argument),
            "$map" => self.for_each(argument, "in", |_, result| Some(result)),
            "$filter" => self.for_each(argument, "cond", |item, result| result.is_true().then(|| item.clone())),
            "$reduce" => self.reduce(argument),
            "$elemMatch" => self.first_match(argument),
            "$trace" => self.trace(argument),
            "$jq" => self.jq_call(argument),
            "$jslt" => self.jslt_call(argument),
            "$jes-changed" => self.changed(argument),
            "$jes-added" => self.event_test(argument, events::is_added),
            "$jes-removed" => self.event_test(argument, events::is_removed),
            _ => return Ok(None),
        };
        compiled.map(Some)
    }

    /// Evaluates operands until one has the truth `decisive`.
    fn until(&mut self, argument: &Value, decisive: bool) -> Compiled<Expression> {
        let Some(operands) = self.listed_arguments(argument, 0..=usize::MAX)? else { return Ok(NULL) };
        Ok(Expression::new(move |scope| {
            for operand in &operands {
                if operand.evaluate(scope)?.is_true() == decisive {
                    return Ok(decisive.into());
                }
            }
            Ok((!decisive).into())
        }))
    }

    fn condition(&mut self, argument: &Value) -> Compiled<Expression> {
        const FIELDS: [&str; 3] = ["if", "then", "else"];
        let parts = match argument {
            Value::Object(_) => {
                self.expect_fields(argument, &FIELDS)?;
                FIELDS.iter().map(|name| self.required(argument, name, Self::expression)).collect::<Compiled<_>>()?
            }
            list => self.listed_arguments(list, 3..=3)?.unwrap_or_default(),
        };
        let Ok([test, then, otherwise]) = <[_; 3]>::try_from(parts) else { return Ok(NULL) };
        Ok(first_fitting(vec![(test, then)], otherwise))
    }

    fn switch(&mut self, argument: &Value) -> Compiled<Expression> {
        self.expect_fields(argument, &["branches", "default"])?;
        let branch = |this: &mut Self, branch: &Value| {
            Ok((this.required(branch, "case", Self::expression)?, this.required(branch, "then", Self::expression)?))
        };
        let branches = self.required(argument, "branches", |this, list| this.each(list, branch))?;
        Ok(first_fitting(branches, self.expression_or_null(argument, "default")?))
    }

    fn if_null(&mut self, argument: &Value) -> Compiled<Expression> {
        let Some(choices) = self.listed_arguments(argument, 2..=usize::MAX)? else { return Ok(NULL) };
        Ok(Expression::new(move |scope| {
            let mut values = choices.iter().map(|choice| choice.evaluate(scope));
            values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))
        }))
    }

    fn bind(&mut self, argument: &Value) -> Compiled<Expression> {
        self.expect_fields(argument, &["vars", "in"])?;
        let variables = self.required(argument, "vars", |this, variables| {
            this.each_member(variables, |this, name, value| Ok((Rc::<str>::from(name), this.expression(value)?)))
        })?;
        let body = self.required(argument, "in", Self::expression)?;
        Ok(Expression::new(move |scope| {
            let values = variables.iter().map(|(name, value)| Ok((name.clone(), value.evaluate(scope)?)));
            let values: Vec<_> = values.collect::<Result<_>>()?;
            scope.evaluate_with(values, &body)
        }))
    }

    /// `keep` gets each element with the value of the member `body`, and gives what the result is to have.
    fn for_each(
        &mut self,
        argument: &Value,
        body: &str,
        keep: fn(&Value, Value) -> Option<Value>,
    ) -> Compiled<Expression> {
        self.expect_fields(argument, &["input", "as", body])?;
        let input = self.required(argument, "input", Self::expression)?;
        let name = Rc::<str>::from(self.optional(argument, "as", Self::text)?.as_deref().unwrap_or("this"));
        let body = self.required(argument, body, Self::expression)?;
        Ok(on_array(input, move |items, scope| {
            let mut kept = Vec::new();
            for item in items {
                kept.extend(keep(item, scope.evaluate_with([(name.clone(), item.clone())], &body)?));
            }
            Ok(kept.into())
        }))
    }

    fn reduce(&mut self, argument: &Value) -> Compiled<Expression> {
        self.expect_fields(argument, &["input", "initialValue", "in"])?;
        let input = self.required(argument, "input", Self::expression)?;
        let initial = self.required(argument, "initialValue", Self::expression)?;
        let body = self.required(argument, "in", Self::expression)?;
        let [value_name, item_name] = ["value", "this"].map(Rc::<str>::from);
        Ok(on_array(input, move |items, scope| {
            items.iter().try_fold(initial.evaluate(scope)?, |value, item| {
                scope.evaluate_with([(value_name.clone(), value), (item_name.clone(), item.clone())], &body)
            })
        }))
    }

    fn first_match(&mut self, argument: &Value) -> Compiled<Expression> {
        let Some([input, test]) = argument.as_array() else {
            return self.listed_arguments(argument, 2..=2).map(|_| NULL);
        };
        let input = self.within(0, |this| this.expression(input))?;
        let test = self.within(1, |this| this.computed_element_test(test))?;
        Ok(on_array(input, move |items, scope| {
            for item in items {
                if test.fits(Some(item), scope)? {
                    return Ok(item.clone());
                }
            }
            Ok(Value::Null)
        }))
    }

    fn trace(&mut self, argument: &Value) -> Compiled<Expression> {
        let traced = self.expression(argument)?;
        Ok(Expression::new(move |scope| traced.evaluate(scope).inspect(|value| scope.host.trace(value))))
    }

    fn jq_call(&mut self, argument: &Value) -> Compiled<Expression> {
        let filter = self.required(argument, "script", |this, script| this.jq(script, JqUse::Value))?;
        self.on_script_input(argument, move |input, scope| {
            let mut values: Vec<_> = scope.host.run_jq(filter, input, None)?.into_iter().map(|it| it.value).collect();
            Ok(if values.len() > 1 { values.into() } else { values.pop().into() })
        })
    }

    fn jslt_call(&mut self, argument: &Value) -> Compiled<Expression> {
        let script = self.required(argument, "script", Self::jslt)?;
        self.on_script_input(argument, move |input, scope| script.run(input, scope.host))
    }

    fn on_script_input(
        &mut self,
        argument: &Value,
        run: impl Fn(&Value, &mut Scope) -> Result<Value> + 'static,
    ) -> Compiled<Expression> {
        self.expect_fields(argument, &["input", "script"])?;
        let input = self.optional(argument, "input", Self::expression)?;
        Ok(Expression::new(move |scope| {
            let input = match &input {
                Some(input) => input.evaluate(scope)?,
                None => scope.current.clone(),
            };
            if input.as_object().is_some() { run(&input, scope) } else { Ok(Value::Null) }
        }))
    }

    fn changed(&mut self, argument: &Value) -> Compiled<Expression> {
        if argument.as_str().is_some() {
            return self.event_test(argument, |event, pointer| events::is_changed(event, pointer, None, None));
        }
        self.expect_fields(argument, &["pointer", "from", "to"])?;
        let pointer = self.required(argument, "pointer", Self::expression)?;
        let from = self.optional(argument, "from", Self::expression)?;
        let to = self.optional(argument, "to", Self::expression)?;
        Ok(Expression::new(move |scope| {
            let mut evaluate = |value: &Option<Expression>| value.as_ref().map(|it| it.evaluate(scope)).transpose();
            let (from, to) = (evaluate(&from)?, evaluate(&to)?);
            let pointer = pointer.evaluate(scope)?;
            Ok(pointer.as_str().map(|pointer| events::is_changed(&scope.current, pointer, from, to)).into())
        }))
    }

    fn event_test(&mut self, argument: &Value, test: fn(&Value, &str) -> bool) -> Compiled<Expression> {
        let pointer = self.expression(argument)?;
        Ok(Expression::new(move |scope| {
            Ok(pointer.evaluate(scope)?.as_str().map(|pointer| test(&scope.current, pointer)).into())
        }))
    }
}

/// Each branch is a test and its value.
fn first_fitting(branches: Vec<(Expression, Expression)>, otherwise: Expression) -> Expression {
    Expression::new(move |scope| {
        for (test, value) in &branches {
            if test.evaluate(scope)?.is_true() {
                return value.evaluate(scope);
            }
        }
        otherwise.evaluate(scope)
    })
}

/// It is null unless the input is an array.
fn on_array(input: Expression, work: impl Fn(&[Value], &mut Scope) -> Result<Value> + 'static) -> Expression {
    Expression::new(move |scope| input.evaluate(scope)?.as_array().map_or(Ok(Value::Null), |items| work(items, scope)))
}
