//! An application as nodes and edges, each edge with the number of messages that it has carried on this instance.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::manifest::{
    Code, FormatSpec, JoinKind, Kind, Part, SectionInput, SectionKind, Source, Stream, TopicSpec, WindowShape,
    split_name,
};
use crate::parts::CompiledApplication;
use crate::runtime::Status;
use crate::telemetry::{Instrument, Point, instruments};

/// The subparts under which the kinds of parts count what they put on their own streams.
const OUTPUT_SUBPARTS: [&str; 6] = ["out", "merged", "left.out", "right.out", "left.unmatched", "right.unmatched"];
/// The subparts under which a join counts what comes from its first and second inputs.
const JOIN_INPUT_SUBPARTS: [&str; 2] = ["left.in", "right.in"];
const TABLE_SUBPARTS: [&str; 2] = ["put", "delete"];

/// One end of an edge.
enum Node<'a> {
    Topic(&'a str),
    Part(&'a str),
}

impl Serialize for Node<'_> {
    /// A topic and a part may have the same name, so a node's id starts with its kind.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Topic(name) => serializer.collect_str(&format_args!("topic:{name}")),
            Self::Part(name) => serializer.collect_str(&format_args!("part:{name}")),
        }
    }
}

/// A way that messages take.
#[derive(Serialize)]
struct Edge<'a> {
    from: Node<'a>,
    to: Node<'a>,
    kind: EdgeKind,
    /// How many have taken it. A guest's lookups are not counted.
    total: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum EdgeKind {
    Messages,
    /// From a table to a part that reads its rows.
    Lookups,
    /// From a part to its `lateTopic`.
    Late,
}

impl<'a> Edge<'a> {
    fn of_messages(from: Node<'a>, to: Node<'a>, total: u64) -> Self {
        Self { from, to, kind: EdgeKind::Messages, total: Some(total) }
    }
}

/// Describes an application for the overview. `points` are the application's.
pub fn describe(status: &Status, points: &[&Point]) -> Value {
    let manifest = &status.revision.compiled.manifest;
    let counts = Counts::of(points);

    let mut parts = Vec::new();
    let mut edges = Vec::new();
    for part in manifest.written_parts() {
        let has_time = status.revision.compiled.time.part_names().any(|name| name == part.name);
        parts.push(describe_part(&status.revision.compiled, part, has_time, &counts));
        edges.extend(input_edges(part, &counts));
        edges.extend(lookup_edges(part, &counts));
        edges.extend(output_edges(part, &counts));
    }
    let from_topics = edges.iter().filter(|edge| matches!(edge.from, Node::Topic(_)));
    let total_read: u64 = from_topics.filter_map(|edge| edge.total).sum();
    let metrics: BTreeSet<_> =
        manifest.parts.iter().flat_map(|part| &part.metrics).map(|metric| &metric.name).collect();

    json!({
        "name": manifest.name,
        "team": manifest.team,
        "title": manifest.shown["title"].as_str(),
        "description": manifest.shown["description"].as_str(),
        "version": manifest.version,
        "revision": status.revision.number,
        "guarantee": if manifest.exactly_once { "exactly-once" } else { "at-least-once" },
        "state": status.health.state,
        "problem": status.health.detail.as_ref().or(status.last_error.as_ref()),
        "total": total_read,
        "parts": parts,
        "edges": edges,
        "topics": manifest.topics.iter().map(describe_topic).collect::<Vec<_>>(),
        "metrics": metrics,
    })
}

fn describe_topic(topic: &TopicSpec) -> Value {
    let name_of = |spec: &Option<FormatSpec>| spec.as_ref().map(|spec| spec.format.name());
    json!({"name": topic.name, "format": name_of(&topic.value), "keyFormat": name_of(&topic.key)})
}

fn describe_part(application: &CompiledApplication, part: &Part, has_time: bool, counts: &Counts) -> Value {
    let mut written_parts = application.manifest.shown["parts"].as_array().into_iter().flatten();
    let written = written_parts.find(|written| written["name"] == part.name);
    json!({
        "name": part.name,
        "kind": kind_name(part, has_time),
        "title": written.and_then(|written| written["title"].as_str()),
        "hasState": part.is_table() || application.layout.state_of(&part.name).is_some(),
        "hasTime": has_time,
        "subpartsInBox": subparts_in_box(part, has_time),
        "counts": counts.subparts_of(&part.name),
        "filtered": counts.filtered.get(&part.name),
        "skipped": counts.skipped.get(&part.name),
        "deadLettered": counts.dead_lettered.get(&part.name),
    })
}

