//! Runs a script.

use super::link::{Callee, LinkedModule};
use super::operators;
use super::syntax::{Block, Expression, Kind, Let, Loop, Name, Operator, Step, Template};
use super::types::{Numeric, elements, has_content, is_true, wrong_type};
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::text::substring;
use crate::value::{Object, Value};

/// Expressions within expressions, through all calls. A guest's stack may end sooner, which fails the message too.
/// The larger functions here are not inlined, so that each level takes less of it.
const MAX_DEPTH: usize = 1000;

type Variables = Vec<(Name, Value)>;

/// What `.` and a matcher stand for.
#[derive(Clone, Copy)]
struct Context<'v> {
    value: &'v Value,
    matched: &'v Value,
}

impl<'v> Context<'v> {
    fn of(value: &'v Value) -> Self {
        Self { value, matched: value }
    }
}

/// One run of a script.
struct Run<'a> {
    modules: &'a [LinkedModule],
    host: &'a dyn Host,
    input: &'a Value,
    /// The top-level variables of each module, once one of its functions has been called.
    globals: Vec<Option<Variables>>,
    /// The module whose code runs.
    module: usize,
    /// The variables of the function that runs.
    locals: Variables,
    depth: usize,
}

/// The script is the last of the modules.
pub fn run(modules: &[LinkedModule], input: &Value, host: &dyn Host) -> Result<Value> {
    let globals = vec![None; modules.len()];
    let mut run = Run { modules, host, input, globals, module: 0, locals: Vec::new(), depth: 0 };
    run.call_module(modules.len() - 1, input)
}

// Calls and variables.
impl<'a> Run<'a> {
    #[inline(never)]
    fn call(&mut self, index: usize, arguments: &[Expression], context: Context, line: usize) -> Result<Value> {
        let caller = &self.modules[self.module];
        match caller.callees[index] {
            Callee::Fallback => {
                let mut values = arguments.iter().map(|argument| self.evaluate(argument, context));
                values.find(|value| value.as_ref().map_or(true, has_content)).unwrap_or(Ok(Value::Null))
            }
            Callee::BuiltIn(function) => {
                let result = function(&self.evaluate_all(arguments, context)?, self.host);
                let name = &caller.syntax.calls[index].name;
                self.located(line, result.map_err(|failure| failure.within(format_args!("`{name}`"))))
            }
            Callee::Function { module, index } => {
                let arguments = self.evaluate_all(arguments, context)?;
                self.call_function(module, index, arguments, context.value)
            }
            Callee::Module(module) => {
                let input = self.evaluate(&arguments[0], context)?;
                self.call_module(module, &input)
            }
        }
    }

    fn call_function(&mut self, module: usize, index: usize, arguments: Vec<Value>, context: &Value) -> Result<Value> {
        if self.globals[module].is_none() {
            self.enter(module, Vec::new(), |run| run.set_globals(run.input))?;
        }
        let function = &self.modules[module].syntax.functions[index];
        let locals = function.parameters.iter().cloned().zip(arguments).collect();
        self.enter(module, locals, |run| run.block(&function.body, Context::of(context)))
    }

    #[inline(never)]
    fn call_module(&mut self, module: usize, input: &Value) -> Result<Value> {
        let Some(body) = &self.modules[module].syntax.body else { return Ok(Value::Null) };
        let globals_before = self.globals[module].take();
        let value = self.enter(module, Vec::new(), |run| {
            run.set_globals(input)?;
            run.evaluate(body, Context::of(input))
        });
        self.globals[module] = globals_before;
        value
    }

    fn enter<T>(&mut self, module: usize, locals: Variables, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = (std::mem::replace(&mut self.module, module), std::mem::replace(&mut self.locals, locals));
        let result = work(self);
        (self.module, self.locals) = before;
        result
    }

    fn set_globals(&mut self, input: &Value) -> Result {
        self.globals[self.module] = Some(Vec::new());
        for Let(name, expression) in &self.modules[self.module].syntax.lets {
            let value = self.evaluate(expression, Context::of(input))?;
            self.globals[self.module].get_or_insert_default().push((name.clone(), value));
        }
        Ok(())
    }

