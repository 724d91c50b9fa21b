//! Checks how parts read each other, and orders them.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display, Formatter};

use super::{AggregateTopic, Code, Kind, Part, Source};
use crate::document::{Invalid, Result, suggestion};

/// Puts each part after the ones that it reads, and turns an aggregate's streams into their topics.
pub fn order(mut parts: Vec<Part>) -> Result<Vec<Part>> {
    let streams = streams(&parts)?;
    for input in parts.iter_mut().flat_map(|part| &mut part.inputs) {
        let Source::Stream(name) = &input.source else { continue };
        input.source = match streams.get(name) {
            Some(Some(source)) => source.clone(),
            Some(None) => {
                let advice = "read one of its streams, such as `<aggregateType>-event`";
                return Err(input.at.invalid(format_args!("`{name}` is an aggregate; {advice}")));
            }
            None => {
                let advice = suggestion(name, streams.keys().map(String::as_str)).unwrap_or_default();
                return Err(input.at.invalid(format_args!("no part makes the stream `{name}`{advice}")));
            }
        };
    }

    let places: HashMap<_, _> = parts.iter().enumerate().map(|(place, part)| (&part.name, place)).collect();
    let reads: Vec<Vec<_>> = parts.iter().map(|part| upstream(part).map(|name| places[name]).collect()).collect();
    let sorted = sort(&reads).map_err(|walk| cycle(&parts, &walk))?;
    check_loops([&parts[..]])?;
    let mut parts: Vec<_> = parts.into_iter().map(Some).collect();
    Ok(sorted.into_iter().filter_map(|place| parts[place].take()).collect())
}

/// Refuses a loop through topics on which every part passes every message on. Each list is one application's.
pub fn check_loops<'a>(applications: impl IntoIterator<Item = &'a [Part]>) -> Result<()> {
    let mut graph = Graph::default();
    for (application, parts) in applications.into_iter().enumerate() {
        for part in parts.iter().filter(|part| passes_everything(part)) {
            let own = Node::Part(application, &part.name);
            for input in &part.inputs {
                match &input.source {
                    Source::Topic(name) => graph.link(own, Node::Topic(name), part),
                    Source::Stream(name) => graph.link(own, Node::Part(application, name), part),
                }
            }
            if let Some(topic) = &part.to_topic {
                graph.link(Node::Topic(topic), own, part);
            }
        }
    }
    let Err(walk) = sort(&graph.reads) else { return Ok(()) };
    let steps: Vec<_> = walk.iter().rev().map(|&place| graph.nodes[place].0.to_string()).collect();
    Err(graph.nodes[walk[0]].1.at.invalid(format_args!(
        "a message would go round for ever: {}; write to another topic, or give a part a guest that ends the loop",
        steps.join(" to ")
    )))
}

fn passes_everything(part: &Part) -> bool {
    match &part.kind {
        Kind::Stream(stream) => {
            stream.logic.as_ref().is_none_or(|logic| matches!(&logic.code, Code::Jq(filter) if filter.trim() == "."))
        }
        Kind::Merge => true,
        Kind::Join(_) | Kind::Aggregate(_) => false,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    /// With its application's place.
    Part(usize, &'a str),
    Topic(&'a str),
}

impl Display for Node<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Self::Part(_, name) => write!(formatter, "part `{name}`"),
            Self::Topic(name) => write!(formatter, "topic `{name}`"),
        }
    }
}

#[derive(Default)]
struct Graph<'a> {
    /// Each with the part that first names it.
    nodes: Vec<(Node<'a>, &'a Part)>,
    places: HashMap<Node<'a>, usize>,
    reads: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    fn link(&mut self, reader: Node<'a>, source: Node<'a>, part: &'a Part) {
        let [reader, source] = [reader, source].map(|node| self.place(node, part));
        self.reads[reader].push(source);
    }

    fn place(&mut self, node: Node<'a>, part: &'a Part) -> usize {
        *self.places.entry(node).or_insert_with(|| {
            self.nodes.push((node, part));
            self.reads.push(Vec::new());
            self.nodes.len() - 1
        })
    }
}

