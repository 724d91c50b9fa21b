//! What the host sends when it starts the guest, and how each kind of it is run.
//!
//! ```json
//! { "role": "stream", "routes": { "late": "late-orders" },
//!   "stages": [{ "at": "a.yaml:7", "stage": { "$count": "n" } }] }
//! ```

use std::rc::Rc;

use foldhash::HashMap;

use crate::compiler::{Compiled, Compiler, Refusal};
use crate::failure::{Failure, Result};
use crate::host::{Host, JqUse, Loader};
use crate::scope::Expression;
use crate::stage::{Key, Message, Output, Routes, Run, Sequence, Setting};
use crate::validator::Validator;
use crate::value::Value;

/// A compiled program.
pub struct Program(Role);

enum Role {
    /// After its stages, a preprocessor has those of each command.
    Stream { stages: Sequence, by_command: HashMap<String, Sequence> },
    /// It gives `{key}`, with the value under which a stage has a message's state.
    StateKey(Sequence),
    /// It gives `{key}`, unless the expression is null.
    Key(Expression),
    /// Its stages get `{<input_name>, state}`.
    Reducer { stages: Sequence, input_name: String },
    /// By command. It gives a rejection, or nothing.
    Validators(HashMap<String, Validator>),
}

impl Program {
    pub fn compile(program: &Value, loader: &mut dyn Loader) -> std::result::Result<Self, Refusal> {
        Compiler::new(loader).role(program).map(Self)
    }

    /// Handles one input of a stream. That is a message, or `[key, message]` if the host has partitioned it by a key
    /// that was computed.
    pub fn process(&self, input: Value, host: &mut dyn Host) -> Result<Vec<Output>> {
        let as_key = |key| Output { value: Value::object([("key", key)]), key: Key::Unchanged, route: None };
        let (partition_key, value) = match input.as_array() {
            Some([key, message]) => (Some(key.clone()), message.clone()),
            _ => (None, input.clone()),
        };
        // A message that nothing else holds is changed without a copy.
        drop(input);

        match &self.0 {
            Role::Stream { stages, by_command } => {
                let mut run = Run::new(host, partition_key);
                let passed = stages.process(vec![Message { value, key: Key::Unchanged }], &mut run)?;
                Ok(finish(by_command_stages(passed, by_command, &mut run)?, run))
            }
            Role::StateKey(stages) => Ok(vec![as_key(stages.state_key(&value, host)?)]),
            Role::Key(key) => Ok(Vec::from_iter(Some(key.on(&value, host)?).filter(|key| !key.is_null()).map(as_key))),
            Role::Reducer { .. } | Role::Validators(_) => Err(Failure::new("this is no stream")),
        }
    }

    /// Handles a timer that a stage has set.
    pub fn fire(&self, name: &str, payload: &Value, host: &mut dyn Host) -> Result<Vec<Output>> {
        let Role::Stream { stages, by_command } = &self.0 else { return Err(Failure::new("this is no stream")) };
        let state = payload.member("state").as_str().unwrap_or_default();
        let mut run = Run::new(host, payload.get("key").filter(|key| !key.is_null()).cloned());

        if let Some(passed) = stages.fire(state, name, &mut run)? {
            return Ok(finish(by_command_stages(passed, by_command, &mut run)?, run));
        }
        for stages in by_command.values() {
            if let Some(passed) = stages.fire(state, name, &mut run)? {
                return Ok(finish(passed, run));
            }
        }
        Err(Failure::new("it is a timer of a stage that the pipeline no longer has"))
    }

    /// Gives the new state or a rejection, or none to leave the state as it is.
    pub fn reduce(&self, mut input: Value, state: Value, host: &mut dyn Host) -> Result<Option<Value>> {
        match &self.0 {
            Role::Reducer { stages, input_name } => {
                let value = Value::object([(input_name.as_str(), input), ("state", state)]);
                let mut states =
                    stages.process(vec![Message { value, key: Key::Unchanged }], &mut Run::new(host, None))?;
                if states.len() > 1 {
                    return Err(Failure::new("the reducer gave more than one state"));
                }
                Ok(states.pop().map(|state| state.value))
            }
            Role::Validators(by_command) => {
                let Some(validator) = by_command.get(command_of(&input)) else { return Ok(None) };
                input.make_object().insert("_state".into(), state);
                let errors = validator.errors(&input, host)?;
                Ok((!errors.is_empty()).then(|| Value::object([("_error", true.into()), ("errors", errors.into())])))
            }
            Role::Stream { .. } | Role::StateKey(_) | Role::Key(_) => Err(Failure::new("this is no reducer")),
        }
    }
}

fn command_of(command: &Value) -> &str {
    command.member("_command").as_str().unwrap_or_default()
}

fn by_command_stages(
    commands: Vec<Message>,
    by_command: &HashMap<String, Sequence>,
    run: &mut Run,
) -> Result<Vec<Message>> {
    if by_command.is_empty() {
        return Ok(commands);
    }
    let mut passed = Vec::new();
    for command in commands {
        match by_command.get(command_of(&command.value)) {
            Some(stages) => passed.extend(stages.process(vec![command], run)?),
            None => passed.push(command),
        }
    }
    Ok(passed)
}

fn finish(passed: Vec<Message>, mut run: Run) -> Vec<Output> {
    run.outputs.extend(passed.into_iter().map(|Message { value, key }| Output { value, key, route: None }));
    run.outputs
}

impl Compiler<'_> {
    fn role(&mut self, program: &Value) -> Compiled<Role> {
        let role = self.required(program, "role", Self::text)?;
        let routes = self.optional(program, "routes", |this, routes| {
            this.each_member(routes, |this, name, topic| Ok((name.into(), this.text(topic)?)))
        })?;
        let jq_use = if role == "reducer" { JqUse::State } else { JqUse::Messages };
        let setting = Setting { routes: Rc::new(Routes(routes.unwrap_or_default())), jq_use };
        let sequence = |this: &mut Self, list: &Value| this.sequence(list, &setting);

        Ok(match role.as_str() {
            "stream" => Role::Stream {
                stages: self.required(program, "stages", sequence)?,
                by_command: self.by_command(program, sequence)?,
            },
            "state-key" => Role::StateKey(self.required(program, "stages", sequence)?),
            "key" => Role::Key(self.located(program, "expression", Self::expression)?),
            "reducer" => Role::Reducer {
                stages: self.required(program, "stages", sequence)?,
                input_name: self.required(program, "input", Self::text)?,
            },
            "validators" => {
                Role::Validators(self.by_command(program, |this, it| this.located(it, "validator", Self::validator))?)
            }
            _ => return self.refuse(format_args!("there is no role `{role}`")),
        })
    }

    fn by_command<T>(
        &mut self,
        program: &Value,
        compile: impl Fn(&mut Self, &Value) -> Compiled<T>,
    ) -> Compiled<HashMap<String, T>> {
        let commands = self.optional(program, "commands", |this, commands| {
            this.each_member(commands, |this, name, each| Ok((name.to_owned(), compile(this, each)?)))
        })?;
        Ok(commands.into_iter().flatten().collect())
    }

    /// Compiles a member of an object whose `at` says where that is written.
    fn located<T>(&mut self, object: &Value, name: &str, compile: fn(&mut Self, &Value) -> Compiled<T>) -> Compiled<T> {
        self.at = self.required(object, "at", Self::text)?;
        self.required(object, name, compile)
    }
}