fn kind_name(part: &Part, has_time: bool) -> &'static str {
    match &part.kind {
        Kind::Stream(stream) if stream.privileged => "converter",
        Kind::Stream(Stream { section: Some(section), .. }) => match section.kind {
            SectionKind::Stateless => "pipeline",
            SectionKind::Stage(name) => name,
            SectionKind::Preprocessor => "preprocessor",
            SectionKind::Unique => "unique",
        },
        Kind::Stream(_) if has_time => "stream with timers",
        Kind::Stream(stream) if stream.stateful => "stateful stream",
        Kind::Stream(stream) if is_jq(stream) => "jq stream",
        Kind::Stream(_) => "stream",
        Kind::Merge => "merge",
        Kind::Metrics => "metrics",
        Kind::Join(join) => join_name(join.kind),
        Kind::TableJoin(join) => join_name(join.kind),
        Kind::Table(_) => "table",
        Kind::Window(window) => match window.shape {
            WindowShape::Fixed { size, every } if size == every => "tumbling window",
            WindowShape::Fixed { .. } => "hopping window",
            WindowShape::Session { .. } => "session window",
        },
        Kind::Aggregate(_) => "aggregate",
    }
}

fn join_name(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "join",
        JoinKind::Left => "left join",
        JoinKind::Outer => "outer join",
    }
}

/// The host's subparts that may have no edge of their own, so that the part's box shows their rates.
fn subparts_in_box(part: &Part, has_time: bool) -> &'static [&'static str] {
    match &part.kind {
        Kind::Stream(_) if has_time => &["timer"],
        Kind::Join(join) if join.kind == JoinKind::Left => &["left.unmatched", "late"],
        Kind::Join(join) if join.kind == JoinKind::Outer => &["left.unmatched", "right.unmatched", "late"],
        Kind::TableJoin(join) if join.kind == JoinKind::Left => &["left.unmatched"],
        Kind::Table(_) => &TABLE_SUBPARTS,
        Kind::Window(_) => &["late"],
        _ => &[],
    }
}

fn is_jq(stream: &Stream) -> bool {
    stream.logic.as_ref().is_some_and(|logic| matches!(logic.code, Code::Jq(_)))
}

fn input_edges<'a>(part: &'a Part, counts: &Counts) -> Vec<Edge<'a>> {
    if let Kind::Table(table) = &part.kind {
        let total = TABLE_SUBPARTS.iter().map(|subpart| counts.subpart(&part.name, subpart)).sum();
        return vec![Edge::of_messages(Node::Topic(&table.topic), Node::Part(&part.name), total)];
    }

    let mut edges = Vec::new();
    for (index, input) in part.inputs.iter().enumerate() {
        let from = match &input.source {
            Source::Topic(topic) => Node::Topic(topic),
            Source::Stream(other_part) => Node::Part(other_part),
        };
        let takes_commands = part.section().is_some_and(|section| matches!(section.input, SectionInput::Commands(_)));
        let total = match &part.kind {
            _ if takes_commands => counts.leaving(&from),
            // Commands are counted before an aggregate's sections, and not again after them.
            Kind::Aggregate(aggregate) if aggregate.has_sections => {
                edges.push(Edge { from, to: Node::Part(&part.name), kind: EdgeKind::Messages, total: None });
                continue;
            }
            Kind::Stream(_) | Kind::Window(_) => counts.subpart(&part.name, "in"),
            Kind::Join(_) | Kind::TableJoin(_) => counts.subpart(&part.name, JOIN_INPUT_SUBPARTS[index]),
            // These have no count for each input, so the count of its source stands in.
            Kind::Merge | Kind::Table(_) | Kind::Aggregate(_) | Kind::Metrics => counts.leaving(&from),
        };
        edges.push(Edge::of_messages(from, Node::Part(&part.name), total));
    }
    edges
}

