//! What lies upstream and downstream in a layout.

use std::collections::BTreeSet;

use super::{Input, Layout, Part, StateBasis, repartition, replay};

impl Layout {
    /// The topics from outside that it reads.
    pub fn inputs(&self) -> BTreeSet<&str> {
        self.parts.values().flat_map(Part::topics_read).collect()
    }

    /// The names of the states that a topic's records reach, also by way of other topics, and must reach only once.
    pub fn states_fed_by(&self, topic: &str) -> BTreeSet<String> {
        let (mut pending, mut unreached) = (vec![Input::Topic(topic.into())], Vec::from_iter(&self.parts));
        let mut states = BTreeSet::new();
        while let Some(input) = pending.pop() {
            for (name, part) in unreached.extract_if(.., |(_, part)| part.inputs.contains(&input)) {
                states.extend(part.state.iter().filter(|_| !part.is_idempotent).map(|state| state.name.clone()));
                pending.push(Input::Stream(name.clone()));
                pending.extend(part.outputs.iter().cloned().map(Input::Topic));
            }
        }
        states
    }

    /// The endings of the topics in which records can be on their way to these parts.
    pub(super) fn topics_on_the_way<'a>(&'a self, parts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let topics = |name| [Some(replay(name)), self.parts[name].is_repartitioned.then(|| repartition(name))];
        self.with_upstream(parts).into_iter().flat_map(topics).flatten().collect()
    }

    pub(super) fn basis(&self, part: &Part) -> StateBasis {
        let sources = |input: &Input| match input {
            Input::Topic(topic) => [topic.clone()].into(),
            Input::Stream(name) => {
                let upstream = self.with_upstream([name.as_str()]).into_iter();
                upstream.flat_map(|name| self.parts[name].topics_read()).map(str::to_owned).collect()
            }
        };
        let inputs = part.inputs.iter().map(|input| (input.clone(), sources(input))).collect();
        StateBasis { kind: part.kind.clone(), keying: part.keying.clone(), inputs }
    }

    /// Those of these parts that it has, and the parts whose streams lead to them.
    fn with_upstream<'a>(&'a self, parts: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let (mut pending, mut found) = (Vec::from_iter(parts), BTreeSet::new());
        while let Some(name) = pending.pop() {
            if let Some(part) = self.parts.get(name).filter(|_| found.insert(name)) {
                pending.extend(part.streams_read());
            }
        }
        found
    }
}

impl Part {
    fn topics_read(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter_map(|input| if let Input::Topic(name) = input { Some(name.as_str()) } else { None })
    }

    fn streams_read(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter_map(|input| if let Input::Stream(name) = input { Some(name.as_str()) } else { None })
    }
}
