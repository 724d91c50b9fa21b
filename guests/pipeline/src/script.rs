//! Scripts in JSLT and jq, as the host sends them: `{text, file, modules}`.

use crate::compiler::{Compiled, Compiler};
use crate::host::JqUse;
use crate::jslt::{self, Source};
use crate::value::Value;

impl Compiler<'_> {
    pub fn jslt(&mut self, script: &Value) -> Compiled<jslt::Script> {
        let modules: Vec<_> = script.member("modules").as_array().unwrap_or_default().iter().map(source).collect();
        let compiled = jslt::Script::compile(source(script), &modules);
        compiled.map_err(|problem| self.refusal(format_args!("the script does not compile: {problem}")))
    }

    /// Gives the filter's number.
    pub fn jq(&mut self, script: &Value, used_as: JqUse) -> Compiled<usize> {
        let compiled = self.loader.compile_jq(script, used_as);
        compiled.map_err(|problem| self.refusal(problem))
    }
}

fn source(script: &Value) -> Source<'_> {
    Source { file: script.member("file").as_str(), text: script.member("text").as_str().unwrap_or_default() }
}
