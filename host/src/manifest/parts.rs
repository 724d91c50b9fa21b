//! Reads one entry of a manifest's `parts`.

use super::json_streams::strict_fields;
use super::metrics::read_metrics;
use super::model::{
    Aggregate, AggregateTopic, BUILT_IN_COMMANDS, GuestSpec, Input, Kind, OnError, Part, Source, Stream, Tombstones,
};
use super::names::{self, field_path};
use super::part_reader::{InputField, PartBody, PartReader, millis, refuse_without};
use super::{join, table, window};
use crate::config::topic_name;
use crate::document::{Fields, Node, Result, parse_duration};

const COMMON_FIELDS: &[&str] =
    &["type", "name", "title", "description", "onError", "renamedFrom", "stateVersion", "metrics"];
const OUTPUT_FIELDS: &[&str] = &["toTopic", "toString"];
const STREAM_FIELDS: &[&str] = &[
    "fromTopic",
    "fromStream",
    "time",
    "component",
    "jq",
    "settings",
    "routes",
    "stateful",
    "keyBy",
    "idle",
    "tables",
    "tombstones",
];
const MERGE_FIELDS: &[&str] = &["fromTopics", "fromStreams", "time"];
const AGGREGATE_FIELDS: &[&str] = &["aggregateType", "component", "settings", "commands", "bootstrap", "tables"];
const COMMAND_FIELDS: &[&str] = &["reducer", "title", "description"];

const TOMBSTONES: &[(&str, Tombstones)] =
    &[("pass", Tombstones::Pass), ("drop", Tombstones::Drop), ("deliver", Tombstones::Deliver)];
const DEFAULT_IDLE_MILLIS: i64 = 5000;
/// The subpart that counts the commands that an aggregate does not declare, so no command may have this name.
const UNKNOWN_COMMAND: &str = "unknown";

/// A value of a part's `type`.
#[derive(Clone, Copy)]
enum PartType {
    Stream,
    Merge,
    Join,
    Table,
    Window,
    Aggregate,
}

impl PartType {
    fn read(node: &Node) -> Result<Self> {
        node.one_of(&[
            ("stream", Self::Stream),
            ("merge", Self::Merge),
            ("join", Self::Join),
            ("table", Self::Table),
            ("window", Self::Window),
            ("aggregate", Self::Aggregate),
        ])
    }

    fn known_fields(self) -> Vec<&'static str> {
        match self {
            Self::Stream => [COMMON_FIELDS, STREAM_FIELDS, OUTPUT_FIELDS].concat(),
            Self::Merge => [COMMON_FIELDS, MERGE_FIELDS, OUTPUT_FIELDS].concat(),
            Self::Join => [COMMON_FIELDS, join::FIELDS, OUTPUT_FIELDS].concat(),
            Self::Table => table::FIELDS.to_vec(),
            Self::Window => [COMMON_FIELDS, window::FIELDS, OUTPUT_FIELDS].concat(),
            Self::Aggregate => [COMMON_FIELDS, AGGREGATE_FIELDS].concat(),
        }
    }
}

