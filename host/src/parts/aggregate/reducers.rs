//! The built-in reducers, and the meaning of what a guest's reducer gives.

use bytes::Bytes;

use super::patch;
use crate::message::Bounds;
use crate::message::object::Object;
use crate::parts::failure::Failure;
use crate::parts::guest_call::reduced_state;
use crate::sandbox::Output;

/// What turns a command and a state into the next state.
#[derive(Clone, Copy)]
pub enum Reducer {
    /// The guest with this index among the part's guests.
    Guest {
        index: usize,
    },
    BuiltIn(BuiltInReducer),
}

/// The reducer of a command that every aggregate has.
#[derive(Clone, Copy)]
pub enum BuiltInReducer {
    Put,
    Patch,
    Delete,
}

impl BuiltInReducer {
    pub fn named(command: &str) -> Option<Self> {
        match command {
            "put" => Some(Self::Put),
            "patch" => Some(Self::Patch),
            "delete" => Some(Self::Delete),
            _ => None,
        }
    }

    /// Gives the next state.
    pub fn reduce(self, command: &[u8], state: &[u8]) -> Result<Bytes, Failure> {
        match self {
            Self::Put => Ok(Object::parse(command).remove("_command").write()),
            Self::Patch => {
                patch::apply(command, state).map_err(|error| Failure::new(format!("the patch fails: {error}")))
            }
            Self::Delete => Ok(Object::parse(state).set("_deleted", b"true").write()),
        }
    }
}

/// What has been decided about a command.
pub enum Reduction {
    /// The next state, as a valid JSON object.
    State(Bytes),
    Unchanged,
    /// The reducer has refused the command.
    Rejected {
        errors: Option<Bytes>,
    },
    /// The command's user may not give it.
    Forbidden,
    /// The command has failed, for a reason that is fit for its reply.
    Exception(String),
}

impl Reduction {
    /// Reads what a guest's reducer gave for one command.
    pub fn from_outputs(outputs: &[Output], bounds: Bounds) -> Result<Self, Failure> {
        let Some(text) = reduced_state(outputs, bounds)? else { return Ok(Self::Unchanged) };
        let result = Object::parse(&text);
        if matches!(result.get("_error"), Some(b"true")) {
            let errors = result.get("errors").map(|errors| text.slice_ref(errors));
            return Ok(Self::Rejected { errors });
        }
        Ok(Self::State(text))
    }
}
