//! Refuses a loop through topics on which every part passes every message on, so that none could ever leave it.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::model::{Code, JoinKind, Kind, Part, Source};
use super::sort::{self, Cycle};
use crate::document::Result;

/// Each list has the parts of one application.
pub fn check(applications: &[&[Part]]) -> Result<()> {
    let mut graph = Graph::default();
    for (application, parts) in applications.iter().enumerate() {
        for part in parts.iter().filter(|part| passes_everything(part)) {
            graph.add_part(application, part, part.to_topic.as_deref());
        }
        // A late message that came back would be late again.
        for part in parts.iter().filter(|part| part.late_topic.is_some()) {
            graph.add_part(application, part, part.late_topic.as_deref());
        }
    }
    let Err(Cycle(cycle)) = sort::topological(&graph.reads) else { return Ok(()) };

    // The cycle runs upstream, and a message the other way.
    let steps: Vec<_> = cycle.iter().rev().map(|&index| graph.vertices[index].to_string()).collect();
    Err(graph.first_named_by[cycle[0]].at.invalid(format_args!(
        "a message would go round for ever: {}; write to another topic, or give a part a guest that ends the loop",
        steps.join(" to ")
    )))
}

fn passes_everything(part: &Part) -> bool {
    match &part.kind {
        Kind::Stream(stream) => match &stream.logic {
            Some(guest) => matches!(&guest.code, Code::Jq(filter) if filter.text.trim() == "."),
            None => true,
        },
        Kind::Merge => true,
        Kind::TableJoin(join) => join.kind == JoinKind::Left,
        Kind::Join(_) | Kind::Table(_) | Kind::Window(_) | Kind::Aggregate(_) | Kind::Metrics => false,
    }
}

/// Something that a message passes through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Vertex<'a> {
    /// `application` is an index, since only topics are shared between applications.
    Part {
        application: usize,
        name: &'a str,
    },
    Topic(&'a str),
}

impl Display for Vertex<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Self::Part { name, .. } => write!(formatter, "part `{name}`"),
            Self::Topic(name) => write!(formatter, "topic `{name}`"),
        }
    }
}

/// Which parts and topics read which. The three lists share their indexes.
#[derive(Default)]
struct Graph<'a> {
    vertices: Vec<Vertex<'a>>,
    /// The part whose line an error about the vertex gets.
    first_named_by: Vec<&'a Part>,
    reads: Vec<Vec<usize>>,
    indexes: HashMap<Vertex<'a>, usize>,
}

impl<'a> Graph<'a> {
    fn add_part(&mut self, application: usize, part: &'a Part, to_topic: Option<&'a str>) {
        let vertex = Vertex::Part { application, name: &part.name };
        for input in &part.inputs {
            let source = match &input.source {
                Source::Topic(name) => Vertex::Topic(name),
                Source::Stream(name) => Vertex::Part { application, name },
            };
            self.add_edge(vertex, source, part);
        }
        if let Some(topic) = to_topic {
            self.add_edge(Vertex::Topic(topic), vertex, part);
        }
    }

    fn add_edge(&mut self, reader: Vertex<'a>, source: Vertex<'a>, named_by: &'a Part) {
        let reader = self.find_or_add(reader, named_by);
        let source = self.find_or_add(source, named_by);
        self.reads[reader].push(source);
    }

    fn find_or_add(&mut self, vertex: Vertex<'a>, named_by: &'a Part) -> usize {
        if let Some(&index) = self.indexes.get(&vertex) {
            return index;
        }
        let index = self.vertices.len();
        self.vertices.push(vertex);
        self.first_named_by.push(named_by);
        self.reads.push(Vec::new());
        self.indexes.insert(vertex, index);
        index
    }
}
