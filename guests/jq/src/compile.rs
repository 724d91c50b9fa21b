//! Compiles a filter, and refuses one that needs what a sandbox does not have.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::path::Path;

use serde::Deserialize;

use crate::integers;
use crate::libjq::{Interpreter, Value};

thread_local! {
    /// Why the filter that is being compiled cannot run.
    static REFUSAL: Cell<Option<String>> = const { Cell::new(None) };
    /// What that filter is for.
    static ROLE: Cell<Role> = const { Cell::new(Role::Stream) };
    /// What it may import.
    static MODULES: RefCell<Vec<Module>> = const { RefCell::new(Vec::new()) };
}

/// What becomes of a filter's outputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Stream,
    Reducer,
    /// They are the value of an expression in a pipeline.
    Expression,
}

/// A filter as the host sends it. The host has replaced the path in each import by an index into `modules`.
#[derive(Deserialize)]
pub struct Script {
    pub text: String,
    pub modules: Vec<Module>,
}

/// A file that a filter imports.
#[derive(Clone, Deserialize)]
pub struct Module {
    pub file: String,
    pub text: String,
}

/// The filter gets `$settings` as it would from `jq --argjson settings`.
pub fn compile(script: &Script, settings: Value, role: Role) -> Result<Interpreter, String> {
    ROLE.set(role);
    MODULES.set(script.modules.clone());
    let filter = CString::new(script.text.as_str()).map_err(|_| "it has a zero byte")?;
    let positional = Value::parse("[]").map_err(|error| error.to_text())?;
    let named = Value::object([("settings", settings.clone())]);
    let arguments = Value::object([("positional", positional), ("named", named)]);

    let compiled = Interpreter::compile(&filter, Value::object([("settings", settings), ("ARGS", arguments)]));

    MODULES.take();

    // jq calculates with constants while it compiles.
    if let Some(refusal) = REFUSAL.take().or_else(integers::take_refusal) {
        return Err(refusal);
    }
    compiled.map_err(|reports| first_line(&reports, &script.modules))
}

/// The text of a module, or unless `is_raw` an array of the JSON in it. `path` is such as `./3.jq`.
pub fn load_module(path: &str, is_raw: bool) -> Value {
    let index = Path::new(path).file_stem().and_then(|stem| stem.to_str()?.parse::<usize>().ok());
    let loaded = MODULES.with_borrow(|modules| match index.and_then(|index| modules.get(index)) {
        Some(module) if is_raw => Ok(Value::string(&module.text)),
        Some(Module { file, text }) => Value::parse(&format!("[{text}]")).map_err(|_| format!("{file} is not JSON")),
        None => Err("an import must name its file in plain text".into()),
    });
    loaded.unwrap_or_else(|refusal| {
        REFUSAL.set(Some(refusal));
        Value::string("")
    })
}

/// Takes the name of a native function that the filter calls, or `$ENV`.
/// A function that the filter defines itself is not reported, whatever its name.
pub fn note_use(name: &str) {
    let refusal = match name {
        "env" | "$ENV" => format!("`{name}` needs environment variables, and a guest has none; use `$settings`"),
        "input" => "`input` and `inputs` read further inputs, and a filter gets one message at a time; \
                    use a join or an aggregate"
            .into(),
        "input_filename" | "input_line_number" | "modulemeta" | "get_search_list" | "get_prog_origin"
        | "get_jq_origin" => format!("`{name}` needs files, and a guest has none"),
        "route" | "setkey" if ROLE.get() == Role::Reducer => {
            format!("`{name}` changes an output, and a reducer gives only a state; call it in a stream part")
        }
        "route" | "setkey" if ROLE.get() == Role::Expression => {
            format!("`{name}` changes an output, and an expression gives only a value; call it in a `$jq` stage")
        }
        _ => return,
    };
    REFUSAL.set(Some(refusal));
}

/// The first thing that jq found wrong, with its line and column, and without the copy of the filter that follows.
fn first_line(reports: &[String], modules: &[Module]) -> String {
    let line = reports.first().and_then(|report| report.lines().next()).unwrap_or_default();
    let line = line.trim_start_matches("jq: error: ").trim_end_matches(':').replace(" at <top-level>, ", " at ");
    let name_file = |line: String, (index, module): (usize, &Module)| {
        line.replace(&format!(" at ./{index}.jq, "), &format!(" in {} at ", module.file))
    };
    modules.iter().enumerate().fold(line, name_file)
}
