//! Counts and traces a stream's messages. The sections of a pipeline count so that together they look like one part.

use crate::manifest::{self, SectionInput, split_name};
use crate::message::{Message, json};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::telemetry::Subpart;

pub struct Subparts {
    input: Input,
    pub output: Subpart,
    /// It has one only if its guest has a handler for timers.
    pub timer: Option<Subpart>,
    /// Its stream is the written part's, and does not only lead to the next section.
    is_last: bool,
}

enum Input {
    /// A merge has no subpart.
    OfPart(Option<Subpart>),
    /// It is the first section of an aggregate.
    Commands { declared: Vec<(String, Subpart)>, unknown: Subpart },
    /// An earlier section has counted and measured the part's input.
    FromSection(Subpart),
}

impl Subparts {
    pub fn of_stream(part: &PartContext, spec: &manifest::Stream, has_timers: bool) -> Self {
        let subpart = |name: &str| part.telemetry.subpart(name);
        let own_subpart = |name: &str| match split_name(&part.node.name) {
            (_, Some(section)) => subpart(&format!("{section}.{name}")),
            (_, None) => subpart(name),
        };
        let input = match spec.section.as_ref().map(|section| &section.input) {
            None | Some(SectionInput::OfPart) => Input::OfPart(Some(subpart("in"))),
            Some(SectionInput::FromSection) => Input::FromSection(own_subpart("in")),
            Some(SectionInput::Commands(names)) => Input::Commands {
                declared: names.iter().map(|name| (name.clone(), subpart(&format!("command.{name}")))).collect(),
                unknown: subpart("command.unknown"),
            },
        };
        let is_last = spec.section.as_ref().is_none_or(|section| section.is_last);
        Self { input, output: subpart("out"), timer: has_timers.then(|| own_subpart("timer")), is_last }
    }

    pub fn of_merge(part: &PartContext) -> Self {
        Self { input: Input::OfPart(None), output: part.telemetry.subpart("merged"), timer: None, is_last: true }
    }

    #[inline]
    pub fn note_input(&self, part: &PartContext, message: &Message, batch: &mut BatchContext) {
        match (&self.timer, &self.input) {
            (Some(timer), _) if message.is_due => part.count_and_trace(timer, message, &[], batch),
            (_, Input::OfPart(subpart)) => part.note_input(subpart.as_ref(), message, batch),
            (_, Input::FromSection(subpart)) => part.count_and_trace(subpart, message, &[], batch),
            // An aggregate counts a tombstone only as that.
            (_, Input::Commands { .. }) if message.record.value.is_none() => {}
            (_, Input::Commands { declared, unknown }) => {
                let name = message.json().and_then(|json| json::string(json::member(json.bytes(), "_command")?));
                let found = declared.iter().find(|(declared, _)| name.as_deref() == Some(declared));
                part.note_input(Some(found.map_or(unknown, |(_, subpart)| subpart)), message, batch);
            }
        }
    }

    /// What goes on to the next section has not left the written part.
    #[inline]
    pub fn note_output(&self, part: &PartContext, message: &Message, is_routed: bool, batch: &mut BatchContext) {
        if self.is_last || is_routed {
            part.note_output(&self.output, message, &[], batch);
        }
    }
}
