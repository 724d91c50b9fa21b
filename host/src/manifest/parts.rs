//! Reads one entry of a manifest's `parts`.

use std::path::Path;
use std::time::Duration;

use rustix::io::Errno;

use super::*;
use crate::config::{Limits, is_topic_name, topic_name};
use crate::message::FieldPath;

const COMMON: &[&str] = &["type", "name", "title", "description", "onError", "renamedFrom", "stateVersion"];
const OUTPUT: &[&str] = &["toTopic", "toString"];
const STREAM: &[&str] = &["fromTopic", "fromStream", "component", "jq", "settings", "routes", "stateful", "keyBy"];
const MERGE: &[&str] = &["fromTopics", "fromStreams"];
const JOIN: &[&str] = &["left", "right", "window", "grace"];
const AGGREGATE: &[&str] = &["aggregateType", "component", "settings", "commands", "bootstrap"];

pub struct Reader<'a> {
    pub files: &'a dyn Files,
    pub config: &'a Config,
    pub limits: Limits,
    /// The application's.
    pub on_error: OnError,
}

type ReadKind<'a> = fn(&Reader<'a>, &Fields, &Node) -> Result<(Kind, Vec<Input>)>;

impl<'a> Reader<'a> {
    pub fn part(&self, node: &Node) -> Result<Part> {
        let kinds: [(_, (_, ReadKind<'a>)); 4] = [
            ("stream", ([STREAM, OUTPUT], Self::stream)),
            ("merge", ([MERGE, OUTPUT], Self::merge)),
            ("join", ([JOIN, OUTPUT], Self::join)),
            ("aggregate", ([AGGREGATE, &[]], Self::aggregate)),
        ];
        let ([own, output], read_kind) = Fields::lenient(node)?.required("type", |node| node.one_of(&kinds))?;
        let fields = strict_fields(node, &[COMMON, own, output].concat())?;
        let own_name = fields.required("name", name)?;
        let (kind, inputs) = read_kind(self, &fields, node)?;
        let part = Part {
            name: own_name,
            at: node.at.clone(),
            kind,
            inputs,
            to_topic: fields.optional("toTopic", |node| self.topic(node))?,
            to_string: fields.optional("toString", Node::boolean)?.unwrap_or(false),
            on_error: fields.optional("onError", on_error)?.unwrap_or(self.on_error),
            state_version: fields.optional("stateVersion", name)?,
            renamed_from: fields.optional("renamedFrom", name)?,
        };
        match fields.node("stateVersion").filter(|_| !part.has_state()) {
            Some(node) => Err(node.invalid("`stateVersion` needs a part with state")),
            None => Ok(part),
        }
    }

    fn stream(&self, fields: &Fields, node: &Node) -> Result<(Kind, Vec<Input>)> {
        let logic = match (fields.node("component"), fields.node("jq")) {
            (Some(_), Some(jq)) => return Err(jq.invalid("a part has `component` or `jq`, not both; chain two parts")),
            (Some(component), None) => Some(self.component(component, fields)?),
            (None, Some(jq)) => Some(self.jq(jq, fields)?),
            (None, None) => None,
        };
        let route = |(route, topic): &(String, Node)| Ok((route.clone(), self.topic(topic)?));
        let stream = Stream {
            logic,
            routes: fields.optional("routes", |node| node.entries()?.iter().map(route).collect())?.unwrap_or_default(),
            stateful: fields.optional("stateful", Node::boolean)?.unwrap_or(false),
            key_by: fields.optional("keyBy", field_path)?,
            privileged: false,
        };
        let has_component = fields.node("component").is_some();
        for (name, is_idle) in [
            ("routes", !has_component),
            ("stateful", stream.stateful && !has_component),
            ("settings", stream.logic.is_none()),
        ] {
            if let Some(node) = fields.node(name).filter(|_| is_idle) {
                return Err(node.invalid(format_args!("`{name}` needs a `component`")));
            }
        }
        Ok((Kind::Stream(stream), vec![self.single_input(fields, node)?]))
    }

    fn merge(&self, fields: &Fields, node: &Node) -> Result<(Kind, Vec<Input>)> {
        let (name, is_topic) = either(fields, node, ["fromTopics", "fromStreams"])?;
        let mut inputs: Vec<Input> = Vec::new();
        for item in fields.required(name, Node::list)? {
            let input = self.input(item, is_topic)?;
            if inputs.iter().any(|earlier| earlier.source == input.source) {
                return Err(item.invalid(format_args!("`{}` is listed twice", item.text()?)));
            }
            inputs.push(input);
        }
        if inputs.is_empty() {
            return Err(node.invalid(format_args!("`{name}` is empty")));
        }
        Ok((Kind::Merge, inputs))
    }

    fn join(&self, fields: &Fields, _: &Node) -> Result<(Kind, Vec<Input>)> {
        let side = |node: &Node| {
            let fields = strict_fields(node, &["fromTopic", "fromStream", "on"])?;
            Ok((self.single_input(&fields, node)?, fields.required("on", field_path)?))
        };
        let ((left, left_on), (right, right_on)) = (fields.required("left", side)?, fields.required("right", side)?);
        let join = Join {
            on: [left_on, right_on],
            window: fields.optional("window", Node::duration)?,
            grace: fields.optional("grace", Node::duration)?.unwrap_or(Duration::from_secs(24 * 3600)),
        };
        Ok((Kind::Join(join), vec![left, right]))
    }

    fn aggregate(&self, fields: &Fields, node: &Node) -> Result<(Kind, Vec<Input>)> {
        let (aggregate_type, type_at) =
            fields.required("aggregateType", |node| Ok((topic_name(node)?, node.at.clone())))?;
        let topics = AggregateTopic::ALL.map(|purpose| self.config.with_environment(&purpose.stream(&aggregate_type)));
        topics.iter().try_for_each(|topic| self.check_topic(topic, &type_at))?;
        let component = fields.optional("component", |node| self.component(node, fields))?;
        let command = |(name, node): &(String, Node)| {
            if !is_label(name) || name == "unknown" {
                return Err(node.invalid(format_args!("{name:?} cannot name a command")));
            }
            let own = match node.content {
                document::Content::Null => None,
                _ => strict_fields(node, &["reducer", "title", "description"])?
                    .optional("reducer", |node| self.jq(node, fields))?,
            };
            if own.is_none() && component.is_none() && !BUILT_IN_COMMANDS.contains(&name.as_str()) {
                return Err(
                    node.invalid(format_args!("the command `{name}` needs a `reducer`, or the part a `component`"))
                );
            }
            Ok((name.clone(), own))
        };
        let commands =
            fields.optional("commands", |node| node.entries()?.iter().map(command).collect())?.unwrap_or_default();
        let input =
            Input { source: Source::Topic(topics[AggregateTopic::Command as usize].clone()), at: node.at.clone() };
        let bootstrap = fields.optional("bootstrap", Node::boolean)?.unwrap_or(false);
        Ok((Kind::Aggregate(Aggregate { aggregate_type, topics, component, commands, bootstrap }), vec![input]))
    }

    fn single_input(&self, fields: &Fields, node: &Node) -> Result<Input> {
        let (name, is_topic) = either(fields, node, ["fromTopic", "fromStream"])?;
        fields.required(name, |node| self.input(node, is_topic))
    }

    fn input(&self, node: &Node, is_topic: bool) -> Result<Input> {
        let source = if is_topic { Source::Topic(self.topic(node)?) } else { Source::Stream(node.string()?) };
        Ok(Input { source, at: node.at.clone() })
    }

    fn topic(&self, node: &Node) -> Result<String> {
        let topic = topic_name(node)?;
        self.check_topic(&topic, &node.at).map(|()| topic)
    }

    fn check_topic(&self, topic: &str, at: &Location) -> Result<()> {
        let objection = match topic {
            _ if self.config.traces.topic.as_deref() == Some(topic) => {
                "is the host's `tracesTopic`, which only the host may use"
            }
            _ if topic.starts_with("weir.") => "starts with `weir.`, as only weir's own topics may",
            _ if topic.starts_with("__") => "starts with `__`, as only Kafka's own topics may",
            _ if !is_topic_name(topic) => "is too long",
            _ => return Ok(()),
        };
        Err(at.invalid(format_args!("the topic `{topic}` {objection}; choose another")))
    }

    fn component(&self, node: &Node, part: &Fields) -> Result<GuestSpec> {
        let path = beside(node)?;
        let bytes = self.files.read(&path, self.limits.component_size, Limit::ComponentSize).map_err(|error| {
            let mut invalid = node.at.unreadable(path.display(), &error);
            if matches!(&error, ReadError::Io(cause) if Errno::from_io_error(cause) == Some(Errno::NOENT)) {
                invalid.message += "; `weir build` compiles it from the folder of that name";
            }
            invalid
        })?;
        Ok(logic(Code::Component { file: node.string()?, bytes }, node, part))
    }

    fn jq(&self, node: &Node, part: &Fields) -> Result<GuestSpec> {
        let text = node.text()?;
        // `.jq` and `.a.jq` are filters that read a field.
        let is_path = |text: &str| !text.starts_with('.') || text.starts_with("./") || text.starts_with("../");
        let is_file = text.ends_with(".jq") && is_path(text) && !text.contains(['|', '=', '$', '(', '\n']);
        let filter = match is_file {
            true => document::decode_text(&self.file(node, self.limits.file_size, Limit::FileSize)?, &beside(node)?)?,
            false => text.to_owned(),
        };
        Ok(logic(Code::Jq(filter), node, part))
    }

    fn file(&self, node: &Node, max_size: usize, limit: Limit) -> Result<Bytes> {
        let path = beside(node)?;
        self.files.read(&path, max_size, limit).map_err(|error| node.at.unreadable(path.display(), &error))
    }
}

/// The path that `node` names, relative to its manifest.
pub fn beside(node: &Node) -> Result<std::path::PathBuf> {
    Ok(node.at.file.parent().unwrap_or(Path::new("")).join(node.text()?))
}

fn logic(code: Code, node: &Node, part: &Fields) -> GuestSpec {
    GuestSpec {
        code,
        settings: part.node("settings").map_or_else(|| serde_json::json!({}), Node::to_json),
        at: node.at.clone(),
    }
}

/// The one of a pair of fields that is given, and whether it is the first.
fn either<'n>(fields: &Fields, node: &Node, [first, second]: [&'n str; 2]) -> Result<(&'n str, bool)> {
    match (fields.node(first), fields.node(second)) {
        (Some(_), None) => Ok((first, true)),
        (None, Some(_)) => Ok((second, false)),
        (_, both) => Err(both.unwrap_or(node).invalid(format_args!("give exactly one of `{first}` and `{second}`"))),
    }
}