impl PartReader<'_> {
    pub fn read(&self, node: &Node) -> Result<Part> {
        let part_type = Fields::lenient(node)?.required("type", PartType::read)?;
        let fields = strict_fields(node, &part_type.known_fields())?;
        let name = fields.required("name", names::name)?;
        let PartBody { kind, inputs, tables } = match part_type {
            PartType::Stream => self.stream(&fields, node)?,
            PartType::Merge => self.merge(&fields, node)?,
            PartType::Join => join::read(self, &fields)?,
            PartType::Table => table::read(self, &fields)?,
            PartType::Window => window::read(self, &fields, node)?,
            PartType::Aggregate => self.aggregate(&fields, node)?,
        };

        let has_guest = !kind.guests().is_empty();
        let part = Part {
            name,
            at: node.at.clone(),
            kind,
            inputs,
            tables,
            to_topic: fields.optional("toTopic", |node| self.topic(node))?,
            late_topic: fields.optional("lateTopic", |node| self.topic(node))?,
            idle: fields.optional("idle", idle)?.unwrap_or(Some(DEFAULT_IDLE_MILLIS)),
            to_string: fields.optional("toString", Node::boolean)?.unwrap_or(false),
            on_error: fields.optional("onError", on_error)?.unwrap_or(self.default_on_error),
            state_version: fields.optional("stateVersion", names::name)?,
            renamed_from: fields.optional("renamedFrom", names::name)?,
            metrics: fields.optional("metrics", |node| read_metrics(node, has_guest, self.config))?.unwrap_or_default(),
        };
        if !part.has_state() {
            refuse_without(&fields, "stateVersion", "a part with state")?;
        }
        if !has_guest {
            refuse_without(&fields, "tables", "a guest that looks up their rows")?;
        }
        Ok(part)
    }

    fn stream(&self, fields: &Fields, node: &Node) -> Result<PartBody> {
        let logic = match (fields.node("component"), fields.node("jq")) {
            (Some(_), Some(jq)) => return Err(jq.invalid("a part has `component` or `jq`, not both; chain two parts")),
            (Some(component), None) => Some(self.component(component, fields)?),
            (None, Some(jq)) => Some(self.jq(jq, fields)?),
            (None, None) => None,
        };
        let stream = Stream {
            logic,
            routes: fields.optional("routes", |node| self.routes(node))?.unwrap_or_default(),
            stateful: fields.optional("stateful", Node::boolean)?.unwrap_or(false),
            key_by: fields.optional("keyBy", field_path)?,
            tombstones: fields.optional("tombstones", |node| node.one_of(TOMBSTONES))?.unwrap_or(Tombstones::Pass),
            privileged: false,
        };

        if stream.stateful && fields.node("component").is_none() {
            refuse_without(fields, "stateful", "a `component`")?;
        }
        if !stream.stateful {
            refuse_without(fields, "idle", "`stateful: true`, as only a part with state has timers")?;
        }
        if stream.logic.is_none() && stream.tombstones == Tombstones::Deliver {
            refuse_without(fields, "tombstones", "a `component` or `jq` to deliver them to")?;
        }
        if stream.logic.is_none() {
            refuse_without(fields, "routes", "a `component` or `jq`")?;
            refuse_without(fields, "settings", "a `component` or `jq`")?;
        }
        let inputs = vec![self.single_input(fields, node)?];
        Ok(PartBody { kind: Kind::Stream(stream), inputs, tables: table::listed(fields)? })
    }

    /// Gives each route's name and topic.
    fn routes(&self, node: &Node) -> Result<Vec<(String, String)>> {
        node.entries()?.iter().map(|(route, topic)| Ok((route.clone(), self.topic(topic)?))).collect()
    }

    fn merge(&self, fields: &Fields, node: &Node) -> Result<PartBody> {
        let field = InputField::choose(fields, node, "fromTopics", "fromStreams")?;
        let mut inputs: Vec<Input> = Vec::new();
        for item in fields.required(field.name(), Node::list)? {
            let input = self.input(item, field, fields)?;
            if inputs.iter().any(|earlier| earlier.source == input.source) {
                return Err(item.invalid(format_args!("`{}` is listed twice", item.text()?)));
            }
            inputs.push(input);
        }
        if inputs.is_empty() {
            return Err(node.invalid(format_args!("`{}` is empty", field.name())));
        }
        Ok(PartBody { kind: Kind::Merge, inputs, tables: Vec::new() })
    }

    fn aggregate(&self, fields: &Fields, node: &Node) -> Result<PartBody> {
        let aggregate_type = fields.required("aggregateType", topic_name)?;
        let type_at = fields.required("aggregateType", |node| Ok(&node.at))?;
        let topics = AggregateTopic::ALL.map(|purpose| self.config.with_environment(&purpose.stream(&aggregate_type)));
        for topic in &topics {
            self.check_topic(topic, type_at)?;
        }

        let command_topic = topics[AggregateTopic::Command as usize].clone();
        let aggregate = Aggregate {
            aggregate_type,
            topics,
            component: fields.optional("component", |node| self.component(node, fields))?,
            commands: fields.optional("commands", |node| self.commands(node, fields))?.unwrap_or_default(),
            bootstrap: fields.optional("bootstrap", Node::boolean)?.unwrap_or(false),
        };
        let input = Input { source: Source::Topic(command_topic), time: None, at: node.at.clone() };
        Ok(PartBody { kind: Kind::Aggregate(aggregate), inputs: vec![input], tables: table::listed(fields)? })
    }

    /// Gives each command's name, and its reducer if it has one of its own.
    fn commands(&self, node: &Node, part: &Fields) -> Result<Vec<(String, Option<GuestSpec>)>> {
        let has_component = part.node("component").is_some();
        let mut commands = Vec::new();
        for (name, command) in node.entries()? {
            if !names::is_label(name) || name == UNKNOWN_COMMAND {
                return Err(command.invalid(format_args!("{name:?} cannot name a command")));
            }
            let reducer = self.reducer(command, part)?;
            if reducer.is_none() && !has_component && !BUILT_IN_COMMANDS.contains(&name.as_str()) {
                return Err(
                    command.invalid(format_args!("the command `{name}` needs a `reducer`, or the part a `component`"))
                );
            }
            commands.push((name.clone(), reducer));
        }
        Ok(commands)
    }

    fn reducer(&self, command: &Node, part: &Fields) -> Result<Option<GuestSpec>> {
        if command.is_null() {
            return Ok(None);
        }
        strict_fields(command, COMMAND_FIELDS)?.optional("reducer", |node| self.jq(node, part))
    }
}

pub fn on_error(node: &Node) -> Result<OnError> {
    node.one_of(&[("dead-letter", OnError::DeadLetter), ("skip", OnError::Skip), ("stop", OnError::Stop)])
}

/// Gives none for `never`.
fn idle(node: &Node) -> Result<Option<i64>> {
    if node.text().is_ok_and(|text| text == "never") {
        return Ok(None);
    }
    node.parsed("a duration such as 5s, or never", parse_duration)?;
    Ok(Some(millis(node.duration()?)))
}
