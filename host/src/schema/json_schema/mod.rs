//! Checks JSON against a JSON Schema before it is written.
//!
//! - `documents` reads a schema and its references, and `chains` measures how deep their `$ref`s lead.
//! - `tree` reads the JSON, and `faults` makes misfits, or fields to drop, of the validator's errors.
//! - `size` bounds the memory of the validator, and `budget` the work of listing its errors.

mod budget;
mod chains;
mod documents;
mod faults;
mod size;
#[cfg(test)]
mod tests;
mod tree;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, Registry, ValidationError, Validator};
use serde_json::Value;

use self::documents::Documents;
use self::faults::Judge;
use super::datum::{Misfit, TopLevel, UnknownFields};
use super::source::{InvalidSchema, Source};

/// The validator recurses for each subschema that it enters. This is ample for one, even without optimisation.
const STACK_BYTES_PER_SUBSCHEMA: usize = 16 << 10;
/// What any thread can spare.
const SPARE_STACK_BYTES: usize = 1 << 20;
const COMPILER_STACK_BYTES: usize = 64 << 20;

pub struct JsonSchema {
    validator: Validator,
    registry: Registry<'static>,
    title: Option<String>,
    top_level: TopLevel,
    /// The most subschemas that can be entered, one in the other, for one value.
    longest_chain: usize,
}

impl JsonSchema {
    pub fn parse(source: &Source) -> Result<Self, InvalidSchema> {
        with_stack(COMPILER_STACK_BYTES, || Self::compile(source)).map_err(InvalidSchema::new)?
    }

    fn compile(source: &Source) -> Result<Self, InvalidSchema> {
        let documents = Documents::read(source)?;
        let registry = documents.registry()?;
        let survey = chains::survey(&registry, &documents)?;
        // This engine takes linear time. The default one backtracks.
        let patterns =
            PatternOptions::regex().size_limit(documents.bytes_per_pattern).dfa_size_limit(documents.bytes_per_pattern);
        let options = jsonschema::options()
            .offline()
            .with_draft(documents.draft)
            .with_base_uri(documents.base.as_str())
            .with_registry(&registry)
            .with_keyword(budget::KEYWORD, |_, _, _| Ok(Box::new(budget::Meter)))
            .with_pattern_options(patterns);
        let validator = options.build(&documents.root).map_err(|error| invalid(&error))?;
        let title = documents.root.get("title").and_then(Value::as_str).map(str::to_owned);
        Ok(Self { validator, registry, title, top_level: survey.top_level, longest_chain: survey.longest_chain })
    }

    /// The other documents that a schema's `$ref`s name, as they are written but without their fragments.
    pub fn imports(text: &str) -> Result<Vec<String>, InvalidSchema> {
        documents::imports(text)
    }

    /// Its `title`, which stands for the record's name in a subject.
    pub fn name(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub fn top_level(&self) -> TopLevel {
        self.top_level
    }

    /// `json` is one validated value. Appends it to `out`, without the fields that are dropped.
    pub fn encode(&self, json: &[u8], unknown: UnknownFields, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let levels = tree::depth(json) + 1;
        let stack_bytes = levels * self.longest_chain * STACK_BYTES_PER_SUBSCHEMA;
        with_stack(stack_bytes, || self.check_and_write(json, levels, unknown, out))
            .map_err(|error| Misfit::new(format_args!("is nested too deep to be checked: {error}")))?
    }

    fn check_and_write(
        &self,
        json: &[u8],
        levels: usize,
        unknown: UnknownFields,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let mut value = tree::read(json)?;
        if self.validator.is_valid(&value) {
            out.extend_from_slice(json);
            return Ok(());
        }

        // What is unknown in an object may only show once the fields below it are dropped.
        for _ in 0..=levels {
            let errors = budget::errors(&self.validator, &value)
                .ok_or_else(|| Misfit::new("does not fit the schema, which has too many alternatives to tell where"))?;
            let dropped = Judge { registry: &self.registry, value: &value, unknown }.fields_to_drop(&errors)?;
            drop(errors);
            faults::drop_fields(&mut value, dropped);
            if self.validator.is_valid(&value) {
                serde_json::to_writer(out, &value).expect("a Vec takes all");
                return Ok(());
            }
        }
        Err(Misfit::new("does not fit the schema, even without its unknown fields"))
    }
}

/// Runs `work` where the stack has so many bytes to spare. That is seldom another thread.
fn with_stack<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    if bytes <= SPARE_STACK_BYTES {
        return Ok(work());
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("json-schema".into()).stack_size(bytes + SPARE_STACK_BYTES);
        Ok(thread.spawn_scoped(scope, work)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn invalid(error: &ValidationError) -> InvalidSchema {
    let place = error.instance_path();
    match error.kind() {
        ValidationErrorKind::Format { format } if format == "regex" => InvalidSchema::new(format_args!(
            "the pattern {} is invalid or too large, or has a lookaround or a backreference, which could take too long",
            error.instance()
        )),
        _ if place.is_empty() => InvalidSchema::new(error),
        _ => InvalidSchema::new(format_args!("at `{place}`: {error}")),
    }
}
