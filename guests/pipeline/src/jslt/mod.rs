//! JSLT, a language that makes JSON from JSON.
//!
//! The `parser` turns a script's `tokens` into its `syntax`, and `link` finds what each call means. `evaluate` runs
//! that, with the `operators` and the built-in `functions`. `types` has JSLT's view of a value.

mod evaluate;
mod functions;
mod link;
mod operators;
mod parser;
mod syntax;
mod tokens;
mod types;

use self::link::LinkedModule;
use crate::failure::Result;
use crate::host::Host;
use crate::value::Value;

/// The text of a script or a module. The path in each import is the index of an earlier module.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// A script that stands in a manifest has none.
    pub file: Option<&'a str>,
    pub text: &'a str,
}

/// A compiled script, after the modules that it imports.
pub struct Script(Vec<LinkedModule>);

impl Script {
    pub fn compile(main: Source, modules: &[Source]) -> std::result::Result<Self, String> {
        let mut linked = Vec::new();
        for (index, source) in modules.iter().chain([&main]).enumerate() {
            let is_main = index == modules.len();
            let module =
                parser::parse(source.text, is_main).and_then(|module| link::link(module, source.file, &linked));
            linked.push(module.map_err(|mistake| mistake.describe(source.file, source.text))?);
        }
        Ok(Self(linked))
    }

    pub fn run(&self, input: &Value, host: &dyn Host) -> Result<Value> {
        evaluate::run(&self.0, input, host)
    }
}
