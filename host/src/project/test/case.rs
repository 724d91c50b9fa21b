//! Reads a case's folder: the inputs in `topics/from`, the outputs in `topics/to`, and `expected.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::discovery::{EXPECTED_FILES, file_name, visible_entries};
use super::metrics::{self, ExpectedSeries};
use super::records;
use crate::config::Config;
use crate::document::{self, Fields, Location, Node, Result, suggestion, yaml};
use crate::limit::Limit;
use crate::message::{Record, TopicId};
use crate::parts::{CompiledApplication, Role, Topology};

/// What a case calls the application's dead-letter topic.
pub const DEAD_LETTERS: &str = "dead-letters";
const MAX_COUNT: usize = isize::MAX as usize;

/// One test case.
pub struct Case {
    /// The inputs are in the order of their files' names, whatever their topics.
    pub inputs: Vec<Input>,
    pub expected: Expected,
}

/// A message that a case sends to the application.
pub struct Input {
    pub topic: TopicId,
    /// It is in the topic's format.
    pub record: Record,
}

/// What a case expects. What it does not mention is not checked.
#[derive(Default)]
pub struct Expected {
    /// The messages of each topic that has a folder in `topics/to`.
    pub outputs: BTreeMap<TopicId, Vec<Value>>,
    /// The counts of messages, by `<part>.<subpart>`.
    pub counts: Option<BTreeMap<String, u64>>,
    /// The event traces, in order. Each is an object with a `name`, and perhaps a `payload`.
    pub traces: Option<Vec<Value>>,
    /// Texts that lines of the log must contain, in this order.
    pub logs: Vec<String>,
    /// The series of declared metrics.
    pub metrics: Vec<ExpectedSeries>,
}

impl Case {
    pub fn read(folder: &Path, compiled: &CompiledApplication, config: &Config) -> Result<Self> {
        let topology = &compiled.topology;
        let inputs = read_inputs(folder, compiled, config)?;
        let outputs = read_outputs(folder, topology, config)?;
        let expected = Expected { outputs, ..read_expected_file(folder, compiled, config)? };

        if inputs.is_empty() {
            let problem = "this case has no input; put a message in topics/from/<topic>/1.json";
            return Err(Location::whole(folder).invalid(problem));
        }
        if expected.is_empty() {
            let problem =
                "this case expects nothing; put a message in topics/to/<topic>/1.json, or write expected.yaml";
            return Err(Location::whole(folder).invalid(problem));
        }
        Ok(Self { inputs, expected })
    }
}

impl Expected {
    fn is_empty(&self) -> bool {
        self.outputs.is_empty()
            && self.counts.is_none()
            && self.traces.is_none()
            && self.logs.is_empty()
            && self.metrics.is_empty()
    }
}

fn read_inputs(case_folder: &Path, compiled: &CompiledApplication, config: &Config) -> Result<Vec<Input>> {
    let mut inputs_by_file_name = BTreeMap::<_, Vec<Input>>::new();
    for TopicFolder { topic, path } in topic_folders(case_folder, Side::From, &compiled.topology, config)? {
        for file in visible_entries(&path)? {
            let inputs = inputs_by_file_name.entry(file.file_name().unwrap_or_default().to_owned()).or_default();
            for (index, message) in read_messages(&file, config)?.into_iter().enumerate() {
                let record = records::encode(message.json, topic, compiled).map_err(|problem| {
                    Location::whole(&file).invalid(format_args!("message {} {problem}", index + 1))
                })?;
                inputs.push(Input { topic, record });
            }
        }
    }
    Ok(inputs_by_file_name.into_values().flatten().collect())
}

fn read_outputs(case_folder: &Path, topology: &Topology, config: &Config) -> Result<BTreeMap<TopicId, Vec<Value>>> {
    let mut outputs = BTreeMap::<_, Vec<Value>>::new();
    for TopicFolder { topic, path } in topic_folders(case_folder, Side::To, topology, config)? {
        // A topic can have two folders, with and without the environment in its name. An empty folder gets an entry
        // too, since it says that nothing must come.
        let values = outputs.entry(topic).or_default();
        for file in visible_entries(&path)? {
            let messages = read_messages(&file, config)?;
            values.extend(messages.into_iter().map(|message| message.value));
        }
    }
    Ok(outputs)
}

/// Reads the counts, event traces, logs and metrics that `expected.yaml` asks for, if the case has such a file.
fn read_expected_file(case_folder: &Path, compiled: &CompiledApplication, config: &Config) -> Result<Expected> {
    // A broken link counts as a file, so that it is reported.
    let candidates = EXPECTED_FILES.map(|name| case_folder.join(name));
    let Some(file) = candidates.iter().find(|file| file.symlink_metadata().is_ok()) else {
        return Ok(Expected::default());
    };
    let text = read_text(file, config.limits.file_size, Limit::FileSize)?;
    let root = yaml::parse(&text, file, config.limits.file_size)?;

    let fields = Fields::strict(&root, &["counts", "traces", "logs", "metrics"])?;
    let counts = fields.optional("counts", read_counts)?;
    let traces = fields.optional("traces", |node| node.list()?.iter().map(read_event_trace).collect())?;
    let logs = fields.optional("logs", |node| node.list()?.iter().map(Node::string).collect())?;
    let metrics = fields.optional("metrics", |node| metrics::read(node, compiled))?.unwrap_or_default();
    Ok(Expected { counts, traces, logs: logs.unwrap_or_default(), metrics, ..Expected::default() })
}

