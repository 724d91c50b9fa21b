//! Makes the programs that the stock guest of pipelines is started with. `guests/pipeline/src/program.rs` reads them.
//!
//! A program is a tree of nodes, so that a mistake which the guest finds has a file and a line.

use super::stages::Stage;
use crate::document::{Fields, Location, Node, Result};
use crate::manifest::model::{Code, GuestSpec, KeySource, PipelineProgram};
use crate::manifest::part_reader::{PartReader, guest_spec};
use crate::manifest::script::name_in;

impl PartReader<'_> {
    /// A guest that does what `role` says. `part` has its `settings`.
    pub(super) fn pipeline_guest(
        &self,
        role: &str,
        fields: Vec<(&str, Node)>,
        has_timers: bool,
        at: &Location,
        part: &Fields,
    ) -> GuestSpec {
        let tree = at.map([("role", at.text(role))].into_iter().chain(fields));
        guest_spec(Code::Pipeline(PipelineProgram { tree, has_timers }), at, part)
    }

    /// `state_of` says what the keys of a stage's state start with, given the state's name.
    pub(super) fn stage_list(
        &self,
        stages: &[Stage],
        at: &Location,
        state_of: impl Fn(&Stage, &str) -> String,
    ) -> Node {
        at.list(stages.iter().map(|stage| {
            let at = &stage.body.at;
            let state = stage.state_name.as_deref().map(|name| ("state", at.text(state_of(stage, name))));
            at.map([self.place_of(at), ("stage", at.map([(stage.name, stage.body.clone())]))].into_iter().chain(state))
        }))
    }

    /// The field by which the guest's errors and warnings say where something is written.
    pub(super) fn place_of(&self, at: &Location) -> (&'static str, Node) {
        ("at", at.text(format!("{}:{}", name_in(self.folder, &at.file), at.line)))
    }

    /// A key that a guest computes from an expression. A message for which that is null has none.
    pub fn computed_key(&self, written: &Node, part: &Fields) -> Result<KeySource> {
        let expression = self.with_scripts(written)?;
        let description = self.describe(&expression);
        let fields = vec![self.place_of(&written.at), ("expression", expression)];
        Ok(KeySource::Computed {
            description,
            guest: self.pipeline_guest("key", fields, false, &written.at, part).into(),
        })
    }
}

pub fn route_map(routes: &[(String, String)], at: &Location) -> Node {
    at.map(routes.iter().map(|(name, topic)| (name, at.text(topic))))
}