fn field_path(node: &Node) -> Result<FieldPath> {
    FieldPath::parse(node.text()?).map_err(|error| node.invalid(error))
}

pub fn on_error(node: &Node) -> Result<OnError> {
    node.one_of(&[("dead-letter", OnError::DeadLetter), ("skip", OnError::Skip), ("stop", OnError::Stop)])
}

pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

pub fn name(node: &Node) -> Result<String> {
    node.parsed("a name of 1 to 64 letters, digits, dashes and underscores", |text| {
        is_name(text).then(|| text.to_owned())
    })
}

/// Refuses unknown fields, and says what takes the place of those that JSON Streams has.
pub fn strict_fields<'n>(node: &'n Node, known: &[&str]) -> Result<Fields<'n>> {
    for (name, value) in node.entries()? {
        let instead = match name.as_str() {
            "pipeline" => "write the logic as `jq` or as a `component`",
            "validator" => "check the command in its reducer, and return `_error: true` with `errors`",
            "preprocessor" => "put a stream part in front that writes to the command topic",
            "uniqueExpression" => "derive `_id` from the unique fields in a stream part in front",
            _ if name.ends_with("Collection") || name.ends_with("Collections") => {
                "weir has no MongoDB, so use a topic, and Kafka Connect to link it to the collection"
            }
            _ => continue,
        };
        return Err(value.invalid(format_args!("`{name}` is a JSON Streams field that weir does not have; {instead}")));
    }
    Fields::strict(node, known)
}
