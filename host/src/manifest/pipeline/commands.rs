//! Makes the guests and the sections for an aggregate's reducers, validators, preprocessors and `uniqueExpression`.

use std::collections::BTreeMap;

use super::drafts::{Draft, Drafts};
use super::expressions::short_digest;
use super::program::route_map;
use super::stages::{Stage, StateBasis, max_per_second};
use crate::document::{Fields, Location, Node, Result};
use crate::manifest::model::{GuestSpec, Stream, Tombstones};
use crate::manifest::part_reader::PartReader;
use crate::manifest::script::Language;
use crate::manifest::section::{Section, SectionInput, SectionKind};

/// What happens to an aggregate's commands before they meet their state.
pub struct Preprocessing<'n> {
    /// The names of all its commands, the built-in ones too.
    pub commands: Vec<String>,
    /// The commands' own preprocessors.
    pub by_command: Vec<(&'n str, &'n Node)>,
    pub routes: Vec<(String, String)>,
}

impl PartReader<'_> {
    /// `node` is jq, a JSLT file or a pipeline. That gets its input under `input_name`, beside `state`.
    pub fn reducer(&self, node: &Node, input_name: &str, part: &Fields) -> Result<GuestSpec> {
        let at = &node.at;
        let stages = match node.text() {
            Ok(text) if Language::Jslt.is_path(text) => self.stages(&at.list([at.map([("$jslt", node.clone())])]))?,
            Ok(_) => return self.jq(node, part),
            Err(_) => self.stages(node)?,
        };
        let needs_host = |stage: &&Stage| stage.state_name.is_some() || matches!(stage.name, "$send" | "$throttle");
        if let Some(Stage { name, body, .. }) = stages.iter().find(needs_host) {
            return Err(body.invalid(format_args!(
                "a reducer only gives the next state, so it cannot have `{name}`; move that to a `preprocessor`, \
                 or to a stream that reads the events"
            )));
        }
        let fields =
            vec![("input", at.text(input_name)), ("stages", self.stage_list(&stages, at, |_, _| String::new()))];
        Ok(self.pipeline_guest("reducer", fields, false, at, part))
    }

    /// One guest has the validators of all commands.
    pub fn validators(&self, by_command: &[(&str, &Node)], part: &Fields) -> Result<Option<GuestSpec>> {
        let Some((_, Node { at, .. })) = by_command.first() else { return Ok(None) };
        let mut commands = Vec::new();
        for (name, validator) in by_command {
            commands
                .push((*name, at.map([self.place_of(&validator.at), ("validator", self.with_scripts(validator)?)])));
        }
        Ok(Some(self.pipeline_guest("validators", vec![("commands", at.map(commands))], false, at, part)))
    }

    /// The sections that come before an aggregate. The first of them counts its commands.
    pub fn command_sections(&self, preprocessing: Preprocessing, part: &Fields) -> Result<Drafts> {
        let mut input = SectionInput::Commands(preprocessing.commands.clone());
        let mut before = Vec::new();
        let mut add = |name: &str, at: &Location, stream| {
            before.push(Draft { name: name.into(), at: at.clone(), stream, state_version: None });
        };

        let first = part.node("preprocessor").or(preprocessing.by_command.first().map(|(_, pipeline)| *pipeline));
        if let Some(Node { at, .. }) = first {
            let section =
                Section::new(SectionKind::Preprocessor, std::mem::replace(&mut input, SectionInput::FromSection));
            add("preprocessor", at, self.preprocessor(&preprocessing, section, at, part)?);
        }
        if let Some(expression) = part.node("uniqueExpression") {
            let key_by = Some(self.computed_key(expression, part)?);
            add(
                "unique",
                &expression.at,
                Stream { stateful: true, key_by, ..stream_for(Section::new(SectionKind::Unique, input)) },
            );
        }
        Ok(Drafts { before, after: Vec::new() })
    }

    /// State stays with the command's `_id`, so one section can have all stages, and an instance's commands one order.
    fn preprocessor(
        &self,
        preprocessing: &Preprocessing,
        section: Section,
        at: &Location,
        part: &Fields,
    ) -> Result<Stream> {
        let mut pipelines = vec![(None, part.optional("preprocessor", |list| self.stages(list))?.unwrap_or_default())];
        for &(command, list) in &preprocessing.by_command {
            pipelines.push((Some(command), self.stages(list)?));
        }
        let all_stages = || pipelines.iter().flat_map(|(_, stages)| stages);

        let mut shape = BTreeMap::new();
        let mut lists = Vec::new();
        for (command, stages) in &pipelines {
            let state_of = |stage: &Stage, name: &str| self.state_in_preprocessor(*command, stage, name);
            shape.extend(stages.iter().filter_map(|stage| Some(state_of(stage, stage.state_name.as_ref()?))));
            // With the digest, no stage can ever meet a state that was built in another way.
            let list = self.stage_list(stages, at, |stage, name| {
                let (name, basis) = state_of(stage, name);
                format!("{name}.{}", short_digest(&basis))
            });
            lists.push((command.unwrap_or_default(), list));
        }

        let routes = self.routes_for(all_stages(), &preprocessing.routes)?;
        let (_, for_all) = lists.remove(0);
        let fields = vec![("routes", route_map(&routes, at)), ("stages", for_all), ("commands", at.map(lists))];
        let instance = at.map([("$ifNull", at.list([at.map([("$toLower", at.text("$_id"))]), at.text("")]))]);
        Ok(Stream {
            logic: Some(self.pipeline_guest("stream", fields, all_stages().any(Stage::has_timers), at, part)),
            stateful: !shape.is_empty(),
            key_by: (!shape.is_empty()).then(|| self.computed_key(&instance, part)).transpose()?,
            routes,
            ..stream_for(Section { max_per_second: max_per_second(all_stages())?, shape, ..section })
        })
    }

    /// The name of a stage's state among all the preprocessors, and what it is built from.
    fn state_in_preprocessor(&self, command: Option<&str>, stage: &Stage, name: &str) -> (String, String) {
        let name = command.map_or(name.into(), |command| format!("{command}/{name}"));
        let StateBasis { key, shape } = self.state_basis(stage);
        let basis = key.into_iter().chain(shape.into_iter().map(|(field, what)| format!("{field}: {what}")));
        let name = stage.state_version.as_ref().map_or(name.clone(), |version| format!("{name}.{version}"));
        (name, Vec::from_iter(basis).join(", "))
    }
}

/// An aggregate counts a tombstone and ignores it.
fn stream_for(section: Section) -> Stream {
    Stream {
        logic: None,
        routes: Vec::new(),
        stateful: false,
        key_by: None,
        tombstones: Tombstones::Drop,
        privileged: false,
        section: Some(section),
    }
}
