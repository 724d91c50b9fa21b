//! Validators. The host has put in their includes, macros and references, so each is only `{conditions}`.

use crate::compiler::{Compiled, Compiler};
use crate::failure::Result;
use crate::host::Host;
use crate::query::Query;
use crate::scope::Scope;
use crate::value::{Object, Path, Value};

/// Says what is wrong with an object.
pub struct Validator(Vec<Condition>);

enum Condition {
    Test {
        query: Query,
        /// It is skipped unless this leads to a value.
        needs: Path,
        location: Path,
        code: Option<Value>,
    },
    /// A validator for a field's value.
    Nested(Path, Validator),
    /// A validator for each object in a field's array.
    ForEach(Path, Validator),
}

impl Validator {
    /// Gives `{location, code}` for each condition that fails.
    pub fn errors(&self, value: &Value, host: &mut dyn Host) -> Result<Vec<Value>> {
        let mut errors = Vec::new();
        self.add_errors(value, "", host, &mut errors)?;
        Ok(errors)
    }

    /// `pointer` leads from the top to `value`.
    fn add_errors(&self, value: &Value, pointer: &str, host: &mut dyn Host, errors: &mut Vec<Value>) -> Result {
        let pointer_to = |path: &Path| format!("{pointer}{}", path.to_pointer());
        for condition in &self.0 {
            match condition {
                Condition::Test { query, needs, location, code } => {
                    if needs.find(value).is_some() && !query.fits(Some(value), &mut Scope::new(value, host))? {
                        let code = code.clone().map(|code| ("code", code));
                        errors.push(Value::object([("location", pointer_to(location).into())].into_iter().chain(code)));
                    }
                }
                Condition::Nested(path, validator) => {
                    if let Some(inner) = path.find(value) {
                        validator.add_errors(inner, &pointer_to(path), host, errors)?;
                    }
                }
                Condition::ForEach(path, validator) => {
                    let items = path.find(value).and_then(Value::as_array).unwrap_or_default();
                    for (index, item) in items.iter().enumerate().filter(|(_, item)| item.as_object().is_some()) {
                        validator.add_errors(item, &format!("{}/{index}", pointer_to(path)), host, errors)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Compiler<'_> {
    pub fn validator(&mut self, written: &Value) -> Compiled<Validator> {
        let conditions = self.required(written, "conditions", |this, list| this.each(list, Self::conditions))?;
        Ok(Validator(conditions.into_iter().flatten().collect()))
    }

    /// One that is written gives its test, and one more for each validator in it.
    fn conditions(&mut self, written: &Value) -> Compiled<Vec<Condition>> {
        let Some(mut tests) = written.as_object().cloned() else {
            return self.refuse(format_args!("a condition is an object or a macro's name, not {}", written.to_json()));
        };
        let mut code = tests.shift_remove("$code");
        let location = self.optional(written, "$location", Self::text)?;
        remove_notes(&mut tests);

        let mut conditions = Vec::new();
        let mut query = Object::default();
        for (name, mut test) in tests {
            if let Some(nested) = self.within(&name, |this| this.nested(&name, &test))? {
                conditions.push(nested);
                continue;
            }
            if !name.starts_with('$') && test.get("$code").is_some() {
                code = code.or(test.make_object().shift_remove("$code"));
            }
            query.insert(name, test);
        }

        if !query.is_empty() {
            let (needs, location) = place_of(&query, location.as_deref());
            conditions.insert(0, Condition::Test { query: self.query(&query.into())?, needs, location, code });
        }
        Ok(conditions)
    }

    /// Gives none unless the test is a validator, or a list of one.
    fn nested(&mut self, field: &str, test: &Value) -> Compiled<Option<Condition>> {
        let is_validator = |value: &Value| !field.starts_with('$') && value.member("conditions").as_array().is_some();
        Ok(match test.as_array() {
            Some([each]) if is_validator(each) => {
                Some(Condition::ForEach(Path::dotted(field), self.within(0, |this| this.validator(each))?))
            }
            _ if is_validator(test) => Some(Condition::Nested(Path::dotted(field), self.validator(test)?)),
            _ => None,
        })
    }
}

/// A `description` is a note if it is text beside a test. Otherwise it is the test of that field.
fn remove_notes(tests: &mut Object) {
    tests.retain(|name, _| !["$location", "$comment"].contains(&&**name));
    if tests.len() > 1 && tests.get("description").is_some_and(|note| note.as_str().is_some()) {
        tests.shift_remove("description");
    }
}

/// What must be there for a query to be run, and where its error is. Its first field decides.
fn place_of(query: &Object, location: Option<&str>) -> (Path, Path) {
    let location = location.map(Path::dotted);
    let Some((name, test)) = query.iter().find(|(name, _)| !name.starts_with('$')) else {
        let location = location.unwrap_or_default();
        return (location.clone(), location);
    };
    let field = Path::dotted(name);
    let needs = if test.get("$exists").is_some() { field.parent() } else { field.clone() };
    (needs, location.unwrap_or(field))
}
