//! The filter, compiled once from the guest's settings.

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::Val;
use serde::Deserialize;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Error, Result};

use crate::errors;
use crate::values::parse;

/// What the host sends: the filter, and the part's own settings, which it sees as `$settings`.
#[derive(Deserialize)]
struct Source {
    filter: String,
    settings: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(try_from = "Source")]
pub struct Program {
    filter: Filter<JustLut<Val>>,
    settings: Val,
}

impl TryFrom<Source> for Program {
    type Error = Error;

    fn try_from(source: Source) -> Result<Self> {
        if log::set_logger(&DebugOutput).is_ok() {
            log::set_max_level(log::LevelFilter::Debug);
        }
        let code = source.filter.as_str();
        let arena = Arena::default();
        let modules = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()))
            .load(&arena, File { code, path: () })
            .map_err(|errors| first(errors.iter().filter_map(|(_, error)| syntax_error(code, error))))?;
        let filter = Compiler::default()
            .with_funs(jaq_core::funs().map(errors::watch).chain(jaq_std::funs()).chain(jaq_json::funs()))
            .with_global_vars(["$settings"])
            .compile(modules)
            .map_err(|errors| {
                let undefined = errors.iter().flat_map(|(_, errors)| errors);
                first(
                    undefined.map(|(name, kind)| format!("undefined {} `{name}`{}", kind.as_str(), place(code, name))),
                )
            })?;
        Ok(Self { filter, settings: parse(&source.settings)? })
    }
}

impl Program {
    pub fn run(&self, input: Val, mut output: impl FnMut(Val) -> Result) -> Result {
        errors::forget();
        let context = Ctx::<JustLut<Val>>::new(&self.filter.lut, Vars::new([self.settings.clone()]));
        for value in self.filter.id.run((context, input)) {
            output(value.map_err(|exception| match exception.get_err() {
                Ok(error) => errors::describe(error),
                Err(_) => errors::worded("the filter halted"),
            })?)?;
        }
        Ok(())
    }
}

fn first(mut errors: impl Iterator<Item = String>) -> Error {
    Error::new(format_args!("the filter does not compile: {}", errors.next().unwrap_or_default()))
}

fn syntax_error(code: &str, error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(errors) => return errors.first().map(|(name, _)| format!("it cannot import `{name}`")),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), found))?,
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), found))?,
    };
    Some(format!("expected {expected}{}", place(code, found)))
}

/// Where `piece`, a slice of `code`, starts.
fn place(code: &str, piece: &str) -> String {
    let before = (piece.as_ptr() as usize).checked_sub(code.as_ptr() as usize).and_then(|start| code.get(..start));
    let Some(before) = before else { return String::new() };
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    format!(" (line {}, column {column})", before.matches('\n').count() + 1)
}

/// Sends the output of jq's `debug` and `stderr` to the application's log.
struct DebugOutput;

impl log::Log for DebugOutput {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        println!("{}", record.args());
    }

    fn flush(&self) {}
}
