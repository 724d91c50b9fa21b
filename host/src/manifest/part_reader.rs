//! Reads the fields that parts of several types have: inputs, topics and guests.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use rustix::io::Errno;

use super::files::{Files, named_path};
use super::model::{Code, GuestSpec, Input, Kind, OnError, Source, TableUse};
use super::named_files::NamedFiles;
use super::names::field_path;
use super::script::{self, Language, Script};
use crate::config::{Config, Limits, Secrets, is_topic_name, topic_name};
use crate::document::{Fields, Location, Node, ReadError, Result};
use crate::limit::Limit;

/// The `grace` of a window, and of a left or outer join.
pub const DEFAULT_GRACE: Duration = Duration::from_secs(10);

/// Reads the parts of one application.
pub struct PartReader<'a> {
    pub files: &'a dyn Files,
    pub scripts: NamedFiles<'a>,
    /// The manifest's folder.
    pub folder: &'a Path,
    pub config: &'a Config,
    pub secrets: &'a Secrets,
    /// The application's limits.
    pub limits: Limits,
    /// The application's `onError`.
    pub default_on_error: OnError,
    /// The `collection` of each `$deduplicate` so far.
    pub collections: RefCell<HashMap<String, Location>>,
}

/// What is read differently for each type of part.
pub struct PartBody {
    pub kind: Kind,
    pub inputs: Vec<Input>,
    pub tables: Vec<TableUse>,
}

/// The field that says what a part reads.
#[derive(Clone, Copy)]
pub enum InputField {
    Topic(&'static str),
    Stream(&'static str),
}

impl InputField {
    /// Finds the one of two fields that the object `node` has.
    pub fn choose(fields: &Fields, node: &Node, for_topic: &'static str, for_stream: &'static str) -> Result<Self> {
        let problem = format_args!("give exactly one of `{for_topic}` and `{for_stream}`");
        match (fields.node(for_topic), fields.node(for_stream)) {
            (Some(_), None) => Ok(Self::Topic(for_topic)),
            (None, Some(_)) => Ok(Self::Stream(for_stream)),
            (Some(_), Some(second)) => Err(second.invalid(problem)),
            (None, None) => Err(node.invalid(problem)),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Topic(name) | Self::Stream(name) => name,
        }
    }
}

impl PartReader<'_> {
    pub(super) fn single_input(&self, fields: &Fields, node: &Node) -> Result<Input> {
        let field = InputField::choose(fields, node, "fromTopic", "fromStream")?;
        fields.required(field.name(), |node| self.input(node, field, fields))
    }

    /// `node` has the input's name, and `fields` are those beside `field`.
    pub(super) fn input(&self, node: &Node, field: InputField, fields: &Fields) -> Result<Input> {
        if let (InputField::Stream(_), Some(time)) = (field, fields.node("time")) {
            return Err(
                time.invalid("`time` belongs to the part that reads the topic; write it beside that `fromTopic`")
            );
        }
        let source = match field {
            InputField::Topic(_) => Source::Topic(self.topic(node)?),
            InputField::Stream(_) => Source::Stream(node.string()?),
        };
        Ok(Input { source, time: fields.optional("time", field_path)?, at: node.at.clone() })
    }

    pub(super) fn topic(&self, node: &Node) -> Result<String> {
        let topic = topic_name(node)?;
        self.check_topic(&topic, &node.at)?;
        Ok(topic)
    }

    /// Refuses a topic that an application may not use. Its characters are known to be valid.
    pub(super) fn check_topic(&self, topic: &str, at: &Location) -> Result<()> {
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

    pub(super) fn component(&self, node: &Node, part: &Fields) -> Result<GuestSpec> {
        let path = named_path(node)?;
        match self.files.read(&path, self.limits.component_size, Limit::ComponentSize) {
            Ok(bytes) => Ok(guest_spec(Code::Component { file: node.string()?, bytes }, &node.at, part)),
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
    pub(super) fn jq(&self, node: &Node, part: &Fields) -> Result<GuestSpec> {
        Ok(guest_spec(Code::Jq(self.script(node, Language::Jq)?), &node.at, part))
    }

    pub(super) fn script(&self, node: &Node, language: Language) -> Result<Script> {
        script::read(node, language, &self.scripts, self.folder)
    }

    /// Gives the name and the topic of each of a part's `routes`.
    pub(super) fn routes(&self, part: &Fields) -> Result<Vec<(String, String)>> {
        let routes = part.optional("routes", Node::entries)?.unwrap_or_default();
        routes.iter().map(|(route, topic)| Ok((route.clone(), self.topic(topic)?))).collect()
    }
}

/// A duration from a document is at most a century, so it fits.
pub fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

/// Refuses the field `name` if it is given, since it would have no effect.
pub fn refuse_without(fields: &Fields, name: &str, needed: &str) -> Result<()> {
    match fields.node(name) {
        Some(node) => Err(node.invalid(format_args!("`{name}` needs {needed}"))),
        None => Ok(()),
    }
}

/// A file that a deployed bundle lacks does not count, since no build would put it there.
fn is_missing_on_disk(error: &ReadError) -> bool {
    matches!(error, ReadError::Io(cause) if Errno::from_io_error(cause) == Some(Errno::NOENT))
}

/// Every guest of a part gets that part's `settings`.
pub fn guest_spec(code: Code, at: &Location, part: &Fields) -> GuestSpec {
    let settings = match part.node("settings") {
        Some(settings) => settings.to_json(),
        None => serde_json::json!({}),
    };
    GuestSpec { code, settings, at: at.clone() }
}
