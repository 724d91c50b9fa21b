//! The commands that an aggregate takes, each with its reducer and its subparts.

use super::reducers::{BuiltInReducer, Reducer};
use crate::manifest::{self, BUILT_IN_COMMANDS};
use crate::message::Message;
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::telemetry::{PartTelemetry, Subpart};

/// All the commands of one aggregate.
pub struct Declarations {
    /// What a command's `_type` must be.
    pub aggregate_type: String,
    /// The manifest's come before the built-in ones, which they can thus replace.
    commands: Vec<Declaration>,
    /// They count what is none of the commands.
    pub unknown: CommandSubparts,
    has_sections: bool,
}

/// One command that an aggregate takes.
pub struct Declaration {
    name: String,
    pub reducer: Reducer,
    pub has_validator: bool,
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
        for manifest::Command { name, reducer, has_validator } in &spec.commands {
            let declaration = if reducer.is_some() {
                next_guest += 1;
                Some(Declaration::new(telemetry, name, Reducer::Guest { index: next_guest - 1 }))
            } else if has_component {
                Some(Declaration::new(telemetry, name, Reducer::Guest { index: 0 }))
            } else {
                Declaration::built_in(telemetry, name)
            };
            commands
                .extend(declaration.map(|declaration| Declaration { has_validator: *has_validator, ..declaration }));
        }
        for name in BUILT_IN_COMMANDS {
            commands.extend(Declaration::built_in(telemetry, name));
        }

        let unknown = CommandSubparts::new(telemetry, "unknown");
        Self { aggregate_type: spec.aggregate_type.clone(), commands, unknown, has_sections: spec.has_sections }
    }

    /// Counts, traces and measures a message that enters the aggregate, unless its first section has done so.
    pub fn note_input(
        &self,
        part: &PartContext,
        subparts: &CommandSubparts,
        message: &Message,
        batch: &mut BatchContext,
    ) {
        if !self.has_sections {
            part.note_input(Some(&subparts.command), message, batch);
        }
    }

    pub fn find(&self, name: &str) -> Option<&Declaration> {
        self.commands.iter().find(|declaration| declaration.name == name)
    }
}

impl Declaration {
    fn new(telemetry: &PartTelemetry, name: &str, reducer: Reducer) -> Self {
        Self { name: name.to_owned(), reducer, has_validator: false, subparts: CommandSubparts::new(telemetry, name) }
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