    fn with_lets<T>(&mut self, lets: &[Let], context: Context, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let count_before = self.locals.len();
        for Let(name, expression) in lets {
            let value = self.evaluate(expression, context)?;
            self.locals.push((name.clone(), value));
        }
        let result = work(self);
        self.locals.truncate(count_before);
        result
    }

    #[inline(never)]
    fn variable(&self, name: &Name) -> Result<Value> {
        let variables = self.globals[self.module].iter().flatten().chain(&self.locals);
        let found = variables.rev().find(|(known, _)| known == name).map(|(_, value)| value.clone());
        found.ok_or_else(|| Failure::new(format_args!("there is no variable `${name}`")))
    }

    /// Says where a failure has happened.
    #[inline(never)]
    fn located<T>(&self, line: usize, result: Result<T>) -> Result<T> {
        let file = self.modules[self.module].file.as_deref().unwrap_or("the script");
        result.map_err(|failure| failure.within(format_args!("line {line} of {file}")))
    }
}

// Expressions.
impl Run<'_> {
    fn evaluate(&mut self, Expression { kind, line }: &Expression, context: Context) -> Result<Value> {
        if self.depth == MAX_DEPTH {
            return self.located(*line, Err(Failure::new("its calls go too deep")));
        }
        self.depth += 1;
        let value = match &**kind {
            Kind::Literal(value) => Ok(value.clone()),
            Kind::Context => Ok(context.value.clone()),
            Kind::Variable(name) => self.located(*line, self.variable(name)),
            Kind::Call(index, arguments) => self.call(*index, arguments, context, *line),
            Kind::Chain(start, steps) => self.chain(start, steps, context),
            Kind::Operations(first, rest) => self.operations(first, rest, context),
            Kind::If { test, then, otherwise } => self.choose(test, then, otherwise.as_ref(), context),
            Kind::Array(items) => self.evaluate_all(items, context).map(Value::from),
            Kind::Object(template) => self.with_lets(&template.lets, context, |run| run.object(template, context)),
            Kind::For(repetition) => self.repeat(repetition, context),
        };
        self.depth -= 1;
        value
    }

    fn evaluate_all(&mut self, expressions: &[Expression], context: Context) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression, context)).collect()
    }

    fn block(&mut self, Block(lets, body): &Block, context: Context) -> Result<Value> {
        self.with_lets(lets, context, |run| run.evaluate(body, context))
    }

    fn choose(
        &mut self,
        test: &Expression,
        then: &Block,
        otherwise: Option<&Block>,
        context: Context,
    ) -> Result<Value> {
        let chosen = if is_true(&self.evaluate(test, context)?) { Some(then) } else { otherwise };
        chosen.map_or(Ok(Value::Null), |block| self.block(block, context))
    }

    #[inline(never)]
    fn operations(&mut self, first: &Expression, rest: &[(Operator, Expression)], context: Context) -> Result<Value> {
        let mut left = self.evaluate(first, context)?;
        for (operator, right) in rest {
            left = match operator {
                Operator::Pipe => self.evaluate(right, Context::of(&left))?,
                Operator::Or => (is_true(&left) || is_true(&self.evaluate(right, context)?)).into(),
                Operator::And => (is_true(&left) && is_true(&self.evaluate(right, context)?)).into(),
                _ => {
                    let result = operators::apply(*operator, &left, &self.evaluate(right, context)?);
                    self.located(right.line, result)?
                }
            };
        }
        Ok(left)
    }

    #[inline(never)]
    fn chain(&mut self, start: &Expression, steps: &[Step], context: Context) -> Result<Value> {
        let mut value = self.evaluate(start, context)?;
        for step in steps {
            value = match (step, &value) {
                (Step::Key(key), _) => value.member(key).clone(),
                (_, Value::Array(items)) => match self.range(step, items.len(), context)? {
                    (start, Some(end)) => items.iter().take(end).skip(start).cloned().collect(),
                    (index, None) => items.get(index).cloned().into(),
                },
                (_, Value::String(text)) => match self.range(step, text.chars().count(), context)? {
                    (start, Some(end)) => substring(text, start, end).into(),
                    (index, None) => {
                        let character =
                            text.chars().nth(index).ok_or_else(|| Failure::new("the index is past the string"));
                        self.located(start.line, character)?.to_string().into()
                    }
                },
                _ => Value::Null,
            };
        }
        Ok(value)
    }

    /// Gives an index, or the start and the end of a slice.
    fn range(&mut self, step: &Step, length: usize, context: Context) -> Result<(usize, Option<usize>)> {
        let mut position = |expression: &Expression| {
            let number = Numeric::of(&self.evaluate(expression, context)?);
            let position = self.located(expression.line, number)?.to_integer();
            Ok(if position < 0 { position + length as i64 } else { position })
        };
        let within = |position: i64| position.clamp(0, length as i64) as usize;
        Ok(match step {
            Step::Index(index) => (position(index)?.try_into().unwrap_or(usize::MAX), None),
            Step::Slice(start, end) => (
                start.as_ref().map(&mut position).transpose()?.map_or(0, within),
                Some(end.as_ref().map(&mut position).transpose()?.map_or(length, within)),
            ),
            Step::Key(_) => unreachable!("a key has no range"),
        })
    }

    fn key(&mut self, expression: &Expression, context: Context) -> Result<Name> {
        match self.evaluate(expression, context)? {
            Value::String(key) => Ok(key),
            other => self.located(expression.line, Err(wrong_type("a string as the key", &other))),
        }
    }

    #[inline(never)]
    fn object(&mut self, template: &Template, context: Context) -> Result<Value> {
        let mut members = Object::default();
        let mut omitted = Vec::new();
        for pair in &template.pairs {
            // A pair that is omitted needs no key, unless that says what is matched.
            let needs_key = pair.has_matcher || template.matcher.is_some();
            let key = needs_key.then(|| self.key(&pair.key, context)).transpose()?;
            let matched = key.as_ref().map_or(&Value::Null, |key| context.matched.member(key));
            let value = self.evaluate(&pair.value, Context { matched, ..context })?;
            if !has_content(&value) {
                omitted.extend(key);
                continue;
            }
            let key = key.map_or_else(|| self.key(&pair.key, context), Ok)?;
            if members.insert(key, value).is_some() {
                return self.located(pair.key.line, Err(Failure::new("the object has this key twice")));
            }
        }

        if let (Some(matcher), Some(matched)) = (&template.matcher, context.matched.as_object()) {
            for (key, value) in matched {
                if !members.contains_key(key) && !omitted.contains(key) && !matcher.excepted.contains(key) {
                    members.insert(key.clone(), self.evaluate(&matcher.value, Context::of(value))?);
                }
            }
        }
        Ok(members.into())
    }

    #[inline(never)]
    fn repeat(&mut self, repetition: &Loop, context: Context) -> Result<Value> {
        let source = self.evaluate(&repetition.source, context)?;
        if source.is_null() {
            return Ok(Value::Null);
        }

        let (mut items, mut members) = (Vec::new(), Object::default());
        for element in self.located(repetition.source.line, elements(&source))?.iter() {
            let context = Context::of(element);
            self.with_lets(&repetition.lets, context, |run| {
                if let Some(filter) = &repetition.filter
                    && !is_true(&run.evaluate(filter, context)?)
                {
                    return Ok(());
                }
                let value = run.evaluate(&repetition.value, context)?;
                match &repetition.key {
                    Some(key) if has_content(&value) => _ = members.insert(run.key(key, context)?, value),
                    Some(_) => {}
                    None => items.push(value),
                }
                Ok(())
            })?;
        }
        Ok(if repetition.key.is_some() { members.into() } else { items.into() })
    }
}
