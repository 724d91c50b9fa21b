//! The jq filters of one program. Values pass between the two as JSON text.

use weir_guest::{Context, ToJson, serde_json};
use weir_jq::{Kind, Mark, Program, Role, key_for};
use weir_pipeline::{Failure, JqOutput, JqUse, Loader, Result, Value};

pub struct Filters {
    compiled: Vec<Program>,
    /// The part's `settings`, as JSON.
    settings: String,
    /// Only one guest instance of each program does, so that the log has each warning once.
    warns: bool,
}

impl Filters {
    pub fn new(settings: &Value, warns: bool) -> Self {
        Self { compiled: Vec::new(), settings: settings.to_json(), warns }
    }

    pub fn run(&self, filter: usize, input: &Value, key: Option<&Value>, cx: &mut Context) -> Result<Vec<JqOutput>> {
        let input = input.to_json();
        let key = key.and_then(|key| weir_jq::Value::parse(&key.to_json()).ok());
        let mut outputs = Vec::new();
        let keep = |_: &mut Context, value, mark| output_of(&value, mark).map(|output| outputs.push(output));
        match self.compiled[filter].run(cx, key.as_ref(), || weir_jq::Value::parse(&input), keep) {
            Ok(()) => Ok(outputs),
            Err(weir_jq::Failure { shown, unredacted }) => Err(Failure { shown, unredacted }),
        }
    }
}

fn output_of(value: &weir_jq::Value, Mark { route, key }: Mark) -> weir_guest::Result<JqOutput> {
    let mut json = Vec::new();
    value.write_json(&mut json)?;
    Ok(JqOutput {
        value: Value::parse(str::from_utf8(&json)?).ok_or("an output is nested too deeply")?,
        route: route.and_then(|route| route.as_str().map(String::from)),
        key: key.map(|key| (key.kind() != Kind::Null).then(|| key_for(&key)).transpose()).transpose()?,
    })
}

impl Loader for Filters {
    fn compile_jq(&mut self, script: &Value, used_as: JqUse) -> std::result::Result<usize, String> {
        let role = match used_as {
            JqUse::Messages => Role::Stream,
            JqUse::State => Role::Reducer,
            JqUse::Value => Role::Expression,
        };
        let script = serde_json::from_str(&script.to_json()).map_err(|error| error.to_string())?;
        self.compiled.push(Program::compile(&script, &self.settings, role)?);
        Ok(self.compiled.len() - 1)
    }

    /// The host logs a guest's standard error as warnings.
    fn warn(&mut self, text: &str) {
        if self.warns {
            eprintln!("{text}");
        }
    }
}
