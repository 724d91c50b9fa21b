//! Reads one entry of a manifest's `parts`.

use std::time::Duration;

use rustix::io::Errno;

use super::files::{Files, named_path};
use super::json_streams::strict_fields;
use super::metrics::read_metrics;
use super::model::{
    Aggregate, AggregateTopic, BUILT_IN_COMMANDS, Code, GuestSpec, Input, Join, Kind, OnError, Part, Source, Stream,
};
use super::names::{self, field_path};
use crate::config::{Config, Limits, is_topic_name, topic_name};
use crate::document::{self, Fields, Location, Node, ReadError, Result};
use crate::limit::Limit;
use crate::message::FieldPath;

const COMMON_FIELDS: &[&str] =
    &["type", "name", "title", "description", "onError", "renamedFrom", "stateVersion", "metrics"];
const OUTPUT_FIELDS: &[&str] = &["toTopic", "toString"];
const STREAM_FIELDS: &[&str] =
    &["fromTopic", "fromStream", "component", "jq", "settings", "routes", "stateful", "keyBy"];
const MERGE_FIELDS: &[&str] = &["fromTopics", "fromStreams"];
const JOIN_FIELDS: &[&str] = &["left", "right", "window", "grace"];
const JOIN_SIDE_FIELDS: &[&str] = &["fromTopic", "fromStream", "on"];
const AGGREGATE_FIELDS: &[&str] = &["aggregateType", "component", "settings", "commands", "bootstrap"];
const COMMAND_FIELDS: &[&str] = &["reducer", "title", "description"];

const DEFAULT_GRACE: Duration = Duration::from_secs(24 * 3600);
/// The subpart that counts the commands that an aggregate does not declare, so no command may have this name.
const UNKNOWN_COMMAND: &str = "unknown";

/// A value of a part's `type`.
#[derive(Clone, Copy)]
enum PartType {
    Stream,
    Merge,
    Join,
    Aggregate,
}

impl PartType {
    fn read(node: &Node) -> Result<Self> {
        node.one_of(&[
            ("stream", Self::Stream),
            ("merge", Self::Merge),
            ("join", Self::Join),
            ("aggregate", Self::Aggregate),
        ])
    }

    fn known_fields(self) -> Vec<&'static str> {
        match self {
            Self::Stream => [COMMON_FIELDS, STREAM_FIELDS, OUTPUT_FIELDS].concat(),
            Self::Merge => [COMMON_FIELDS, MERGE_FIELDS, OUTPUT_FIELDS].concat(),
            Self::Join => [COMMON_FIELDS, JOIN_FIELDS, OUTPUT_FIELDS].concat(),
            Self::Aggregate => [COMMON_FIELDS, AGGREGATE_FIELDS].concat(),
        }
    }
}

/// What is read differently for each type of part.
struct PartBody {
    kind: Kind,
    inputs: Vec<Input>,
}

/// A join's `left` or `right`.
struct JoinSide {
    input: Input,
    on: FieldPath,
}