/// Puts each node after those that it reads, and else as early as it was. Or gives a cycle, from a node to itself.
fn sort(reads: &[Vec<usize>]) -> std::result::Result<Vec<usize>, Vec<usize>> {
    let mut readers = vec![Vec::new(); reads.len()];
    for (reader, sources) in reads.iter().enumerate() {
        sources.iter().for_each(|&source| readers[source].push(reader));
    }
    let mut awaited: Vec<_> = reads.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<_> = (0..reads.len()).filter(|&node| awaited[node] == 0).collect();
    let mut sorted = Vec::with_capacity(reads.len());
    while let Some(node) = ready.pop_first() {
        sorted.push(node);
        for &reader in &readers[node] {
            awaited[reader] -= 1;
            ready.extend((awaited[reader] == 0).then_some(reader));
        }
    }

    // Every node that is left reads another of them, so a walk upstream comes round.
    let is_left = |node: &usize| awaited[*node] > 0;
    let (mut walk, mut visits) = (Vec::new(), HashMap::new());
    let mut next = (0..reads.len()).find(is_left);
    while let Some(node) = next {
        walk.push(node);
        if let Some(first) = visits.insert(node, walk.len() - 1) {
            return Err(walk.split_off(first));
        }
        next = reads[node].iter().copied().find(is_left);
    }
    Ok(sorted)
}

/// What each name means to a part that reads it. An aggregate's own name means nothing.
fn streams(parts: &[Part]) -> Result<HashMap<String, Option<Source>>> {
    let mut streams = HashMap::new();
    for part in parts {
        let mut names = vec![(part.name.clone(), Some(Source::Stream(part.name.clone())))];
        if let Kind::Aggregate(aggregate) = &part.kind {
            names[0].1 = None;
            let topics = AggregateTopic::ALL.iter().zip(&aggregate.topics);
            names.extend(topics.map(|(purpose, topic)| {
                (purpose.stream(&aggregate.aggregate_type), Some(Source::Topic(topic.clone())))
            }));
        }
        for (name, source) in names {
            if streams.insert(name.clone(), source).is_some() {
                return Err(part.at.invalid(format_args!("two parts or streams are named `{name}`")));
            }
        }
    }
    Ok(streams)
}

fn upstream(part: &Part) -> impl Iterator<Item = &String> {
    part.inputs.iter().filter_map(|input| match &input.source {
        Source::Stream(name) => Some(name),
        Source::Topic(_) => None,
    })
}

fn cycle(parts: &[Part], walk: &[usize]) -> Invalid {
    let names: Vec<_> = walk.iter().map(|&place| parts[place].name.as_str()).collect();
    let names = names.join(" reads ");
    parts[walk[0]].at.invalid(format_args!("the parts form a cycle: {names}; go through a topic to break it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_takes_the_earliest_ready_node_or_gives_a_true_cycle() {
        let (mut random, mut cycles) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..500 {
            let count = random.usize(1..12);
            let mut sources = |_| (0..random.usize(..5) / 2).map(|_| random.usize(..count)).collect();
            let reads: Vec<Vec<_>> = (0..count).map(&mut sources).collect();
            let mut expected = Vec::new();
            while let Some(ready) = (0..count)
                .find(|node| !expected.contains(node) && reads[*node].iter().all(|source| expected.contains(source)))
            {
                expected.push(ready);
            }
            match sort(&reads) {
                Ok(sorted) => assert_eq!((sorted.len(), sorted), (count, expected)),
                Err(walk) => {
                    assert!(walk.len() > 1 && walk.first() == walk.last(), "{walk:?}");
                    assert!(walk.windows(2).all(|step| reads[step[0]].contains(&step[1])), "{walk:?}");
                    cycles += 1;
                }
            }
        }
        assert!((50..450).contains(&cycles), "{cycles}");
    }
}
