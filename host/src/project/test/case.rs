//! Reads a case's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::{Value, json};

use super::layout::{EXPECTED, entries};
use crate::config::Config;
use crate::document::{self, Fields, Location, Node, Result, suggestion, yaml};
use crate::message::TopicId;
use crate::parts::{Role, Topic, Topology};

/// What a case calls the application's dead-letter topic.
pub const DEAD_LETTERS: &str = "dead-letters";

pub struct Case {
    /// In the order of their files' names, whatever their topics.
    pub inputs: Vec<(TopicId, Bytes)>,
    /// Only for the topics that have a folder.
    pub outputs: BTreeMap<TopicId, Vec<Value>>,
    pub counts: Option<BTreeMap<String, u64>>,
    /// Each has a `name`, and perhaps a `payload`.
    pub traces: Option<Vec<Value>>,
    pub logs: Vec<String>,
}

impl Case {
    pub fn read(folder: &Path, topology: &Topology, config: &Config) -> Result<Self> {
        let mut inputs = Vec::new();
        for (topic, folder) in topics(&folder.join("topics/from"), topology, config, |topic| topic.is_read)? {
            for file in entries(&folder)? {
                inputs.extend(
                    messages(&file, config)?
                        .into_iter()
                        .map(|(text, _)| (file.file_name().map(ToOwned::to_owned), topic, text)),
                );
            }
        }
        inputs.sort_by(|a, b| a.0.cmp(&b.0));
        let mut outputs = BTreeMap::<_, Vec<_>>::new();
        for (topic, folder) in topics(&folder.join("topics/to"), topology, config, |topic| topic.is_written)? {
            let files = entries(&folder)?.iter().map(|file| messages(file, config)).collect::<Result<Vec<_>>>()?;
            // A topic can have two folders, with and without the environment in its name.
            outputs.entry(topic).or_default().extend(files.into_iter().flatten().map(|(_, value)| value));
        }
        let inputs = inputs.into_iter().map(|(_, topic, text)| (topic, text)).collect();
        let mut case = Self { inputs, outputs, counts: None, traces: None, logs: Vec::new() };
        if let Some(file) = EXPECTED.map(|name| folder.join(name)).iter().find(|file| file.symlink_metadata().is_ok()) {
            case.expect(&yaml::parse(
                &text(file, config.limits.file_size, "limits.fileSize")?,
                file,
                config.limits.file_size,
            )?)?;
        }
        if case.inputs.is_empty() {
            return Err(
                Location::whole(folder).invalid("this case has no input; put a message in topics/from/<topic>/1.json")
            );
        }
        if case.outputs.is_empty() && case.counts.is_none() && case.traces.is_none() && case.logs.is_empty() {
            return Err(Location::whole(folder).invalid(
                "this case expects nothing; put a message in topics/to/<topic>/1.json, or write expected.yaml",
            ));
        }
        Ok(case)
    }

    fn expect(&mut self, root: &Node) -> Result<()> {
        let fields = Fields::strict(root, &["counts", "traces", "logs"])?;
        let count = |(part, node): (String, &Node)| Ok((part, node.integer(0..=usize::MAX >> 1)? as u64));
        self.counts = fields
            .optional("counts", |node| node.entries().and_then(|_| node.leaves().into_iter().map(count).collect()))?;
        let trace = |node: &Node| match node.text() {
            Ok(name) => Ok(json!({"name": name})),
            Err(_) => Fields::strict(node, &["name", "payload"])?.required("name", Node::text).map(|_| node.to_json()),
        };
        self.traces = fields.optional("traces", |node| node.list()?.iter().map(trace).collect())?;
        self.logs =
            fields.optional("logs", |node| node.list()?.iter().map(Node::string).collect())?.unwrap_or_default();
        Ok(())
    }
}

/// The folders in `from` or `to`, each with the topic that it is named for.
fn topics(
    folder: &Path,
    topology: &Topology,
    config: &Config,
    fits: fn(&Topic) -> bool,
) -> Result<Vec<(TopicId, PathBuf)>> {
    let named = topology.ids().filter(|&id| fits(topology.topic(id))).filter_map(|id| match topology.topic(id).role {
        Role::NamedComponent => Some((&*topology.topic(id).name, id)),
        Role::DeadLetters => Some((DEAD_LETTERS, id)),
        _ => None,
    });
    let named: BTreeMap<_, _> = named.collect();
    let topic = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match named.get(&*name).or(named.get(&*config.with_environment(&name))).filter(|_| path.is_dir()) {
            Some(&id) => Ok((id, path)),
            None => {
                let listed =
                    || format!("; use a folder named one of {}", named.keys().copied().collect::<Vec<_>>().join(", "));
                let advice = suggestion(&name, named.keys().copied()).filter(|_| path.is_dir()).unwrap_or_else(listed);
                Err(Location::whole(path)
                    .invalid(format_args!("the application has no such topic on this side{advice}")))
            }
        }
    };
    entries(folder)?.into_iter().map(topic).collect()
}

fn text(file: &Path, limit: usize, entry: &str) -> Result<String> {
    let bytes = document::read_bytes(file, limit, entry)
        .map_err(|error| Location::whole(file).invalid(format_args!("cannot read it: {error}")))?;
    document::decode_text(&bytes, file)
}

/// A file's JSON values, one after another, each with its text.
fn messages(file: &Path, config: &Config) -> Result<Vec<(Bytes, Value)>> {
    let text = text(file, config.limits.message_size, "limits.messageSize")?;
    let read = |raw: serde_json::Result<&serde_json::value::RawValue>| {
        raw.and_then(|raw| Ok((Bytes::copy_from_slice(raw.get().as_bytes()), serde_json::from_str(raw.get())?)))
            .map_err(|error| {
                Location { line: error.line(), ..Location::whole(file) }
                    .invalid(format_args!("this is not JSON: {error}"))
            })
    };
    serde_json::Deserializer::from_str(&text).into_iter().map(read).collect()
}
