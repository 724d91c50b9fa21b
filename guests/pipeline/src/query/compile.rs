//! Compiles a query.

use super::check::{CHECKS, Check};
use super::tree::Query;
use crate::compiler::{Compiled, Compiler};
use crate::expression::call_of;
use crate::scope::Expression;
use crate::text::Pattern;
use crate::value::{Path, Value};

/// The operators that hold or change other tests.
const STRUCTURES: [&str; 9] = ["$and", "$or", "$nor", "$not", "$elemMatch", "$expr", "$options", "$comment", "$trace"];

/// What an object of tests is about, and how its operands are read.
#[derive(Clone, Copy)]
struct Place {
    /// It is about a whole message, so its checks need fields.
    is_message: bool,
    /// It is within the operator `$elemMatch` of an expression.
    has_computed_operands: bool,
}

const MESSAGE: Place = Place { is_message: true, has_computed_operands: false };

impl Compiler<'_> {
    /// A query on a message.
    pub fn query(&mut self, written: &Value) -> Compiled<Query> {
        self.tests(written, MESSAGE)
    }

    /// A test of an array's elements, whose values are expressions.
    pub fn computed_element_test(&mut self, written: &Value) -> Compiled<Query> {
        self.element_test(written, Place { is_message: false, has_computed_operands: true })
    }

    /// All the members of an object must hold.
    fn tests(&mut self, written: &Value, place: Place) -> Compiled<Query> {
        let mut tests = self.each_member(written, |this, name, operand| this.test(name, operand, written, place))?;
        Ok(if tests.len() == 1 { tests.remove(0) } else { Query::All(tests) })
    }

    /// Compiles one member of the object `siblings`.
    fn test(&mut self, name: &str, operand: &Value, siblings: &Value, place: Place) -> Compiled<Query> {
        let clauses = |this: &mut Self| this.each(operand, |this, clause| this.tests(clause, place));
        let inner = Place { is_message: false, ..place };
        Ok(match name {
            _ if !name.starts_with('$') => Query::Field(Path::dotted(name), self.field_test(operand, inner)?.into()),
            "$and" => Query::All(clauses(self)?),
            "$or" => Query::Any(clauses(self)?),
            "$nor" => Query::Not(Query::Any(clauses(self)?).into()),
            "$expr" => self.expression_test(operand)?,
            "$trace" => Query::Traced(self.tests(operand, place)?.into()),
            "$comment" => Query::All(Vec::new()),
            _ if !is_operator(name) => {
                return self.refuse(format_args!("`{name}` is no operator of a query; an expression needs `$expr`"));
            }
            _ if place.is_message => {
                return self
                    .refuse(format_args!("`{name}` tests a field, as in `total: {{{name}: …}}`; or use `$expr`"));
            }
            "$options" if siblings.get("$regex").is_some() => Query::All(Vec::new()),
            "$options" => return self.refuse("`$options` needs a `$regex` beside it"),
            "$not" => Query::Not(self.negated_test(operand, place)?.into()),
            "$elemMatch" => Query::AnyElement(self.element_test(operand, place)?.into()),
            _ => self.check(name, operand, siblings.member("$options"), place)?,
        })
    }

    /// An object with operators, or else a value that the field must equal.
    fn field_test(&mut self, written: &Value, place: Place) -> Compiled<Query> {
        let is_test = |name: &str| if place.has_computed_operands { is_operator(name) } else { name.starts_with('$') };
        match written.as_object() {
            Some(members) if members.keys().any(|name| is_test(name)) => self.tests(written, place),
            _ => self.check("$eq", written, &Value::Null, place),
        }
    }

    fn negated_test(&mut self, written: &Value, place: Place) -> Compiled<Query> {
        match written {
            Value::String(text) if Pattern::between_slashes(text).is_some() => {
                self.check("$regex", written, &Value::Null, place)
            }
            Value::Object(_) => self.field_test(written, place),
            _ => self.refuse("`$not` needs operators, or a pattern such as `/^tmp/`"),
        }
    }

    /// Only an object has fields to test.
    fn element_test(&mut self, written: &Value, place: Place) -> Compiled<Query> {
        let mut query = self.tests(written, place)?;
        if self.object(written)?.keys().any(|name| !name.starts_with('$')) {
            query = Query::All(vec![self.check("$type", &"object".into(), &Value::Null, place)?, query]);
        }
        Ok(if place.has_computed_operands { query } else { Query::AsCurrent(query.into()) })
    }

    fn check(&mut self, operator: &str, operand: &Value, options: &Value, place: Place) -> Compiled<Query> {
        let mut read = |value: &Value| match place.has_computed_operands {
            true => self.expression(value),
            false => Ok(Expression::Constant(value.clone())),
        };
        match (read(operand)?, read(options)?) {
            (Expression::Constant(operand), Expression::Constant(options)) => {
                let check = Check::new(operator, &operand, &options);
                check.map(Query::Check).map_err(|failure| self.refusal(failure.unredacted))
            }
            (operand, options) => Ok(Query::ComputedCheck { operator: operator.into(), operand, options }),
        }
    }

    /// JSON Streams reads the clauses of an `$and` or `$or` in `$expr` as queries, so those that are stay so.
    fn expression_test(&mut self, written: &Value) -> Compiled<Query> {
        let Some((name @ ("$and" | "$or"), list @ Value::Array(_))) = call_of(written) else {
            return self.expression(written).map(Query::Expression);
        };
        let clause = |this: &mut Self, clause: &Value| match call_of(clause) {
            Some(("$expr" | "$nor", _)) => this.query(clause),
            None if clause.as_object().is_some() => this.query(clause),
            _ => this.expression_test(clause),
        };
        let clauses = self.within(name, |this| this.each(list, clause))?;
        Ok(if name == "$and" { Query::All(clauses) } else { Query::Any(clauses) })
    }
}

fn is_operator(name: &str) -> bool {
    CHECKS.contains(&name) || STRUCTURES.contains(&name)
}
