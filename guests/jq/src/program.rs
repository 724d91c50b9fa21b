//! The filter, compiled once from the guest's settings.

use jaq_core::data::JustLut;
use jaq_core::{Ctx, Filter, Vars};
use jaq_json::Val;
use serde::Deserialize;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Error, Result};

use crate::compile::compile;
use crate::values::{parse, unquoted_text};
use crate::{errors, raised};

/// What the host sends: the filter, and the part's own settings, which it sees as `$settings`.
#[derive(Deserialize)]
struct Source {
    filter: String,
    settings: Box<RawValue>,
}

/// A compiled filter, with the value of its `$settings`.
pub struct Program {
    filter: Filter<JustLut<Val>>,
    settings: Val,
}

impl Program {
    /// `source` is the JSON text of a [`Source`].
    pub fn compile(source: &str) -> Result<Self> {
        let source: Source = weir_guest::serde_json::from_str(source)?;
        // This comes before the SDK sets its own logger.
        if log::set_logger(&DebugOutput).is_ok() {
            log::set_max_level(log::LevelFilter::Debug);
        }
        let filter = compile(&source.filter)?;
        Ok(Self { filter, settings: parse(&source.settings)? })
    }

    /// Runs the filter on `input`, and calls `on_output` with each value that it gives. The first error ends the run.
    pub fn run(&self, input: Val, mut on_output: impl FnMut(Val) -> Result) -> Result {
        raised::clear();
        let context = Ctx::<JustLut<Val>>::new(&self.filter.lut, Vars::new([self.settings.clone()]));
        for result in self.filter.id.run((context, input)) {
            let value = result.map_err(|exception| match exception.get_err() {
                Ok(error) => to_guest_error(error),
                Err(_) => errors::worded("the filter halted"),
            })?;
            on_output(value)?;
        }
        Ok(())
    }
}

fn to_guest_error(error: jaq_json::Error) -> Error {
    let is_raised_by_filter = raised::contains(&error);
    let text = unquoted_text(&error.into_val()).unwrap_or("null".into());
    if is_raised_by_filter { errors::worded(text) } else { errors::built_in(text) }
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
