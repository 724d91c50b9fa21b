//! Compiles a filter, and refuses one that needs what a sandbox does not have.

use std::cell::Cell;
use std::ffi::CString;

use crate::integers;
use crate::libjq::{Interpreter, Value};

thread_local! {
    /// Why the filter that is being compiled cannot run.
    static REFUSAL: Cell<Option<String>> = const { Cell::new(None) };
    /// What that filter is for.
    static ROLE: Cell<Role> = const { Cell::new(Role::Stream) };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Stream,
    Reducer,
}

/// The filter gets `$settings` as it would from `jq --argjson settings`.
pub fn compile(filter: &str, settings: Value, role: Role) -> Result<Interpreter, String> {
    ROLE.set(role);
    let filter = CString::new(filter).map_err(|_| "it has a zero byte")?;
    let positional = Value::parse("[]").map_err(|error| error.to_text())?;
    let named = Value::object([("settings", settings.clone())]);
    let arguments = Value::object([("positional", positional), ("named", named)]);

    let compiled = Interpreter::compile(&filter, Value::object([("settings", settings), ("ARGS", arguments)]));

    // jq calculates with constants while it compiles.
    if let Some(refusal) = REFUSAL.take().or_else(integers::take_refusal) {
        return Err(refusal);
    }
    compiled.map_err(|reports| first_line(&reports))
}

/// Takes the name of a native function that the filter calls, or `$ENV` or `import`.
/// A function that the filter defines itself is not reported, whatever its name.
pub fn note_use(name: &str) {
    let refusal = match name {
        "env" | "$ENV" => format!("`{name}` needs environment variables, and a guest has none; use `$settings`"),
        "input" => "`input` and `inputs` read further inputs, and a filter gets one message at a time; \
                    use a join or an aggregate"
            .into(),
        "import" => "`import` and `include` need files, and a guest has none; put the definitions in the filter".into(),
        "input_filename" | "input_line_number" | "modulemeta" | "get_search_list" | "get_prog_origin"
        | "get_jq_origin" => format!("`{name}` needs files, and a guest has none"),
        "route" | "setkey" if ROLE.get() == Role::Reducer => {
            format!("`{name}` changes an output, and a reducer gives only a state; call it in a stream part")
        }
        _ => return,
    };
    REFUSAL.set(Some(refusal));
}

/// The first thing that jq found wrong, with its line and column, and without the copy of the filter that follows.
fn first_line(reports: &[String]) -> String {
    let line = reports.first().and_then(|report| report.lines().next()).unwrap_or_default();
    line.trim_start_matches("jq: error: ").trim_end_matches(':').replace(" at <top-level>, ", " at ")
}