fn lookup_edges<'a>(part: &'a Part, counts: &Counts) -> impl Iterator<Item = Edge<'a>> + use<'a> {
    let total = matches!(part.kind, Kind::TableJoin(_)).then(|| counts.subpart(&part.name, "left.in"));
    let edge =
        move |table| Edge { from: Node::Part(table), to: Node::Part(&part.name), kind: EdgeKind::Lookups, total };
    part.tables.iter().map(|table| table.name.as_str()).map(edge)
}

/// The edges from a part to topics. Those to other parts are among those parts' input edges.
fn output_edges<'a>(part: &'a Part, counts: &Counts) -> Vec<Edge<'a>> {
    let further_topics: Vec<_> = match &part.kind {
        Kind::Stream(stream) => stream.routes.iter().map(|(_, topic)| topic).collect(),
        // The first is the topic of its commands, which it reads.
        Kind::Aggregate(aggregate) => aggregate.topics[1..].iter().collect(),
        Kind::Merge | Kind::Join(_) | Kind::Table(_) | Kind::TableJoin(_) | Kind::Window(_) | Kind::Metrics => {
            Vec::new()
        }
    };

    let mut edges = Vec::new();
    for topic in part.to_topic.iter().chain(further_topics.iter().copied()) {
        let from = Node::Part(&part.name);
        // A part does not count by topic. With several, what the application wrote to each stands in.
        let total = if further_topics.is_empty() { counts.leaving(&from) } else { counts.written.get(topic) };
        edges.push(Edge::of_messages(from, Node::Topic(topic), total));
    }
    if let Some(topic) = &part.late_topic {
        let total = Some(counts.subpart(&part.name, "late"));
        edges.push(Edge { from: Node::Part(&part.name), to: Node::Topic(topic), kind: EdgeKind::Late, total });
    }
    edges
}

/// The counters of one application.
struct Counts<'a> {
    /// By `<part>.<subpart>`.
    messages: CountsByLabel<'a>,
    /// These two are by topic.
    read: CountsByLabel<'a>,
    written: CountsByLabel<'a>,
    /// These three are by part.
    filtered: CountsByLabel<'a>,
    skipped: CountsByLabel<'a>,
    dead_lettered: CountsByLabel<'a>,
}

impl<'a> Counts<'a> {
    fn of(points: &[&'a Point]) -> Self {
        Self {
            messages: CountsByLabel::of(points, &instruments::MESSAGES, "part"),
            read: CountsByLabel::of(points, &instruments::READ, "topic"),
            written: CountsByLabel::of(points, &instruments::WRITTEN, "topic"),
            filtered: CountsByLabel::of(points, &instruments::FILTERED, "part"),
            skipped: CountsByLabel::of(points, &instruments::SKIPPED, "part"),
            dead_lettered: CountsByLabel::of(points, &instruments::DEAD_LETTERED, "part"),
        }
    }

    fn subpart(&self, part: &str, subpart: &str) -> u64 {
        self.messages.get(&format!("{part}.{subpart}"))
    }

    /// The counts of a part's messages, by subpart.
    fn subparts_of(&self, part: &str) -> BTreeMap<&'a str, u64> {
        let prefix = format!("{part}.");
        let all = self.messages.0.iter();
        all.filter_map(|(label, count)| Some((label.strip_prefix(&prefix)?, *count))).collect()
    }

    /// How many messages were read from a topic, or put out by a part.
    fn leaving(&self, node: &Node) -> u64 {
        match node {
            Node::Topic(topic) => self.read.get(topic),
            Node::Part(part) => OUTPUT_SUBPARTS.iter().map(|subpart| self.subpart(split_name(part).0, subpart)).sum(),
        }
    }
}

/// The values of one instrument, by the value of one label.
struct CountsByLabel<'a>(BTreeMap<&'a str, u64>);

impl<'a> CountsByLabel<'a> {
    fn of(points: &[&'a Point], instrument: &Instrument, label: &str) -> Self {
        let of_instrument = points.iter().filter(|point| point.instrument.name == instrument.name);
        Self(of_instrument.filter_map(|point| Some((point.label(label)?, point.value.as_u64()))).collect())
    }

    /// What has not been counted yet is zero.
    fn get(&self, label_value: &str) -> u64 {
        self.0.get(label_value).copied().unwrap_or(0)
    }
}