/// Reads an object of counts, in which `a.b: 1` and `a: {b: 1}` mean the same.
fn read_counts(node: &Node) -> Result<BTreeMap<String, u64>> {
    // This refuses anything but an object.
    node.entries()?;
    let mut counts = BTreeMap::new();
    for (name, count) in node.leaves() {
        counts.insert(name, count.integer(0..=MAX_COUNT)? as u64);
    }
    Ok(counts)
}

/// Reads an event trace, which is written as its name alone or as an object.
fn read_event_trace(node: &Node) -> Result<Value> {
    if let Ok(name) = node.text() {
        return Ok(json!({"name": name}));
    }
    let fields = Fields::strict(node, &["name", "payload"])?;
    fields.required("name", Node::text)?;
    Ok(node.to_json())
}

/// One of the two folders in a case's `topics`.
#[derive(Clone, Copy)]
enum Side {
    /// The topics that the application reads.
    From,
    /// The topics that the application writes.
    To,
}

/// A folder of messages, and the topic that it is named for.
struct TopicFolder {
    topic: TopicId,
    path: PathBuf,
}

fn topic_folders(case_folder: &Path, side: Side, topology: &Topology, config: &Config) -> Result<Vec<TopicFolder>> {
    let side_folder = match side {
        Side::From => case_folder.join("topics/from"),
        Side::To => case_folder.join("topics/to"),
    };
    let topics = topics_by_name(side, topology);

    let mut folders = Vec::new();
    for path in visible_entries(&side_folder)? {
        let name = file_name(&path);
        let topic = topics.get(&*name).or(topics.get(&*config.with_environment(&name)));
        match topic {
            Some(&topic) if path.is_dir() => folders.push(TopicFolder { topic, path }),
            _ => {
                let advice = advice_on_folder_name(&path, &topics);
                let location = Location::whole(path);
                return Err(location.invalid(format_args!("the application has no such topic on this side{advice}")));
            }
        }
    }
    Ok(folders)
}

/// The topics that a case may name on one side. The application's internal topics are not among them.
fn topics_by_name(side: Side, topology: &Topology) -> BTreeMap<&str, TopicId> {
    let mut topics = BTreeMap::new();
    for id in topology.ids() {
        let topic = topology.topic(id);
        let is_on_side = match side {
            Side::From => topic.is_read,
            Side::To => topic.is_written,
        };
        if !is_on_side {
            continue;
        }
        let name = match topic.role {
            Role::Named => &*topic.name,
            Role::DeadLetters => DEAD_LETTERS,
            _ => continue,
        };
        topics.insert(name, id);
    }
    topics
}

fn advice_on_folder_name(path: &Path, topics: &BTreeMap<&str, TopicId>) -> String {
    let names: Vec<&str> = topics.keys().copied().collect();
    if path.is_dir()
        && let Some(did_you_mean) = suggestion(&file_name(path), names.iter().copied())
    {
        return did_you_mean;
    }
    format!("; use a folder named one of {}", names.join(", "))
}

/// One JSON value from a file of messages.
struct FileMessage {
    /// The value as it is written.
    json: Bytes,
    value: Value,
}

impl FileMessage {
    fn parse(raw: &RawValue) -> serde_json::Result<Self> {
        let json = Bytes::copy_from_slice(raw.get().as_bytes());
        Ok(Self { json, value: serde_json::from_str(raw.get())? })
    }
}

/// Reads a file that has any number of JSON values, one after another.
fn read_messages(file: &Path, config: &Config) -> Result<Vec<FileMessage>> {
    let text = read_text(file, config.limits.message_size, Limit::MessageSize)?;
    let raw_values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
    let messages: serde_json::Result<Vec<_>> = raw_values.map(|raw| FileMessage::parse(raw?)).collect();
    messages.map_err(|error| {
        let location = Location { line: error.line(), ..Location::whole(file) };
        location.invalid(format_args!("this is not JSON: {error}"))
    })
}

/// `limit` is the limit that sets `max_bytes`, which the error for a larger file names.
fn read_text(file: &Path, max_bytes: usize, limit: Limit) -> Result<String> {
    let bytes = document::read_bytes(file, max_bytes, limit)
        .map_err(|error| Location::whole(file).invalid(format_args!("cannot read it: {error}")))?;
    document::decode_text(&bytes, file)
}
