//! Finds what lies upstream and downstream in a layout.

use std::collections::BTreeSet;

use super::model::{Input, InputSources, Layout, METRICS_KIND, Part, PartState, StateBasis};
use super::topic_names::{repartition, replay};

impl Layout {
    /// The input topics, which are those that the manifest names and reads.
    pub fn inputs(&self) -> BTreeSet<&str> {
        self.parts.values().flat_map(topics_read_by).collect()
    }

    /// The input topics that the application also writes.
    pub fn intermediate_topics(&self) -> BTreeSet<&str> {
        let outputs = self.parts.values().flat_map(|part| &part.outputs).map(String::as_str);
        &self.inputs() & &outputs.collect()
    }

    /// The parts by name, apart from the one that keeps the totals of the declared metrics.
    pub fn written_parts(&self) -> impl Iterator<Item = (&str, &Part)> {
        let parts = self.parts.iter().filter(|(_, part)| part.kind.as_deref() != Some(METRICS_KIND));
        parts.map(|(name, part)| (name.as_str(), part))
    }

    /// Those of them that have state.
    pub fn parts_with_state(&self) -> impl Iterator<Item = (&str, &Part, &PartState)> {
        self.written_parts().filter_map(|(name, part)| Some((name, part, part.state.as_ref()?)))
    }

    /// The names of the states that a topic's records reach, and must reach only once. The way may lead through other
    /// topics.
    pub fn states_fed_by(&self, topic: &str) -> BTreeSet<String> {
        let mut states = BTreeSet::new();
        let mut unreached_parts = Vec::from_iter(&self.parts);
        let mut to_visit = vec![Input::Topic(topic.into())];
        while let Some(input) = to_visit.pop() {
            let readers = unreached_parts.extract_if(.., |(_, part)| part.inputs.contains(&input));
            for (name, part) in readers {
                if let Some(state) = &part.state
                    && !part.is_idempotent
                {
                    states.insert(state.name.clone());
                }
                to_visit.push(Input::Stream(name.clone()));
                to_visit.extend(part.outputs.iter().cloned().map(Input::Topic));
            }
        }
        states
    }

    /// The relative names of the replay and repartition topics in which records can be on their way to these parts.
    pub(super) fn transit_topics_to<'a>(&'a self, parts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let mut topics = Vec::new();
        for name in self.with_upstream_parts(parts) {
            // No message fails at the totals of the metrics, so they have no replay topic.
            if self.parts[name].kind.as_deref() != Some(METRICS_KIND) {
                topics.push(replay(name));
            }
            if self.parts[name].is_repartitioned {
                topics.push(repartition(name));
            }
        }
        topics
    }

    /// What a part of this layout builds its state from.
    pub(super) fn state_basis(&self, part: &Part) -> StateBasis {
        let inputs =
            part.inputs.iter().map(|input| InputSources { input: input.clone(), topics: self.source_topics(input) });
        StateBasis {
            kind: part.kind.clone(),
            keying: part.keying.clone(),
            shape: part.shape.clone(),
            inputs: inputs.collect(),
            key_formats: part.key_formats.clone(),
        }
    }

    /// The topics that lead to an input.
    fn source_topics(&self, input: &Input) -> BTreeSet<String> {
        match input {
            Input::Topic(topic) => BTreeSet::from([topic.clone()]),
            Input::Stream(name) => {
                let upstream = self.with_upstream_parts([name.as_str()]);
                upstream.into_iter().flat_map(|name| topics_read_by(&self.parts[name])).map(str::to_owned).collect()
            }
        }
    }

    /// Those of these parts that the layout has, together with the parts whose streams lead to them.
    fn with_upstream_parts<'a>(&'a self, parts: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut to_visit = Vec::from_iter(parts);
        while let Some(name) = to_visit.pop() {
            let Some(part) = self.parts.get(name) else { continue };
            let is_new = found.insert(name);
            if is_new {
                to_visit.extend(streams_read_by(part));
            }
        }
        found
    }
}

fn topics_read_by(part: &Part) -> impl Iterator<Item = &str> {
    part.inputs.iter().filter_map(|input| match input {
        Input::Topic(name) => Some(name.as_str()),
        Input::Stream(_) => None,
    })
}

fn streams_read_by(part: &Part) -> impl Iterator<Item = &str> {
    part.inputs.iter().filter_map(|input| match input {
        Input::Stream(name) => Some(name.as_str()),
        Input::Topic(_) => None,
    })
}
