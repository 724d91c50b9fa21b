//! Turns the sections of a written part into parts of their own, each of which reads the one before.

use std::collections::HashMap;

use crate::document::Location;
use crate::manifest::model::{Input, Kind, Part, Source, Stream};
use crate::manifest::section::section_name;

/// A section that is not yet connected.
pub struct Draft {
    /// What follows the part's name.
    pub name: String,
    pub at: Location,
    pub stream: Stream,
    /// The one that stands beside its stage.
    pub state_version: Option<String>,
}

/// The sections around the one that has the written part's name.
#[derive(Default)]
pub struct Drafts {
    pub before: Vec<Draft>,
    pub after: Vec<Draft>,
}

impl Drafts {
    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.before.iter().chain(&self.after).map(|draft| &draft.stream)
    }
}

/// Each of the `parts` comes after those that it reads, and so it does in the result. `drafts` are by their names.
pub fn expand(parts: Vec<Part>, mut drafts: HashMap<String, Drafts>) -> Vec<Part> {
    let mut expanded = Vec::new();
    let mut last_sections = HashMap::<String, String>::new();
    for mut written in parts {
        let Drafts { before, after } = drafts.remove(&written.name).unwrap_or_default();
        let (name, mut inputs, to_topic) = (written.name.clone(), written.inputs.clone(), written.to_topic.take());
        for input in &mut inputs {
            if let Source::Stream(upstream) = &mut input.source {
                upstream.clone_from(&last_sections[upstream]);
            }
        }

        let [before, after] =
            [before, after].map(|drafts| Vec::from_iter(drafts.into_iter().map(|it| it.into_part(&written))));
        for mut part in before.into_iter().chain([written]).chain(after) {
            let own_stream = Input { source: Source::Stream(part.name.clone()), time: None, at: part.at.clone() };
            part.inputs = std::mem::replace(&mut inputs, vec![own_stream]);
            last_sections.insert(name.clone(), part.name.clone());
            expanded.push(part);
        }
        if let Some(last) = expanded.last_mut() {
            last.to_topic = to_topic;
        }
    }
    expanded
}

impl Draft {
    fn into_part(self, written: &Part) -> Part {
        let versions = Vec::from_iter([written.state_version.clone(), self.state_version].into_iter().flatten());
        let state_version = (self.stream.stateful && !versions.is_empty()).then(|| versions.join("-"));
        Part {
            name: section_name(&written.name, &self.name),
            renamed_from: written.renamed_from.as_ref().map(|old_name| section_name(old_name, &self.name)),
            at: self.at,
            kind: Kind::Stream(self.stream),
            state_version,
            metrics: Vec::new(),
            ..written.clone()
        }
    }
}