/// The field that says what a part reads.
#[derive(Clone, Copy)]
enum InputField {
    Topic(&'static str),
    Stream(&'static str),
}

impl InputField {
    /// Finds the one of two fields that the object `node` has.
    fn choose(fields: &Fields, node: &Node, for_topic: &'static str, for_stream: &'static str) -> Result<Self> {
        let problem = format_args!("give exactly one of `{for_topic}` and `{for_stream}`");
        match (fields.node(for_topic), fields.node(for_stream)) {
            (Some(_), None) => Ok(Self::Topic(for_topic)),
            (None, Some(_)) => Ok(Self::Stream(for_stream)),
            (Some(_), Some(second)) => Err(second.invalid(problem)),
            (None, None) => Err(node.invalid(problem)),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Topic(name) | Self::Stream(name) => name,
        }
    }
}

/// Reads the parts of one application.
pub struct PartReader<'a> {
    pub files: &'a dyn Files,
    pub config: &'a Config,
    /// The application's limits.
    pub limits: Limits,
    /// The application's `onError`.
    pub default_on_error: OnError,
}

impl PartReader<'_> {
    pub fn read(&self, node: &Node) -> Result<Part> {
        let part_type = Fields::lenient(node)?.required("type", PartType::read)?;
        let fields = strict_fields(node, &part_type.known_fields())?;
        let name = fields.required("name", names::name)?;
        let PartBody { kind, inputs } = match part_type {
            PartType::Stream => self.stream(&fields, node)?,
            PartType::Merge => self.merge(&fields, node)?,
            PartType::Join => self.join(&fields)?,
            PartType::Aggregate => self.aggregate(&fields, node)?,
        };

        let has_guest = !kind.guests().is_empty();
        let part = Part {
            name,
            at: node.at.clone(),
            kind,
            inputs,
            to_topic: fields.optional("toTopic", |node| self.topic(node))?,
            to_string: fields.optional("toString", Node::boolean)?.unwrap_or(false),
            on_error: fields.optional("onError", on_error)?.unwrap_or(self.default_on_error),
            state_version: fields.optional("stateVersion", names::name)?,
            renamed_from: fields.optional("renamedFrom", names::name)?,
            metrics: fields.optional("metrics", |node| read_metrics(node, has_guest, self.config))?.unwrap_or_default(),
        };
        if let Some(state_version) = fields.node("stateVersion")
            && !part.has_state()
        {
            return Err(state_version.invalid("`stateVersion` needs a part with state"));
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
            privileged: false,
        };

        if stream.stateful && fields.node("component").is_none() {
            refuse_without(fields, "stateful", "a `component`")?;
        }
        if stream.logic.is_none() {
            refuse_without(fields, "routes", "a `component` or `jq`")?;
            refuse_without(fields, "settings", "a `component` or `jq`")?;
        }
        Ok(PartBody { kind: Kind::Stream(stream), inputs: vec![self.single_input(fields, node)?] })
    }

    /// Gives each route's name and topic.
    fn routes(&self, node: &Node) -> Result<Vec<(String, String)>> {
        node.entries()?.iter().map(|(route, topic)| Ok((route.clone(), self.topic(topic)?))).collect()
    }

    fn merge(&self, fields: &Fields, node: &Node) -> Result<PartBody> {
        let field = InputField::choose(fields, node, "fromTopics", "fromStreams")?;
        let mut inputs: Vec<Input> = Vec::new();
        for item in fields.required(field.name(), Node::list)? {
            let input = self.input(item, field)?;
            if inputs.iter().any(|earlier| earlier.source == input.source) {
                return Err(item.invalid(format_args!("`{}` is listed twice", item.text()?)));
            }
            inputs.push(input);
        }
        if inputs.is_empty() {
            return Err(node.invalid(format_args!("`{}` is empty", field.name())));
        }
        Ok(PartBody { kind: Kind::Merge, inputs })
    }

    fn join(&self, fields: &Fields) -> Result<PartBody> {
        let left = fields.required("left", |node| self.join_side(node))?;
        let right = fields.required("right", |node| self.join_side(node))?;
        let join = Join {
            on: [left.on, right.on],
            window: fields.optional("window", Node::duration)?,
            grace: fields.optional("grace", Node::duration)?.unwrap_or(DEFAULT_GRACE),
        };
        Ok(PartBody { kind: Kind::Join(join), inputs: vec![left.input, right.input] })
    }

