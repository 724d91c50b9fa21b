//! Compiles a filter with jaq, and says where one that does not compile is wrong.

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Filter};
use jaq_json::Val;
use weir_guest::{Error, Result};

use crate::raised;

/// The filter may use jaq's standard library, and the one variable `$settings`.
pub fn compile(code: &str) -> Result<Filter<JustLut<Val>>> {
    let arena = Arena::default();
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let modules = Loader::new(definitions).load(&arena, File { code, path: () }).map_err(|errors| {
        let first_problem = errors.iter().find_map(|(_, error)| describe_load_error(code, error));
        does_not_compile(first_problem)
    })?;

    let functions = jaq_core::funs().map(raised::intercept_error).chain(jaq_std::funs()).chain(jaq_json::funs());
    let compiler = Compiler::default().with_funs(functions).with_global_vars(["$settings"]);
    compiler.compile(modules).map_err(|errors| {
        let first_undefined = errors.iter().flat_map(|(_, undefined)| undefined).next();
        let first_problem = first_undefined
            .map(|(name, kind)| format!("undefined {} `{name}`{}", kind.as_str(), describe_location(code, name)));
        does_not_compile(first_problem)
    })
}

fn does_not_compile(problem: Option<String>) -> Error {
    Error::new(format_args!("the filter does not compile: {}", problem.unwrap_or_default()))
}

fn describe_load_error(code: &str, error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(errors) => return errors.first().map(|(name, _)| format!("it cannot import `{name}`")),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), found))?,
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), found))?,
    };
    Some(format!("expected {expected}{}", describe_location(code, found)))
}

/// The line and column at which `slice` starts in `code`. The result is empty if it is not a slice of `code`.
fn describe_location(code: &str, slice: &str) -> String {
    // jaq's errors have no positions, only slices of the text that it was given.
    let start = slice.as_ptr().addr().checked_sub(code.as_ptr().addr());
    let Some(before) = start.and_then(|start| code.get(..start)) else { return String::new() };

    let line = before.matches('\n').count() + 1;
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    let column = line_so_far.chars().count() + 1;
    format!(" (line {line}, column {column})")
}
