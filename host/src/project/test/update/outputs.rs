//! Plans the edits after which `topics/to` has the messages that came.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::config::Config;
use crate::message::Record;
use crate::parts::CompiledApplication;
use crate::project::test::case::{Case, ExpectedOutputs};
use crate::project::test::compare::OutputDifference;
use crate::project::test::observed::Observed;
use crate::project::test::topics::{DEAD_LETTERS, Side, TopicNames};

/// An empty folder says that nothing must come, and git keeps a folder only if it has a file.
const PLACEHOLDER: &str = ".keep";

/// A file with its new text, or with none to remove it.
pub type Edit = (PathBuf, Option<String>);

/// What is to change in `topics/to`.
#[derive(Default)]
pub struct Plan {
    pub edits: Vec<Edit>,
    /// The topics that got messages, and that the case goes on not checking.
    pub unchecked: Vec<String>,
}

/// A case that checks no topic gets a folder for each. Any other may have left one out on purpose.
pub fn plan(case: &Case, observed: &Observed, compiled: &CompiledApplication, config: &Config) -> Plan {
    let checks_no_topic = case.expected.outputs.is_empty() && !case.has_expect_step();
    let mut plan = Plan::default();
    let topics = TopicNames::of(Side::To, compiled, config);
    for (name, topic) in topics.iter().filter_map(|name| Some((name, topics.find_id(name)?))) {
        let written = observed.written_to(topic);
        if let Some(expected) = case.expected.outputs.get(&topic) {
            plan.edits.extend(edits_of_topic(expected, written, config));
            continue;
        }

        let has_waiting = observed.waiting_in(topic).next().is_some();
        let needs_folder = if name == DEAD_LETTERS { has_waiting } else { checks_no_topic };
        let name = without_environment(name, config);
        if needs_folder {
            let expected = ExpectedOutputs { folder: case.folder.join("topics/to").join(name), files: Vec::new() };
            plan.edits.extend(edits_of_topic(&expected, written, config));
        } else if has_waiting && !case.has_expect_step() {
            plan.unchecked.push(name.into());
        }
    }
    plan
}

/// A folder of this name serves in every environment.
fn without_environment<'n>(name: &'n str, config: &Config) -> &'n str {
    name.strip_suffix(&config.with_environment("")).unwrap_or(name)
}

/// A new message takes the place of one that did not come, or else gets a file of its own.
fn edits_of_topic(expected: &ExpectedOutputs, written: &[Record], config: &Config) -> Vec<Edit> {
    let OutputDifference { has_come, unexpected } = OutputDifference::of(expected, written);
    let mut has_come = has_come.into_iter();
    let mut new_texts = unexpected.iter().map(|value| file_text(value, config));

    let mut edits = Vec::new();
    for file in &expected.files {
        let is_kept = Vec::from_iter(has_come.by_ref().take(file.messages.len()));
        if !is_kept.contains(&false) {
            continue;
        }
        let texts = file.messages.iter().zip(is_kept).filter_map(|(message, is_kept)| {
            if is_kept { Some(format!("{}\n", String::from_utf8_lossy(&message.json))) } else { new_texts.next() }
        });
        edits.push((file.path.clone(), Some(String::from_iter(texts)).filter(|text| !text.is_empty())));
    }

    let used_paths = BTreeSet::from_iter(expected.files.iter().map(|file| &file.path));
    let numbered_paths = (1_usize..).map(|number| expected.folder.join(format!("{number}.json")));
    let free_paths = numbered_paths.filter(|path| !used_paths.contains(path));
    edits.extend(free_paths.zip(new_texts.map(Some)));

    let becomes_empty = written.is_empty() && (!edits.is_empty() || !expected.folder.exists());
    if becomes_empty {
        edits.push((expected.folder.join(PLACEHOLDER), Some(String::new())));
    }
    edits
}

/// A message is indented, unless that makes its file too large to be read again.
fn file_text(value: &Value, config: &Config) -> String {
    let indented = format!("{value:#}\n");
    if indented.len() <= config.limits.message_size { indented } else { value.to_string() }
}
