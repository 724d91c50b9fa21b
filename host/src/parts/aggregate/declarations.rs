//! The commands that an aggregate takes, each with its reducer and its subparts.

use super::reducers::{BuiltInReducer, Reducer};
use crate::manifest::{self, BUILT_IN_COMMANDS};
use crate::telemetry::{PartTelemetry, Subpart};

/// All the commands of one aggregate.
pub struct Declarations {
    /// What a command's `_type` must be.
    pub aggregate_type: String,
    /// The manifest's come before the built-in ones, which they can thus replace.
    commands: Vec<Declaration>,
    /// They count what is none of the commands.
    pub unknown: CommandSubparts,
}

/// One command that an aggregate takes.
pub struct Declaration {
    name: String,
    pub reducer: Reducer,
    pub subparts: CommandSubparts,
}

/// The subparts under which the commands of one name are counted and traced.
pub struct CommandSubparts {
    /// Every command.
    pub command: Subpart,
    /// Those that changed their instance.
    pub event: Subpart,
    /// Those that were refused, or failed.
    pub invalid: Subpart,
}

impl Declarations {
    pub fn new(telemetry: &PartTelemetry, spec: &manifest::Aggregate) -> Self {
        // The part's component is the first guest, if there is one. The commands' own reducers follow, in order.
        let has_component = spec.component.is_some();
        let mut next_guest = if has_component { 1 } else { 0 };

        let mut commands = Vec::new();
        for (name, own_reducer) in &spec.commands {
            if own_reducer.is_some() {
                commands.push(Declaration::new(telemetry, name, Reducer::Guest { index: next_guest }));
                next_guest += 1;
            } else if has_component {
                commands.push(Declaration::new(telemetry, name, Reducer::Guest { index: 0 }));
            } else {
                commands.extend(Declaration::built_in(telemetry, name));
            }
        }
        for name in BUILT_IN_COMMANDS {
            commands.extend(Declaration::built_in(telemetry, name));
        }

        let unknown = CommandSubparts::new(telemetry, "unknown");
        Self { aggregate_type: spec.aggregate_type.clone(), commands, unknown }
    }

    pub fn find(&self, name: &str) -> Option<&Declaration> {
        self.commands.iter().find(|declaration| declaration.name == name)
    }
}

impl Declaration {
    fn new(telemetry: &PartTelemetry, name: &str, reducer: Reducer) -> Self {
        Self { name: name.to_owned(), reducer, subparts: CommandSubparts::new(telemetry, name) }
    }

    /// Gives none if no built-in command has this name.
    fn built_in(telemetry: &PartTelemetry, name: &str) -> Option<Self> {
        let reducer = BuiltInReducer::named(name)?;
        Some(Self::new(telemetry, name, Reducer::BuiltIn(reducer)))
    }
}

impl CommandSubparts {
    fn new(telemetry: &PartTelemetry, name: &str) -> Self {
        let subpart = |kind: &str| telemetry.subpart(&format!("{kind}.{name}"));
        Self { command: subpart("command"), event: subpart("event"), invalid: subpart("invalid-command") }
    }
}
