//! Decides what the validator's errors mean: fields to drop, or a misfit.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, Registry, ValidationError};
use serde_json::Value;

use crate::schema::datum::{Misfit, UnknownFields};

/// The names of fields, by the JSON Pointer of their object.
pub type Dropped = BTreeMap<String, BTreeSet<String>>;

pub struct Judge<'a> {
    pub registry: &'a Registry<'static>,
    pub value: &'a Value,
    pub unknown: UnknownFields,
}

impl Judge<'_> {
    /// It fails unless every error is about fields that may be dropped.
    pub fn fields_to_drop(&self, errors: &[ValidationError]) -> Result<Dropped, Misfit> {
        // A subschema that fails leaves even its own fields unevaluated, so those errors wait until no other is left.
        // Then the deepest go first.
        let is_unevaluated = |error: &ValidationError| matches!(error.kind(), Kind::UnevaluatedProperties { .. });
        let urgency = |error: &ValidationError| match is_unevaluated(error) {
            true => error.instance_path().as_str().matches('/').count(),
            false => usize::MAX,
        };
        let highest = errors.iter().map(urgency).max();

        let mut dropped = Dropped::new();
        for error in errors.iter().filter(|error| Some(urgency(error)) == highest) {
            for (object, names) in self.judge(error)? {
                dropped.entry(object).or_default().extend(names);
            }
        }
        Ok(dropped)
    }

    fn judge(&self, error: &ValidationError) -> Result<Dropped, Misfit> {
        let names = match error.kind() {
            Kind::AdditionalProperties { unexpected } => unexpected,
            Kind::UnevaluatedProperties { unexpected } if self.keyword_is_false(error) => unexpected,
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => return self.judge_branches(error, context),
            _ => return Err(self.locate(error, describe(error))),
        };
        match names.iter().find(|name| !self.unknown.drops(name.as_bytes())) {
            Some(name) => Err(self.locate(error, Misfit::unknown_field(name))),
            None => Ok([(error.instance_path().to_string(), names.iter().cloned().collect())].into()),
        }
    }

    /// Takes the branch that fits with the fewest fields dropped, or else blames the one that got furthest.
    fn judge_branches(&self, error: &ValidationError, branches: &[Vec<ValidationError>]) -> Result<Dropped, Misfit> {
        let is_of_other_type = |inner: &ValidationError| {
            matches!(inner.kind(), Kind::Type { .. }) && inner.instance_path() == error.instance_path()
        };
        let (mut fitting, mut failing) = (Vec::new(), Vec::new());
        for errors in branches.iter().filter(|errors| !errors.iter().any(is_of_other_type)) {
            match self.fields_to_drop(errors) {
                Ok(dropped) => fitting.push(dropped),
                Err(misfit) => failing.push((errors.len(), misfit)),
            }
        }

        let fewest = fitting.into_iter().min_by_key(|dropped| dropped.values().map(BTreeSet::len).sum::<usize>());
        fewest.ok_or_else(|| {
            let closest =
                failing.into_iter().min_by_key(|(errors, misfit)| (std::cmp::Reverse(misfit.depth()), *errors));
            closest.map_or_else(|| self.locate(error, describe(error)), |(_, misfit)| misfit)
        })
    }

    /// The error is the same for a field that is forbidden, and for one that does not fit the keyword's schema.
    fn keyword_is_false(&self, error: &ValidationError) -> bool {
        error.absolute_keyword_location().is_some_and(|keyword| {
            let resolver = self.registry.resolver(keyword.strip_fragment().to_owned());
            resolver.lookup(keyword.as_str()).is_ok_and(|found| *found.contents() == false)
        })
    }

    /// Gives a misfit the path of the value that the error is about.
    fn locate(&self, error: &ValidationError, misfit: Misfit) -> Misfit {
        let mut steps = Vec::new();
        let mut value = self.value;
        for step in error.instance_path().as_str().split('/').skip(1) {
            let name = step.replace("~1", "/").replace("~0", "~");
            // A field's name can be digits too.
            let index = name.parse::<usize>().ok().filter(|_| value.is_array());
            value = index.map_or_else(|| &value[&name], |index| &value[index]);
            steps.push(index.ok_or(name));
        }
        steps.iter().rfold(misfit, |misfit, step| match step {
            Ok(index) => misfit.in_element(*index),
            Err(name) => misfit.in_field(name),
        })
    }
}

pub fn drop_fields(value: &mut Value, dropped: Dropped) {
    for (pointer, names) in dropped {
        if let Some(Value::Object(members)) = value.pointer_mut(&pointer) {
            members.retain(|name, _| !names.contains(name));
        }
    }
}

/// It may quote the schema, but never the value.
fn describe(error: &ValidationError) -> Misfit {
    match error.kind() {
        Kind::Required { property } => {
            Misfit::new("is missing, and the schema requires it").in_field(property.as_str().unwrap_or_default())
        }
        Kind::Type { kind } => {
            let expected: Vec<_> = match kind {
                TypeKind::Single(single) => vec![type_name(*single)],
                TypeKind::Multiple(several) => several.iter().map(type_name).collect(),
            };
            Misfit::wrong_type(first_byte(error.instance()), expected.join(" or "))
        }
        Kind::Minimum { limit } => Misfit::new(format_args!("is less than the minimum of {limit}")),
        Kind::Maximum { limit } => Misfit::new(format_args!("is more than the maximum of {limit}")),
        Kind::MinLength { limit } => Misfit::new(format_args!("has fewer than {limit} characters")),
        Kind::MaxLength { limit } => Misfit::new(format_args!("has more than {limit} characters")),
        Kind::Pattern { pattern } => Misfit::new(format_args!("does not match the pattern `{pattern}`")),
        Kind::Format { format } => Misfit::new(format_args!("does not have the format `{format}`")),
        Kind::FalseSchema => Misfit::new("is not allowed by the schema"),
        Kind::AnyOf { .. } | Kind::OneOfNotValid { .. } => Misfit::new("fits none of the schema's alternatives"),
        Kind::OneOfMultipleValid { .. } => Misfit::new("fits several alternatives of the schema's `oneOf`"),
        Kind::UnevaluatedProperties { unexpected } => Misfit::new("does not fit the schema's `unevaluatedProperties`")
            .in_field(unexpected.first().map_or("", String::as_str)),
        other => Misfit::new(format_args!("does not fit the schema's `{}`", other.keyword())),
    }
}

fn type_name(json_type: JsonType) -> &'static str {
    match json_type {
        JsonType::Array => "an array",
        JsonType::Boolean => "a boolean",
        JsonType::Integer => "an integer",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "an object",
        JsonType::String => "a string",
    }
}

/// Enough of a value's text to tell its type.
fn first_byte(value: &Value) -> &'static [u8] {
    match value {
        Value::Null => b"n",
        Value::Bool(_) => b"t",
        Value::Number(_) => b"0",
        Value::String(_) => b"\"",
        Value::Array(_) => b"[",
        Value::Object(_) => b"{",
    }
}