    fn join_side(&self, node: &Node) -> Result<JoinSide> {
        let fields = strict_fields(node, JOIN_SIDE_FIELDS)?;
        Ok(JoinSide { input: self.single_input(&fields, node)?, on: fields.required("on", field_path)? })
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
        let input = Input { source: Source::Topic(command_topic), at: node.at.clone() };
        Ok(PartBody { kind: Kind::Aggregate(aggregate), inputs: vec![input] })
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

    fn single_input(&self, fields: &Fields, node: &Node) -> Result<Input> {
        let field = InputField::choose(fields, node, "fromTopic", "fromStream")?;
        fields.required(field.name(), |node| self.input(node, field))
    }

    fn input(&self, node: &Node, field: InputField) -> Result<Input> {
        let source = match field {
            InputField::Topic(_) => Source::Topic(self.topic(node)?),
            InputField::Stream(_) => Source::Stream(node.string()?),
        };
        Ok(Input { source, at: node.at.clone() })
    }

    fn topic(&self, node: &Node) -> Result<String> {
        let topic = topic_name(node)?;
        self.check_topic(&topic, &node.at)?;
        Ok(topic)
    }

    /// Refuses a topic that an application may not use. Its characters are known to be valid.
    fn check_topic(&self, topic: &str, at: &Location) -> Result<()> {
        let problem = if self.config.traces.topic.as_deref() == Some(topic) {
            "is the host's `tracesTopic`, which only the host may use"
        } else if topic.starts_with("weir.") {
            "starts with `weir.`, as only weir's own topics may"
        } else if topic.starts_with("__") {
            "starts with `__`, as only Kafka's own topics may"
        } else if !is_topic_name(topic) {
            "is too long"
        } else {
            return Ok(());
        };
        Err(at.invalid(format_args!("the topic `{topic}` {problem}; choose another")))
    }

    fn component(&self, node: &Node, part: &Fields) -> Result<GuestSpec> {
        let path = named_path(node)?;
        match self.files.read(&path, self.limits.component_size, Limit::ComponentSize) {
            Ok(bytes) => Ok(guest_spec(Code::Component { file: node.string()?, bytes }, node, part)),
            Err(error) => {
                let mut invalid = node.at.unreadable(path.display(), &error);
                if is_missing_on_disk(&error) {
                    invalid.message += "; `weir build` compiles it from the folder of that name";
                }
                Err(invalid)
            }
        }
    }

    /// `node` has a filter, or the path of a file with one.
    fn jq(&self, node: &Node, part: &Fields) -> Result<GuestSpec> {
        let text = node.text()?;
        let filter = if is_jq_path(text) { self.jq_file(node)? } else { text.to_owned() };
        Ok(guest_spec(Code::Jq(filter), node, part))
    }

    fn jq_file(&self, node: &Node) -> Result<String> {
        let path = named_path(node)?;
        match self.files.read(&path, self.limits.file_size, Limit::FileSize) {
            Ok(bytes) => document::decode_text(&bytes, &path),
            Err(error) => Err(node.at.unreadable(path.display(), &error)),
        }
    }
}

pub fn on_error(node: &Node) -> Result<OnError> {
    node.one_of(&[("dead-letter", OnError::DeadLetter), ("skip", OnError::Skip), ("stop", OnError::Stop)])
}

/// Refuses the field `name` if it is given, since it would have no effect.
fn refuse_without(fields: &Fields, name: &str, needed: &str) -> Result<()> {
    match fields.node(name) {
        Some(node) => Err(node.invalid(format_args!("`{name}` needs {needed}"))),
        None => Ok(()),
    }
}

/// A file that a deployed bundle lacks does not count, since no build would put it there.
fn is_missing_on_disk(error: &ReadError) -> bool {
    matches!(error, ReadError::Io(cause) if Errno::from_io_error(cause) == Some(Errno::NOENT))
}

fn is_jq_path(text: &str) -> bool {
    // `.jq` and `.a.jq` are filters that read a field.
    let reads_field = text.starts_with('.') && !text.starts_with("./") && !text.starts_with("../");
    let has_filter_syntax = text.contains(['|', '=', '$', '(', '\n']);
    text.ends_with(".jq") && !reads_field && !has_filter_syntax
}

/// Every guest of a part gets that part's `settings`.
fn guest_spec(code: Code, node: &Node, part: &Fields) -> GuestSpec {
    let settings = match part.node("settings") {
        Some(settings) => settings.to_json(),
        None => serde_json::json!({}),
    };
    GuestSpec { code, settings, at: node.at.clone() }
}
