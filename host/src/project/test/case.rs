//! Reads a case's folder: the inputs in `topics/from`, its script, the outputs in `topics/to`, and `expected.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::discovery::{EXPECTED_FILES, SCRIPT_FILES, file_name, find_file, visible_entries};
use super::files::{MessageFile, YamlFile};
use super::metrics::{self, ExpectedSeries};
use super::records::{self, Input};
use super::script::{self, Action, Step};
use super::topics::{Side, TopicNames};
use crate::config::Config;
use crate::document::{Fields, Location, Node, Result};
use crate::message::TopicId;
use crate::parts::CompiledApplication;

const MAX_COUNT: usize = isize::MAX as usize;

/// One test case.
pub struct Case {
    pub folder: PathBuf,
    /// The inputs are in the order of their files' names, whatever their topics.
    pub inputs: Vec<Input>,
    /// It is empty if the case has no script.
    pub steps: Vec<Step>,
    pub expected: Expected,
}

/// What a case expects once it has run. What it does not mention is not checked.
#[derive(Default)]
pub struct Expected {
    /// The topics that have a folder in `topics/to`.
    pub outputs: BTreeMap<TopicId, ExpectedOutputs>,
    /// The file that has the fields below.
    pub file: Option<YamlFile>,
    /// The counts of messages, by `<part>.<subpart>`.
    pub counts: Option<BTreeMap<String, u64>>,
    /// The event traces, in order. Each is an object with a `name`, and perhaps a `payload`.
    pub traces: Option<Vec<Value>>,
    /// Texts that lines of the log must contain, in this order.
    pub logs: Vec<String>,
    /// The series of declared metrics.
    pub metrics: Vec<ExpectedSeries>,
}

/// All that one topic must receive.
pub struct ExpectedOutputs {
    pub folder: PathBuf,
    pub files: Vec<MessageFile>,
}

impl Case {
    pub fn read(folder: &Path, compiled: &CompiledApplication, config: &Config) -> Result<Self> {
        let inputs = read_inputs(folder, compiled, config)?;
        let steps = match find_file(folder, SCRIPT_FILES) {
            Some(file) => script::read(&YamlFile::read(&file, config)?.root, compiled, config)?,
            None => Vec::new(),
        };
        let outputs = read_outputs(folder, compiled, config)?;
        let expected = Expected { outputs, ..read_expected_file(folder, compiled, config)? };

        let case = Self { folder: folder.into(), inputs, steps, expected };
        if case.all_inputs().next().is_none() {
            let problem =
                "this case has no input; put a message in topics/from/<topic>/1.json, or a `send` in script.yaml";
            return Err(Location::whole(folder).invalid(problem));
        }
        Ok(case)
    }

    /// Refuses a case that could not fail.
    pub fn check_expects_something(&self) -> Result<()> {
        if self.expected.is_empty() && !self.has_expect_step() {
            return Err(Location::whole(&self.folder).invalid(
                "this case expects nothing; put a message in topics/to/<topic>/1.json or an `expect` in script.yaml, \
                 write expected.yaml, or run `weir test --update`",
            ));
        }
        Ok(())
    }

    pub fn has_expect_step(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.action, Action::Expect(_)))
    }

    /// Those of `topics/from`, and then those of the script.
    pub fn all_inputs(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().chain(self.steps.iter().filter_map(Step::input))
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

impl ExpectedOutputs {
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.files.iter().flat_map(|file| &file.messages).map(|message| &message.value)
    }
}

fn read_inputs(case_folder: &Path, compiled: &CompiledApplication, config: &Config) -> Result<Vec<Input>> {
    let mut inputs_by_file_name = BTreeMap::<_, Vec<Input>>::new();
    let topics = TopicNames::of(Side::From, compiled, config);
    for (topic, path) in topic_folders(&case_folder.join("topics/from"), &topics, TopicNames::find)? {
        for file in visible_entries(&path)? {
            let inputs = inputs_by_file_name.entry(file.file_name().unwrap_or_default().to_owned()).or_default();
            let MessageFile { path, messages } = MessageFile::read(file, config)?;
            for (index, message) in messages.into_iter().enumerate() {
                let input = records::Draft::of(message.json).encode(topic, compiled).map_err(|problem| {
                    Location::whole(&path).invalid(format_args!("message {} {problem}", index + 1))
                })?;
                inputs.push(input);
            }
        }
    }
    Ok(inputs_by_file_name.into_values().flatten().collect())
}

fn read_outputs(
    case_folder: &Path,
    compiled: &CompiledApplication,
    config: &Config,
) -> Result<BTreeMap<TopicId, ExpectedOutputs>> {
    let mut outputs = BTreeMap::new();
    let topics = TopicNames::of(Side::To, compiled, config);
    for (topic, path) in topic_folders(&case_folder.join("topics/to"), &topics, TopicNames::find_id)? {
        // A topic can have two folders, with and without the environment in its name. An empty folder gets an entry
        // too, since it says that nothing must come.
        let expected = outputs.entry(topic).or_insert(ExpectedOutputs { folder: path.clone(), files: Vec::new() });
        for file in visible_entries(&path)? {
            expected.files.push(MessageFile::read(file, config)?);
        }
    }
    Ok(outputs)
}

/// Reads the counts, event traces, logs and metrics that `expected.yaml` asks for, if the case has such a file.
fn read_expected_file(case_folder: &Path, compiled: &CompiledApplication, config: &Config) -> Result<Expected> {
    let Some(path) = find_file(case_folder, EXPECTED_FILES) else { return Ok(Expected::default()) };
    let file = YamlFile::read(&path, config)?;

    let fields = Fields::strict(&file.root, &["counts", "traces", "logs", "metrics"])?;
    let counts = fields.optional("counts", read_counts)?;
    let traces = fields.optional("traces", |node| node.list()?.iter().map(read_event_trace).collect())?;
    let logs = fields.optional("logs", |node| node.list()?.iter().map(Node::string).collect())?.unwrap_or_default();
    let metrics = fields.optional("metrics", |node| metrics::read(node, compiled))?.unwrap_or_default();
    Ok(Expected { file: Some(file), counts, traces, logs, metrics, ..Expected::default() })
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

/// The folders of messages on one side, each with the topic that `find` gives for its name.
fn topic_folders<'a, T>(
    side_folder: &Path,
    topics: &TopicNames<'a>,
    find: fn(&TopicNames<'a>, &str) -> Option<T>,
) -> Result<Vec<(T, PathBuf)>> {
    let mut folders = Vec::new();
    for path in visible_entries(side_folder)? {
        let name = file_name(&path);
        match find(topics, &name) {
            Some(topic) if path.is_dir() => folders.push((topic, path)),
            _ => {
                let did_you_mean = topics.suggestion(&name).filter(|_| path.is_dir());
                let advice = did_you_mean.unwrap_or_else(|| format!("; use a folder named one of {}", topics.list()));
                let location = Location::whole(path);
                return Err(location.invalid(format_args!("the application has no such topic on this side{advice}")));
            }
        }
    }
    Ok(folders)
}
